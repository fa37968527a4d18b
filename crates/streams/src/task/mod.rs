//! One partition of one part of a topology, without I/O. The runtime and the test driver both run it.
//!
//! A commit takes three steps: [`Task::flush`] forwards what waits in the caches, [`Task::log`]
//! writes the changelogs, and once all that is safe the stores are shelved.

mod input;
mod scope;
mod wiring;

use std::rc::Rc;
use std::sync::Arc;

use klamm_client::Error;
use klamm_client::consumer::Offset;

pub use input::OnUndecodable;
pub(crate) use input::{Input, Raw, Source};
pub(crate) use scope::{Environment, Outgoing, Output, Route, Scope};
pub(crate) use wiring::{Call, Out, Wiring};

use crate::Clock;
use crate::state::{Shelf, State};
use crate::topology::StoreId;
use wiring::Circuit;

pub(crate) struct Task {
    pub(crate) scope: Scope,
    /// In the order of the part's sources.
    pub(crate) inputs: Vec<Input>,
    circuit: Circuit,
    /// It has done something since the last commit.
    pub(crate) has_worked: bool,
}

impl Task {
    pub(crate) fn new(
        environment: &Rc<Environment>,
        part: usize,
        partition: i32,
        shelf: impl Fn(StoreId) -> Arc<Shelf>,
    ) -> Task {
        let blueprint = &environment.blueprint;
        let mut scope = Scope::new(environment.clone(), partition);
        for &store in &blueprint.parts[part].stores {
            let spec = blueprint.graph.stores[store].clone();
            scope.stores[store] = Some(State::new(spec, shelf(store), environment.usage.clone()));
        }
        let (circuit, inputs) = wiring::wire(environment, part);
        Task { scope, inputs, circuit, has_worked: false }
    }

    pub(crate) fn stores(&mut self) -> impl Iterator<Item = (StoreId, &mut State)> {
        let stores = self.scope.stores.iter_mut().enumerate();
        stores.filter_map(|(id, state)| Some((id, state.as_mut()?)))
    }

    /// Starts its processors, once its shelves are up to date.
    pub(crate) fn open(&mut self, stream_time: i64) -> Result<(), Error> {
        self.stores().try_for_each(|(_, state)| state.open())?;
        self.scope.stream_time = stream_time;
        // One may forward as it starts, and that must be committed even if no record ever comes.
        self.has_worked = !self.circuit.processors.is_empty();
        let mut processors = self.circuit.processors.values();
        processors.try_for_each(|processor| processor(&mut self.scope, Call::Init))
    }

    /// Takes an input's next record. With a single input there is nothing to wait for.
    #[inline]
    pub(crate) fn offer(&mut self, input: usize, raw: Raw) -> Result<(), Error> {
        if self.inputs.len() > 1 {
            self.inputs[input].queue.push_back(raw);
            return Ok(());
        }
        self.has_worked = true;
        self.inputs[input].admit(&mut self.scope, raw)?;
        self.process(input)
    }

    /// Whether any record waits for its turn.
    pub(crate) fn has_waiting(&self) -> bool {
        self.inputs.iter().any(|input| input.head.is_some() || !input.queue.is_empty())
    }

    /// Processes the earliest of the records that wait, unless an input without any may yet bring
    /// an earlier one. Gives whether it did.
    pub(crate) fn step(&mut self, mut is_at_end: impl FnMut(usize) -> bool) -> Result<bool, Error> {
        for input in &mut self.inputs {
            while input.head.is_none()
                && let Some(raw) = input.queue.pop_front()
            {
                self.has_worked = true;
                input.admit(&mut self.scope, raw)?;
            }
        }
        let times = self.inputs.iter().enumerate();
        let times = times.filter_map(|(index, input)| Some((input.head?.timestamp, index)));
        let Some((_, earliest)) = times.min() else { return Ok(false) };
        let mut inputs = self.inputs.iter().enumerate();
        if !inputs.all(|(index, input)| input.head.is_some() || is_at_end(index)) {
            return Ok(false);
        }
        self.has_worked = true;
        self.process(earliest).map(|()| true)
    }

    #[inline]
    fn process(&mut self, input: usize) -> Result<(), Error> {
        self.inputs[input].forward(&mut self.scope)?;
        if self.scope.stream_time >= self.scope.next_punctuation {
            self.punctuate(Clock::Stream, self.scope.stream_time)?;
        }
        Ok(())
    }

    /// Calls the processors whose timers on this clock are due.
    pub(crate) fn punctuate(&mut self, clock: Clock, now: i64) -> Result<(), Error> {
        for (node, timer) in self.scope.take_due(clock, now) {
            if self.scope.timers.contains_key(&timer) {
                self.has_worked = true;
                self.scope.timestamp = now;
                self.circuit.processors[&node](&mut self.scope, Call::Punctuate(timer, now))?;
            }
        }
        Ok(())
    }

    pub(crate) fn needs_commit(&mut self) -> bool {
        self.has_worked || self.stores().any(|(_, state)| state.is_dirty())
    }

    /// Forwards the updates that wait in the caches, upstream ones first.
    pub(crate) fn flush(&mut self) -> Result<(), Error> {
        self.circuit.flushers.values().try_for_each(|flush| flush(&mut self.scope, ()))?;
        self.stores().try_for_each(|(_, state)| state.seal())
    }

    /// Writes a store's changelog. Gives whether there was anything to write.
    pub(crate) fn log(&mut self, store: StoreId) -> Result<bool, Error> {
        let (environment, route) =
            (self.scope.environment.clone(), Route::To(self.scope.partition));
        let Some(topic) = environment.blueprint.changelog(store) else { return Ok(false) };
        let (mut output, mut has_written) = (environment.output.borrow_mut(), false);
        for (key, value, timestamp) in self.scope.store(store).log() {
            let (key, headers) = (Some(key), Default::default());
            output.send(Outgoing { topic, route, key, value, timestamp, headers })?;
            has_written = true;
        }
        Ok(has_written)
    }

    /// Where an input would resume. `position` is what follows all the records that it was offered.
    pub(crate) fn offset(&self, input: usize, position: Option<Offset>) -> Option<Offset> {
        let input = &self.inputs[input];
        match input.head.map(|head| head.offset).or(input.queue.front().map(|raw| raw.offset)) {
            Some(waiting) => Some(Offset::new(waiting)),
            None => position.or_else(|| input.next_offset.map(Offset::new)),
        }
    }
}
