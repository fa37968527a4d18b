//! One connection, from its first byte to its close, on one task.
//!
//! Requests take effect one at a time, in order. A reply that must wait, for a sync or for
//! replicas, does so in a queue while later requests go ahead; replies leave in request order.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use klamm_net::{BoxFuture, FrameError, Socket};
use klamm_node::LogThrottle;
use tokio::io::AsyncWrite;
use tokio::time::{Instant, Sleep, sleep_until, timeout};

use super::Dismissal;
use super::inbox::{Frame, Inbox};
use super::outbox::{Outbox, Reply};
use super::peer::Peer;
use crate::handlers::{self, Fault, Outcome};
use crate::node::Node;

/// No request is started while this much waits to be sent...
const MAX_UNSENT_BYTES: usize = 64 << 10;
/// ...or while this many replies wait for their turn.
const MAX_WAITING_REPLIES: usize = 64;
/// The work after which a connection lets others run: bytes moved, and a cost for each request.
const TURN_BYTES: usize = 2 << 20;
const REQUEST_COST_BYTES: usize = 8 << 10;
/// How much is read past a request that waits, in order to notice that the peer has gone.
const READ_AHEAD_BYTES: usize = 4 << 10;
/// Stands in for "never", which a timer cannot hold.
const FOREVER: Duration = Duration::from_secs(365 * 24 * 3600);

/// Why the broker closes a connection.
#[derive(Debug, thiserror::Error)]
enum Closed {
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error(transparent)]
    Request(#[from] Fault),
    #[error("a request did not arrive whole within request.timeout.ms")]
    Stalled,
    #[error("it was idle for connections.max.idle.ms")]
    Idle,
    #[error("it does not take its replies, and their memory is needed")]
    Deaf,
}

