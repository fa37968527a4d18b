use std::fmt;
use std::sync::Arc;

use futures_util::future::{join_all, select_all, try_join_all};
use klamm_client::{Client, Error, ErrorKind};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::builder::Source;
use super::options::Options;
use super::plan::Plan;
use super::running::{Container, blame};
use super::{Control, Listener, ListenerHealth};
use crate::{misconfigured, runtime};

/// Listeners that have been [started](super::Listeners::start). Cheap to clone.
///
/// A `name` is a listener's [id](Listener::id), or a [set](Listener::in_set) of them.
///
/// When the last clone is dropped, the listeners drain and commit in the background, if the runtime
/// lives that long. Call [`shutdown`](Self::shutdown) to wait for that.
#[derive(Clone)]
#[must_use = "the listeners stop when this is dropped"]
pub struct Registry(Arc<Inner>);

struct Inner {
    client: Client,
    runtime: Handle,
    defaults: Options,
    listed: Mutex<Listed>,
}

#[derive(Default)]
struct Listed {
    containers: Vec<Arc<Container>>,
    is_shut_down: bool,
}

impl Registry {
    pub(super) async fn open(
        client: &Client,
        defaults: Options,
        listeners: Vec<Listener>,
    ) -> Result<Registry, Error> {
        let (client, runtime) = (client.clone(), runtime("starting listeners")?);
        let registry =
            Registry(Arc::new(Inner { client, runtime, defaults, listed: Mutex::default() }));
        let mut automatic = Vec::new();
        for listener in listeners {
            automatic.extend(Some(registry.register(listener)?).filter(|new| new.plan.auto_start));
        }
        let prepared = try_join_all(automatic.iter().map(Container::prepare)).await?;
        for (container, prepared) in automatic.iter().zip(prepared) {
            container.launch(prepared)?;
        }
        Ok(registry)
    }

    fn register(&self, listener: Listener) -> Result<Arc<Container>, Error> {
        let mut listed = self.0.listed.lock();
        if listed.is_shut_down {
            return Err(Error::new(ErrorKind::Closed, "the listeners have been shut down"));
        }
        let all = &listed.containers;
        let is_taken = |name: &str| all.iter().any(|other| other.answers_to(name));
        let id = listener.id.clone().unwrap_or_else(|| {
            let stem = match &listener.source {
                Some(Source::Topics(topics)) => topics.first().map(String::as_str),
                Some(Source::Partitions(partitions)) => partitions.first().map(|one| one.topic()),
                Some(Source::Pattern(pattern)) => Some(pattern.as_str()),
                None => None,
            };
            let stem = stem.unwrap_or("listener");
            let mut ids = std::iter::once(stem.into()).chain((2..).map(|n| format!("{stem}-{n}")));
            ids.find(|id| !is_taken(id) && !listener.sets.contains(id)).expect("there is no last")
        });
        let is_an_id = |name: &&String| **name == id || all.iter().any(|o| *o.plan.id == ***name);
        if let Some(name) =
            Some(&id).filter(|id| is_taken(id)).or(listener.sets.iter().find(is_an_id))
        {
            return Err(misconfigured(format!("{name:?} already names a listener or a set")));
        }
        let plan = Plan::new(&id, listener, &self.0.defaults, &self.0.client);
        let plan = plan.map_err(|error| blame(&id, &error))?;
        // A group that has members takes commits from them alone.
        let clashes =
            |other: &&Plan| other.group == plan.group && other.subscribes() != plan.subscribes();
        if let Some(other) = all.iter().map(|other| &other.plan).find(clashes) {
            let why = format!(
                "it shares the group {:?} with listener {:?}, and the one with fixed partitions \
                 could never commit: give that one a group of its own",
                plan.group, other.id
            );
            return Err(blame(&id, &misconfigured(why)));
        }
        let container = Arc::new(Container::new(plan, self.0.runtime.clone()));
        listed.containers.push(container.clone());
        Ok(container)
    }

    fn all(&self) -> Vec<Arc<Container>> {
        self.0.listed.lock().containers.clone()
    }

