//! The counterparts of Java's serializers and deserializers.

use bytes::Bytes;

use super::{DeserializeContext, Deserializer, SerializeContext, Serializer};
use crate::BoxError;

/// Implements both traits for a type that gives itself when it reads.
macro_rules! built_in {
    ($type:ty: |$item:tt: &$item_type:ty, $buffer:tt| $write:expr, |$bytes:tt| $read:expr) => {
        impl Serializer for $type {
            type Item = $item_type;

            #[inline]
            fn serialize<'a>(
                &self,
                $item: &'a $item_type,
                $buffer: &'a mut Vec<u8>,
                _: &mut SerializeContext<'_>,
            ) -> Result<Option<&'a [u8]>, BoxError> {
                Ok($write)
            }
        }

        impl Deserializer for $type {
            type Output = $type;

            #[inline]
            fn deserialize(
                &self,
                $bytes: Bytes,
                _: &DeserializeContext<'_>,
            ) -> Result<$type, BoxError> {
                Ok($read)
            }
        }
    };
}

built_in!((): |_: &(), _| None, |_| ());
built_in!(Bytes: |item: &[u8], _| Some(item), |bytes| bytes);
built_in!(Vec<u8>: |item: &[u8], _| Some(item), |bytes| bytes.to_vec());
built_in!(String: |text: &str, _| Some(text.as_bytes()), |bytes| str::from_utf8(&bytes)?.into());
built_in!(i16: |n: &i16, out| put(&n.to_be_bytes(), out), |b| i16::from_be_bytes(exactly(&b)?));
built_in!(i32: |n: &i32, out| put(&n.to_be_bytes(), out), |b| i32::from_be_bytes(exactly(&b)?));
built_in!(i64: |n: &i64, out| put(&n.to_be_bytes(), out), |b| i64::from_be_bytes(exactly(&b)?));
built_in!(f32: |n: &f32, out| put(&n.to_be_bytes(), out), |b| f32::from_be_bytes(exactly(&b)?));
built_in!(f64: |n: &f64, out| put(&double(*n), out), |b| f64::from_be_bytes(exactly(&b)?));
#[cfg(feature = "uuid")]
built_in!(uuid::Uuid:
    |id: &uuid::Uuid, out| put(id.hyphenated().encode_lower(&mut [0; 36]).as_bytes(), out),
    |text| uuid::Uuid::try_parse_ascii(&text).map_err(|_| "it is not the text of a UUID")?
);

#[inline]
fn put<'a>(bytes: &[u8], buffer: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    buffer.extend_from_slice(bytes);
    Some(buffer)
}

/// Java writes every NaN of this width the same way, though it keeps a float's bits.
#[inline]
fn double(number: f64) -> [u8; 8] {
    if number.is_nan() { 0x7ff8_0000_0000_0000_u64.to_be_bytes() } else { number.to_be_bytes() }
}

#[inline]
fn exactly<const N: usize>(bytes: &[u8]) -> Result<[u8; N], BoxError> {
    bytes.try_into().map_err(|_| format!("the number needs {N} bytes, not {}", bytes.len()).into())
}
