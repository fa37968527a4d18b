//! How keys and values become bytes.

use std::borrow::Borrow;
use std::cell::Cell;

use bytes::Bytes;
use klamm_client::serialization::{
    DeserializeContext, Deserializer, Field, SerializeContext, Serializer,
};
use klamm_client::{BoxError, Headers};

/// A type that can be kept in a store or pass through a topic, because it names its bytes.
///
/// `String`, `Bytes`, `Vec<u8>`, `()`, `Uuid` and the numbers that the client knows are written as
/// Java writes them. A type of your own takes one line:
///
/// ```text
/// impl Data for Order { type Format = Json<Order>; }
/// ```
///
/// Keys are the same if their bytes are, and are in the order of their bytes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored or sent, since it does not say how it becomes bytes",
    note = "for a type of your own, write `impl Data for {Self} {{ type Format = Json<Self>; }}`",
    note = "`String`, `Bytes`, `Vec<u8>`, `i16`, `i32`, `i64`, `f32`, `f64` and `()` are ready"
)]
pub trait Data: Clone + Send + Sync + 'static {
    /// Its serializer and deserializer. In stores and internal topics one is made for each use, and
    /// sees no topic and no headers.
    type Format: Format<Self> + Default;

    /// How many of its last bytes have no say in its partition.
    #[doc(hidden)]
    const UNPARTITIONED_BYTES: usize = 0;

    /// Adds its bytes to `out`. A null is no bytes. A plain name would take over `Vec::append`
    /// wherever this trait is in scope.
    #[doc(hidden)]
    fn __append(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
        thread_local!(static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) });
        let (mut buffer, mut headers) = (BUFFER.take(), Headers::new());
        buffer.clear();
        let mut context = SerializeContext::new("", Field::Value, &mut headers);
        let item = Self::Format::__item(self);
        let bytes = Self::Format::default().serialize(item, &mut buffer, &mut context)?;
        out.extend_from_slice(bytes.unwrap_or_default());
        BUFFER.set(buffer);
        Ok(())
    }

    /// Reads what `__append` wrote.
    #[doc(hidden)]
    fn __parse(bytes: &[u8]) -> Result<Self, BoxError> {
        let headers = Headers::new();
        let context = DeserializeContext::new("", Field::Value, &headers);
        Self::Format::default().deserialize(Bytes::copy_from_slice(bytes), &context)
    }
}

/// Whatever is both a [`Serializer`] and a [`Deserializer`] of `T`. It needs no implementing.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not both a serializer and a deserializer of `{T}`"
)]
pub trait Format<T>: Serializer + Deserializer<Output = T> {
    /// The value, as the serializer takes it.
    #[doc(hidden)]
    fn __item(value: &T) -> &Self::Item;
}

impl<T: Borrow<F::Item>, F: Serializer + Deserializer<Output = T>> Format<T> for F {
    fn __item(value: &T) -> &F::Item {
        value.borrow()
    }
}

/// These read from a slice, where their deserializers would need a `Bytes` to be allocated.
macro_rules! built_in {
    ($($type:ty: |$item:tt| $write:expr, |$bytes:tt| $read:expr;)*) => {$(
        impl Data for $type {
            type Format = $type;

            #[inline]
            fn __append(&self, out: &mut Vec<u8>) -> Result<(), BoxError> {
                let $item = self;
                out.extend_from_slice($write);
                Ok(())
            }

            #[inline]
            fn __parse($bytes: &[u8]) -> Result<$type, BoxError> {
                Ok($read)
            }
        }
    )*};
}

built_in! {
    (): |_| &[], |_| ();
    String: |text| text.as_bytes(), |bytes| str::from_utf8(bytes)?.to_owned();
    Bytes: |bytes| bytes, |bytes| Bytes::copy_from_slice(bytes);
    Vec<u8>: |bytes| bytes, |bytes| bytes.to_vec();
    i16: |number| &number.to_be_bytes(), |bytes| i16::from_be_bytes(exactly(bytes)?);
    i32: |number| &number.to_be_bytes(), |bytes| i32::from_be_bytes(exactly(bytes)?);
    i64: |number| &number.to_be_bytes(), |bytes| i64::from_be_bytes(exactly(bytes)?);
    f32: |number| &number.to_be_bytes(), |bytes| f32::from_be_bytes(exactly(bytes)?);
    f64: |number| &number.to_be_bytes(), |bytes| f64::from_be_bytes(exactly(bytes)?);
}

#[cfg(feature = "uuid")]
impl Data for uuid::Uuid {
    type Format = uuid::Uuid;
}

#[inline]
fn exactly<const N: usize>(bytes: &[u8]) -> Result<[u8; N], BoxError> {
    bytes.try_into().map_err(|_| format!("the number needs {N} bytes, not {}", bytes.len()).into())
}

/// The big-endian number that `bytes` start with.
#[inline]
pub(crate) fn number_at(bytes: &[u8]) -> i64 {
    i64::from_be_bytes(*bytes.first_chunk().expect("its length has been checked"))
}
