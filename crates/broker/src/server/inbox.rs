//! The reading half of a connection.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use klamm_net::{FrameBuffer, FrameError, Socket};
use klamm_protocol::ApiKey;
use tokio::sync::futures::OwnedNotified;

use super::budget::{Budget, Charge};

/// A request's bytes, and their charge against the memory budget.
#[derive(Debug)]
pub(crate) struct Frame {
    pub(crate) content: Bytes,
    pub(crate) charge: Charge,
}

impl Frame {
    /// What it asks for, and its size.
    pub(super) fn outline(&self) -> Option<(ApiKey, usize)> {
        let key = ApiKey::from_wire(i16::from_be_bytes(*self.content.first_chunk()?))?;
        Some((key, size_of::<i32>() + self.content.len()))
    }
}

/// Bytes that have arrived and are not yet requests, all charged to the budget.
pub(super) struct Inbox {
    buffer: FrameBuffer,
    charge: Charge,
    released: Option<Pin<Box<OwnedNotified>>>,
}

impl Inbox {
    pub(super) fn new(budget: Arc<Budget>, frame_limit_bytes: usize) -> Inbox {
        let buffer = FrameBuffer::new(frame_limit_bytes);
        Inbox { buffer, charge: Charge::new(budget), released: None }
    }

    pub(super) fn len(&self) -> usize {
        self.buffer.len()
    }

    pub(super) fn take_frame(&mut self) -> Result<Option<Frame>, FrameError> {
        let content = self.buffer.take_frame()?;
        let left_bytes = self.buffer.len();
        Ok(content.map(|content| Frame { content, charge: self.charge.split_frame(left_bytes) }))
    }

    /// Call it when reading stops: the memory of requests that were served is no longer charged.
    pub(super) fn rest(&mut self) {
        self.buffer.rest();
    }

    /// Reads what the budget allows, and gives 0 at the end. Only a frame that `is_awaited`, which
    /// must not be whole yet, has a claim on the reserve or the overdraft.
    pub(super) fn poll_fill(
        &mut self,
        cx: &mut Context<'_>,
        socket: &mut Box<dyn Socket>,
        is_awaited: bool,
    ) -> Poll<io::Result<usize>> {
        let allowance = loop {
            if let Some(released) = &mut self.released {
                ready!(released.as_mut().poll(cx));
                self.released = None;
            }
            let (frame_size, missing_bytes) = match is_awaited {
                true => (self.buffer.frame_size().ok().flatten(), self.buffer.missing_bytes()),
                false => (None, 1),
            };
            match self.charge.allowance(frame_size, missing_bytes) {
                Ok(bytes) => break bytes,
                Err(released) => self.released = Some(Box::pin(released)),
            }
        };
        let read = ready!(self.buffer.poll_fill(cx, socket, allowance))?;
        self.charge.add(read);
        Poll::Ready(Ok(read))
    }
}
