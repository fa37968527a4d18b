//! A quick look through a batch's records, which settles the usual batch in half the time.
//!
//! It vouches only for what [`RecordIter`](super::RecordIter) reads without an error. Whatever it is
//! unsure of is left to that, which also names the fault.

/// What is known of well-formed records whose offsets count up from the batch's base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Skimmed {
    pub(super) least_timestamp_delta: i32,
    pub(super) most_timestamp_delta: i32,
    pub(super) lacks_a_key: bool,
}

/// Holds all that stands before a key, so that those reads need no check of their own.
const HEAD_BYTES: usize = 16;

/// None unless `body` is just `count` records, and at least one.
#[inline(never)]
pub(super) fn skim(mut body: &[u8], count: u32) -> Option<Skimmed> {
    let (mut least, mut most, mut key_lengths) = (i32::MAX, i32::MIN, 0);
    let mut padded = [0; HEAD_BYTES];
    for index in 0..count {
        let head: &[u8; HEAD_BYTES] = body.first_chunk().unwrap_or_else(|| pad(body, &mut padded));
        let (length, start) = field(head, 0)?;
        let (timestamp_delta, at) = field(head, start + 1)?;
        let (offset_delta, at) = field(head, at)?;
        let (key_length, at) = field(head, at)?;
        if length & 1 == 1 || u64::from(offset_delta) != 2 * u64::from(index) {
            return None;
        }
        let record = body.split_off(..start + length as usize / 2)?;
        let (header_count, mut at) = field(record, skip(record, at + size(key_length))?)?;
        if header_count != 0 {
            at = skip_headers(record, header_count, at)?;
        }
        if at != record.len() {
            return None;
        }
        let timestamp_delta = (timestamp_delta >> 1) as i32 ^ -((timestamp_delta & 1) as i32);
        (least, most) = (least.min(timestamp_delta), most.max(timestamp_delta));
        key_lengths |= key_length;
    }
    (count > 0 && body.is_empty()).then_some(Skimmed {
        least_timestamp_delta: least,
        most_timestamp_delta: most,
        lacks_a_key: key_lengths & 1 == 1,
    })
}

#[cold]
fn pad<'a>(rest: &[u8], padded: &'a mut [u8; HEAD_BYTES]) -> &'a [u8; HEAD_BYTES] {
    *padded = [0; HEAD_BYTES];
    padded[..rest.len()].copy_from_slice(rest);
    padded
}

fn skip_headers(record: &[u8], count: u32, mut at: usize) -> Option<usize> {
    for _ in 0..(count & 1 == 0).then_some(count / 2)? {
        let (name_length, name_at) = field(record, at).filter(|(length, _)| length & 1 == 0)?;
        at = skip(record, name_at + size(name_length))?;
    }
    Some(at)
}

/// The place after a length and its bytes, which may be beyond the record.
#[inline(always)]
fn skip(record: &[u8], at: usize) -> Option<usize> {
    field(record, at).map(|(length, at)| at + size(length))
}

/// The bytes that a zig-zag length stands for. A negative one is null.
#[inline(always)]
fn size(length: u32) -> usize {
    if length & 1 == 1 { 0 } else { length as usize / 2 }
}

/// A zig-zag number of up to three bytes, as it is written, and the place after it.
#[inline(always)]
fn field(bytes: &[u8], at: usize) -> Option<(u32, usize)> {
    let mut value = 0;
    for index in 0..3 {
        let byte = u32::from(*bytes.get(at + index)?);
        value |= (byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return Some((value, at + index + 1));
        }
    }
    None
}
