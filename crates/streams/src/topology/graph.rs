//! Operators, stores and topics, with their types forgotten.

use std::any::Any;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use crate::Data;
use crate::state::{Shape, Store, StoreSpec};
use crate::task::{Out, Wiring};

/// A node's parents all have lower numbers than it.
pub(crate) type NodeId = usize;
pub(crate) type StoreId = usize;
pub(crate) type TopicId = usize;

const MAX_NAME_BYTES: usize = 249;

/// Makes a node for one task, and gives the [`Out`] that feeds it.
type Factory = Box<dyn Fn(&mut Wiring<'_>) -> Box<dyn Any> + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Source(TopicId),
    Sink(TopicId),
    Stream,
    /// A table that is computed from its parents' updates, and holds nothing.
    View,
    /// A table that lies in its store.
    Table,
}

pub(crate) struct Node {
    pub(crate) label: String,
    pub(crate) role: Role,
    pub(crate) parents: Vec<NodeId>,
    pub(crate) children: Vec<NodeId>,
    /// Those that it reads or writes.
    pub(crate) stores: Vec<StoreId>,
    /// A table's updates must carry the old value.
    pub(crate) needs_old: bool,
    /// A table's updates cannot wait in its cache.
    pub(crate) is_prompt: bool,
    /// A table's `Lookup`.
    pub(crate) lookup: Option<Box<dyn Any + Send + Sync>>,
    pub(crate) factory: Factory,
}

impl Node {
    pub(crate) fn new<M: 'static, F>(
        label: impl Into<String>,
        parents: &[NodeId],
        make: impl Fn(&mut Wiring<'_>) -> F + Send + Sync + 'static,
    ) -> Node
    where
        F: Fn(&mut crate::task::Scope, M) -> Result<(), klamm_client::Error> + 'static,
    {
        Node::wired(label, parents, move |wiring| Rc::new(make(wiring)) as Out<M>)
    }

    pub(crate) fn wired<T: 'static>(
        label: impl Into<String>,
        parents: &[NodeId],
        make: impl Fn(&mut Wiring<'_>) -> T + Send + Sync + 'static,
    ) -> Node {
        Node {
            label: label.into(),
            role: Role::Stream,
            parents: parents.to_vec(),
            children: Vec::new(),
            stores: Vec::new(),
            needs_old: false,
            is_prompt: false,
            lookup: None,
            factory: Box::new(move |wiring| Box::new(make(wiring))),
        }
    }

