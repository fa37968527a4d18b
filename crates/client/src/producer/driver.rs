//! The task on the I/O thread that carries out the sender's plans.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::pin::pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use klamm_protocol::record::Compressor;
use tokio::time::{Instant, sleep, sleep_until};

use super::batch::{Ended, Receipt};
use super::callbacks::Hooks;
use super::sender::{Identity, JobDone, Plan, Sender};
use super::shared::{Phase, Shared};
use super::transaction::{Answer, Ask, Coordinators};
use super::wire::{self, Reply};
use crate::Error;
use crate::config::Acks;
use crate::net::{Connection, Links, SendFailure};

const MAX_COMPRESSING_THREADS: usize = 4;

enum Event {
    Connected(i32, Result<Connection, Error>),
    /// With `acks=0`, this is how a broker says that it refused a batch.
    Disconnected,
    Replied(Reply),
    Identified(Result<Identity, Error>),
    Coordinated(Ask, Result<Answer, SendFailure>),
    Worked(Compressor, Vec<JobDone>),
    /// The ids of the batches whose callbacks have run.
    CalledBack(Vec<u64>),
}

pub(super) struct Driver {
    shared: Arc<Shared>,
    hooks: Arc<dyn Hooks>,
    sender: Sender,
    links: Arc<Links>,
    connections: BTreeMap<i32, Connection>,
    /// None unless the producer is transactional.
    coordinators: Option<Arc<Coordinators>>,
    /// When a closed producer stops trying to end its transaction, which has timed out by then.
    give_up_at: Option<Instant>,
    events: FuturesUnordered<BoxFuture<'static, Event>>,
    /// One for each worker that is free.
    compressors: Vec<Compressor>,
    to_call_back: Vec<Receipt>,
    /// One worker runs all callbacks, so that they keep their order.
    is_calling_back: bool,
}

impl Driver {
    pub(super) fn new(shared: Arc<Shared>, hooks: Arc<dyn Hooks>) -> Driver {
        let config = &shared.config;
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let compressor = |_| Compressor::new(config.compression, config.compression_level);
        let links = Arc::new(shared.core.links(&config.client));
        let coordinators = config.transaction.clone().map(|own| {
            Arc::new(Coordinators::new(links.clone(), shared.core.metadata.clone(), own))
        });
        Driver {
            hooks,
            sender: Sender::new(config.clone()),
            links,
            coordinators,
            give_up_at: None,
            connections: BTreeMap::new(),
            events: FuturesUnordered::new(),
            compressors: (0..cores.min(MAX_COMPRESSING_THREADS)).map(compressor).collect(),
            to_call_back: Vec::new(),
            is_calling_back: false,
            shared,
        }
    }

    /// Ends once the producer is closed and every record and transaction has its result.
    pub(super) async fn run(mut self) {
        let shared = self.shared.clone();
        let mut updates = shared.core.metadata.subscribe();
        updates.mark_changed();
        let mut refusals = shared.core.metadata.refusals();
        let mut sweep_at = Instant::now() + shared.config.metadata_max_idle;
        let mut timer = pin!(sleep_until(sweep_at));
        // It outlives a turn of the loop, since registering it costs a lock.
        let mut woken = pin!(shared.wake.notified());
        loop {
            let now = Instant::now();
            if now >= sweep_at {
                shared.accumulator.lock().forget_idle(now, |slot| self.sender.forget(slot));
                sweep_at = now + shared.config.metadata_max_idle / 2;
            }
            let Some(wake_at) = self.step(now, sweep_at) else { break };
            // A timer that fires early costs less than moving it for every request.
            if wake_at < timer.deadline() || timer.is_elapsed() {
                timer.as_mut().reset(wake_at);
            }
            tokio::select! {
                biased;
                _ = updates.changed() => {
                    self.sender.update(updates.borrow_and_update().clone());
                    shared.accumulator.lock().update(shared.core.metadata.current());
                }
                Some(event) = self.events.next() => self.handle(event),
                _ = refusals.changed() => self.sender.refusal = refusals.borrow().clone(),
                () = &mut woken => woken.set(shared.wake.notified()),
                () = &mut timer => {}
            }
            while let Some(Some(event)) = self.events.next().now_or_never() {
                self.handle(event);
            }
        }
        let hooks = self.hooks;
        drop((self.events, self.connections, self.links, self.coordinators));
        off_thread(move || hooks.close()).await;
        shared.phase.send_replace(Phase::Ended);
    }

    /// Does all that can be done now. Gives the time of the next step, or None after the last.
    fn step(&mut self, now: Instant, mut latest: Instant) -> Option<Instant> {
        self.connections.retain(|&id, open| self.sender.nodes.keeps(id, !open.is_closed()));
        let phase = *self.shared.phase.borrow();
        if let Some(own) = self.shared.config.transaction.as_ref().filter(|_| phase > Phase::Open) {
            self.give_up_at.get_or_insert(now + own.timeout);
        }
        if phase == Phase::Aborting || self.give_up_at.is_some_and(|at| now >= at) {
            self.sender.abort();
        } else if let Some(at) = self.give_up_at {
            latest = latest.min(at);
        }
        loop {
            if !self.collect(now) {
                return None;
            }
            let plan = self.sender.plan(now, &|| self.shared.core.metadata.trouble());
            let (is_last, wake_at) =
                (plan.requests.is_empty() && plan.ended.is_empty(), plan.wake_at);
            self.carry_out(plan, now);
            if is_last {
                self.start_workers();
                return Some(wake_at.map_or(latest, |at| at.min(latest)));
            }
        }
    }

