//! How a group's leader shares partitions among the members.
//!
//! [`Range`], [`RoundRobin`], [`Sticky`] and [`CooperativeSticky`] can share a group with Java's
//! and librdkafka's assignors of the same names, whichever member leads.

mod balance;
mod group;
mod range;
mod round_robin;
mod sticky;
#[cfg(test)]
mod tests;
pub(crate) mod wire;

use std::collections::BTreeMap;

use bytes::Bytes;

pub use group::{Assignment, Group, Member};
pub use range::Range;
pub use round_robin::RoundRobin;
pub use sticky::{CooperativeSticky, Sticky};

use crate::BoxError;

/// A way to share partitions among the members of a group.
///
/// Every member has an assignor of the same [`name`](Assignor::name). In each rebalance, every
/// member's gives its [`user_data`](Assignor::user_data), the leader's is asked to
/// [`assign`](Assignor::assign), and every member's hears the result in
/// [`on_assignment`](Assignor::on_assignment).
///
/// ```
/// # use std::collections::BTreeMap;
/// # use klamm_client as klamm;
/// use klamm::BoxError;
/// use klamm::consumer::assignor::{Assignment, Assignor, Group};
///
/// /// Gives everything to one member. The others stand by.
/// struct Failover;
///
/// impl Assignor for Failover {
///     fn name(&self) -> &str {
///         "failover"
///     }
///
///     fn assign(&mut self, group: &Group) -> Result<BTreeMap<String, Assignment>, BoxError> {
///         let active = group.members().first().ok_or("the group is empty")?;
///         let all = active.topics().iter().flat_map(|topic| group.partitions(topic));
///         Ok(BTreeMap::from([(active.id().to_owned(), Assignment::new(all))]))
///     }
/// }
/// ```
pub trait Assignor: Send + 'static {
    /// The name by which the members agree on an assignor.
    fn name(&self) -> &str;

    /// Whether members may keep their partitions during a rebalance. If so, `assign` must not give
    /// a member a partition that another still [owns](Member::owned): it gives it to nobody, the
    /// owner revokes it, and a second rebalance follows.
    ///
    /// By default an assignor is eager: members revoke everything before they join. They also do so
    /// if any other of their assignors is eager.
    fn is_cooperative(&self) -> bool {
        false
    }

    /// What this member, which subscribes to `topics`, tells the leader. By default, nothing.
    fn user_data(&mut self, topics: &[String]) -> Result<Option<Bytes>, BoxError> {
        let _ = topics;
        Ok(None)
    }

    /// Decides what each member gets, by [member id](Member::id). One that is left out gets nothing.
    fn assign(&mut self, group: &Group) -> Result<BTreeMap<String, Assignment>, BoxError>;

    /// Hears the whole of what this member was given, and in which generation of the group.
    fn on_assignment(&mut self, assignment: &Assignment, generation: i32) -> Result<(), BoxError> {
        let _ = (assignment, generation);
        Ok(())
    }
}
