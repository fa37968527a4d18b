use std::sync::Arc;
use std::time::Duration;

use klamm_protocol::{ErrorCode, RequestHeader};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::Api;

/// Chosen requests being counted, and perhaps given a fault.
///
/// A rule lasts through restarts, until it is [removed](Rule::remove) or its
/// [`times`](super::Requests::times) are used up. Dropping this handle leaves it in force.
#[derive(Clone, Debug)]
pub struct Rule(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    filter: Filter,
    fault: Option<Fault>,
    tally: watch::Sender<Tally>,
}

#[derive(Debug, Default)]
pub(super) struct Filter {
    pub(super) api: Option<Api>,
    pub(super) broker_id: Option<i32>,
    pub(super) topic: Option<String>,
    pub(super) client_id: Option<String>,
    pub(super) times: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Delay(Duration),
    Hold,
    HoldReply,
    DropRequest,
    DropReply,
    Fail(ErrorCode),
}

#[derive(Debug, Default)]
struct Tally {
    arrived: usize,
    answered: usize,
    /// The first so many to have arrived are free to go on.
    released: usize,
    is_removed: bool,
}

impl Rule {
    /// How many requests it has matched.
    pub fn count(&self) -> usize {
        self.0.tally.borrow().arrived
    }

    /// Waits until it has matched `count` requests in all.
    ///
    /// # Cancel safety
    ///
    /// Safe: it only looks.
    pub async fn until_arrived(&self, count: usize) {
        self.until(|tally| tally.arrived >= count).await;
    }

    /// Waits until `count` of the requests that it matched have a reply, be that then sent, held or
    /// dropped. A reply that is behind a held one on its connection does not count yet.
    ///
    /// # Cancel safety
    ///
    /// Safe: it only looks.
    pub async fn until_answered(&self, count: usize) {
        self.until(|tally| tally.answered >= count).await;
    }

    /// Lets the requests that it has matched so far, or their replies, go on. Later ones are held.
    pub fn release(&self) {
        self.0.tally.send_modify(|tally| tally.released = tally.arrived);
    }

    /// Ends the rule, and releases what it holds or delays.
    pub fn remove(&self) {
        self.0.tally.send_modify(|tally| {
            tally.released = tally.arrived;
            tally.is_removed = true;
        });
    }

    async fn until(&self, condition: impl FnMut(&Tally) -> bool) {
        // This cannot fail, since the sender is borrowed.
        let _ = self.0.tally.subscribe().wait_for(condition).await;
    }

    fn matches(&self, to: i32, header: &RequestHeader, names_topic: impl Fn(&str) -> bool) -> bool {
        let Filter { api, broker_id, topic, client_id, .. } = &self.0.filter;
        api.is_none_or(|api| api.key() == header.key)
            && broker_id.is_none_or(|id| id == to)
            && (client_id.is_none() || *client_id == header.client_id)
            && topic.as_deref().is_none_or(names_topic)
    }

    fn is_over(&self, tally: &Tally) -> bool {
        tally.is_removed || self.0.filter.times.is_some_and(|times| tally.arrived >= times)
    }

    /// Counts a request and gives its number, from 1, unless the rule is over.
    fn take(&self) -> Option<usize> {
        let mut number = None;
        self.0.tally.send_if_modified(|tally| {
            if !self.is_over(tally) {
                tally.arrived += 1;
                number = Some(tally.arrived);
            }
            number.is_some()
        });
        number
    }
}

/// A cluster's rules, oldest first.
#[derive(Debug, Default)]
pub(crate) struct Rules(Mutex<Vec<Rule>>);

impl Rules {
    pub(super) fn add(&self, filter: Filter, fault: Option<Fault>) -> Rule {
        let rule = Rule(Arc::new(Shared { filter, fault, tally: watch::Sender::default() }));
        self.0.lock().push(rule.clone());
        rule
    }

    /// Counts a request that has just arrived, and decides its fate.
    pub(crate) fn judge(
        &self,
        broker_id: i32,
        header: &RequestHeader,
        names_topic: impl Fn(&str) -> bool,
    ) -> Verdict {
        let mut rules = self.0.lock();
        rules.retain(|rule| !rule.is_over(&rule.0.tally.borrow()));
        let matching = rules.iter().filter(|rule| rule.matches(broker_id, header, &names_topic));
        let (watches, faults): (Vec<_>, Vec<_>) = matching.partition(|r| r.0.fault.is_none());
        // Watches first: a test that a fault wakes finds them up to date.
        let watches = watches.into_iter().filter(|rule| rule.take().is_some()).cloned().collect();
        let faulted = faults.into_iter().find_map(|rule| Some((rule.clone(), rule.take()?)));
        Verdict { watches, faulted }
    }
}

/// The rules that matched one request.
#[derive(Default)]
pub(crate) struct Verdict {
    watches: Vec<Rule>,
    /// The rule whose fault applies, and the request's number in it.
    faulted: Option<(Rule, usize)>,
}

impl Verdict {
    pub(crate) fn fault(&self) -> Option<Fault> {
        self.faulted.as_ref()?.0.0.fault
    }

    pub(crate) async fn until_released(&self) {
        if let Some((rule, number)) = &self.faulted {
            rule.until(|tally| tally.released >= *number).await;
        }
    }

    pub(crate) fn count_answer(&self) {
        for rule in self.watches.iter().chain(self.faulted.iter().map(|(rule, _)| rule)) {
            rule.0.tally.send_modify(|tally| tally.answered += 1);
        }
    }
}
