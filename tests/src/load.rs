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
    next_sequence: i32,
    unacknowledged: VecDeque<(i32, Vec<String>)>,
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
            next_sequence: 0,
            unacknowledged: VecDeque::new(),
            acknowledged: Vec::new(),
            resent: 0,
        }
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
            let values = (first..self.next_sequence).map(|sequence| format!("{id}:{sequence:040}"));
            self.unacknowledged.push_back((first, values.collect()));
        }
        for (sequence, values) in &self.unacknowledged {
            let batch = records::sequenced(id, *sequence, values);
            client.send(&requests::produce(&self.topic, [(self.partition, batch)])).await?;
        }
        while !self.unacknowledged.is_empty() {
            let outcome = client.produced().await;
            let gap = Err(Trouble::Refused(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
            assert_ne!(outcome, gap, "producer {id} was forgotten, or its records were lost");
            let offsets = outcome?..;
            let (_, values) = self.unacknowledged.pop_front().expect("there is one");
            let stored = |(offset, value)| Stored { offset, key: None, value: Some(value) };
            self.acknowledged.extend(offsets.zip(values).map(stored));
        }
        Ok(())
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
