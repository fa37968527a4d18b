use std::time::Duration;

use klamm_client::ErrorCode;

use super::rule::Filter;
use super::{Api, Fault, Rule, Rules};
use crate::ClusterError;

/// A choice of clients' requests. Narrow it, then say what happens to them, which makes a [`Rule`].
///
/// Requests are matched as they arrive. Of several faults that match, the oldest applies. Each
/// connection keeps its order, so what is behind a held or delayed request waits too.
#[derive(Debug)]
#[must_use = "nothing happens until a method such as `watch` or `fail` makes a rule"]
pub struct Requests<'a> {
    rules: &'a Rules,
    broker_ids: &'a [i32],
    filter: Filter,
}

impl<'a> Requests<'a> {
    pub(crate) fn new(rules: &'a Rules, broker_ids: &'a [i32], api: Option<Api>) -> Requests<'a> {
        Requests { rules, broker_ids, filter: Filter { api, ..Filter::default() } }
    }

    /// Only requests to this broker.
    ///
    /// # Panics
    ///
    /// If the cluster has no such broker.
    pub fn broker(mut self, broker_id: i32) -> Requests<'a> {
        let ids = self.broker_ids;
        assert!(ids.contains(&broker_id), "{}", ClusterError::no_broker(broker_id, ids));
        self.filter.broker_id = Some(broker_id);
        self
    }

    /// Only requests that name this topic, by name or by id. A fetch also counts as naming the
    /// topics of its session. A fault applies to the whole request, with any other topics in it.
    pub fn topic(mut self, topic: impl Into<String>) -> Requests<'a> {
        self.filter.topic = Some(topic.into());
        self
    }

    /// Only requests from clients with this `client.id`.
    pub fn client_id(mut self, client_id: impl Into<String>) -> Requests<'a> {
        self.filter.client_id = Some(client_id.into());
        self
    }

    /// Only the next `count` of them. Without this, all until the rule is removed.
    pub fn times(mut self, count: usize) -> Requests<'a> {
        self.filter.times = Some(count);
        self
    }

    /// Only counts them, whatever faults they meet.
    #[must_use]
    pub fn watch(self) -> Rule {
        self.rules.add(self.filter, None)
    }

    /// Each reaches the broker `delay` after it arrived.
    pub fn delay(self, delay: Duration) -> Rule {
        self.inject(Fault::Delay(delay))
    }

    /// Each is kept from the broker until it is [released](Rule::release), and the client hears
    /// nothing. It then takes effect even if the client has given up and closed its connection.
    pub fn hold(self) -> Rule {
        self.inject(Fault::Hold)
    }

    /// Each takes effect, and its reply is kept from the client until it is
    /// [released](Rule::release).
    pub fn hold_reply(self) -> Rule {
        self.inject(Fault::HoldReply)
    }

    /// Each is lost: it has no effect, and its connection closes. To lose one in silence,
    /// [`hold`](Requests::hold) it and never release it.
    pub fn drop_request(self) -> Rule {
        self.inject(Fault::DropRequest)
    }

    /// Each takes effect, and then its connection closes in place of the reply. Requests that were
    /// sent behind it may have taken effect too.
    pub fn drop_reply(self) -> Rule {
        self.inject(Fault::DropReply)
    }

    /// Each has no effect, and is answered with `code` where a broker would put it: on every
    /// partition, topic or group that it names, or else on the reply as a whole. A produce request
    /// with `acks=0` has no reply, so its connection closes, as on Kafka.
    ///
    /// # Panics
    ///
    /// If `code` is [`ErrorCode::NONE`].
    pub fn fail(self, code: ErrorCode) -> Rule {
        assert!(code.is_error(), "a request cannot fail with {code}");
        self.inject(Fault::Fail(code))
    }

    fn inject(self, fault: Fault) -> Rule {
        self.rules.add(self.filter, Some(fault))
    }
}
