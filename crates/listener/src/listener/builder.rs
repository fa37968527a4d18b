//! Describing listeners.

use std::fmt;
use std::pin::pin;

use klamm_client::{Client, Error, TopicPartition};

use super::Registry;
use super::handler::{Erased, Handler};
use super::options::Options;

/// Makes a listener of an async function, or of a [`ByType`](super::ByType). One function can serve
/// any number of listeners.
pub fn listen<Arguments, H: Handler<Arguments>>(handler: H) -> Listener {
    const { assert!(!H::NEEDS.failure, "only an error handler can take a `Failure`") };
    Listener {
        id: None,
        sets: Vec::new(),
        source: None,
        handler: handler.erase(),
        on_error: None,
        forward_to: None,
        options: Options::default(),
    }
}

/// A handler, with what it reads and how. Made by [`listen`].
#[derive(Clone)]
#[must_use]
pub struct Listener {
    pub(super) id: Option<String>,
    pub(super) sets: Vec<String>,
    pub(super) source: Option<Source>,
    pub(super) handler: Erased,
    pub(super) on_error: Option<Erased>,
    pub(super) forward_to: Option<String>,
    pub(super) options: Options,
}

#[derive(Clone, Debug)]
pub(super) enum Source {
    Topics(Vec<String>),
    Pattern(String),
    Partitions(Vec<TopicPartition>),
}

impl Listener {
    /// Its name in the [`Registry`], in events and in logs. By default that of its first topic, or
    /// its pattern, with `-2` and so on if that is taken.
    pub fn id(mut self, id: impl Into<String>) -> Listener {
        self.id = Some(id.into());
        self
    }

    /// Adds it to a named set, whose listeners the [`Registry`] can steer together.
    pub fn in_set(mut self, name: impl Into<String>) -> Listener {
        self.sets.push(name.into());
        self
    }

    /// Reads its group's share of these topics, in place of whatever it was given before.
    pub fn topics(mut self, topics: impl IntoIterator<Item = impl AsRef<str>>) -> Listener {
        let topics = topics.into_iter().map(|topic| topic.as_ref().to_owned());
        self.source = Some(Source::Topics(topics.collect()));
        self
    }

    /// As [`topics`](Self::topics), for those whose whole name matches a regular expression. It
    /// never reads a topic that it would send dead letters to.
    pub fn pattern(mut self, pattern: impl Into<String>) -> Listener {
        self.source = Some(Source::Pattern(pattern.into()));
        self
    }

    /// Reads exactly these partitions. It commits for its group, but does not join it, so no
    /// listener of topics or a pattern can have the same group.
    pub fn partitions(
        mut self,
        partitions: impl IntoIterator<Item = impl Into<TopicPartition>>,
    ) -> Listener {
        let mut partitions: Vec<TopicPartition> = partitions.into_iter().map(Into::into).collect();
        partitions.sort_unstable();
        partitions.dedup();
        self.source = Some(Source::Partitions(partitions));
        self
    }

    /// Sends what the handler returns to this topic, and not to the request's reply topic.
    pub fn forward_to(mut self, topic: impl Into<String>) -> Listener {
        self.forward_to = Some(topic.into());
        self
    }

    /// Runs each time that the handler fails or panics, or a record cannot be decoded. It is a
    /// handler too, which can take the [`Failure`](super::Failure).
    ///
    /// If it succeeds, the record is settled, and what it returns is the reply. With no reply, the
    /// record is logged and told of as [skipped](super::EventKind::Skipped). If it fails, the
    /// retries go on with its failure. Of a batch it gets the record that was named, or else all.
    pub fn on_error<Arguments, H: Handler<Arguments>>(mut self, handler: H) -> Listener {
        const { assert!(!H::NEEDS.ack, "an error handler cannot take an `Ack`: it returns `Ok`") };
        self.on_error = Some(handler.erase());
        self
    }
}

/// An application's listeners, and the options that they share.
///
/// `Listeners::default()` has no group: each listener then needs its own, or a `group.id`.
#[derive(Clone, Default)]
#[must_use]
pub struct Listeners {
    listeners: Vec<Listener>,
    pub(super) options: Options,
}

impl Listeners {
    /// No listeners yet. Those that have no group of their own will be in this one.
    pub fn new(group: impl Into<String>) -> Listeners {
        Listeners::default().group(group)
    }

    /// Adds a listener of one topic.
    pub fn topic(self, topic: impl AsRef<str>, listener: Listener) -> Listeners {
        self.listener(listener.topics([topic]))
    }

    /// Adds a listener that has been given its topics, pattern or partitions.
    pub fn listener(mut self, listener: Listener) -> Listeners {
        self.listeners.push(listener);
        self
    }

    /// Checks every listener, and starts those that start by themselves, in the current Tokio
    /// runtime. If one cannot start, none does. It does not wait for groups to be joined.
    ///
    /// # Cancel safety
    ///
    /// Cancelling starts nothing, but retry and dead-letter topics may have been created.
    pub async fn start(self, client: &Client) -> Result<Registry, Error> {
        Registry::open(client, self.options, self.listeners).await
    }

    /// [Starts](Self::start) the listeners, and [shuts them down](Registry::shutdown) once `shutdown`
    /// is ready, as `tokio::signal::ctrl_c()` may be. It also does so, and fails, if one of them
    /// cannot go on. A partition that has stopped does not end it.
    ///
    /// # Cancel safety
    ///
    /// If it is cancelled, the listeners drain and commit in the background.
    pub async fn run(self, client: &Client, shutdown: impl Future) -> Result<(), Error> {
        let mut shutdown = pin!(async { drop(shutdown.await) });
        let registry = tokio::select! {
            biased;
            started = self.start(client) => started?,
            () = &mut shutdown => return Ok(()),
        };
        tokio::select! {
            () = shutdown => {}
            () = registry.until_one_ends() => {}
        }
        registry.shutdown().await
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Listener { id, source, .. } = self;
        f.debug_struct("Listener").field("id", id).field("source", source).finish_non_exhaustive()
    }
}

impl fmt::Debug for Listeners {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.listeners).finish()
    }
}
