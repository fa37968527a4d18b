use std::fmt;
use std::marker::PhantomData;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{DeserializeContext, Deserializer, SerializeContext, Serializer};
use crate::BoxError;

/// Writes and reads a `T` as JSON, through serde.
pub struct Json<T: ?Sized>(PhantomData<fn(&T)>);

impl<T: ?Sized> Default for Json<T> {
    fn default() -> Json<T> {
        Json(PhantomData)
    }
}

impl<T: ?Sized> Clone for Json<T> {
    fn clone(&self) -> Json<T> {
        Json::default()
    }
}

impl<T: ?Sized> fmt::Debug for Json<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Json<{}>", std::any::type_name::<T>())
    }
}

impl<T: Serialize + Send + Sync + ?Sized + 'static> Serializer for Json<T> {
    type Item = T;

    fn serialize<'a>(
        &self,
        item: &'a T,
        buffer: &'a mut Vec<u8>,
        _: &mut SerializeContext<'_>,
    ) -> Result<Option<&'a [u8]>, BoxError> {
        serde_json::to_writer(&mut *buffer, item)?;
        Ok(Some(buffer))
    }
}

impl<T: DeserializeOwned + Send + 'static> Deserializer for Json<T> {
    type Output = T;

    fn deserialize(&self, bytes: Bytes, _: &DeserializeContext<'_>) -> Result<T, BoxError> {
        Ok(serde_json::from_slice(&bytes)?)
    }
}
