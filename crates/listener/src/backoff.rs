use std::time::Duration;

use klamm_client::Error;

use crate::{FOREVER, misconfigured};

/// How often a record is tried, and how long to wait between two tries.
///
/// The default is 10 tries, with waits that double from 100 ms up to 10 s.
///
/// ```
/// # use klamm_listener::listener::Backoff;
/// # use std::time::Duration;
/// let patient = Backoff::exponential(Duration::from_secs(1), Duration::from_secs(60)).tries(8);
/// let steady = Backoff::fixed(Duration::from_secs(5)).forever();
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    multiplier: f64,
    tries: Option<u32>,
}

impl Backoff {
    /// 10 tries. The wait starts at `first`, and doubles until it is `longest`.
    pub const fn exponential(first: Duration, longest: Duration) -> Backoff {
        Backoff { first, longest, multiplier: 2.0, tries: Some(10) }
    }

    /// 10 tries, always this far apart.
    pub const fn fixed(wait: Duration) -> Backoff {
        Backoff::exponential(wait, wait)
    }

    /// One try.
    pub const fn none() -> Backoff {
        Backoff::fixed(Duration::ZERO).tries(1)
    }

    /// What each wait is multiplied by, in place of 2. At least 1.
    pub const fn multiplier(self, multiplier: f64) -> Backoff {
        Backoff { multiplier, ..self }
    }

    /// How many tries there are, counting the first.
    pub const fn tries(self, tries: u32) -> Backoff {
        Backoff { tries: Some(tries), ..self }
    }

    /// The tries never run out.
    pub const fn forever(self) -> Backoff {
        Backoff { tries: None, ..self }
    }

    pub(crate) fn is_endless(&self) -> bool {
        self.tries.is_none()
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        let why = match self {
            Backoff { tries: Some(0), .. } => "needs at least 1 try",
            _ if !(1.0..f64::INFINITY).contains(&self.multiplier) => {
                "needs a multiplier of at least 1"
            }
            _ if self.first > self.longest => "cannot start with more than its longest wait",
            _ => return Ok(()),
        };
        Err(misconfigured(format!("a back-off {why}")))
    }

    /// The wait after this many tries have failed, or None if that was all of them.
    pub(crate) fn after(&self, failures: u32) -> Option<Duration> {
        self.tries.is_none_or(|tries| failures < tries).then(|| self.wait(failures))
    }

    /// As [`after`](Self::after), as if the tries never ran out.
    pub(crate) fn wait(&self, failures: u32) -> Duration {
        let factor = self.multiplier.powf(f64::from(failures.saturating_sub(1)));
        let nanos = (self.first.as_nanos() as f64 * factor).round();
        Duration::from_nanos(nanos as u64).min(self.longest).min(FOREVER)
    }
}

impl Default for Backoff {
    fn default() -> Backoff {
        Backoff::exponential(Duration::from_millis(100), Duration::from_secs(10))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_to_the_longest_and_end_with_the_tries() {
        let ms = Duration::from_millis;
        let backoff = Backoff::exponential(ms(100), ms(1000)).multiplier(3.0).tries(5);
        let waits: Vec<_> = (1..=5).map(|failures| backoff.after(failures)).collect();
        assert_eq!(waits, [Some(ms(100)), Some(ms(300)), Some(ms(900)), Some(ms(1000)), None]);
        assert_eq!(backoff.forever().after(u32::MAX), Some(ms(1000)));
        assert_eq!(Backoff::fixed(ms(0)).forever().after(u32::MAX), Some(ms(0)));
        assert_eq!(Backoff::fixed(Duration::MAX).after(1), Some(FOREVER));
        assert_eq!(Backoff::none().after(1), None);
    }

    #[test]
    fn a_back_off_that_makes_no_sense_is_refused() {
        let (good, second) = (Backoff::default(), Duration::from_secs(1));
        let shrinking = Backoff::exponential(2 * second, second);
        for bad in [good.tries(0), good.multiplier(0.5), good.multiplier(f64::NAN), shrinking] {
            assert!(bad.check().is_err(), "{bad:?}");
        }
        good.check().unwrap();
    }
}
