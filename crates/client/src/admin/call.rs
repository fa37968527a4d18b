//! How a call is carried out: its items are routed, sent together where they go to one broker, and
//! tried again until each has a result. An [`Operation`] only translates to and from the wire.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::join_all;
use klamm_protocol::{ErrorCode, Request};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::operation::{Answers, Fault, Operation, Response, Route};
use super::{Admin, Results};
use crate::cluster::{fetch_metadata, find_coordinator, find_transaction_coordinator};
use crate::net::{Address, SendFailure};
use crate::remedy::{Remedy, remedy_for, retry};
use crate::{BrokerMetadata, Cluster, Error, ErrorKind};

/// The most requests that one call has in flight to one broker, and the most look-ups.
const MAX_IN_FLIGHT: usize = 16;

impl Admin {
    pub(super) async fn perform<O: Operation>(
        &self,
        operation: O,
        items: Vec<O::Item>,
    ) -> Results<O::Key, O::Output> {
        let admin = self.clone();
        let work = async move {
            let call = Call { admin: &admin, operation: &operation, states: Mutex::default() };
            call.complete(&items).await
        };
        self.core.run(work).await
    }

    /// Performs an operation whose items are brokers, on each that is running. Fails if one does.
    pub(super) async fn perform_on_all<O: Operation<Item = i32, Key = i32, Output: 'static>>(
        &self,
        what: &'static str,
        operation: O,
    ) -> Result<Vec<O::Output>, Error> {
        let admin = self.clone();
        let work = async move {
            let started = Instant::now();
            let cluster = admin.cluster(what, Some(&[])).await?;
            let brokers = cluster.brokers().map(BrokerMetadata::id).collect();
            let admin = admin.with_timeout(admin.timeout.saturating_sub(started.elapsed()));
            admin.perform(operation, brokers).await.all()
        };
        self.core.run(work).await
    }

    /// Performs `first`, and in the time that is left `second`, for the names whose error
    /// `calls_for_second`. Where a broker does not know `second`, the first error stands.
    pub(super) async fn perform_either<T, A, B>(
        &self,
        (first, second): (A, B),
        calls_for_second: fn(&Error) -> bool,
        names: Vec<String>,
    ) -> Results<String, T>
    where
        T: Clone + Send + 'static,
        A: Operation<Item = String, Key = String, Output = T>,
        B: Operation<Item = String, Key = String, Output = T>,
    {
        let admin = self.clone();
        let work = async move {
            let started = Instant::now();
            let mut results = admin.perform(first, names).await;
            let mut open = Vec::from_iter(results.0.iter_mut());
            open.retain(|(_, result)| result.as_ref().is_err_and(calls_for_second));
            if !open.is_empty() {
                let names = open.iter().map(|(name, _)| name.clone()).collect();
                let admin = admin.with_timeout(admin.timeout.saturating_sub(started.elapsed()));
                for (old, new) in open.into_iter().zip(admin.perform(second, names).await) {
                    if !new.1.as_ref().is_err_and(is_unsupported) {
                        *old = new;
                    }
                }
            }
            results
        };
        self.core.run(work).await
    }
}

/// Whether the broker does not serve the request, by its list of versions or by its answer.
pub(super) fn is_unsupported(error: &Error) -> bool {
    error.kind() == ErrorKind::Unsupported || error.code() == Some(ErrorCode::UNSUPPORTED_VERSION)
}

struct Call<'a, O: Operation> {
    admin: &'a Admin,
    operation: &'a O,
    states: Mutex<BTreeMap<O::Key, State<'a, O>>>,
}

enum State<'a, O: Operation> {
    /// With its last failure.
    Open(&'a O::Item, Option<Error>),
    Done(Result<O::Output, Error>),
}

impl<'a, O: Operation> Call<'a, O> {
    async fn complete(&self, items: &'a [O::Item]) -> Results<O::Key, O::Output> {
        items.iter().for_each(|item| self.admit(item));
        let Admin { links, timeout, .. } = self.admin;
        // Each item keeps its own last failure, which says more than the loop's.
        drop(retry(links, O::Request::KEY, "the call", *timeout, || self.round()).await);
        let states = self.states.lock();
        let result = |key: O::Key| match &states[&key] {
            State::Done(result) => (key, result.clone()),
            State::Open(_, last) => {
                let error = Error::timeout(self.operation.what(&key), last.as_ref());
                (key, Err(error))
            }
        };
        Results(items.iter().map(O::key).map(result).collect())
    }

