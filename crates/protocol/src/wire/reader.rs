use bytes::Bytes;

/// Why bytes are not the message that they claim to be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the message ends in the middle of a field")]
    Truncated,
    #[error("a variable-length integer does not end")]
    Varint,
    #[error("a field that must have a value is null")]
    Null,
    #[error("a string of {0} bytes is longer than the protocol allows")]
    StringTooLong(usize),
    #[error("an array claims {count} elements, but only {remaining} bytes follow")]
    Count { count: usize, remaining: usize },
    #[error("the message's arrays would take more than {0} bytes of memory")]
    TooLarge(usize),
    #[error("version {0} is not known")]
    Version(i16),
}

/// A cursor over a message. Every length is checked before memory is taken for it.
#[derive(Debug)]
pub struct Reader<'a> {
    source: &'a Bytes,
    rest: &'a [u8],
    version: i16,
    flexible: bool,
    array_bytes: usize,
    array_limit_bytes: usize,
}

impl<'a> Reader<'a> {
    /// The memory that one message's arrays may take, unless the caller sets another limit.
    ///
    /// The frame's size is no bound, since one byte on the wire can become a hundred in memory.
    pub const ARRAY_LIMIT_BYTES: usize = 64 << 20;

    pub fn new(source: &'a Bytes) -> Reader<'a> {
        Reader::with_array_limit(source, Reader::ARRAY_LIMIT_BYTES)
    }

    pub fn with_array_limit(source: &'a Bytes, array_limit_bytes: usize) -> Reader<'a> {
        let rest = source.as_ref();
        Reader { source, rest, version: 0, flexible: false, array_bytes: 0, array_limit_bytes }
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
    pub(crate) fn is_flexible(&self) -> bool {
        self.flexible
    }

    /// The number of bytes not yet read.
    pub fn remaining(&self) -> usize {
        self.rest.len()
    }

    #[inline]
    pub(crate) fn take(&mut self, len: usize) -> Result<&'a [u8], DecodeError> {
        self.rest.split_off(..len).ok_or(DecodeError::Truncated)
    }

    #[inline]
    pub(crate) fn take_array<const N: usize>(&mut self) -> Result<[u8; N], DecodeError> {
        let (first, rest) = self.rest.split_first_chunk().ok_or(DecodeError::Truncated)?;
        self.rest = rest;
        Ok(*first)
    }

    /// Takes bytes without copying them. The result keeps the whole message in memory.
    pub(crate) fn take_shared(&mut self, len: usize) -> Result<Bytes, DecodeError> {
        Ok(self.source.slice_ref(self.take(len)?))
    }

    #[inline]
    pub(crate) fn varint(&mut self) -> Result<u32, DecodeError> {
        let mut value = 0;
        for shift in [0, 7, 14, 21, 28] {
            let [byte] = self.take_array()?;
            value |= u32::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(DecodeError::Varint)
    }

    /// Admits an array of `count` elements, each of which takes at least a byte on the wire.
    #[inline]
    pub(crate) fn admit_array<T>(&mut self, count: usize) -> Result<(), DecodeError> {
        if count > self.rest.len() {
            return Err(DecodeError::Count { count, remaining: self.rest.len() });
        }
        self.array_bytes = self.array_bytes.saturating_add(count.saturating_mul(size_of::<T>()));
        if self.array_bytes > self.array_limit_bytes {
            return Err(DecodeError::TooLarge(self.array_limit_bytes));
        }
        Ok(())
    }

    /// Reads a struct's tagged fields, showing each to `field`, which may leave it unread.
    #[inline]
    pub fn tagged_fields(
        &mut self,
        mut field: impl FnMut(u32, &mut Reader<'a>) -> Result<(), DecodeError>,
    ) -> Result<(), DecodeError> {
        if !self.flexible {
            return Ok(());
        }
        for _ in 0..self.varint()? {
            let tag = self.varint()?;
            let len = self.varint()? as usize;
            let value = self.take(len)?;
            let after = std::mem::replace(&mut self.rest, value);
            field(tag, self)?;
            self.rest = after;
        }
        Ok(())
    }
}
