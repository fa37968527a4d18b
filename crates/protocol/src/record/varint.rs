//! The zig-zag integers inside records.

#[inline(always)]
pub(super) fn read(input: &mut &[u8]) -> Option<i64> {
    let (&first, rest) = input.split_first()?;
    *input = rest;
    let mut value = u64::from(first & 0x7f);
    let (mut byte, mut shift) = (first, 7);
    while byte >= 0x80 {
        if shift > 63 {
            return None;
        }
        byte = *input.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        shift += 7;
    }
    Some((value >> 1) as i64 ^ -((value & 1) as i64))
}

/// Reads a length and that many bytes. A negative length means null.
#[inline(always)]
pub(super) fn read_bytes<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(read(input)?) {
        Ok(len) => input.split_off(..len).map(Some),
        Err(_) => Some(None),
    }
}

#[inline]
pub(super) fn write(value: i64, out: &mut Vec<u8>) {
    let mut rest = zigzag(value);
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

#[inline]
pub(super) fn write_bytes(bytes: Option<&[u8]>, out: &mut Vec<u8>) {
    let Some(bytes) = bytes else { return write(-1, out) };
    write(bytes.len() as i64, out);
    out.extend_from_slice(bytes);
}

#[inline]
pub(super) fn size(value: i64) -> usize {
    (zigzag(value) | 1).ilog2() as usize / 7 + 1
}

#[inline]
pub(super) fn size_of_bytes(bytes: Option<&[u8]>) -> usize {
    bytes.map_or(1, |bytes| size(bytes.len() as i64) + bytes.len())
}

#[inline]
fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}
