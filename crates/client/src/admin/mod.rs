//! Managing topics, configs, groups and offsets.
//!
//! ```no_run
//! use klamm_client::admin::NewTopic;
//! use klamm_client::{Client, Error};
//!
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

mod brokers;
mod configs;
mod group_list;
mod group_offsets;
mod groups;
mod operation;
mod partitions;
mod records;
mod results;
#[cfg(test)]
mod tests;
mod topics;

use std::sync::Arc;
use std::time::Duration;

pub use brokers::{LogDir, Replica};
pub use configs::{Config, ConfigChanges, ConfigResource, ConfigSource, ConfigSynonym};
pub use group_list::{GroupFilter, GroupListing, GroupState};
pub use groups::{GroupDescription, MemberDescription, MemberIdentity};
pub use partitions::NewPartitions;
pub use records::{DeleteBefore, ListedOffset, OffsetSpec};
pub use results::Results;
pub use topics::{CreatedTopic, NewTopic};

use crate::net::Links;
use crate::shared::Core;
use crate::{Client, FOREVER};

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
}

impl Client {
    /// An admin client. It makes connections of its own as it needs them, which its clones share,
    /// so keep it for more than one call.
    pub fn admin(&self) -> Admin {
        let core = self.core.clone();
        let links = Arc::new(core.links(&core.config));
        Admin { links, timeout: core.config.default_api_timeout.min(FOREVER), core }
    }
}

impl Admin {
    /// A clone whose calls take at most `timeout`, in place of `default.api.timeout.ms`.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Admin {
        Admin { timeout: timeout.min(FOREVER), ..self.clone() }
    }
}

fn owned(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect()
}

fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
