//! Frames: a length, a header and a message.

use std::ops::RangeInclusive;

use bytes::{Bytes, BytesMut};

use crate::ApiKey;
use crate::wire::{DecodeError, Message, Reader, Wire, Writer};

/// A message that opens an exchange.
pub trait Request: Message {
    const KEY: ApiKey;
    type Response: Message;
}

/// Declares [`ApiKey`], and pairs each request with its response.
macro_rules! apis {
    ($($name:ident = $key:literal, $module:ident, $request:ident, $response:ident;)*) => {
        $(
            pub mod $module;
            pub use $module::{$request, $response};

            impl $crate::Request for $request {
                const KEY: ApiKey = ApiKey::$name;
                type Response = $response;
            }
        )*

        /// The kind of a request.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum ApiKey {
            $($name = $key,)*
        }

        impl ApiKey {
            /// Every key that Klamm knows, in rising order.
            pub const ALL: &[ApiKey] = &[$(ApiKey::$name,)*];

            pub fn from_wire(key: i16) -> Option<ApiKey> {
                match key {
                    $($key => Some(ApiKey::$name),)*
                    _ => None,
                }
            }

            pub(crate) fn layout(self) -> $crate::frame::Layout {
                match self {
                    $(ApiKey::$name => $crate::frame::Layout::of::<$request>(),)*
                }
            }
        }

        #[cfg(test)]
        pub(crate) fn check_every_message(check: &mut impl $crate::tests::Check) {
            $(check.message::<$request>(); check.message::<$response>();)*
        }
    };
}
pub(crate) use apis;

/// Declares Kafka's messages, and how the property tests make samples of them.
macro_rules! messages {
    ($($declarations:tt)*) => {
        $crate::wire_structs!($($declarations)*);
        #[cfg(test)]
        $crate::tests::samples!($($declarations)*);
    };
}
pub(crate) use messages;

pub(crate) struct Layout {
    versions: RangeInclusive<i16>,
    flexible_from: i16,
}

impl Layout {
    pub(crate) fn of<M: Message>() -> Layout {
        Layout { versions: M::VERSIONS, flexible_from: M::FLEXIBLE_FROM }
    }
}

impl ApiKey {
    /// The versions that Kafka 4.4 serves.
    pub fn versions(self) -> RangeInclusive<i16> {
        self.layout().versions
    }

    fn request_header_has_tags(self, version: i16) -> bool {
        version >= self.layout().flexible_from
    }

    /// A client must be able to read an ApiVersions reply before it knows any version.
    fn response_header_has_tags(self, version: i16) -> bool {
        self != ApiKey::ApiVersions && self.request_header_has_tags(version)
    }
}

/// What stands before a request in its frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestHeader {
    pub key: ApiKey,
    /// Not checked against [`ApiKey::versions`].
    pub version: i16,
    pub correlation_id: i32,
    pub client_id: Option<String>,
}

/// Why a frame does not start with a request header.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HeaderError {
    #[error("API key {0} is not supported")]
    UnknownKey(i16),
    #[error(transparent)]
    Malformed(#[from] DecodeError),
}

impl RequestHeader {
    /// Reads the header at the start of a frame's content, and leaves `reader` at the request.
    pub fn decode(reader: &mut Reader<'_>) -> Result<RequestHeader, HeaderError> {
        let key = i16::read(reader)?;
        let key = ApiKey::from_wire(key).ok_or(HeaderError::UnknownKey(key))?;
        let version = i16::read(reader)?;
        let correlation_id = i32::read(reader)?;
        let client_id = String::read_nullable(reader)?;
        reader.set_version(version, key.request_header_has_tags(version));
        reader.tagged_fields(|_, _| Ok(()))?;
        Ok(RequestHeader { key, version, correlation_id, client_id })
    }

    /// Appends a whole frame that holds this header and `request`. Returns the places in `out` at
    /// which the bytes of each [`Records::Elsewhere`](crate::wire::Records::Elsewhere) belong.
    pub fn encode_request(&self, request: &impl Message, out: &mut BytesMut) -> Vec<usize> {
        Writer::frame(out, |writer| {
            (self.key as i16).write(writer);
            self.version.write(writer);
            self.correlation_id.write(writer);
            String::write_nullable(self.client_id.as_ref(), writer);
            if self.key.request_header_has_tags(self.version) {
                writer.varint(0);
            }
            request.encode_to(writer, self.version);
        })
    }

    /// Appends a whole frame that answers this request. Returns its gaps, as for a request.
    pub fn encode_response(&self, response: &impl Message, out: &mut BytesMut) -> Vec<usize> {
        Writer::frame(out, |writer| {
            self.correlation_id.write(writer);
            if self.key.response_header_has_tags(self.version) {
                writer.varint(0);
            }
            response.encode_to(writer, self.version);
        })
    }
}

/// Reads a frame's content as the correlation id and the response to an `R` of `version`.
pub fn decode_response<R: Request>(
    content: &Bytes,
    version: i16,
) -> Result<(i32, R::Response), DecodeError> {
    let mut reader = Reader::new(content);
    let correlation_id = i32::read(&mut reader)?;
    reader.set_version(version, R::KEY.response_header_has_tags(version));
    reader.tagged_fields(|_, _| Ok(()))?;
    Ok((correlation_id, R::Response::decode_from(&mut reader, version)?))
}
