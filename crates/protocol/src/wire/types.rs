//! The layout of each type that a field can have.

use bytes::Bytes;

use super::{DecodeError, MAX_STRING_BYTES, Reader, Writer};
use crate::{ErrorCode, LeaderEpoch, NodeId, Offset, PartitionIndex, ProducerId, Timestamp, Uuid};

/// A type with a layout on the wire.
///
/// The provided methods give the layout of a nullable struct: a marker byte, then the struct.
pub trait Wire: Default {
    fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError>;

    fn write(&self, writer: &mut Writer<'_>);

    fn read_nullable(reader: &mut Reader<'_>) -> Result<Option<Self>, DecodeError> {
        // The marker of null is -1, or 0 in a tagged field.
        if i8::read(reader)? <= 0 { Ok(None) } else { Self::read(reader).map(Some) }
    }

    fn write_nullable(value: Option<&Self>, writer: &mut Writer<'_>) {
        match value {
            None => (-1i8).write(writer),
            Some(value) => {
                1i8.write(writer);
                value.write(writer);
            }
        }
    }
}

/// A struct's field: a [`Wire`] type, or an `Option` of one if any version allows null.
pub trait Field: Sized {
    fn read_field(reader: &mut Reader<'_>, nullable: bool) -> Result<Self, DecodeError>;

    /// In a version that does not allow null, `None` is written as the empty value.
    fn write_field(&self, writer: &mut Writer<'_>, nullable: bool);

    fn is_null(&self) -> bool {
        false
    }
}

impl<T: Wire> Field for T {
    #[inline]
    fn read_field(reader: &mut Reader<'_>, _: bool) -> Result<T, DecodeError> {
        T::read(reader)
    }

    #[inline]
    fn write_field(&self, writer: &mut Writer<'_>, _: bool) {
        self.write(writer);
    }
}

impl<T: Wire> Field for Option<T> {
    fn is_null(&self) -> bool {
        self.is_none()
    }

    fn read_field(reader: &mut Reader<'_>, nullable: bool) -> Result<Self, DecodeError> {
        if nullable { T::read_nullable(reader) } else { T::read(reader).map(Some) }
    }

    fn write_field(&self, writer: &mut Writer<'_>, nullable: bool) {
        match self {
            _ if nullable => T::write_nullable(self.as_ref(), writer),
            Some(value) => value.write(writer),
            None => T::default().write(writer),
        }
    }
}

macro_rules! fixed_size {
    ($($ty:ty: $from:expr, $to:expr;)*) => {$(
        impl Wire for $ty {
            #[inline]
            fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                reader.take_array().map($from)
            }

            #[inline]
            fn write(&self, writer: &mut Writer<'_>) {
                writer.put(&$to(*self));
            }
        }
    )*};
}

fixed_size! {
    bool: |[byte]: [u8; 1]| byte != 0, |value| [u8::from(value)];
    i8: i8::from_be_bytes, i8::to_be_bytes;
    i16: i16::from_be_bytes, i16::to_be_bytes;
    u16: u16::from_be_bytes, u16::to_be_bytes;
    i32: i32::from_be_bytes, i32::to_be_bytes;
    i64: i64::from_be_bytes, i64::to_be_bytes;
    Uuid: Uuid, |id: Uuid| id.0;
    Float: |bytes| Float(f64::from_be_bytes(bytes)), |value: Float| value.0.to_be_bytes();
}

/// A floating-point field. It is compared by its bits, so that messages can be.
#[derive(Clone, Copy, Debug, Default)]
pub struct Float(pub f64);

impl PartialEq for Float {
    fn eq(&self, other: &Float) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Float {}

macro_rules! newtypes {
    ($($ty:ident)*) => {$(
        impl Wire for $ty {
            #[inline]
            fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
                Wire::read(reader).map($ty)
            }

            #[inline]
            fn write(&self, writer: &mut Writer<'_>) {
                self.0.write(writer);
            }
        }
    )*};
}

newtypes!(ErrorCode LeaderEpoch NodeId Offset PartitionIndex ProducerId Timestamp);

/// The record batches in a produce request or a fetch response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Records {
    /// The batches themselves. When decoded, they share the frame's memory.
    Bytes(Bytes),
    /// Only their length: the sender splices them in from a file.
    Elsewhere(usize),
}

impl Records {
    /// The batches; none if they are elsewhere, which a decoded message never is.
    pub fn into_bytes(self) -> Bytes {
        match self {
            Records::Bytes(bytes) => bytes,
            Records::Elsewhere(_) => Bytes::new(),
        }
    }
}

impl Default for Records {
    fn default() -> Records {
        Records::Bytes(Bytes::new())
    }
}

/// A type that is a length and then its content. The length also says "null".
trait Prefixed: Default {
    /// Whether the length is 16 bits wide, not 32, in versions before the flexible ones.
    const SHORT: bool = false;