    /// One that costs nothing: its parents feed its children.
    pub(crate) fn passing<M: Clone + 'static>(label: &str, parents: &[NodeId]) -> Node {
        Node::wired(label, parents, |wiring| wiring.out::<M>())
    }

    pub(crate) fn role(self, role: Role) -> Node {
        Node { role, ..self }
    }

    pub(crate) fn stores(self, stores: impl IntoIterator<Item = StoreId>) -> Node {
        Node { stores: stores.into_iter().collect(), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TopicKind {
    External,
    /// With the number of partitions that was asked for, if one was.
    Repartition(Option<i32>),
    Changelog(StoreId),
}

#[derive(Clone, Debug)]
pub(crate) struct TopicSpec {
    /// An internal topic's lacks the application's id.
    pub(crate) name: Arc<str>,
    pub(crate) kind: TopicKind,
}

pub(crate) struct Graph {
    /// Tells it from the other topologies of the process.
    pub(crate) serial: u32,
    pub(crate) nodes: Vec<Node>,
    pub(crate) stores: Vec<StoreSpec>,
    pub(crate) topics: Vec<TopicSpec>,
    pub(crate) mistake: Option<String>,
}

/// Whether a name can be part of a topic's.
pub(crate) fn check_name(name: &str) -> Result<(), String> {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if name.len() <= MAX_NAME_BYTES
        && name.bytes().all(is_legal)
        && !["", ".", ".."].contains(&name)
    {
        return Ok(());
    }
    let shown: String = name.chars().take(MAX_NAME_BYTES).collect();
    Err(format!(
        "{shown:?} cannot be a name, which is 1 to {MAX_NAME_BYTES} letters, digits, dots, hyphens \
         and underscores"
    ))
}

impl Graph {
    pub(super) fn new(serial: u32) -> Graph {
        Graph { serial, nodes: Vec::new(), stores: Vec::new(), topics: Vec::new(), mistake: None }
    }

    pub(crate) fn refuse(&mut self, mistake: impl Into<String>) {
        self.mistake.get_or_insert_with(|| mistake.into());
    }

    pub(crate) fn add(&mut self, node: Node) -> NodeId {
        let id = self.nodes.len();
        if let Role::Source(topic) = node.role
            && self.nodes.iter().any(|other| other.role == node.role)
        {
            let name = &self.topics[topic].name;
            self.refuse(format!("the topic {name:?} is read twice: use its one stream twice"));
        }
        node.parents.iter().for_each(|&parent| self.nodes[parent].children.push(id));
        self.nodes.push(node);
        id
    }

    pub(crate) fn add_topic(&mut self, name: &str, kind: TopicKind) -> TopicId {
        let is_external = kind == TopicKind::External;
        let is_same = |topic: &TopicSpec| {
            *topic.name == *name && (topic.kind == TopicKind::External) == is_external
        };
        match self.topics.iter().position(is_same) {
            Some(id) if is_external => return id,
            Some(_) => self.refuse(format!("two operators need the internal topic {name:?}")),
            None => check_name(name).unwrap_or_else(|mistake| self.refuse(mistake)),
        }
        self.topics.push(TopicSpec { name: name.into(), kind });
        self.topics.len() - 1
    }

    /// A timed store's retention is the least that its operator needs.
    pub(crate) fn add_store<K: Data, V: Data>(&mut self, store: &Store, shape: Shape) -> StoreId {
        let id = self.add_unlogged_store::<K, V>(store, shape);
        self.add_topic(&format!("{}-changelog", store.name), TopicKind::Changelog(id));
        id
    }

    /// As [`add_store`](Self::add_store), for an operator that never deletes an entry.
    pub(crate) fn add_growing_store<K: Data, V: Data>(
        &mut self,
        store: &Store,
        shape: Shape,
    ) -> StoreId {
        let id = self.add_store::<K, V>(store, shape);
        self.stores[id].is_deleted_from = false;
        id
    }

    pub(crate) fn add_unlogged_store<K: Data, V: Data>(
        &mut self,
        store: &Store,
        mut shape: Shape,
    ) -> StoreId {
        let name = &store.name;
        check_name(name).unwrap_or_else(|mistake| self.refuse(mistake));
        if self.stores.iter().any(|other| *other.name == **name) {
            self.refuse(format!("two stores are named {name:?}"));
        }
        match (&mut shape, store.retention_ms) {
            (_, None) => {}
            (Shape::Timed { retention_ms }, Some(asked)) if asked >= *retention_ms => {
                *retention_ms = asked;
            }
            (Shape::Timed { retention_ms }, Some(_)) => self.refuse(format!(
                "the store {name:?} must keep its windows until they close, for {retention_ms} ms"
            )),
            _ => self.refuse(format!("the store {name:?} has no windows, and so no retention")),
        }
        self.stores.push(StoreSpec::new::<K, V>(store, shape));
        self.stores.len() - 1
    }

    /// Has a table's updates carry old values and, if `is_prompt`, leave the cache at once.
    pub(crate) fn require_old(&mut self, table: NodeId, is_prompt: bool) {
        let node = &mut self.nodes[table];
        (node.needs_old, node.is_prompt) = (true, node.is_prompt || is_prompt);
        if node.role == Role::View {
            for parent in node.parents.clone() {
                self.require_old(parent, is_prompt);
            }
        }
    }

    /// The stores that a look-up in a table reads.
    pub(crate) fn stores_behind(&self, table: NodeId) -> BTreeSet<StoreId> {
        let node = &self.nodes[table];
        match node.role {
            Role::View => node.parents.iter().flat_map(|&one| self.stores_behind(one)).collect(),
            _ => node.stores.iter().copied().collect(),
        }
    }
}
