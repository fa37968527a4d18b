use std::time::Duration;

use super::table::Role;
use super::values::{Values, excerpt};
use super::{ClientConfig, GroupProtocol, IsolationLevel, OffsetReset, Properties};
use crate::Error;

/// A built-in assignor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AssignorChoice {
    Range,
    RoundRobin,
    Sticky,
    CooperativeSticky,
}

/// The consumer's settings. The table says what each means.
#[derive(Clone, Debug)]
pub(crate) struct ConsumerConfig {
    pub(crate) client: ClientConfig,
    pub(crate) group_id: Option<String>,
    pub(crate) group_instance_id: Option<String>,
    pub(crate) group_protocol: GroupProtocol,
    pub(crate) remote_assignor: Option<String>,
    /// Best first. Never empty, and none comes twice.
    pub(crate) assignors: Vec<AssignorChoice>,
    pub(crate) session_timeout: Duration,
    pub(crate) heartbeat_interval: Duration,
    pub(crate) max_poll_interval: Duration,
    pub(crate) max_poll_records: usize,
    /// Never without a group or an offset store.
    pub(crate) enable_auto_commit: bool,
    pub(crate) auto_commit_interval: Duration,
    pub(crate) enable_auto_offset_store: bool,
    pub(crate) auto_offset_reset: OffsetReset,
    pub(crate) isolation_level: IsolationLevel,
    /// Like the next two, it fits an `i32`.
    pub(crate) fetch_min_bytes: usize,
    pub(crate) fetch_max_bytes: usize,
    pub(crate) max_partition_fetch_bytes: usize,
    pub(crate) fetch_max_wait: Duration,
    /// The budget for fetching ahead.
    pub(crate) fetch_buffer_bytes: usize,
    pub(crate) check_crcs: bool,
    pub(crate) client_rack: Option<String>,
    pub(crate) allow_auto_create_topics: bool,
    pub(crate) exclude_internal_topics: bool,
}

impl ConsumerConfig {
    #[cfg(test)]
    pub(crate) fn resolve(properties: &Properties) -> Result<ConsumerConfig, Error> {
        ConsumerConfig::resolve_for(properties, false)
    }

    /// A consumer that has an offset store can commit without a group.
    pub(crate) fn resolve_for(
        properties: &Properties,
        has_store: bool,
    ) -> Result<ConsumerConfig, Error> {
        let client = ClientConfig::resolve(properties)?;
        let values = Values::read(properties, Role::Consumer)?;
        for name in ["group.id", "group.instance.id"] {
            if values.is_set(name) && values.text(name).trim().is_empty() {
                return Err(values.invalid(name, "it must not be empty"));
            }
        }
        let group_id = values.name("group.id")?;
        let group_protocol = group_protocol(&values)?;
        let session_timeout = values.duration("session.timeout.ms");
        let heartbeat_interval = values.duration("heartbeat.interval.ms");
        if group_id.is_some() && heartbeat_interval >= session_timeout {
            let why = "the session would end between heartbeats";
            return Err(values.contradiction("heartbeat.interval.ms", "session.timeout.ms", why));
        }
        let auto_commit = values.flag("enable.auto.commit");
        let can_commit = group_id.is_some() || has_store;
        if auto_commit && !can_commit && values.is_set("enable.auto.commit") {
            return Err(values.invalid("enable.auto.commit", "there is no group.id to commit for"));
        }
        let auto_commit_interval = values.duration("auto.commit.interval.ms");
        // To librdkafka an interval of 0 means never, and to Java always.
        let never = values.librdkafka && auto_commit_interval.is_zero();
        let auto_offset_reset = OffsetReset::parse(values.text("auto.offset.reset"));
        Ok(ConsumerConfig {
            client,
            enable_auto_commit: auto_commit && can_commit && !never,
            group_id,
            group_instance_id: values.name("group.instance.id")?,
            group_protocol,
            remote_assignor: values.name("group.remote.assignor")?,
            assignors: assignors(&values)?,
            session_timeout,
            heartbeat_interval,
            max_poll_interval: values.duration("max.poll.interval.ms"),
            max_poll_records: values.size("max.poll.records"),
            auto_commit_interval,
            enable_auto_offset_store: values.flag("enable.auto.offset.store"),
            auto_offset_reset: auto_offset_reset.ok_or_else(|| {
                let why = "it must be earliest, latest, none, or like by_duration:P1DT2H3M4.5S";
                values.invalid("auto.offset.reset", why)
            })?,
            isolation_level: match values.text("isolation.level") {
                "read_committed" => IsolationLevel::ReadCommitted,
                _ => IsolationLevel::ReadUncommitted,
            },
            fetch_min_bytes: values.size("fetch.min.bytes"),
            fetch_max_bytes: values.size("fetch.max.bytes"),
            max_partition_fetch_bytes: values.size("max.partition.fetch.bytes"),
            fetch_max_wait: values.duration("fetch.max.wait.ms"),
            fetch_buffer_bytes: values.size("fetch.buffer.bytes"),
            check_crcs: values.flag("check.crcs"),
            client_rack: values.name("client.rack")?,
            allow_auto_create_topics: values.flag("allow.auto.create.topics"),
            exclude_internal_topics: values.flag("exclude.internal.topics"),
        })
    }
}

/// Refuses the settings of the other protocol.
fn group_protocol(values: &Values<'_>) -> Result<GroupProtocol, Error> {
    const CLASSIC_ONLY: [(&str, &str); 3] = [
        ("partition.assignment.strategy", "the broker assigns, by group.remote.assignor"),
        ("session.timeout.ms", "the broker's group.consumer.session.timeout.ms applies"),
        ("heartbeat.interval.ms", "the broker's group.consumer.heartbeat.interval.ms applies"),
    ];
    let (protocol, misfit) = match values.text("group.protocol") {
        "consumer" => (
            GroupProtocol::Consumer,
            CLASSIC_ONLY.into_iter().find(|(name, _)| values.is_set(name)),
        ),
        _ => {
            let misfit = ("group.remote.assignor", "the broker assigns only under consumer");
            (GroupProtocol::Classic, values.optional(misfit.0).map(|_| misfit))
        }
    };
    misfit
        .map_or(Ok(protocol), |(name, why)| Err(values.contradiction(name, "group.protocol", why)))
}

fn assignors(values: &Values<'_>) -> Result<Vec<AssignorChoice>, Error> {
    const NAME: &str = "partition.assignment.strategy";
    let mut assignors = Vec::new();
    for name in values.text(NAME).split(',').map(str::trim).filter(|name| !name.is_empty()) {
        let choice = match name.strip_prefix("org.apache.kafka.clients.consumer.").unwrap_or(name) {
            "range" | "RangeAssignor" => AssignorChoice::Range,
            "roundrobin" | "RoundRobinAssignor" => AssignorChoice::RoundRobin,
            "sticky" | "StickyAssignor" => AssignorChoice::Sticky,
            "cooperative-sticky" | "CooperativeStickyAssignor" => AssignorChoice::CooperativeSticky,
            _ => {
                let why = format!(
                    "{} is not range, roundrobin, sticky, cooperative-sticky or Java's class for \
                     one of them. Give any other assignor to the builder",
                    excerpt(name)
                );
                return Err(values.invalid(NAME, why));
            }
        };
        if !assignors.contains(&choice) {
            assignors.push(choice);
        }
    }
    if assignors.is_empty() {
        return Err(values.invalid(NAME, "it must name an assignor"));
    }
    Ok(assignors)
}
