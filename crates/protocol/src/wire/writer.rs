use bytes::{BufMut, BytesMut};

use super::Field;

/// Appends a message to a buffer.
#[derive(Debug)]
pub struct Writer<'a> {
    out: &'a mut BytesMut,
    version: i16,
    flexible: bool,
    gaps: Vec<usize>,
    gap_bytes: usize,
}

impl<'a> Writer<'a> {
    pub fn new(out: &'a mut BytesMut) -> Writer<'a> {
        Writer { out, version: 0, flexible: false, gaps: Vec::new(), gap_bytes: 0 }
    }

    pub fn set_version(&mut self, version: i16, flexible: bool) {
        self.version = version;
        self.flexible = flexible;
    }

    #[inline]
    pub fn version(&self) -> i16 {
        self.version
    }

    #[inline]
    pub fn is_flexible(&self) -> bool {
        self.flexible
    }

    #[inline]
    pub(crate) fn put(&mut self, bytes: &[u8]) {
        self.out.put_slice(bytes);
    }

    #[inline]
    pub fn varint(&mut self, mut value: u32) {
        while value >= 0x80 {
            self.out.put_u8(value as u8 | 0x80);
            value >>= 7;
        }
        self.out.put_u8(value as u8);
    }

    /// Writes one tagged field. Tags must be written in rising order.
    pub fn tagged_field(&mut self, tag: u32, value: &impl Field) {
        let mut encoded = BytesMut::new();
        let mut inner = Writer::new(&mut encoded);
        inner.set_version(self.version, true);
        match value.is_null() {
            // Even for a struct, whose marker is -1 elsewhere.
            true => inner.varint(0),
            false => value.write_field(&mut inner, true),
        }
        self.varint(tag);
        self.varint(encoded.len() as u32);
        self.put(&encoded);
    }

    /// Notes that `len` bytes, which the sender takes from elsewhere, belong here.
    pub(crate) fn gap(&mut self, len: usize) {
        self.gaps.push(self.out.len());
        self.gap_bytes += len;
    }

    /// Writes a frame: a length, then whatever `content` writes. Returns the places in the buffer
    /// at which the bytes of each [`Records::Elsewhere`](super::Records::Elsewhere) belong.
    pub(crate) fn frame(out: &mut BytesMut, content: impl FnOnce(&mut Writer<'_>)) -> Vec<usize> {
        let start = out.len();
        out.put_i32(0);
        let mut writer = Writer::new(out);
        content(&mut writer);
        let Writer { gaps, gap_bytes, .. } = writer;
        let len = i32::try_from(out.len() - start - 4 + gap_bytes).expect("a frame is under 2 GiB");
        out[start..start + 4].copy_from_slice(&len.to_be_bytes());
        gaps
    }
}
