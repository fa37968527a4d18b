//! The task that owns a socket: it writes requests, and matches responses to them.
//!
//! Callers never touch the socket, so none can leave half a frame on it by giving up.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::IoSlice;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, Bytes};
use klamm_net::{FrameBuffer, Socket};
use klamm_protocol::ApiKey;
use tokio::io::AsyncWrite;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, Sleep, sleep};

use super::handshake::Login;
use super::{Address, Network, SendFailure};
use crate::{Error, ErrorKind, FOREVER};

const MAX_RESPONSE_BYTES: usize = 1 << 30;
/// For a larger response than this, memory is taken only as its bytes arrive.
const TRUSTED_BYTES: usize = 64 << 20;
/// A smaller response is copied out, so that keeping it does not keep a whole read buffer.
const COPY_BELOW_BYTES: usize = 32 << 10;
const MAX_WAKE_BYTES: usize = 512 << 10;
const MAX_SLICES_PER_WRITE: usize = 64;
/// A broker cannot hold a connection back for longer than this at a time.
const MAX_THROTTLE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) enum Command {
    Send(Outgoing),
    Throttle(Duration),
}

#[derive(Debug)]
pub(super) struct Outgoing {
    pub(super) key: ApiKey,
    pub(super) correlation_id: i32,
    pub(super) parts: Vec<Bytes>,
    pub(super) timeout: Duration,
    pub(super) is_answered: bool,
    pub(super) reply: oneshot::Sender<Result<Bytes, SendFailure>>,
}

/// A request whose turn has come.
struct Started {
    request: Outgoing,
    at: Instant,
    /// The count of bytes written at which all of it has left.
    written_at: u64,
}

pub(super) struct Pipeline {
    network: Arc<Network>,
    address: Address,
    socket: Box<dyn Socket>,
    /// Only if it expires.
    login: Option<Login>,
    has_heard: bool,
    responses: FrameBuffer,
    /// How many bytes must wait before the socket wakes this task.
    wake_mark: usize,
    /// Held back by a throttle, or until the login is renewed.
    held: VecDeque<Outgoing>,
    started: VecDeque<Started>,
    unwritten: VecDeque<Bytes>,
    started_bytes: u64,
    written_bytes: u64,
    throttled_until: Instant,
    last_active: Instant,
    max_idle: Duration,
}

impl Pipeline {
    pub(super) fn new(
        network: Arc<Network>,
        address: Address,
        socket: Box<dyn Socket>,
        login: Option<Login>,
        max_idle: Option<Duration>,
    ) -> Pipeline {
        network.note_opened(&address);
        Pipeline {
            network,
            address,
            socket,
            login,
            has_heard: false,
            responses: FrameBuffer::new(MAX_RESPONSE_BYTES).trusting(TRUSTED_BYTES),
            wake_mark: 1,
            held: VecDeque::new(),
            started: VecDeque::new(),
            unwritten: VecDeque::new(),
            started_bytes: 0,
            written_bytes: 0,
            throttled_until: Instant::now(),
            last_active: Instant::now(),
            max_idle: max_idle.unwrap_or(FOREVER).min(FOREVER),
        }
    }