    fn read_content(reader: &mut Reader<'_>, len: usize) -> Result<Self, DecodeError>;

    fn write_with_len(&self, writer: &mut Writer<'_>);

    #[inline]
    fn write_len(len: Option<usize>, writer: &mut Writer<'_>) {
        let len = len.map_or(-1, |len| i32::try_from(len).expect("a field is under 2 GiB"));
        if writer.is_flexible() {
            writer.varint(len.wrapping_add(1) as u32);
        } else if Self::SHORT {
            (len as i16).write(writer);
        } else {
            len.write(writer);
        }
    }
}

impl<T: Prefixed> Wire for T {
    #[inline]
    fn read(reader: &mut Reader<'_>) -> Result<T, DecodeError> {
        T::read_nullable(reader)?.ok_or(DecodeError::Null)
    }

    #[inline]
    fn write(&self, writer: &mut Writer<'_>) {
        self.write_with_len(writer);
    }

    #[inline]
    fn read_nullable(reader: &mut Reader<'_>) -> Result<Option<T>, DecodeError> {
        let len = if reader.is_flexible() {
            i64::from(reader.varint()?) - 1
        } else if T::SHORT {
            i16::read(reader)?.into()
        } else {
            i32::read(reader)?.into()
        };
        usize::try_from(len).ok().map(|len| T::read_content(reader, len)).transpose()
    }

    fn write_nullable(value: Option<&T>, writer: &mut Writer<'_>) {
        match value {
            Some(value) => value.write_with_len(writer),
            None => T::write_len(None, writer),
        }
    }
}

/// Bytes that are not UTF-8 become U+FFFD, as in Kafka. A string that is too long to write is cut:
/// only a message that quotes a peer's text can be.
impl Prefixed for String {
    const SHORT: bool = true;

    fn read_content(reader: &mut Reader<'_>, len: usize) -> Result<String, DecodeError> {
        if len > MAX_STRING_BYTES {
            return Err(DecodeError::StringTooLong(len));
        }
        match String::from_utf8_lossy(reader.take(len)?) {
            text if text.len() > MAX_STRING_BYTES => Err(DecodeError::StringTooLong(text.len())),
            text => Ok(text.into_owned()),
        }
    }

    fn write_with_len(&self, writer: &mut Writer<'_>) {
        let len = self.floor_char_boundary(MAX_STRING_BYTES);
        Self::write_len(Some(len), writer);
        writer.put(&self.as_bytes()[..len]);
    }
}

/// Copied when read, so that keeping them does not keep the whole frame.
impl Prefixed for Bytes {
    fn read_content(reader: &mut Reader<'_>, len: usize) -> Result<Bytes, DecodeError> {
        reader.take(len).map(Bytes::copy_from_slice)
    }

    fn write_with_len(&self, writer: &mut Writer<'_>) {
        Self::write_len(Some(self.len()), writer);
        writer.put(self);
    }
}

impl Prefixed for Records {
    fn read_content(reader: &mut Reader<'_>, len: usize) -> Result<Records, DecodeError> {
        reader.take_shared(len).map(Records::Bytes)
    }

    fn write_with_len(&self, writer: &mut Writer<'_>) {
        match self {
            Records::Bytes(bytes) => bytes.write_with_len(writer),
            Records::Elsewhere(len) => {
                Self::write_len(Some(*len), writer);
                writer.gap(*len);
            }
        }
    }
}

impl<T: Wire> Prefixed for Vec<T> {
    fn read_content(reader: &mut Reader<'_>, count: usize) -> Result<Vec<T>, DecodeError> {
        reader.admit_array::<T>(count)?;
        let mut elements = Vec::with_capacity(count);
        for _ in 0..count {
            elements.push(T::read(reader)?);
        }
        Ok(elements)
    }

    fn write_with_len(&self, writer: &mut Writer<'_>) {
        Self::write_len(Some(self.len()), writer);
        for element in self {
            element.write(writer);
        }
    }
}
