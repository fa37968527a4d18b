//! What a client knows of its cluster, and the look-ups that consumers and the admin client share.

mod lookup;
mod metadata;
mod snapshot;

pub(crate) use lookup::{
    FoundOffset, OffsetQuery, fetch_metadata, find_coordinator, find_transaction_coordinator,
    list_offsets,
};
pub(crate) use metadata::{Interest, Metadata};
pub use snapshot::{BrokerMetadata, Cluster, PartitionMetadata, TopicMetadata};
