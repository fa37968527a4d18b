//! A broker's registration.

use std::collections::BTreeMap;

use klamm_protocol::{NodeId, Uuid};

use super::record::{BrokerRecord, EndpointEntry};

/// A registered broker.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Broker {
    pub id: NodeId,
    /// Rises each time the broker starts.
    pub epoch: i64,
    /// Random for each start, so that a repeated registration is told from a new one.
    pub incarnation: Uuid,
    /// Where clients reach it, by the listener's name.
    pub endpoints: BTreeMap<String, Endpoint>,
    pub rack: Option<String>,
    pub directories: Vec<Uuid>,
    /// A fenced broker leads nothing, is in no in-sync set, and is hidden from clients.
    pub fenced: bool,
    /// It has asked to shut down, and stays fenced until it registers again.
    pub stopping: bool,
    /// The newest feature level that its release understands.
    pub max_feature_level: i16,
    /// The `min.insync.replicas` that it was started with.
    pub min_in_sync: i32,
}

/// A listener's advertised address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
}

impl EndpointEntry {
    pub(crate) fn list(endpoints: BTreeMap<String, Endpoint>) -> Vec<EndpointEntry> {
        let entry = |(listener, Endpoint { host, port })| EndpointEntry { listener, host, port };
        endpoints.into_iter().map(entry).collect()
    }

    pub(crate) fn map(entries: Vec<EndpointEntry>) -> BTreeMap<String, Endpoint> {
        let pair = |EndpointEntry { listener, host, port }| (listener, Endpoint { host, port });
        entries.into_iter().map(pair).collect()
    }
}

impl From<BrokerRecord> for Broker {
    fn from(record: BrokerRecord) -> Broker {
        Broker {
            id: record.node_id,
            epoch: record.epoch,
            incarnation: record.incarnation,
            endpoints: EndpointEntry::map(record.endpoints),
            rack: record.rack,
            directories: record.directories,
            fenced: record.fenced,
            stopping: record.stopping,
            max_feature_level: record.max_feature_level,
            min_in_sync: record.min_in_sync,
        }
    }
}

impl From<Broker> for BrokerRecord {
    fn from(broker: Broker) -> BrokerRecord {
        BrokerRecord {
            node_id: broker.id,
            epoch: broker.epoch,
            incarnation: broker.incarnation,
            endpoints: EndpointEntry::list(broker.endpoints),
            rack: broker.rack,
            directories: broker.directories,
            fenced: broker.fenced,
            stopping: broker.stopping,
            max_feature_level: broker.max_feature_level,
            min_in_sync: broker.min_in_sync,
        }
    }
}
