//! Clients that carry on across the broker's deaths, and check that it kept its promises to them.

use std::collections::VecDeque;

use klamm_protocol::ErrorCode;

use crate::records::{self, Stored};
use crate::{Client, Member, Outcome, Trouble, requests};

/// As many batches as the broker remembers of one producer.
const MAX_IN_FLIGHT: usize = 5;

/// An idempotent producer for one partition. It sends each batch until it is acknowledged.
#[derive(Debug)]
pub struct Producer {
    topic: String,
    pub partition: i32,
    id: Option<i64>,
    keys: Option<i32>,
    next_sequence: i32,
    unacknowledged: VecDeque<(i32, Vec<Stored>)>,
    /// Each record, at the offset that the broker promised.
    acknowledged: Vec<Stored>,
    /// How many batches were sent more than once.
    pub resent: usize,
}

impl Producer {
    pub fn new(topic: &str, partition: i32) -> Producer {
        Producer {
            topic: topic.into(),
            partition,
            id: None,
            keys: None,
            next_sequence: 0,
            unacknowledged: VecDeque::new(),
            acknowledged: Vec::new(),
            resent: 0,
        }
    }

    /// Gives its records one of this many keys, and makes some of them tombstones.
    pub fn with_keys(self, keys: i32) -> Producer {
        Producer { keys: Some(keys), ..self }
    }

    pub fn acknowledged(&self) -> &[Stored] {
        &self.acknowledged
    }

    pub fn unacknowledged_batches(&self) -> usize {
        self.unacknowledged.len()
    }

    /// Pipelines what is unacknowledged, and up to `new_batches` more. After an error the
    /// connection must not be used again.
    pub async fn round(&mut self, client: &mut Client, new_batches: usize) -> Outcome<()> {
        let id = match self.id {
            Some(id) => id,
            None => *self.id.insert(client.producer_id().await?),
        };
        self.resent += self.unacknowledged.len();
        for _ in 0..new_batches.min(MAX_IN_FLIGHT - self.unacknowledged.len()) {
            let first = self.next_sequence;
            self.next_sequence += 1 + first % 7;
            let records = (first..self.next_sequence).map(|sequence| self.record(id, sequence));
            self.unacknowledged.push_back((first, records.collect()));
        }
        for (sequence, unplaced) in &self.unacknowledged {
            let batch = records::sequenced_records(id, *sequence, unplaced);
            client.send(&requests::produce(&self.topic, [(self.partition, batch)])).await?;
        }
        while !self.unacknowledged.is_empty() {
            let outcome = client.produced().await;
            let gap = Err(Trouble::Refused(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
            assert_ne!(outcome, gap, "producer {id} was forgotten, or its records were lost");
            let offsets = outcome?..;
            let (_, unplaced) = self.unacknowledged.pop_front().expect("there is one");
            let stored = |(offset, record)| Stored { offset, ..record };
            self.acknowledged.extend(offsets.zip(unplaced).map(stored));
        }
        Ok(())
    }

    fn record(&self, id: i64, sequence: i32) -> Stored {
        // The keys drift, so that old ones are left with their last value or tombstone.
        let key = self.keys.map(|keys| format!("key-{}", (sequence * 7 % 5 + sequence / 9) % keys));
        let is_tombstone = key.is_some() && sequence % 3 == 2;
        Stored { offset: -1, key, value: (!is_tombstone).then(|| format!("{id}:{sequence:040}")) }
    }

    /// Checks that its records in `log` are the acknowledged ones: once, in order, and in place.
    pub fn check(&self, log: &[Stored]) {
        assert!(!self.acknowledged.is_empty() && self.unacknowledged.is_empty());
        let prefix = format!("{}:", self.id.expect("it has produced"));
        let is_own =
            |record: &&Stored| record.value.as_ref().is_some_and(|v| v.starts_with(&prefix));
        let mut own = log.iter().filter(is_own);
        for promised in &self.acknowledged {
            assert_eq!(own.next(), Some(promised));
        }
        assert_eq!(own.next(), None);
    }
}

/// Commits ever higher offsets for partition 0 of a topic.
#[derive(Debug)]
pub struct Committer {
    member: Member,
    topic: String,
    acknowledged: i64,
    sent: i64,
}

impl Committer {
    pub fn new(group: &str, topic: &str) -> Committer {
        Committer {
            member: Member::outside(group),
            topic: topic.into(),
            acknowledged: -1,
            sent: -1,
        }
    }

    pub async fn commit(&mut self, client: &mut Client) -> Outcome<()> {
        self.sent += 1;
        client.commit(&self.member, &self.topic, 0, self.sent).await?;
        self.acknowledged = self.sent;
        Ok(())
    }

    /// Checks that the broker has the last acknowledged commit, or a later one of unknown fate.
    pub async fn check(&self, client: &mut Client) -> Outcome<()> {
        let found = client.committed(&self.member.group, &self.topic, 0).await?;
        assert!((self.acknowledged..=self.sent).contains(&found), "{found} is there for {self:?}");
        Ok(())
    }
}
