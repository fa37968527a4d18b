//! Making a task's nodes. Each is a function that calls its children, so they are made last to first.

use std::any::Any;
use std::collections::BTreeMap;
use std::rc::Rc;

use klamm_client::Error;

use super::{Environment, Input, Scope, Source};
use crate::Timer;
use crate::topology::{Node, NodeId, Role};

/// Takes messages of one type: a stream's records, or a table's changes.
pub(crate) type Out<M> = Rc<dyn Fn(&mut Scope, M) -> Result<(), Error>>;

/// What a processor hears of besides records.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Call {
    Init,
    Punctuate(Timer, i64),
}

/// The ways into a task's nodes, other than by its sources.
#[derive(Default)]
pub(super) struct Circuit {
    pub(super) flushers: BTreeMap<NodeId, Out<()>>,
    pub(super) processors: BTreeMap<NodeId, Out<Call>>,
}

/// What a node is made from.
pub(crate) struct Wiring<'a> {
    pub(crate) environment: &'a Environment,
    pub(crate) id: NodeId,
    pub(crate) node: &'a Node,
    made: &'a BTreeMap<NodeId, Box<dyn Any>>,
    circuit: &'a mut Circuit,
}

impl Wiring<'_> {
    /// The way to one of its children.
    pub(crate) fn child<M: 'static>(&self, index: usize) -> Out<M> {
        let child = self.made[&self.node.children[index]].downcast_ref::<Out<M>>();
        child.expect("a child takes what its parent gives").clone()
    }

    /// The way to all of them, in the order in which they were added.
    pub(crate) fn out<M: Clone + 'static>(&self) -> Out<M> {
        let mut children: Vec<Out<M>> =
            (0..self.node.children.len()).map(|n| self.child(n)).collect();
        match children.pop() {
            None => Rc::new(|_, _| Ok(())),
            Some(only) if children.is_empty() => only,
            Some(last) => Rc::new(move |scope, message: M| {
                children.iter().try_for_each(|child| child(scope, message.clone()))?;
                last(scope, message)
            }),
        }
    }

    pub(crate) fn on_flush(&mut self, flush: Out<()>) {
        self.circuit.flushers.insert(self.id, flush);
    }

    pub(crate) fn on_call(&mut self, processor: Out<Call>) {
        self.circuit.processors.insert(self.id, processor);
    }
}

pub(super) fn wire(environment: &Environment, part: usize) -> (Circuit, Vec<Input>) {
    let (mut circuit, mut inputs, mut made) = (Circuit::default(), Vec::new(), BTreeMap::new());
    for &id in environment.blueprint.parts[part].nodes.iter().rev() {
        let node = &environment.blueprint.graph.nodes[id];
        let wiring = &mut Wiring { environment, id, node, made: &made, circuit: &mut circuit };
        let built = (node.factory)(wiring);
        if let Role::Source(topic) = node.role {
            let source = built.downcast::<Box<dyn Source>>().expect("a source makes a source");
            inputs.insert(0, Input::new(topic, *source));
        } else {
            made.insert(id, built);
        }
    }
    (circuit, inputs)
}
