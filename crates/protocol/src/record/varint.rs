//! The zig-zag integers inside records.

pub(super) const MAX_BYTES: usize = 10;

#[inline(always)]
pub(super) fn read(input: &mut &[u8]) -> Option<i64> {
    let value = read_zigzagged(input)?;
    Some((value >> 1) as i64 ^ -((value & 1) as i64))
}

/// Reads a length and that many bytes. A negative length means null.
#[inline(always)]
pub(super) fn read_bytes<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match read_zigzagged(input)? {
        negative if negative & 1 == 1 => Some(None),
        len => input.split_off(..usize::try_from(len >> 1).ok()?).map(Some),
    }
}

/// Nearly all have three bytes or fewer, and reading those without a loop is a quarter faster.
#[inline(always)]
fn read_zigzagged(input: &mut &[u8]) -> Option<u64> {
    let bits = |byte: &u8, at: u32| u64::from(byte & 0x7f) << (7 * at);
    let (value, rest) = match *input {
        [a @ ..0x80, rest @ ..] => (u64::from(*a), rest),
        [a, b @ ..0x80, rest @ ..] => (bits(a, 0) | bits(b, 1), rest),
        [a, b, c @ ..0x80, rest @ ..] => (bits(a, 0) | bits(b, 1) | bits(c, 2), rest),
        all => read_long(all).map(|(value, len)| (value, &all[len..]))?,
    };
    *input = rest;
    Some(value)
}

#[cold]
fn read_long(input: &[u8]) -> Option<(u64, usize)> {
    let mut value = 0;
    for (at, &byte) in input.iter().take(MAX_BYTES).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * at);
        if byte < 0x80 {
            return Some((value, at + 1));
        }
    }
    None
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

/// The same as a [`write`] of each. Numbers of up to two bytes go in one store, if there is room.
#[inline(always)]
pub(super) fn write_four(values: [i64; 4], out: &mut Vec<u8>) {
    let [a, b, c, d] = values;
    let zigzagged = [zigzag(a), zigzag(b), zigzag(c), zigzag(d)];
    if zigzagged.iter().fold(0, |all, value| all | value) >= 1 << 14
        || out.capacity() - out.len() < 8
    {
        return values.into_iter().for_each(|value| write(value, out));
    }
    let (mut word, mut len) = (0u64, 0);
    for value in zigzagged {
        let is_long = value >= 0x80;
        let bits = if is_long { value & 0x7f | 0x80 | value >> 7 << 8 } else { value };
        word |= bits << (8 * len);
        len += 1 + usize::from(is_long);
    }
    let end = out.len() + len;
    out.extend_from_slice(&word.to_le_bytes());
    out.truncate(end);
}

#[inline(always)]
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_at_once_are_written_as_each_alone_and_take_no_more_room() {
        let edges = [0, -1, 63, 64, -65, 8191, 8192, -8192, -8193, i64::MIN];
        for number in 0..edges.len().pow(4) {
            let values = [1, 10, 100, 1000].map(|unit| edges[number / unit % 10]);
            let mut each = Vec::new();
            values.into_iter().for_each(|value| write(value, &mut each));
            for room in [each.len(), 64] {
                let mut out = Vec::with_capacity(room);
                write_four(values, &mut out);
                assert_eq!((&out, out.capacity()), (&each, room), "{values:?}");
            }
        }
    }

    #[test]
    fn every_length_reads_back_and_a_cut_or_overlong_one_does_not() {
        for value in (0..64).flat_map(|bit| [i64::MAX >> bit, i64::MIN >> bit]) {
            let mut bytes = Vec::new();
            write(value, &mut bytes);
            assert_eq!(read(&mut &bytes[..bytes.len() - 1]), None);
            bytes.push(7);
            let mut input = &bytes[..];
            assert_eq!((read(&mut input), input), (Some(value), &[7][..]));
        }
        assert_eq!(read(&mut &[[0x80; MAX_BYTES].as_slice(), &[0]].concat()[..]), None);
    }
}
