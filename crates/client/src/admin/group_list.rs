use std::fmt;

use klamm_protocol::messages::ListGroupsRequest;

use super::operation::{Answers, Operation, Response, Route, accepted};
use super::{Admin, non_empty};
use crate::Error;

/// What a group is doing. It displays as Kafka's tools print it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GroupState {
    /// It has no members, but may have offsets.
    Empty,
    /// It waits for its members to join again.
    PreparingRebalance,
    /// It waits for its leader's assignment.
    CompletingRebalance,
    /// The coordinator is working out an assignment. Not for classic groups.
    Assigning,
    /// Its members are moving to their new assignments. Not for classic groups.
    Reconciling,
    /// Its topics are not ready. Only for streams groups.
    NotReady,
    /// Every member has its assignment.
    Stable,
    /// It is being removed.
    Dead,
    /// A state that this client does not know.
    Unknown,
}

impl GroupState {
    pub(super) fn from_wire(name: &str) -> GroupState {
        match name {
            "Empty" => GroupState::Empty,
            "PreparingRebalance" => GroupState::PreparingRebalance,
            "CompletingRebalance" => GroupState::CompletingRebalance,
            "Assigning" => GroupState::Assigning,
            "Reconciling" => GroupState::Reconciling,
            "NotReady" => GroupState::NotReady,
            "Stable" => GroupState::Stable,
            "Dead" => GroupState::Dead,
            _ => GroupState::Unknown,
        }
    }
}

impl fmt::Display for GroupState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

/// Which groups to list. Each method may be called again to allow more values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct GroupFilter {
    states: Vec<GroupState>,
    group_types: Vec<String>,
    protocol_types: Vec<String>,
}

impl GroupFilter {
    /// Every group.
    pub fn new() -> GroupFilter {
        GroupFilter::default()
    }

    /// Only those in this state.
    pub fn state(mut self, state: GroupState) -> GroupFilter {
        self.states.push(state);
        self
    }

    /// Only those of this [group type](GroupListing::group_type), in either case.
    pub fn group_type(mut self, group_type: impl AsRef<str>) -> GroupFilter {
        self.group_types.push(group_type.as_ref().to_ascii_lowercase());
        self
    }

    /// Only those of this [protocol type](GroupListing::protocol_type). The empty one stands for
    /// groups that have none.
    pub fn protocol_type(mut self, protocol_type: impl AsRef<str>) -> GroupFilter {
        self.protocol_types.push(protocol_type.as_ref().to_owned());
        self
    }

    fn allows(&self, group: &GroupListing) -> bool {
        (self.states.is_empty() || self.states.contains(&group.state))
            && (self.group_types.is_empty() || self.group_types.contains(&group.group_type))
            && (self.protocol_types.is_empty()
                || self.protocol_types.contains(&group.protocol_type))
    }
}

/// A group, as a list shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupListing {
    id: String,
    state: GroupState,
    group_type: String,
    protocol_type: String,
}

impl GroupListing {
    /// Its `group.id`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What it is doing.
    pub fn state(&self) -> GroupState {
        self.state
    }

    /// How it is coordinated: `classic`, `consumer`, `share` or `streams`.
    pub fn group_type(&self) -> &str {
        &self.group_type
    }

    /// What its members are, such as `consumer` or `connect`. None if it only ever held offsets.
    pub fn protocol_type(&self) -> Option<&str> {
        non_empty(&self.protocol_type)
    }
}

impl Admin {
    /// The groups that pass the filter, in the order of their ids. Every running broker is asked,
    /// and the call fails if one does not answer, since the list would lack its groups.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing, so it is safe to cancel.
    pub async fn list_groups(&self, filter: GroupFilter) -> Result<Vec<GroupListing>, Error> {
        let mut groups = self.perform_on_all("listing groups", List(filter)).await?.concat();
        groups.sort_by(|a, b| a.id.cmp(&b.id));
        // Two brokers may list a group while its coordinator moves.
        groups.dedup_by(|a, b| a.id == b.id);
        Ok(groups)
    }
}

struct List(GroupFilter);

impl Operation for List {
    type Item = i32;
    type Key = i32;
    type Output = Vec<GroupListing>;
    type Request = ListGroupsRequest;

    const ONE_AT_A_TIME: bool = true;

    fn key(broker: &i32) -> i32 {
        *broker
    }

    fn what(&self, broker: &i32) -> String {
        format!("listing the groups of broker {broker}")
    }

    fn check(&self, _: &i32) -> Result<(), &'static str> {
        Ok(())
    }

    fn route(&self, broker: &i32) -> Route<'_> {
        Route::Broker(*broker)
    }

    /// The filter is applied to the response, as not every broker knows every part of it.
    fn request(&self, _: &[&i32], _: i32) -> ListGroupsRequest {
        let mut states_filter = Vec::from_iter(self.0.states.iter().map(GroupState::to_string));
        if self.0.states.contains(&GroupState::Unknown) {
            states_filter.clear();
        }
        ListGroupsRequest { states_filter, types_filter: Vec::new() }
    }

    fn throttle_time_ms(response: &Response<Self>) -> i32 {
        response.throttle_time_ms
    }

    fn read(&self, brokers: &[&i32], response: Response<Self>) -> Answers<Self> {
        accepted(response.error_code, None)?;
        let groups = response.groups.into_iter().map(|group| GroupListing {
            id: group.group_id,
            state: GroupState::from_wire(&group.group_state),
            group_type: non_empty(&group.group_type).unwrap_or("classic").to_ascii_lowercase(),
            protocol_type: group.protocol_type,
        });
        Ok(vec![(*brokers[0], Ok(groups.filter(|group| self.0.allows(group)).collect()))])
    }
}
