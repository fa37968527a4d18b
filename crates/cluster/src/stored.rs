//! The layout that Kafka gives the records of its coordinators.
//!
//! A key is the record's type (`i16`), then its fields. A value is its version (`i16`), then its
//! fields.

use bytes::{BufMut, Bytes, BytesMut};
use klamm_protocol::Offset;
use klamm_protocol::record::Record;
use klamm_protocol::wire::{DecodeError, Message, Reader, Wire};

/// A key, and a value unless it is a tombstone.
pub type Encoded = (Bytes, Option<Bytes>);

/// Why a coordinator's record cannot be loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplayError {
    #[error("the record at offset {offset} has no key")]
    NoKey { offset: Offset },
    #[error(
        "the record at offset {offset} has type {kind}, which is unknown to this release of \
         Klamm; run a newer release"
    )]
    UnknownType { offset: Offset, kind: i16 },
    #[error(
        "the record at offset {offset} has version {version}, which is unknown to this release of \
         Klamm; run a newer release"
    )]
    UnknownVersion { offset: Offset, version: i16 },
    #[error(
        "the record at offset {offset} has transaction state {number}, which is unknown to this \
         release of Klamm; run a newer release"
    )]
    UnknownState { offset: Offset, number: i8 },
    #[error("the record at offset {offset} is in a transaction, but commits no offset")]
    InTransaction { offset: Offset },
    #[error("the record at offset {offset} is malformed: {cause}")]
    Malformed { offset: Offset, cause: DecodeError },
}

/// The most that a record takes in a batch whose timestamp it has.
pub(crate) fn batched_bytes((key, value): &Encoded) -> usize {
    const FRAMING_BYTES: usize = 18;
    FRAMING_BYTES + key.len() + value.as_ref().map_or(0, Bytes::len)
}

/// A key after its type, or a value after its version.
pub(crate) fn prefixed(prefix: i16, message: &impl Message, version: i16) -> Bytes {
    let mut out = BytesMut::with_capacity(64);
    out.put_i16(prefix);
    message.encode(version, &mut out);
    out.freeze()
}

/// A record whose type has been read.
pub(crate) struct Typed<'a> {
    pub(crate) kind: i16,
    offset: Offset,
    key: &'a [u8],
    value: Option<&'a [u8]>,
}

impl<'a> Typed<'a> {
    pub(crate) fn new(record: &Record<'a>) -> Result<Typed<'a>, ReplayError> {
        let Record { offset, key, value, .. } = *record;
        let key = key.ok_or(ReplayError::NoKey { offset })?;
        let cut = ReplayError::Malformed { offset, cause: DecodeError::Truncated };
        let (kind, key) = key.split_first_chunk().ok_or(cut)?;
        Ok(Typed { kind: i16::from_be_bytes(*kind), offset, key, value })
    }

    /// The error for a type that the caller does not know.
    pub(crate) fn unknown(&self) -> ReplayError {
        ReplayError::UnknownType { offset: self.offset, kind: self.kind }
    }

    pub(crate) fn decode<K: Message, V: Message>(&self) -> Result<(K, Option<V>), ReplayError> {
        let offset = self.offset;
        self.decode_pair().map_err(|cause| match cause {
            DecodeError::Version(version) => ReplayError::UnknownVersion { offset, version },
            cause => ReplayError::Malformed { offset, cause },
        })
    }

    fn decode_pair<K: Message, V: Message>(&self) -> Result<(K, Option<V>), DecodeError> {
        let key = K::decode_from(&mut Reader::new(&Bytes::copy_from_slice(self.key)), 0)?;
        let Some(value) = self.value.map(Bytes::copy_from_slice) else { return Ok((key, None)) };
        let mut value = Reader::new(&value);
        let version = i16::read(&mut value)?;
        Ok((key, Some(V::decode_from(&mut value, version)?)))
    }
}
