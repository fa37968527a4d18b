//! Managing topics, configs, groups, offsets, transactions and the cluster itself.
//!
//! ```no_run
//! # use klamm_client::admin::NewTopic;
//! # use klamm_client::{Client, Error};
//! # async fn example() -> Result<(), Error> {
//! let admin = Client::connect("localhost:9092").await?.admin();
//! let orders = NewTopic::new("orders").partitions(6).config("retention.ms", 86_400_000);
//! admin.create_topics([orders]).await.all()?;
//!
//! for (group, result) in admin.delete_groups(["billing", "audit"]).await {
//!     if let Err(error) = result {
//!         eprintln!("{group} stays: {error}");
//!     }
//! }
//! # Ok(())
//! # }
//! ```

mod acls;
mod brokers;
mod call;
mod configs;
mod elections;
mod group_describe;
mod group_description;
mod group_list;
mod group_offsets;
mod groups;
mod operation;
mod partitions;
mod producers;
mod question;
mod quorum;
mod quotas;
mod reassignments;
mod records;
mod registrations;
mod results;
#[cfg(test)]
mod tests;
mod topic_list;
mod topics;
mod transaction_list;
mod transactions;
mod users;
mod voters;

use std::sync::Arc;
use std::time::Duration;

pub use acls::{
    Acl, AclFilter, AclOperation, AclPattern, AclPatternType, AclPermission, AclResourceType,
};
pub use brokers::{LogDir, Replica};
pub use configs::{
    Config, ConfigChanges, ConfigResource, ConfigResourceType, ConfigSource, ConfigSynonym,
};
pub use elections::Election;
pub use group_description::{GroupDescription, MemberDescription};
pub use group_list::{GroupFilter, GroupListing, GroupState};
pub use groups::MemberIdentity;
pub use partitions::NewPartitions;
pub use producers::ProducerState;
pub use quorum::{Endpoint, Quorum, QuorumMember};
pub use quotas::{QuotaChanges, QuotaEntity, QuotaEntityType, QuotaFilter};
pub use reassignments::{NewReassignment, Reassignment};
pub use records::{DeleteBefore, ListedOffset, OffsetSpec};
pub use registrations::BrokerListing;
pub use results::Results;
pub use topics::{CreatedTopic, NewTopic};
pub use transaction_list::{TransactionFilter, TransactionListing, TransactionState};
pub use transactions::TransactionDescription;
pub use users::{ScramChange, ScramCredential, ScramMechanism};
pub use voters::Voter;

use crate::net::Links;
use crate::shared::Core;
use crate::{Client, FOREVER};

const DEFAULT_PAGE_SIZE: i32 = 2000;

/// Manages a cluster. Made by [`Client::admin`].
///
/// A call that takes several items gives [`Results`]: one for each, in the order asked. It finds
/// the right brokers and tries again after passing failures, for at most `default.api.timeout.ms`.
///
/// A change that timed out may still happen. One whose response was lost is sent again, and may
/// then be refused because it has already happened. Brokers learn of a change a moment after it is
/// acknowledged, so a description that follows at once may not show it yet.
#[derive(Clone, Debug)]
pub struct Admin {
    core: Arc<Core>,
    links: Arc<Links>,
    timeout: Duration,
    page_size: i32,
}

impl Client {
    /// An admin client. It makes connections of its own as it needs them, which its clones share,
    /// so keep it for more than one call.
    pub fn admin(&self) -> Admin {
        let core = self.core.clone();
        let links = Arc::new(core.links(&core.config));
        let timeout = core.config.default_api_timeout.min(FOREVER);
        Admin { core, links, timeout, page_size: DEFAULT_PAGE_SIZE }
    }
}

impl Admin {
    /// A clone whose calls take at most `timeout`, in place of `default.api.timeout.ms`.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Admin {
        Admin { timeout: timeout.min(FOREVER), ..self.clone() }
    }

    /// A clone whose [`describe_topics`](Self::describe_topics) asks for at most this many
    /// partitions in one response, and for at least one, in place of 2,000.
    #[must_use]
    pub fn with_page_size(&self, partitions: i32) -> Admin {
        Admin { page_size: partitions.max(1), ..self.clone() }
    }
}

fn owned(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect()
}

fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
