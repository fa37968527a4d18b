//! `buffer.memory`, and the buffers that are used again.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Memory that a sender has waited for. What it does not use goes back when this is dropped.
pub(in crate::producer) type Grant = Option<OwnedSemaphorePermit>;

#[derive(Debug)]
pub(super) struct Pool {
    /// A permit for each byte. Freed ones go to those who wait, first come, first served.
    pub(super) free: Arc<Semaphore>,
    pub(super) total_bytes: usize,
    buffer_bytes: usize,
    /// Together never larger than what is free.
    idle: Vec<Vec<u8>>,
}

impl Pool {
    pub(super) fn new(total_bytes: usize, buffer_bytes: usize) -> Pool {
        let total_bytes = total_bytes.min(Semaphore::MAX_PERMITS);
        let free = Arc::new(Semaphore::new(total_bytes));
        Pool { free, total_bytes, buffer_bytes, idle: Vec::new() }
    }

    /// What `bytes` are charged as. A batch that fits only without its bookkeeping takes it all.
    pub(super) fn price(&self, bytes: usize) -> u32 {
        u32::try_from(bytes.min(self.total_bytes)).unwrap_or(u32::MAX)
    }

    pub(super) fn charge(&self, bytes: usize, grant: &mut Grant) -> Option<OwnedSemaphorePermit> {
        let price = self.price(bytes);
        let granted = grant.as_mut().and_then(|grant| grant.split(price as usize));
        granted.or_else(|| self.free.clone().try_acquire_many_owned(price).ok())
    }

    /// A buffer that has been charged for. One of another size than `batch.size` is not pooled.
    pub(super) fn take(&mut self, bytes: usize) -> Vec<u8> {
        let pooled = if bytes == self.buffer_bytes { self.idle.pop() } else { None };
        self.trim();
        pooled.unwrap_or_else(|| Vec::with_capacity(bytes))
    }

    /// Frees the idle buffers whose memory has been promised to something else.
    pub(super) fn trim(&mut self) {
        self.idle.truncate(self.free.available_permits() / self.buffer_bytes.max(1));
    }

    pub(super) fn put_back(&mut self, buffer: Vec<u8>) {
        if buffer.capacity() == self.buffer_bytes {
            self.idle.push(buffer);
        }
    }

    pub(super) fn free_idle(&mut self) {
        self.idle = Vec::new();
    }
}