    fn named(&self, name: &str) -> Result<Vec<Arc<Container>>, Error> {
        let mut named = self.all();
        named.retain(|container| container.answers_to(name));
        if named.is_empty() { Err(unknown("listener or set", name)) } else { Ok(named) }
    }

    /// Adds a listener, with the options and state that the others share, and starts it unless it
    /// says otherwise. Gives its id. One that cannot start is not added.
    ///
    /// # Cancel safety
    ///
    /// If it is cancelled, the listener is added but not started.
    pub async fn add(&self, listener: Listener) -> Result<String, Error> {
        let container = self.register(listener)?;
        if container.plan.auto_start {
            container.start().await.inspect_err(|_| self.retire(&container))?;
        }
        Ok(container.plan.id.to_string())
    }

    /// [Stops](Self::stop) listeners, and forgets them.
    ///
    /// # Cancel safety
    ///
    /// They stop all the same.
    pub async fn remove(&self, name: &str) -> Result<(), Error> {
        let named = self.named(name)?;
        named.iter().for_each(|container| self.retire(container));
        stop(&named).await
    }

    fn retire(&self, container: &Arc<Container>) {
        self.0.listed.lock().containers.retain(|other| !Arc::ptr_eq(other, container));
        container.retire();
    }

    /// Starts the listeners that do not run. If one fails, the others still start.
    ///
    /// # Cancel safety
    ///
    /// Any of them may have started.
    pub async fn start(&self, name: &str) -> Result<(), Error> {
        join_all(self.named(name)?.iter().map(Container::start)).await.into_iter().collect()
    }

    /// Starts no more handlers, gives the running ones their
    /// [`drain_timeout`](Listener::drain_timeout), commits what is settled, and leaves the group. It
    /// fails if that commit does. A handler that stops its own listener should do so in a new task.
    ///
    /// # Cancel safety
    ///
    /// They stop all the same.
    pub async fn stop(&self, name: &str) -> Result<(), Error> {
        stop(&self.named(name)?).await
    }

    /// Starts no more handlers until they are resumed. They keep their partitions.
    pub fn pause(&self, name: &str) -> Result<(), Error> {
        self.named(name).map(|named| named.iter().for_each(|one| one.set_paused(true)))
    }

    /// Ends a [pause](Self::pause), and tries afresh the records at which partitions have stopped.
    pub fn resume(&self, name: &str) -> Result<(), Error> {
        self.named(name).map(|named| named.iter().for_each(|one| one.set_paused(false)))
    }

    /// Seeks, pauses and resumes the partitions of the listener with this id.
    pub fn control(&self, id: &str) -> Result<Control, Error> {
        let container = self.all().into_iter().find(|container| *container.plan.id == *id);
        container.map(Control).ok_or_else(|| unknown("listener", id))
    }

    /// How each listener is doing, in the order in which they were added.
    pub fn health(&self) -> Vec<ListenerHealth> {
        self.all().iter().map(|container| container.health()).collect()
    }

    /// [Stops](Self::stop) every listener, for good.
    ///
    /// # Cancel safety
    ///
    /// They stop all the same.
    pub async fn shutdown(&self) -> Result<(), Error> {
        self.0.listed.lock().is_shut_down = true;
        let all = self.all();
        all.iter().for_each(|container| container.retire());
        stop(&all).await
    }

    /// Waits until one of the listeners that run now does not.
    pub(super) async fn until_one_ends(&self) {
        let ends: Vec<_> = self.all().iter().filter_map(|one| one.end()).map(Box::pin).collect();
        match ends.is_empty() {
            true => std::future::pending().await,
            false => drop(select_all(ends).await),
        }
    }
}

async fn stop(containers: &[Arc<Container>]) -> Result<(), Error> {
    join_all(containers.iter().map(|container| container.stop())).await.into_iter().collect()
}

fn unknown(what: &str, name: &str) -> Error {
    Error::new(ErrorKind::Usage, format!("there is no {what} {name:?}"))
}

impl Drop for Inner {
    fn drop(&mut self) {
        self.listed.get_mut().containers.iter().for_each(|container| container.retire());
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.all().iter().map(|container| &container.plan.id)).finish()
    }
}
