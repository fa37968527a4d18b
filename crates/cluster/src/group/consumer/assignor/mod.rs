//! Who is to read which partition.

mod range;
#[cfg(test)]
mod tests;
mod uniform;

use klamm_protocol::Uuid;

use super::member::Partitions;

/// A way to divide partitions among a consumer group's members.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Assignor {
    /// As evenly as the subscriptions allow, and moving few partitions.
    Uniform,
    /// Each topic in consecutive ranges, so that topics of one size are divided alike.
    Range,
}

pub(super) struct Problem<'a> {
    /// Each topic's id, and how many partitions it has.
    pub(super) topics: Vec<(Uuid, usize)>,
    /// Places in `topics`, in order. Most groups have far fewer subscriptions than members.
    pub(super) subscriptions: Vec<Vec<usize>>,
    /// In the order of their ids.
    pub(super) members: Vec<Candidate<'a>>,
}

pub(super) struct Candidate<'a> {
    /// A place in `subscriptions`.
    pub(super) subscription: usize,
    pub(super) instance_id: Option<&'a str>,
    /// Its last target. That may hold partitions which are gone, or which another's holds too.
    pub(super) previous: &'a Partitions,
}

impl Assignor {
    pub const ALL: [Assignor; 2] = [Assignor::Uniform, Assignor::Range];

    pub fn name(self) -> &'static str {
        match self {
            Assignor::Uniform => "uniform",
            Assignor::Range => "range",
        }
    }

    pub fn named(name: &str) -> Option<Assignor> {
        Assignor::ALL.into_iter().find(|assignor| assignor.name() == name)
    }

    /// Each member's partitions. Every partition of a topic with a subscriber goes to one of those.
    pub(super) fn assign(self, problem: &Problem<'_>) -> Vec<Partitions> {
        match self {
            Assignor::Uniform => uniform::assign(problem),
            Assignor::Range => range::assign(problem),
        }
    }
}

impl Problem<'_> {
    /// How many members subscribe to each topic.
    fn audiences(&self) -> Vec<usize> {
        let mut members = vec![0; self.subscriptions.len()];
        self.members.iter().for_each(|member| members[member.subscription] += 1);
        let mut audiences = vec![0; self.topics.len()];
        for (topics, members) in self.subscriptions.iter().zip(members) {
            topics.iter().for_each(|&topic| audiences[topic] += members);
        }
        audiences
    }
}
