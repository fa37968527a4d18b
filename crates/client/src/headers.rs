use std::fmt;

use bytes::Bytes;
use klamm_protocol::record;

/// A record's headers, in their order. A name may repeat, and a null value is not an empty one.
///
/// ```
/// # use klamm_client::Headers;
/// let mut headers = Headers::new();
/// headers.push("hop", "a");
/// headers.push("hop", "b");
/// assert_eq!(headers.last("hop").and_then(|hop| hop.value()), Some(&b"b"[..]));
/// ```
#[derive(Clone)]
pub struct Headers(Encoded);

/// The headers as a record holds them, without their number.
#[derive(Clone)]
enum Encoded {
    Own(Vec<u8>),
    Fetched(Bytes),
}

impl Headers {
    /// No headers. Nothing is allocated.
    #[inline]
    pub const fn new() -> Headers {
        Headers(Encoded::Own(Vec::new()))
    }

    /// Wraps the bytes that [`record::Headers::as_bytes`] gave for a fetched record.
    #[inline]
    pub(crate) fn from_encoded(encoded: Bytes) -> Headers {
        Headers(Encoded::Fetched(encoded))
    }

    #[inline]
    pub(crate) fn encoded(&self) -> &[u8] {
        match &self.0 {
            Encoded::Own(bytes) => bytes,
            Encoded::Fetched(bytes) => bytes,
        }
    }

    /// Adds a header after those that are there.
    pub fn push(&mut self, name: impl AsRef<str>, value: impl AsRef<[u8]>) {
        self.append(name.as_ref().as_bytes(), Some(value.as_ref()));
    }

    /// Adds a header whose value is null.
    pub fn push_null(&mut self, name: impl AsRef<str>) {
        self.append(name.as_ref().as_bytes(), None);
    }

    /// Removes every header of this name.
    pub fn remove(&mut self, name: &str) {
        *self = self.iter().filter(|header| header.name != name.as_bytes()).collect();
    }

    /// The last header of this name, which by custom is the one that counts.
    pub fn last(&self, name: &str) -> Option<Header<'_>> {
        self.iter().filter(|header| header.name == name.as_bytes()).last()
    }

    /// All of them, in order.
    pub fn iter(&self) -> impl Iterator<Item = Header<'_>> {
        let headers = record::Headers::from_encoded(self.encoded());
        headers.iter().map(|(name, value)| Header { name, value })
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.iter().count()
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.encoded().is_empty()
    }

    fn append(&mut self, name: &[u8], value: Option<&[u8]>) {
        match &mut self.0 {
            Encoded::Own(bytes) => record::Headers::append(name, value, bytes),
            Encoded::Fetched(fetched) => {
                self.0 = Encoded::Own(fetched.to_vec());
                self.append(name, value);
            }
        }
    }
}

impl Default for Headers {
    #[inline]
    fn default() -> Headers {
        Headers::new()
    }
}

impl PartialEq for Headers {
    fn eq(&self, other: &Headers) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Headers {}

impl<'a> Extend<Header<'a>> for Headers {
    fn extend<I: IntoIterator<Item = Header<'a>>>(&mut self, headers: I) {
        headers.into_iter().for_each(|header| self.append(header.name, header.value));
    }
}

impl<'a> FromIterator<Header<'a>> for Headers {
    fn from_iter<I: IntoIterator<Item = Header<'a>>>(headers: I) -> Headers {
        let mut all = Headers::new();
        all.extend(headers);
        all
    }
}

impl fmt::Debug for Headers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// One of a record's [`Headers`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Header<'a> {
    name: &'a [u8],
    value: Option<&'a [u8]>,
}

impl<'a> Header<'a> {
    /// Its name. One that another client wrote in something other than UTF-8 reads as `"\u{FFFD}"`.
    pub fn name(&self) -> &'a str {
        str::from_utf8(self.name).unwrap_or("\u{FFFD}")
    }

    /// Its name as it was written.
    pub fn name_bytes(&self) -> &'a [u8] {
        self.name
    }

    /// Its value, unless that is null.
    pub fn value(&self) -> Option<&'a [u8]> {
        self.value
    }
}

impl fmt::Debug for Header<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\": ", self.name.escape_ascii())?;
        match self.value {
            Some(value) => write!(f, "\"{}\"", value.escape_ascii()),
            None => f.write_str("null"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fetched_headers_keep_every_distinction_and_can_be_changed() {
        let mut written = Headers::new();
        written.push("a", "");
        written.push_null("b");
        written.push("a", "2");
        let mut fetched = Headers::from_encoded(Bytes::copy_from_slice(written.encoded()));
        assert_eq!(fetched, written);
        fetched.push("c", [0xff]);
        assert_eq!(format!("{fetched:?}"), r#"["a": "", "b": null, "a": "2", "c": "\xff"]"#);
        fetched.remove("a");
        assert_eq!((fetched.len(), fetched.last("a")), (2, None));
    }
}
