//! A finished topology, divided into the parts that can run apart.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_client::{Error, ErrorKind};

use super::{Graph, NodeId, Role, StoreId, TopicId, TopicKind, Topology, check_name};
use crate::OnUndecodable;

/// Nodes that records or stores connect. It runs as one task for each partition of its sources.
#[derive(Debug, Default)]
pub(crate) struct Part {
    pub(crate) nodes: Vec<NodeId>,
    pub(crate) sources: Vec<TopicId>,
    /// Those that it writes, which leaves out the global tables that it looks into. Each comes
    /// before those that feed it.
    pub(crate) stores: Vec<StoreId>,
    /// It fills a global table, and runs once in each process.
    pub(crate) is_global: bool,
}

pub(crate) struct Blueprint {
    pub(crate) graph: Graph,
    pub(crate) application_id: String,
    pub(crate) parts: Vec<Part>,
    /// By topic, its whole name.
    pub(crate) topics: Vec<Arc<str>>,
}

/// Sets that grow together. Each is known by its lowest member.
pub(super) struct Sets(Vec<usize>);

impl Sets {
    pub(super) fn new(members: usize) -> Sets {
        Sets((0..members).collect())
    }

    pub(super) fn of(&self, mut member: usize) -> usize {
        while self.0[member] != member {
            member = self.0[member];
        }
        member
    }

    pub(super) fn unite(&mut self, members: impl IntoIterator<Item = usize>) {
        let sets: BTreeSet<usize> = members.into_iter().map(|member| self.of(member)).collect();
        sets.iter().for_each(|&set| self.0[set] = sets.first().copied().unwrap_or(set));
    }
}

impl Graph {
    /// The nodes that read or write a store.
    pub(super) fn users_of(&self, store: StoreId) -> impl Iterator<Item = NodeId> {
        (0..self.nodes.len()).filter(move |&id| self.nodes[id].stores.contains(&store))
    }

    /// A store, and all those that what is written to it can reach.
    fn fed_by(&self, store: StoreId) -> BTreeSet<StoreId> {
        let (mut stores, mut nodes) = (BTreeSet::from([store]), BTreeSet::new());
        loop {
            let before = nodes.len();
            for (id, node) in self.nodes.iter().enumerate() {
                if node.parents.iter().any(|parent| nodes.contains(parent))
                    || node.stores.iter().any(|store| stores.contains(store))
                {
                    nodes.insert(id);
                    stores.extend(&node.stores);
                }
            }
            if nodes.len() == before {
                return stores;
            }
        }
    }

    pub(super) fn parts(&self) -> Vec<Part> {
        let mut sets = Sets::new(self.nodes.len());
        for (id, node) in self.nodes.iter().enumerate() {
            sets.unite(node.parents.iter().copied().chain([id]));
        }
        (0..self.stores.len()).for_each(|store| sets.unite(self.users_of(store)));
        let firsts = (0..self.nodes.len()).filter(|&id| sets.of(id) == id);
        let part = |first: NodeId| {
            let nodes: Vec<_> = (0..self.nodes.len()).filter(|&id| sets.of(id) == first).collect();
            let stores: BTreeSet<StoreId> =
                nodes.iter().flat_map(|&id| self.nodes[id].stores.iter().copied()).collect();
            let mut stores = Vec::from_iter(stores);
            // Of stores that feed each other, the one that records reach first goes last.
            stores.sort_by_cached_key(|&store| {
                (self.fed_by(store).len(), Reverse(self.users_of(store).next()))
            });
            let source = |&id: &NodeId| match self.nodes[id].role {
                Role::Source(topic) => Some(topic),
                _ => None,
            };
            Part {
                sources: nodes.iter().filter_map(source).collect(),
                is_global: stores.iter().any(|&store| self.stores[store].is_global),
                stores,
                nodes,
            }
        };
        firsts.map(part).collect()
    }
}

impl Blueprint {
    pub(crate) fn new(
        application_id: &str,
        topology: Topology,
        on_undecodable: &OnUndecodable,
    ) -> Result<Blueprint, Error> {
        let mut graph = topology.graph.into_inner();
        check_name(application_id).unwrap_or_else(|mistake| graph.refuse(mistake));
        if let OnUndecodable::DeadLetter(name) = on_undecodable {
            let topic = graph.add_topic(name, TopicKind::External);
            if graph.nodes.iter().any(|node| node.role == Role::Source(topic)) {
                graph.refuse(format!("it reads {name:?}, where its dead letters go"));
            }
        }
        let parts = graph.parts();
        if parts.is_empty() {
            graph.refuse("it reads no topic");
        }
        if let Some(idle) = (0..graph.stores.len()).find(|&id| graph.users_of(id).count() == 0) {
            graph.refuse(format!("no processor is given the store {:?}", graph.stores[idle].name));
        }
        let topics = graph.topics.iter().map(|topic| match topic.kind {
            TopicKind::External => topic.name.clone(),
            _ => format!("{application_id}-{}", topic.name).into(),
        });
        let topics: Vec<Arc<str>> = topics.collect();
        for (id, name) in topics.iter().enumerate() {
            check_name(name).unwrap_or_else(|mistake| graph.refuse(mistake));
            if topics[..id].contains(name) {
                graph.refuse(format!("{name:?} is one of the application's internal topics"));
            }
        }
        if let Some(mistake) = &graph.mistake {
            return Err(Error::new(
                ErrorKind::Config,
                format!("the topology is unsound: {mistake}"),
            ));
        }
        Ok(Blueprint { graph, application_id: application_id.to_owned(), parts, topics })
    }

    pub(crate) fn topic(&self, name: &str) -> Option<TopicId> {
        self.topics.iter().position(|topic| **topic == *name)
    }

    pub(crate) fn kind(&self, topic: TopicId) -> TopicKind {
        self.graph.topics[topic].kind
    }

    /// The part that reads a topic, and which of its sources that is.
    pub(crate) fn reader_of(&self, topic: TopicId) -> Option<(usize, usize)> {
        self.parts.iter().enumerate().find_map(|(index, part)| {
            Some((index, part.sources.iter().position(|&source| source == topic)?))
        })
    }

    /// A global table has none.
    pub(crate) fn changelog(&self, store: StoreId) -> Option<TopicId> {
        self.graph.topics.iter().position(|topic| topic.kind == TopicKind::Changelog(store))
    }
}
