//! Turning keys and values into bytes, and back.
//!
//! A producer's or consumer's type parameters are its serializers or deserializers. The built-in
//! ones are the obvious types, and write the same bytes as Java's:
//!
//! | Type | Takes | Gives | Bytes |
//! |---|---|---|---|
//! | `String` | `&str` | `String` | UTF-8 |
//! | [`Bytes`], `Vec<u8>` | `&[u8]` | itself | As they are. `Bytes` does not copy them |
//! | `i16`, `i32`, `i64`, `f32`, `f64` | itself | itself | Big-endian |
//! | `uuid::Uuid` (feature `uuid`) | itself | itself | Text, with hyphens |
//! | `Json<T>` (feature `json`) | `&T` | `T` | JSON, through serde |
//! | `()` | `&()` | `()` | Writes null, and takes no notice of what it reads |
//!
//! A null key or value never reaches a serializer or a deserializer: it is `None` in the record.

mod built_in;
mod context;
#[cfg(feature = "json")]
mod json;
#[cfg(test)]
mod tests;

use std::pin::Pin;

pub use bytes::Bytes;
pub use context::{DeserializeContext, Field, SerializeContext};
#[cfg(feature = "json")]
pub use json::Json;

use crate::BoxError;

/// Something to await before a key or value can be handled, such as a call to a schema registry.
pub type Preparation<'a> = Pin<Box<dyn Future<Output = Result<(), BoxError>> + Send + 'a>>;

/// Turns keys or values into bytes. It runs on the thread that sends the record.
///
/// ```
/// # use klamm_client::BoxError;
/// # use klamm_client::serialization::{SerializeContext, Serializer};
/// struct Point;
///
/// impl Serializer for Point {
///     type Item = (i8, i8);
///
///     fn serialize<'a>(
///         &self,
///         &(x, y): &'a (i8, i8),
///         buffer: &'a mut Vec<u8>,
///         _: &mut SerializeContext<'_>,
///     ) -> Result<Option<&'a [u8]>, BoxError> {
///         buffer.extend([x as u8, y as u8]);
///         Ok(Some(buffer))
///     }
/// }
/// ```
pub trait Serializer: Send + Sync + 'static {
    /// What it takes, by reference.
    type Item: ?Sized + Send + Sync + 'static;

    /// Gives the item's bytes, or `None` for null. They may lie in the item itself, or be written
    /// to `buffer`, which comes empty and is used again for later records.
    fn serialize<'a>(
        &self,
        item: &'a Self::Item,
        buffer: &'a mut Vec<u8>,
        context: &mut SerializeContext<'_>,
    ) -> Result<Option<&'a [u8]>, BoxError>;

    /// What must be awaited before `item` is serialized, if anything. It is asked once for each
    /// item, so keep what was fetched, and give `None` from then on. The wait counts towards
    /// `max.block.ms`, and may be cancelled.
    #[inline]
    fn prepare(
        &self,
        item: &Self::Item,
        context: &SerializeContext<'_>,
    ) -> Option<Preparation<'_>> {
        let _ = (item, context);
        None
    }

    /// Called once, when the producer has been closed or dropped.
    fn close(&self) {}
}

/// Turns bytes into keys or values. It runs on the thread that receives the record.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a deserializer",
    note = "to read a type of your own from JSON, write `Json<{Self}>`"
)]
pub trait Deserializer: Send + Sync + 'static {
    /// What it gives.
    type Output: Send + 'static;

    /// Reads a key or value. `bytes` is a view of a larger buffer, which it keeps alive.
    fn deserialize(
        &self,
        bytes: Bytes,
        context: &DeserializeContext<'_>,
    ) -> Result<Self::Output, BoxError>;

    /// What must be awaited before `bytes` are deserialized, if anything. Keep what was fetched,
    /// and give `None` from then on. If the wait is cancelled, this is asked again.
    #[inline]
    fn prepare(&self, bytes: &[u8], context: &DeserializeContext<'_>) -> Option<Preparation<'_>> {
        let _ = (bytes, context);
        None
    }

    /// Called once, when the consumer has been closed or dropped.
    fn close(&self) {}
}