    /// An item that comes twice is sent once. Two that differ under one name are both refused.
    fn admit(&self, item: &'a O::Item) {
        let misuse = |why: &str| {
            let message = format!("{} is not possible: {why}", self.operation.what(&O::key(item)));
            State::Done(Err(Error::new(ErrorKind::Usage, message)))
        };
        match self.states.lock().entry(O::key(item)) {
            Entry::Vacant(entry) => {
                let checked = self.operation.check(item);
                entry.insert(checked.map_or_else(misuse, |()| State::Open(item, None)));
            }
            Entry::Occupied(mut entry) => {
                if matches!(entry.get(), State::Open(first, _) if *first != item) {
                    entry.insert(misuse("it is asked for twice, in different ways"));
                }
            }
        }
    }

    fn open(&self) -> Vec<&'a O::Item> {
        let states = self.states.lock();
        let open = states.values().filter_map(|state| match state {
            State::Open(item, _) => Some(*item),
            State::Done(_) => None,
        });
        open.collect()
    }

    /// One attempt at each open item. Fails if another is called for.
    async fn round(&self) -> Result<(), Error> {
        let open = self.open();
        match self.locate(&open).await {
            Ok((cluster, destinations)) => {
                let mut sends = Vec::new();
                for (address, items) in &destinations {
                    let broker = cluster.brokers().find(|broker| broker.address == *address);
                    sends.push(self.send_all(address, broker, items));
                }
                join_all(sends).await;
            }
            Err(error) => {
                open.iter().for_each(|item| self.note(item, Err(Fault::Other(error.clone()))));
            }
        }
        if self.open().is_empty() { Ok(()) } else { Err(Error::timeout("the call", None)) }
    }

    /// Sorts items by where they go now. Those that have nowhere to go are noted as failed.
    async fn locate(
        &self,
        items: &[&'a O::Item],
    ) -> Result<(Cluster, BTreeMap<Address, Vec<&'a O::Item>>), Error> {
        let (links, metadata) = (&*self.admin.links, &*self.admin.core.metadata);
        let (mut coordinated, mut topics) = (BTreeSet::new(), BTreeSet::<Arc<str>>::new());
        let (mut needs_any, mut needs_cluster) = (false, O::NAMES_BROKER && !items.is_empty());
        for item in items {
            match self.operation.route(item) {
                Route::Any => needs_any = true,
                Route::Controller | Route::Broker(_) => needs_cluster = true,
                Route::Coordinator(group) => _ = coordinated.insert((false, group)),
                Route::TransactionCoordinator(id) => _ = coordinated.insert((true, id)),
                Route::Leader(partition) => _ = topics.insert(partition.topic.clone()),
            }
        }
        let mut cluster = Cluster::default();
        if needs_cluster || !topics.is_empty() {
            cluster = fetch_metadata(links, metadata, Some(&Vec::from_iter(topics))).await?;
        }
        let mut any = None;
        if needs_any {
            any = Some(links.connect_any(metadata.current().addresses()).await?.address().clone());
        }
        let turns = &Semaphore::new(MAX_IN_FLIGHT);
        let mut look_ups = Vec::new();
        for (is_transaction, name) in coordinated {
            look_ups.push(async move {
                let _turn = turns.acquire().await;
                let found = match is_transaction {
                    true => find_transaction_coordinator(links, metadata, name).await,
                    false => find_coordinator(links, metadata, name).await,
                };
                ((is_transaction, name), found.map_err(Fault::Other))
            });
        }
        let coordinators = BTreeMap::from_iter(join_all(look_ups).await);

        let mut destinations = BTreeMap::<Address, Vec<&O::Item>>::new();
        for &item in items {
            let missing = |code, why: &str| Fault::Refused(code, Some(why.to_owned()));
            let address = match self.operation.route(item) {
                Route::Any => Ok(any.as_ref().expect("a broker was chosen")),
                Route::Controller => (cluster.controller().map(|broker| &broker.address))
                    .ok_or_else(|| missing(ErrorCode::NOT_CONTROLLER, "there is no controller")),
                Route::Broker(id) => (cluster.broker(id).map(|broker| &broker.address))
                    .ok_or_else(|| missing(ErrorCode::BROKER_NOT_AVAILABLE, "it is not running")),
                Route::Coordinator(group) => {
                    coordinators[&(false, group)].as_ref().map_err(Fault::clone)
                }
                Route::TransactionCoordinator(id) => {
                    coordinators[&(true, id)].as_ref().map_err(Fault::clone)
                }
                Route::Leader(partition) => (cluster.leader(partition).map(|at| &at.address))
                    .map_err(|code| Fault::Refused(code, None)),
            };
            match address {
                Ok(address) => destinations.entry(address.clone()).or_default().push(item),
                Err(fault) => self.note(item, Err(fault)),
            }
        }
        Ok((cluster, destinations))
    }

    async fn send_all(
        &self,
        address: &Address,
        broker: Option<&BrokerMetadata>,
        items: &[&'a O::Item],
    ) {
        let (on, off): (Vec<&O::Item>, Vec<&O::Item>) =
            items.iter().partition(|item| O::switch(item));
        let size = if O::ONE_AT_A_TIME { 1 } else { items.len() };
        let turns = &Semaphore::new(MAX_IN_FLIGHT);
        let mut sends = Vec::new();
        for batch in on.chunks(size).chain(off.chunks(size)) {
            sends.push(async move {
                let _turn = turns.acquire().await;
                let mut answers = self.send(address, batch).await;
                for (_, answer) in answers.iter_mut().flatten() {
                    if let (Ok(output), Some(broker)) = (answer, broker) {
                        O::name_broker(output, broker);
                    }
                }
                self.note_all(address, batch, answers);
            });
        }
        join_all(sends).await;
    }

    async fn send(&self, address: &Address, items: &[&O::Item]) -> Answers<O> {
        let links = &self.admin.links;
        let connection = links.connect(address).await.map_err(Fault::Other)?;
        let version =
            connection.version_up_to::<O::Request>(O::MAX_VERSION).map_err(Fault::Other)?;
        if version < self.operation.min_version(items) {
            let what = self.operation.what(&O::key(items[0]));
            let message = format!("{what} is not possible: {address} is too old");
            return Err(Fault::Other(Error::new(ErrorKind::Unsupported, message)));
        }
        let patience = links.config().request_timeout;
        // The broker gives up a little sooner than the client, so that its answer still arrives.
        let theirs = patience.min(self.admin.timeout).as_millis() * 9 / 10;
        let mut request = self.operation.request(items, i32::try_from(theirs).unwrap_or(i32::MAX));
        let received = |page: Result<Response<O>, SendFailure>| {
            let page = page.map_err(|failure| Fault::Other(failure.into()))?;
            connection.throttle(O::throttle_time_ms(&page));
            Ok(page)
        };
        let mut response = received(connection.send(&request, version, patience).await)?;
        while O::turn_page(&mut request, &response) {
            let page = received(connection.send(&request, version, patience).await)?;
            O::add_page(&mut response, page);
        }
        self.operation.read(items, response)
    }

    fn note_all(&self, address: &Address, items: &[&O::Item], answers: Answers<O>) {
        let mut answers = answers.map(BTreeMap::from_iter);
        for item in items {
            let key = O::key(item);
            let answer = match &mut answers {
                Ok(answers) => answers.remove(&key).unwrap_or_else(|| {
                    let what = self.operation.what(&key);
                    let message = format!("{what} failed: {address} left it out of its response");
                    Err(Fault::Other(Error::new(ErrorKind::Protocol, message)))
                }),
                Err(fault) => Err(fault.clone()),
            };
            self.note(item, answer);
        }
    }

    fn note(&self, item: &O::Item, answer: Result<O::Output, Fault>) {
        let key = O::key(item);
        let result = answer.map_err(|fault| fault.about(self.operation.what(&key)));
        let may_pass = |error: &Error| {
            // A producer waits for a topic to appear. An admin is told that there is none.
            error.code() != Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
                && !matches!(remedy_for(O::Request::KEY, error), Remedy::Fatal | Remedy::Rejoin)
        };
        let mut states = self.states.lock();
        match (states.get_mut(&key).expect("every item was admitted"), result) {
            (State::Open(_, last), Err(error)) if may_pass(&error) => *last = Some(error),
            (state, result) => *state = State::Done(result),
        }
    }
}
