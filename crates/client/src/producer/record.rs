use std::borrow::{Borrow, Cow};
use std::sync::Arc;

use crate::Headers;

/// A record to send. It borrows its topic, key and value, and is made anew for each send.
///
/// `K` and `V` are what the producer's serializers take, such as `str` for `String`. A key or value
/// that is not given is null. The `set_` methods are for [interceptors](super::Interceptor).
#[derive(Debug)]
#[must_use]
pub struct Record<'a, K: ?Sized, V: ?Sized> {
    pub(super) topic: Cow<'a, str>,
    pub(super) partition: Option<i32>,
    pub(super) timestamp: Option<i64>,
    pub(super) key: Item<'a, K>,
    pub(super) value: Item<'a, V>,
    pub(super) headers: Headers,
}

#[derive(Debug)]
pub(super) enum Item<'a, T: ?Sized> {
    Null,
    Borrowed(&'a T),
    Replaced(Arc<T>),
}

impl<T: ?Sized> Item<'_, T> {
    #[inline]
    pub(super) fn get(&self) -> Option<&T> {
        match self {
            Item::Null => None,
            Item::Borrowed(item) => Some(item),
            Item::Replaced(item) => Some(item),
        }
    }
}

impl<'a, K: ?Sized, V: ?Sized> Record<'a, K, V> {
    /// Starts a record for this topic.
    #[inline]
    pub fn to(topic: &'a str) -> Self {
        Record {
            topic: Cow::Borrowed(topic),
            partition: None,
            timestamp: None,
            key: Item::Null,
            value: Item::Null,
            headers: Headers::new(),
        }
    }

    /// Its key, which chooses the partition unless one is given.
    #[inline]
    pub fn key(mut self, key: &'a (impl Borrow<K> + ?Sized)) -> Self {
        self.key = Item::Borrowed(key.borrow());
        self
    }

    /// Its value.
    #[inline]
    pub fn value(mut self, value: &'a (impl Borrow<V> + ?Sized)) -> Self {
        self.value = Item::Borrowed(value.borrow());
        self
    }

    /// Its partition, in place of the partitioner's choice.
    #[inline]
    pub fn partition(mut self, partition: i32) -> Self {
        self.partition = Some(partition);
        self
    }

    /// Its time in milliseconds since 1970, in place of the time of sending.
    #[inline]
    pub fn timestamp(mut self, timestamp: i64) -> Self {
        self.timestamp = Some(timestamp);
        self
    }

    /// Adds a header.
    pub fn header(mut self, name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Self {
        self.headers.push(name, value);
        self
    }

    /// Replaces all its headers.
    pub fn headers(mut self, headers: Headers) -> Self {
        self.headers = headers;
        self
    }

    /// Its topic.
    pub fn get_topic(&self) -> &str {
        &self.topic
    }

    /// Its key, unless that is null.
    pub fn get_key(&self) -> Option<&K> {
        self.key.get()
    }

    /// Its value, unless that is null.
    pub fn get_value(&self) -> Option<&V> {
        self.value.get()
    }

    /// Its partition, if one was given.
    pub fn get_partition(&self) -> Option<i32> {
        self.partition
    }

    /// Its timestamp, if one was given.
    pub fn get_timestamp(&self) -> Option<i64> {
        self.timestamp
    }

    /// Its headers.
    pub fn get_headers(&self) -> &Headers {
        &self.headers
    }

    /// Sends it to another topic.
    pub fn set_topic(&mut self, topic: impl Into<Cow<'a, str>>) {
        self.topic = topic.into();
    }

    /// Replaces its key with one that it owns, such as `Some(text.into())`, or with null.
    pub fn set_key(&mut self, key: Option<Arc<K>>) {
        self.key = key.map_or(Item::Null, Item::Replaced);
    }

    /// Replaces its value with one that it owns, such as `Some(text.into())`, or with null.
    pub fn set_value(&mut self, value: Option<Arc<V>>) {
        self.value = value.map_or(Item::Null, Item::Replaced);
    }

    /// Chooses its partition, or leaves that to the partitioner.
    pub fn set_partition(&mut self, partition: Option<i32>) {
        self.partition = partition;
    }

    /// Chooses its timestamp, or leaves that to the clock.
    pub fn set_timestamp(&mut self, timestamp: Option<i64>) {
        self.timestamp = timestamp;
    }

    /// Its headers, to change.
    pub fn headers_mut(&mut self) -> &mut Headers {
        &mut self.headers
    }
}

impl<T: ?Sized> Clone for Item<'_, T> {
    fn clone(&self) -> Self {
        match self {
            Item::Null => Item::Null,
            Item::Borrowed(item) => Item::Borrowed(item),
            Item::Replaced(item) => Item::Replaced(item.clone()),
        }
    }
}

/// Copies neither the key nor the value.
impl<K: ?Sized, V: ?Sized> Clone for Record<'_, K, V> {
    fn clone(&self) -> Self {
        let (key, value) = (self.key.clone(), self.value.clone());
        Record { topic: self.topic.clone(), key, value, headers: self.headers.clone(), ..*self }
    }
}
