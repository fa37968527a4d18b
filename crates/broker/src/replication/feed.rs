//! The leader's end of a connection from a follower.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;
use klamm_cluster::replica::Reporter;
use klamm_protocol::wire::Records;
use klamm_protocol::{ErrorCode, NodeId};
use tokio::time::{Instant, sleep_until};

use super::messages::{News, Replicate, Replicated};
use crate::node::Node;
use crate::partition::{Changed, Key, Marks, Partition, Want};
use crate::server::{MAX_REPLY_RECORD_BYTES, Peer, Splices};
use crate::view::View;

/// The partitions that one follower wants and has not yet been answered for.
#[derive(Debug, Default)]
pub(crate) struct Feed {
    wanted: BTreeMap<Key, (Arc<Partition>, Want)>,
    changed: Arc<Changed>,
    /// To be looked at, in this order. Those that a full reply left over come first next time.
    due: IndexSet<Key>,
}

/// One request's reply, as it is gathered.
struct Round<'a> {
    node: &'a Node,
    view: Arc<View>,
    follower: NodeId,
    max_bytes: usize,
    partition_max_bytes: usize,
    found_bytes: usize,
    news: Vec<News>,
    splices: Splices,
    /// Those whose news can wait for the reply, but is not worth one.
    minor: BTreeMap<Key, Marks>,
    throttled: Vec<Key>,
    throttled_until: Option<Instant>,
}

impl Feed {
    /// Waits until there is something to say. If cancelled, the connection must end.
    pub(crate) async fn answer(
        &mut self,
        node: &Node,
        peer: &Peer,
        request: Replicate,
    ) -> (Replicated, Splices) {
        let size = |bytes: i32| MAX_REPLY_RECORD_BYTES.min(bytes.max(1) as usize);
        let mut round = Round {
            node,
            view: node.view(),
            follower: request.follower,
            max_bytes: size(request.max_bytes),
            partition_max_bytes: size(request.partition_max_bytes),
            found_bytes: 0,
            news: Vec::new(),
            splices: Splices::new(&node.unsent),
            minor: BTreeMap::new(),
            throttled: Vec::new(),
            throttled_until: None,
        };
        self.listen(&mut round, &request);

        let deadline = Instant::now() + Duration::from_millis(request.max_wait_ms.max(0) as u64);
        loop {
            self.look(&mut round).await;
            if !round.news.is_empty() || Instant::now() >= deadline {
                break;
            }
            tokio::select! {
                biased;
                () = peer.has_more() => break,
                () = self.changed.any() => {}
                () = sleep_until(round.throttled_until.map_or(deadline, |at| at.min(deadline))) => {}
                () = peer.ending() => break,
            }
        }
        for (key, marks) in round.minor {
            self.wanted.remove(&key);
            round.news.push(News::progress(key, marks, Records::default()));
        }
        self.due.extend(round.throttled);
        (Replicated { partitions: round.news }, round.splices)
    }

    /// Takes in what the follower holds and wants.
    fn listen(&mut self, round: &mut Round<'_>, request: &Replicate) {
        let (node, broker_epoch) = (request.follower, request.broker_epoch);
        let is_live = round.view.image.is_live_in(node, broker_epoch);
        for wanted in &request.partitions {
            let (key, want) = ((wanted.topic_id, wanted.index), wanted.want());
            let heard = round.view.partition_by_key(key).and_then(|partition| {
                let reporter = Reporter { node, broker_epoch, is_live };
                Ok((partition, partition.hear(reporter, want.epoch, want.position)?))
            });
            round.news.push(match heard {
                Ok((partition, None)) => {
                    self.wanted.insert(key, (partition.clone(), want));
                    self.due.insert(key);
                    continue;
                }
                Ok((_, Some(mend))) => News::mending(key, mend),
                Err(code) => News::refusal(key, code),
            });
            self.wanted.remove(&key);
        }
    }

    /// Looks at the partitions that may have news, until the reply is full.
    async fn look(&mut self, round: &mut Round<'_>) {
        self.due.extend(round.throttled.drain(..).chain(self.changed.take()));
        round.throttled_until = None;
        let mut seen = 0;
        while round.found_bytes < round.max_bytes
            && let Some(&key) = self.due.get_index(seen)
        {
            seen += 1;
            let Some((partition, want)) = self.wanted.get(&key) else { continue };
            round.minor.remove(&key);
            let news = round.look(partition, want, &self.changed).await;
            if let Some(news) = news.unwrap_or_else(|code| Some(News::refusal(key, code))) {
                self.wanted.remove(&key);
                round.news.push(news);
            }
            tokio::task::coop::consume_budget().await;
        }
        self.due.drain(..seen);
    }
}

impl Round<'_> {
    async fn look(
        &mut self,
        partition: &Partition,
        want: &Want,
        changed: &Arc<Changed>,
    ) -> Result<Option<News>, ErrorCode> {
        let (key, from) = (partition.key(), want.position.end);
        let offer = partition.offer(self.follower, want.epoch)?;
        let marks = Marks {
            start: offer.position.start,
            high_watermark: offer.high_watermark,
            tombstone_bound: offer.position.tombstone_bound,
        };
        let settings = &self.view.settings;
        if from < offer.position.end {
            let limit = &self.node.replication.sending;
            let rate = settings.leader_replication_throttled_rate.filter(|_| offer.is_throttled);
            if let Some(pause) = rate.and_then(|rate| limit.charge(0, rate)) {
                self.throttled.push(key);
                self.throttled_until = Some(Instant::now() + pause);
                return Ok(None);
            }
            let slice =
                partition.read(from, offer.position.end, self.partition_max_bytes, true).await?;
            // Had this node followed another meanwhile, those could be the other's records.
            partition.leading(Some(want.epoch))?;
            if let Some(slice) = slice {
                self.found_bytes += slice.len();
                rate.map(|rate| limit.charge(slice.len(), rate));
                return Ok(Some(News::progress(key, marks, self.splices.add(slice))));
            }
        }

        let has_committed = marks.high_watermark.min(from) > want.heard.high_watermark;
        if marks.start > want.heard.start || has_committed && settings.reads_from_rack {
            return Ok(Some(News::progress(key, marks, Records::default())));
        }
        if has_committed || marks.tombstone_bound > want.heard.tombstone_bound {
            self.minor.insert(key, marks);
        }
        partition.watch(changed, offer.version);
        Ok(None)
    }
}
