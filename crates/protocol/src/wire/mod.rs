//! How values are laid out in a message. Klamm's own durable formats use the same layout.

mod declare;
mod reader;
mod types;
mod writer;

use std::ops::RangeInclusive;

use bytes::{Bytes, BytesMut};

pub use reader::{DecodeError, Reader};
pub use types::{Field, Float, Records, Wire};
pub use writer::Writer;

/// The longest string that the protocol can carry, in bytes.
pub const MAX_STRING_BYTES: usize = i16::MAX as usize;

/// A whole request, response or stored record, in every version that it has.
pub trait Message: Wire {
    const VERSIONS: RangeInclusive<i16>;
    /// The first version with compact lengths and tagged fields.
    const FLEXIBLE_FROM: i16;

    /// Reads a message. Bytes after its end are ignored, as Kafka ignores them.
    fn decode(bytes: &Bytes, version: i16) -> Result<Self, DecodeError> {
        Self::decode_from(&mut Reader::new(bytes), version)
    }

    /// Reads a message from where `reader` stands.
    fn decode_from(reader: &mut Reader<'_>, version: i16) -> Result<Self, DecodeError> {
        if !Self::VERSIONS.contains(&version) {
            return Err(DecodeError::Version(version));
        }
        reader.set_version(version, version >= Self::FLEXIBLE_FROM);
        Self::read(reader)
    }

    /// Appends the message to `out`. Fields that `version` lacks are left out.
    fn encode(&self, version: i16, out: &mut BytesMut) {
        self.encode_to(&mut Writer::new(out), version);
    }

    /// Writes the message where `writer` stands.
    fn encode_to(&self, writer: &mut Writer<'_>, version: i16) {
        writer.set_version(version, version >= Self::FLEXIBLE_FROM);
        self.write(writer);
    }
}