impl Closed {
    fn dismissal(&self) -> Dismissal {
        match self {
            Closed::Stalled => Dismissal::Stalled,
            Closed::Idle => Dismissal::Idle,
            Closed::Deaf => Dismissal::UnreadReplies,
            Closed::Request(Fault::Login(_)) => Dismissal::Authentication,
            Closed::Frame(_) | Closed::Request(_) => Dismissal::BadRequest,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Timeouts {
    pub(super) idle: Option<Duration>,
    pub(super) frame: Duration,
}

pub(super) struct Connection {
    node: Arc<Node>,
    peer: Arc<Peer>,
    socket: Box<dyn Socket>,
    inbox: Inbox,
    /// The request that is taking effect.
    current: Option<BoxFuture<'static, Result<Outcome, Fault>>>,
    waiting: VecDeque<BoxFuture<'static, Reply>>,
    /// The size of those waiting replies that are already encoded.
    waiting_bytes: usize,
    /// None once nothing more can be sent; received requests are still served.
    outbox: Option<Outbox>,
    /// Set by a request that ends the connection; the replies before it still go out.
    fault: Option<Closed>,
    timeouts: Timeouts,
    timer: Pin<Box<Sleep>>,
    last_active: Instant,
    /// Since when the rest of a frame has been awaited.
    frame_started: Option<Instant>,
    turn_bytes: usize,
}

impl Connection {
    pub(super) fn new(
        node: Arc<Node>,
        peer: Arc<Peer>,
        socket: Box<dyn Socket>,
        inbox: Inbox,
        timeouts: Timeouts,
    ) -> Connection {
        let outbox = Some(Outbox::new(node.unsent.clone()));
        Connection {
            node,
            peer,
            socket,
            inbox,
            current: None,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            outbox,
            fault: None,
            timeouts,
            timer: Box::pin(sleep_until(Instant::now() + FOREVER)),
            last_active: Instant::now(),
            frame_started: None,
            turn_bytes: 0,
        }
    }

    pub(super) async fn run(mut self) {
        let peer = self.peer.clone();
        // Polled once, only to have this task woken when the node stops.
        let mut ending = pin!(peer.ending());
        let _ = poll_fn(|cx| Poll::Ready(ending.as_mut().poll(cx))).await;

        while !poll_fn(|cx| self.poll_turn(cx)).await {
            tokio::task::yield_now().await;
        }
        if let (Some(meters), Some(why)) = (&self.node.meters, &self.fault) {
            meters.dismissed(why.dismissal());
        }
        match self.fault {
            None => {}
            Some(why @ Closed::Idle) => {
                tracing::debug!(peer = %peer.address, "closed a connection: {why}");
            }
            Some(why) => {
                static CLOSED: LogThrottle = LogThrottle::new();
                CLOSED.warn(format_args!("closed the connection from {}: {why}", peer.address));
            }
        }
    }

    /// Does what can be done now. Gives true at the connection's end, false at the turn's.
    fn poll_turn(&mut self, cx: &mut Context<'_>) -> Poll<bool> {
        self.turn_bytes = 0;
        loop {
            let before = self.turn_bytes;
            let wants_request = self.serve(cx);
            self.send(cx);
            if self.turn_bytes >= TURN_BYTES {
                self.last_active = Instant::now();
                return Poll::Ready(false);
            }
            if wants_request || (self.current.is_some() && self.inbox.len() < READ_AHEAD_BYTES) {
                self.receive(cx, wants_request);
            }
            if self.turn_bytes > before {
                continue;
            }
            let is_served = self.fault.is_some() || (wants_request && self.peer.is_ending());
            if is_served && self.waiting.is_empty() && self.unsent_bytes() == 0 {
                return Poll::Ready(true);
            }
            if !wants_request && self.current.is_none() {
                self.inbox.rest();
            }
            return self.poll_timeouts(cx, wants_request).map(|why| {
                self.fault.get_or_insert(why);
                true
            });
        }
    }

    /// Serves the requests that have arrived. Returns whether it stopped for want of another.
    fn serve(&mut self, cx: &mut Context<'_>) -> bool {
        while self.fault.is_none() {
            if let Some(current) = &mut self.current {
                self.peer.set_has_more(self.inbox.len() > 0);
                let Poll::Ready(outcome) = current.as_mut().poll(cx) else { break };
                self.current = None;
                self.turn_bytes += REQUEST_COST_BYTES;
                self.accept_outcome(outcome);
                self.pause_if_asked();
                continue;
            }
            let is_backed_up = self.unsent_bytes() >= MAX_UNSENT_BYTES
                || self.waiting.len() >= MAX_WAITING_REPLIES
                || self.waiting_bytes >= MAX_UNSENT_BYTES;
            if is_backed_up || self.turn_bytes >= TURN_BYTES {
                break;
            }
            match self.inbox.take_frame() {
                Ok(None) => return true,
                Ok(Some(frame)) => {
                    self.frame_started = None;
                    match self.start(frame) {
                        Ok(handler) => self.current = Some(handler),
                        Err(fault) => self.fault = Some(fault.into()),
                    }
                }
                Err(error) => self.fault = Some(error.into()),
            }
        }
        false
    }

    fn start(&self, frame: Frame) -> Result<BoxFuture<'static, Result<Outcome, Fault>>, Fault> {
        let followed = self.node.meters.clone().and_then(|it| Some((it, frame.outline()?)));
        let handler = handlers::start(&self.node, &self.peer, frame)?;
        Ok(match followed {
            Some((meters, request)) => meters.follow(request, handler),
            None => handler,
        })
    }

    /// A quota's pause takes a request's place, so replies still leave and a close is noticed.
    fn pause_if_asked(&mut self) {
        let Some(pause) = self.peer.take_pause() else { return };
        let peer = self.peer.clone();
        self.current = Some(Box::pin(async move {
            let _ = timeout(pause, peer.ending()).await;
            Ok(Outcome::Silent)
        }));
    }

    fn accept_outcome(&mut self, outcome: Result<Outcome, Fault>) {
        match (outcome, &mut self.outbox) {
            (Err(Fault::Abandoned), _) => self.stop_sending(),
            (Err(fault), _) => self.fault = Some(fault.into()),
            (Ok(Outcome::Silent), _) | (Ok(_), None) => {}
            (Ok(Outcome::Now(reply)), Some(outbox)) if self.waiting.is_empty() => {
                outbox.push(reply)
            }
            (Ok(Outcome::Now(reply)), Some(_)) => {
                self.waiting_bytes += reply.len();
                self.waiting.push_back(Box::pin(async { reply }));
            }
            (Ok(Outcome::Later(reply)), Some(_)) => self.waiting.push_back(reply),
        }
    }

    fn send(&mut self, cx: &mut Context<'_>) {
        let Some(outbox) = &mut self.outbox else { return };
        if !outbox.resume() {
            self.fault.get_or_insert(Closed::Deaf);
            return self.stop_sending();
        }
        while let Some(Poll::Ready(reply)) = self.waiting.front_mut().map(|r| r.as_mut().poll(cx)) {
            self.waiting.pop_front();
            self.waiting_bytes = self.waiting_bytes.saturating_sub(reply.len());
            self.turn_bytes += 1;
            outbox.push(reply);
        }
        while outbox.unsent_bytes() > 0 && self.turn_bytes < 2 * TURN_BYTES {
            match outbox.poll_send(cx, &mut self.socket) {
                Poll::Pending => return outbox.suspend(cx),
                Poll::Ready(Ok(sent)) => self.turn_bytes += sent,
                Poll::Ready(Err(error)) => {
                    tracing::debug!(peer = %self.peer.address, %error, "cannot send a reply");
                    return self.stop_sending();
                }
            }
        }
    }

    /// Gives up on replies. The peer sees the stream end, and what it has sent is still served.
    fn stop_sending(&mut self) {
        self.outbox = None;
        self.waiting.clear();
        self.waiting_bytes = 0;
        self.turn_bytes += 1;
        let mut cx = Context::from_waker(std::task::Waker::noop());
        let _ = Pin::new(&mut self.socket).poll_shutdown(&mut cx);
    }

    fn receive(&mut self, cx: &mut Context<'_>, wants_request: bool) {
        if self.fault.is_some() || self.peer.is_ending() {
            return;
        }
        match self.inbox.poll_fill(cx, &mut self.socket, wants_request) {
            Poll::Pending => {}
            Poll::Ready(Ok(read @ 1..)) => self.turn_bytes += read,
            Poll::Ready(Ok(0) | Err(_)) => {
                self.peer.end();
                self.turn_bytes += 1;
            }
        }
    }

    fn unsent_bytes(&self) -> usize {
        self.outbox.as_ref().map_or(0, Outbox::unsent_bytes)
    }

    /// The timer is moved only when it has fired or is too late, so a busy connection leaves it be.
    fn poll_timeouts(&mut self, cx: &mut Context<'_>, wants_request: bool) -> Poll<Closed> {
        let now = Instant::now();
        if self.turn_bytes > 0 {
            self.last_active = now;
        }
        let idle = self.timeouts.idle.unwrap_or(FOREVER).min(FOREVER);
        let (mut deadline, mut why) = (self.last_active + idle, Closed::Idle);
        if wants_request && self.inbox.len() > 0 {
            let stalled = *self.frame_started.get_or_insert(now) + self.timeouts.frame;
            if stalled < deadline {
                (deadline, why) = (stalled, Closed::Stalled);
            }
        }
        if deadline <= now {
            return Poll::Ready(why);
        }
        if deadline < self.timer.deadline() || self.timer.is_elapsed() {
            self.timer.as_mut().reset(deadline);
        }
        if self.timer.as_mut().poll(cx).is_ready() {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }
}