    pub(super) async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>) {
        let mut timer = pin!(sleep(FOREVER));
        let error = loop {
            let worked = poll_fn(|cx| match self.step(cx, &mut commands, timer.as_mut()) {
                Ok(false) => Poll::Pending,
                Ok(true) => Poll::Ready(Ok(())),
                Err(error) => Poll::Ready(Err(error)),
            });
            if let Err(error) = worked.await {
                break error;
            }
            let login = self.login.take().expect("only a login that expires is renewed");
            // After a failure the held requests go to a new connection, which says what is wrong.
            match Box::pin(login.perform(&mut self.socket)).await {
                Ok(login) => self.login = login,
                Err(why) => break self.broken(why),
            }
            // However short the session, it serves these.
            self.start_held(Instant::now());
        };
        if !self.has_heard && !self.started.is_empty() && error.kind() == ErrorKind::Network {
            self.network.note_snub(&self.address);
        }
        tracing::debug!("{error}");
        // First, so that whoever hears of the failure finds the connection closed.
        commands.close();
        let in_flight = self.started.iter().filter(|started| started.request.is_answered).count();
        self.network.note_closed(&self.address, in_flight);
        for Started { request, written_at, .. } in self.started {
            let was_sent = written_at <= self.written_bytes;
            drop(request.reply.send(Err(SendFailure { error: error.clone(), was_sent })));
        }
    }

    /// Does all that can be done now, and says whether to log in again. An error ends the connection.
    fn step(
        &mut self,
        cx: &mut Context<'_>,
        commands: &mut mpsc::UnboundedReceiver<Command>,
        mut timer: Pin<&mut Sleep>,
    ) -> Result<bool, Error> {
        let now = Instant::now();
        // Before writing, so that a connection which the broker has closed takes no request.
        self.read(cx, now)?;
        let has_handles = loop {
            match commands.poll_recv(cx) {
                Poll::Ready(Some(Command::Send(request))) => self.held.push_back(request),
                Poll::Ready(Some(Command::Throttle(pause))) => {
                    self.throttled_until = self.throttled_until.max(now + pause.min(MAX_THROTTLE));
                }
                Poll::Ready(None) => break false,
                Poll::Pending => break true,
            }
        };
        let must_renew = self.login.as_ref().is_some_and(|login| login.renew_at <= now);
        if !must_renew {
            self.start_held(now);
        }
        self.write(cx)?;
        if must_renew
            && self.started.is_empty()
            && !self.held.is_empty()
            && now >= self.throttled_until
        {
            return Ok(true);
        }

        if !has_handles && self.held.is_empty() && self.unwritten.is_empty() {
            let mut replies = self.started.iter_mut().map(|started| &mut started.request.reply);
            if replies.all(|reply| reply.poll_closed(cx).is_ready()) {
                return Err(self.broken("it is no longer needed"));
            }
        }
        let deadline = self.next_deadline(now)?;
        // A timer that fires early costs less than moving it for every request.
        if deadline < timer.deadline() || timer.is_elapsed() {
            timer.as_mut().reset(deadline);
        }
        if timer.poll(cx).is_ready() {
            cx.waker().wake_by_ref();
        }
        Ok(false)
    }

    fn start_held(&mut self, now: Instant) {
        while now >= self.throttled_until
            && let Some(request) = self.held.pop_front()
        {
            self.start(request, now);
        }
    }

    fn next_deadline(&self, now: Instant) -> Result<Instant, Error> {
        // A throttling broker reads nothing meanwhile, so that time does not count.
        let due =
            |started: &Started| started.at.max(self.throttled_until) + started.request.timeout;
        let deadline = match self.started.iter().min_by_key(|started| due(started)) {
            Some(first) if due(first) <= now => {
                let Outgoing { key, timeout, .. } = first.request;
                let message = format!("{} did not answer {key:?} within {timeout:?}", self.address);
                return Err(Error::new(ErrorKind::Timeout, message));
            }
            Some(first) => due(first),
            None if !self.held.is_empty() => self.throttled_until,
            None if self.last_active + self.max_idle <= now => {
                return Err(self.broken("it was idle"));
            }
            None => self.last_active + self.max_idle,
        };
        let is_throttled = !self.held.is_empty() && now < self.throttled_until;
        Ok(if is_throttled { deadline.min(self.throttled_until) } else { deadline })
    }

    fn start(&mut self, mut request: Outgoing, now: Instant) {
        let bytes = request.parts.iter().map(Bytes::len).sum::<usize>();
        self.network.note_request(&self.address, bytes, request.is_answered);
        self.unwritten.extend(request.parts.drain(..).filter(|part| !part.is_empty()));
        self.started_bytes += bytes as u64;
        self.started.push_back(Started { request, at: now, written_at: self.started_bytes });
        self.last_active = now;
    }

    fn write(&mut self, cx: &mut Context<'_>) -> Result<(), Error> {
        while !self.unwritten.is_empty() {
            let mut slices = [IoSlice::new(&[]); MAX_SLICES_PER_WRITE];
            let count = self.unwritten.len().min(MAX_SLICES_PER_WRITE);
            slices
                .iter_mut()
                .zip(&self.unwritten)
                .for_each(|(slice, part)| *slice = IoSlice::new(part));
            let mut written =
                match Pin::new(&mut self.socket).poll_write_vectored(cx, &slices[..count]) {
                    Poll::Pending => break,
                    Poll::Ready(Ok(0)) => return Err(self.broken("it takes no more bytes")),
                    Poll::Ready(Ok(written)) => written,
                    Poll::Ready(Err(cause)) => return Err(self.broken(cause)),
                };
            self.written_bytes += written as u64;
            while let Some(part) = self.unwritten.front_mut().filter(|_| written > 0) {
                let taken = written.min(part.len());
                part.advance(taken);
                written -= taken;
                self.unwritten.pop_front_if(|part| part.is_empty());
            }
            let is_done =
                |s: &Started| !s.request.is_answered && s.written_at <= self.written_bytes;
            while let Some(done) =
                self.started.iter().position(is_done).and_then(|at| self.started.remove(at))
            {
                drop(done.request.reply.send(Ok(Bytes::new())));
            }
        }
        Ok(())
    }

    fn read(&mut self, cx: &mut Context<'_>, now: Instant) -> Result<(), Error> {
        loop {
            while let Some(frame) = self.responses.take_frame().map_err(|why| self.nonsense(why))? {
                self.deliver(frame)?;
                (self.last_active, self.has_heard) = (now, true);
            }
            // What is read of a large response before its size is known has to be copied.
            let max_bytes = self.responses.missing_bytes().max(COPY_BELOW_BYTES);
            match self.responses.poll_fill(cx, &mut self.socket, max_bytes) {
                Poll::Pending => return self.set_wake_mark(),
                Poll::Ready(Ok(0)) => return Err(self.broken("the broker closed it")),
                Poll::Ready(Ok(_)) if self.started.is_empty() => {
                    return Err(self.nonsense("it answers no request"));
                }
                Poll::Ready(Ok(_)) => {}
                Poll::Ready(Err(cause)) => return Err(self.broken(cause)),
            }
        }
    }

    /// A large response is read in a few large pieces, not packet by packet.
    fn set_wake_mark(&mut self) -> Result<(), Error> {
        let missing = self.responses.missing_bytes();
        let mark = if missing < COPY_BELOW_BYTES { 1 } else { missing.min(MAX_WAKE_BYTES) };
        if mark != self.wake_mark {
            match self.socket.wake_at(mark) {
                Ok(()) => self.wake_mark = mark,
                // A mark that stays too high could leave a response unread.
                Err(cause) if mark < self.wake_mark => return Err(self.broken(cause)),
                Err(_) => {}
            }
        }
        Ok(())
    }

    fn deliver(&mut self, frame: Bytes) -> Result<(), Error> {
        let is_for = |started: &mut Started| {
            started.request.is_answered
                && frame.starts_with(&started.request.correlation_id.to_be_bytes())
        };
        let Some(Started { request, at, .. }) = self.started.pop_front_if(is_for) else {
            return Err(self.nonsense("it does not answer the oldest request"));
        };
        self.network.note_response(&self.address, frame.len(), at);
        let frame =
            if frame.len() < COPY_BELOW_BYTES { Bytes::copy_from_slice(&frame) } else { frame };
        drop(request.reply.send(Ok(frame)));
        Ok(())
    }

    fn broken(&self, why: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Network, format!("the connection to {} ended: {why}", self.address))
    }

    fn nonsense(&self, why: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Protocol, format!("{} sent a bad frame: {why}", self.address))
    }
}
