//! `max.connections.per.ip.overrides`, whose host names are looked up in the background.

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;
use std::time::Duration;

use klamm_net::BoxFuture;
use klamm_node::LogThrottle;
use tokio::net::lookup_host;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout_at};

/// How long after a change a listener waits for names. They may be all that lets a host in.
const PATIENCE: Duration = Duration::from_millis(250);
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

type LookUp = fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>>;

#[derive(Debug)]
pub(super) struct Overrides {
    given: Vec<(String, usize)>,
    /// Each address's entry in `given`. Of several, the last counts.
    found: BTreeMap<IpAddr, usize>,
    look_up: LookUp,
    pending: JoinSet<(usize, Vec<IpAddr>)>,
    wait_until: Instant,
}

impl Overrides {
    pub(super) fn new() -> Overrides {
        let look_up: LookUp = |host| {
            Box::pin(async { Ok(lookup_host((host, 0)).await?.map(|it| it.ip()).collect()) })
        };
        let (given, found, pending) = Default::default();
        Overrides { given, found, look_up, pending, wait_until: Instant::now() }
    }

    pub(super) fn follow(&mut self, given: &[(String, usize)]) {
        if self.given == given {
            return;
        }
        (self.given, self.found, self.pending) = (given.to_vec(), BTreeMap::new(), JoinSet::new());
        self.wait_until = Instant::now() + PATIENCE;
        for (at, (host, _)) in given.iter().enumerate() {
            match host.parse() {
                Ok(address) => _ = self.found.insert(address, at),
                Err(_) => _ = self.pending.spawn(find(at, host.clone(), self.look_up)),
            }
        }
    }

    /// The limit for `address`, if it is known to have one of its own.
    pub(super) async fn of(&mut self, address: IpAddr) -> Option<usize> {
        while let Some(Ok((at, addresses))) = match Instant::now() < self.wait_until {
            true => timeout_at(self.wait_until, self.pending.join_next()).await.ok().flatten(),
            false => self.pending.try_join_next(),
        } {
            for address in addresses {
                let entry = self.found.entry(address).or_default();
                *entry = at.max(*entry);
            }
        }
        self.found.get(&address).map(|&at| self.given[at].1)
    }
}

async fn find(at: usize, host: String, look_up: LookUp) -> (usize, Vec<IpAddr>) {
    static FAILURES: LogThrottle = LogThrottle::new();
    loop {
        match look_up(host.clone()).await {
            Ok(addresses) => return (at, addresses),
            Err(error) => FAILURES.warn(format_args!(
                "{host:?} in max.connections.per.ip.overrides has no address: {error}"
            )),
        }
        sleep(RETRY_INTERVAL).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_slow_name_holds_up_nobody_and_counts_once_it_is_found() {
        let look_up: LookUp = |host| {
            Box::pin(async move {
                let (seconds, last) = if host == "slow" { (60, 1) } else { (0, 2) };
                sleep(Duration::from_secs(seconds)).await;
                Ok(vec![[127, 0, 0, last].into()])
            })
        };
        let (mut overrides, started) = (Overrides { look_up, ..Overrides::new() }, Instant::now());
        overrides.follow(&[("slow".into(), 10), ("quick".into(), 20), ("127.0.0.3".into(), 30)]);
        for (last, limit) in [(2, Some(20)), (1, None), (3, Some(30)), (4, None)] {
            assert_eq!(overrides.of([127, 0, 0, last].into()).await, limit);
        }
        assert!(started.elapsed() < 2 * PATIENCE);
        sleep(Duration::from_secs(61)).await;
        assert_eq!(overrides.of([127, 0, 0, 1].into()).await, Some(10));
        overrides.follow(&[]);
        assert_eq!(overrides.of([127, 0, 0, 1].into()).await, None);
    }
}