    /// The part of a round that needs the lock. Says whether there is anything left to do, ever.
    fn collect(&mut self, now: Instant) -> bool {
        let mut accumulator = self.shared.accumulator.lock();
        self.sender.collect(&mut accumulator, now);
        let call = self.sender.steer(&mut accumulator, now);
        let (has_news, has_open) = accumulator.session.as_mut().map_or((false, false), |session| {
            (std::mem::take(&mut session.has_news), session.has_open())
        });
        let is_over = accumulator.is_closed() && accumulator.ledger.is_settled() && !has_open;
        drop(accumulator);
        if has_news {
            self.shared.news.notify_waiters();
        }
        if let Some((call, coordinators)) = call.and_then(|c| Some((c, self.coordinators.clone()?)))
        {
            let answered = coordinators.call(call);
            self.events.push(answered.map(|(ask, answer)| Event::Coordinated(ask, answer)).boxed());
        }
        !is_over
    }

    fn carry_out(&mut self, plan: Plan, now: Instant) {
        for request in plan.requests {
            self.shared.meters.lock().note_request(&request, now);
            let reply =
                wire::produce(&self.connections[&request.node], &self.shared.config, request);
            self.events.push(reply.map(Event::Replied).boxed());
        }
        for (id, address) in plan.connect {
            let links = self.links.clone();
            let connect = async move { Event::Connected(id, links.connect(&address).await) };
            self.events.push(connect.boxed());
        }
        if let Some(failures) = plan.ask_for_id {
            let pause = (failures > 0).then(|| self.links.retry_backoff(failures));
            let ask = wire::new_identity(self.links.clone(), self.shared.core.metadata.clone());
            self.events.push(Box::pin(async move {
                if let Some(pause) = pause {
                    sleep(pause).await;
                }
                Event::Identified(ask.await)
            }));
        }
        if !plan.ended.is_empty() {
            self.end(plan.ended, now);
        }
    }

    fn end(&mut self, ended: Vec<Ended>, now: Instant) {
        let mut meters = self.shared.meters.lock();
        ended.iter().for_each(|ended| meters.note_end(&ended.receipt, now));
        drop(meters);
        let mut unheard = Vec::with_capacity(ended.len());
        let (queued, mut freed) = (self.to_call_back.len(), None);
        let mut accumulator = self.shared.accumulator.lock();
        for ended in ended {
            let receipt = accumulator.end(ended, &mut freed);
            if receipt.callbacks.is_empty() {
                unheard.push((receipt.id, receipt.completion));
            } else {
                self.to_call_back.push(receipt);
            }
        }
        drop(accumulator);
        // All at once, so that a send which waits for memory is woken once, and finds the lock free.
        drop(freed);
        self.to_call_back[queued..].iter().for_each(|receipt| receipt.completion.wake_callbacks());
        // Not under the lock, which whoever is woken will want. And before the ledger forgets
        // them, so that no flush returns ahead of a delivery.
        unheard.iter().for_each(|(_, completion)| completion.release());
        let ledger = &mut self.shared.accumulator.lock().ledger;
        unheard.iter().for_each(|(id, _)| ledger.finish(*id));
    }

    fn start_workers(&mut self) {
        while !self.compressors.is_empty() {
            let jobs = self.sender.take_jobs();
            let Some(mut compressor) = self.compressors.pop_if(|_| !jobs.is_empty()) else { break };
            self.events.push(Box::pin(off_thread(move || {
                let done = jobs.into_iter().map(|job| job.run(&mut compressor)).collect();
                Event::Worked(compressor, done)
            })));
        }
        if !self.to_call_back.is_empty() && !std::mem::replace(&mut self.is_calling_back, true) {
            let (receipts, hooks) = (std::mem::take(&mut self.to_call_back), self.hooks.clone());
            let call_back = move |receipt: Receipt| {
                receipt.callbacks.call_all(&receipt.completion, &*hooks);
                drop(receipt.charge);
                receipt.completion.release();
                receipt.id
            };
            let all = || Event::CalledBack(receipts.into_iter().map(call_back).collect());
            self.events.push(Box::pin(off_thread(all)));
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Connected(id, Ok(connection)) => {
                self.sender.nodes.connected(id, Ok(connection.address()));
                if self.shared.config.acks == Acks::None {
                    self.events
                        .push(connection.clone().closed().map(|()| Event::Disconnected).boxed());
                }
                self.connections.insert(id, connection);
            }
            Event::Disconnected => self.shared.core.metadata.request_refresh(),
            Event::Connected(id, Err(error)) => {
                self.sender.nodes.connected(id, Err(error));
                self.shared.core.metadata.request_refresh();
            }
            Event::Replied(Reply { request, answers, throttle_ms }) => {
                let now = Instant::now();
                if throttle_ms > 0 {
                    self.shared.meters.lock().throttle_time_ms.record(throttle_ms.into(), now);
                }
                let backoff = |failures| self.links.retry_backoff(failures);
                if self.sender.answer(request, answers, now, &backoff) {
                    self.shared.core.metadata.request_refresh();
                }
            }
            Event::Identified(result) => self.sender.got_id(result),
            Event::Coordinated(ask, answer) => {
                if let Some(session) = &mut self.shared.accumulator.lock().session {
                    session.answer(ask, answer, Instant::now());
                }
            }
            Event::Worked(compressor, done) => {
                self.compressors.push(compressor);
                done.into_iter().for_each(|done| self.sender.job_done(done));
            }
            Event::CalledBack(ids) => {
                self.is_calling_back = false;
                let ledger = &mut self.shared.accumulator.lock().ledger;
                ids.into_iter().for_each(|id| ledger.finish(id));
            }
        }
    }
}

/// Starts `work` at once, on a thread that ends when it has been idle for a while.
fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    let task = tokio::task::spawn_blocking(work);
    task.map(|done| done.unwrap_or_else(|ended| std::panic::resume_unwind(ended.into_panic())))
}
