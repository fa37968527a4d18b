//! The memory that all connections together may spend on requests.
//!
//! Bytes are charged as they arrive. Once the limit is reached, small requests go on from a
//! reserve, and one connection at a time may overdraw to finish its frame: otherwise many
//! half-read frames could each wait for the others for ever. Frames far larger than clients usually
//! send meet that limit at half, so that those which stall leave room for the ordinary ones.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use tokio::sync::Notify;
use tokio::sync::futures::OwnedNotified;

/// The largest frame that may use the reserve.
const SMALL_FRAME_BYTES: usize = 16 << 10;
const RESERVE_BYTES: usize = 16 << 20;
/// The largest frame that may use the second half of the budget.
const ORDINARY_FRAME_BYTES: usize = 4 << 20;
/// In that half, what may be read before a frame's size is known.
const PROBE_BYTES: usize = 4 << 10;

#[derive(Debug)]
pub(super) struct Budget {
    limit_bytes: usize,
    used_bytes: AtomicUsize,
    overdrawn: AtomicBool,
    released: Arc<Notify>,
}

impl Budget {
    pub(super) fn new(limit_bytes: usize) -> Arc<Budget> {
        Arc::new(Budget {
            limit_bytes,
            used_bytes: AtomicUsize::new(0),
            overdrawn: AtomicBool::new(false),
            released: Arc::default(),
        })
    }
}

/// Bytes taken from the budget. Dropping it gives them back.
#[derive(Debug)]
pub(crate) struct Charge {
    budget: Arc<Budget>,
    bytes: usize,
    overdraws: bool,
}

impl Charge {
    pub(super) fn new(budget: Arc<Budget>) -> Charge {
        Charge { budget, bytes: 0, overdraws: false }
    }

    /// How much may be read now for a frame that lacks `missing_bytes`, and whose size is known
    /// or not. If that is nothing, gives what to wait for.
    pub(super) fn allowance(
        &mut self,
        frame_size: Option<usize>,
        missing_bytes: usize,
    ) -> Result<usize, OwnedNotified> {
        if self.overdraws {
            return Ok(missing_bytes);
        }
        let budget = &self.budget;
        let free_bytes = || {
            let used_bytes = budget.used_bytes.load(SeqCst);
            let free = budget.limit_bytes.saturating_sub(used_bytes);
            let free_of_half = (budget.limit_bytes / 2).saturating_sub(used_bytes);
            match frame_size {
                Some(..=ORDINARY_FRAME_BYTES) => free,
                Some(_) => free_of_half,
                None => free_of_half.max(free.min(PROBE_BYTES)),
            }
        };
        if let free @ 1.. = free_bytes() {
            return Ok(free);
        }
        // Made before the second look, so that no release is missed.
        let released = budget.released.clone().notified_owned();
        if let free @ 1.. = free_bytes() {
            return Ok(free);
        }
        let Some(size) = frame_size else { return Ok(missing_bytes) };
        let has_reserve = budget.used_bytes.load(SeqCst) < budget.limit_bytes + RESERVE_BYTES;
        if size <= SMALL_FRAME_BYTES && has_reserve {
            return Ok(missing_bytes);
        }
        self.overdraws = !budget.overdrawn.swap(true, SeqCst);
        if self.overdraws { Ok(missing_bytes) } else { Err(released) }
    }

    /// Charges bytes that have arrived. An overdraft does not count against the reserve.
    pub(super) fn add(&mut self, bytes: usize) {
        if !self.overdraws {
            self.bytes += bytes;
            self.budget.used_bytes.fetch_add(bytes, SeqCst);
        }
    }

    /// Splits off the charge for a whole frame, leaving that for `left_bytes`.
    pub(super) fn split_frame(&mut self, left_bytes: usize) -> Charge {
        let bytes = self.bytes.saturating_sub(left_bytes);
        self.bytes -= bytes;
        let overdraws = std::mem::take(&mut self.overdraws);
        Charge { budget: self.budget.clone(), bytes, overdraws }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let budget = &self.budget;
        let before = budget.used_bytes.fetch_sub(self.bytes, SeqCst);
        // Waiters may be thousands, so they are woken only when one of them can go on.
        let limits =
            [budget.limit_bytes / 2, budget.limit_bytes, budget.limit_bytes + RESERVE_BYTES];
        let makes_room = limits.iter().any(|&limit| before >= limit && before - self.bytes < limit);
        if self.overdraws {
            budget.overdrawn.store(false, SeqCst);
        }
        if makes_room || self.overdraws {
            budget.released.notify_waiters();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    const LARGE: Option<usize> = Some(1 << 20);

    #[test]
    fn a_spent_budget_lets_one_large_frame_finish_and_small_ones_pass() {
        let budget = Budget::new(1000);
        let [mut first, mut second, mut small] = [(); 3].map(|()| Charge::new(budget.clone()));
        assert_eq!(first.allowance(None, 4).ok(), Some(1000));
        first.add(600);
        second.add(400);

        assert_eq!(first.allowance(LARGE, 500_000).ok(), Some(500_000));
        let mut released = Box::pin(second.allowance(LARGE, 700).unwrap_err());
        assert_eq!(small.allowance(Some(100), 96).ok(), Some(96));

        first.add(500_000);
        let frame = first.split_frame(0);
        assert!(released.as_mut().now_or_never().is_none());
        drop(frame);
        assert!(released.now_or_never().is_some());
        assert_eq!(second.allowance(LARGE, 700).ok(), Some(600));
    }

    #[test]
    fn huge_frames_leave_half_for_ordinary_ones_which_do_not_wake_them() {
        let (budget, huge) = (Budget::new(1000), Some(100 << 20));
        let [mut first, mut second, mut third, mut ordinary] =
            [(); 4].map(|()| Charge::new(budget.clone()));
        assert_eq!(first.allowance(huge, 9000).ok(), Some(500));
        first.add(500);
        assert_eq!(second.allowance(huge, 9000).ok(), Some(9000));
        assert_eq!(ordinary.allowance(LARGE, 9000).ok(), Some(500));
        ordinary.add(400);
        let mut released = Box::pin(third.allowance(huge, 9000).unwrap_err());
        drop(ordinary);
        assert!(released.as_mut().now_or_never().is_none());
        drop(first);
        assert!(released.now_or_never().is_some());
    }
}
