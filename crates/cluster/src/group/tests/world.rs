//! A coordinator with its log, its clocks and its clients, driven by lines of text.
//!
//! A line of a transcript is a command, then `=>` and the replies that it releases, if any. The
//! commands are `wait SECONDS`, `restart`, `create TOPIC`, `drop TOPIC`, `commit PRODUCER`,
//! `abort PRODUCER`, and `CLIENT VERB` with options (see `requests`).
//! Topics `t` and `u` exist at first, with two partitions each.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use klamm_protocol::record::{Headers, Record, Verdict};
use klamm_protocol::{Offset, PartitionIndex, ProducerId, Timestamp, Uuid};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::group::records::Encoded;
use crate::group::{
    Caller, Coordinator, GroupConfig, GroupRequest, GroupResponse, Now, Outcome, Ticket,
    VisibleTopics,
};
use crate::metadata::Image;
use crate::metadata::record::{PartitionRecord, RemoveTopicRecord, TopicRecord};

pub(super) struct World {
    pub(super) config: GroupConfig,
    pub(super) coordinator: Coordinator,
    pub(super) log: Vec<Encoded>,
    /// The producer of each record that is part of a transaction, by its place in the log.
    producers: BTreeMap<usize, ProducerId>,
    /// Each marker, and how many records precede it.
    markers: Vec<(usize, ProducerId, Verdict)>,
    pub(super) image: Image,
    pub(super) now: Now,
    /// What each client remembers: its options, its member id and its generation.
    pub(super) clients: BTreeMap<String, BTreeMap<String, String>>,
    /// The client that was given each member id.
    pub(super) names: BTreeMap<String, String>,
    /// The client behind each request that is not yet answered.
    pub(super) waiting: BTreeMap<Ticket, String>,
    pub(super) visible: VisibleTopics,
    tickets: u64,
}

pub(super) fn record<'a>(key: &'a [u8], value: Option<&'a [u8]>) -> Record<'a> {
    let (offset, timestamp) = (Offset(5), Timestamp(0));
    Record { offset, timestamp, key: Some(key), value, headers: Headers::default() }
}

impl World {
    pub(super) fn new(config: GroupConfig) -> World {
        let mut world = World {
            config,
            coordinator: Coordinator::new(config, StdRng::seed_from_u64(0)),
            log: Vec::new(),
            producers: BTreeMap::new(),
            markers: Vec::new(),
            image: Image::default(),
            now: Now { wall: Timestamp(1_800_000_000_000), monotonic: Duration::ZERO },
            clients: BTreeMap::new(),
            names: BTreeMap::new(),
            waiting: BTreeMap::new(),
            visible: VisibleTopics::default(),
            tickets: 0,
        };
        world.create_topic("t");
        world.create_topic("u");
        world.run("restart");
        world
    }

    #[track_caller]
    pub(super) fn check(&mut self, transcript: &str) {
        for line in transcript.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (command, expected) = line.split_once("=>").unwrap_or((line, ""));
            assert_eq!(self.run(command), expected.trim(), "at: {line}");
        }
    }

    /// Gives the replies that the command releases, sorted.
    pub(super) fn run(&mut self, command: &str) -> String {
        let outcomes = match command.split_whitespace().collect::<Vec<_>>()[..] {
            ["wait", seconds] => self.wait(Duration::from_secs(seconds.parse().unwrap())),
            ["restart"] => {
                let (coordinator, outcome) = self.load(false);
                self.coordinator = coordinator;
                self.waiting.clear();
                vec![outcome]
            }
            [verb @ ("create" | "drop"), topic] => {
                self.drop_topic(topic);
                if verb == "create" {
                    self.create_topic(topic);
                }
                vec![self.coordinator.topics_changed(&self.image)]
            }
            [verb @ ("commit" | "abort"), producer] => {
                let verdict = if verb == "commit" { Verdict::Commit } else { Verdict::Abort };
                let producer = ProducerId(producer.parse().unwrap());
                self.markers.push((self.log.len(), producer, verdict));
                self.coordinator.end_transaction(producer, verdict);
                Vec::new()
            }
            [client, verb, ref options @ ..] => {
                let (version, request) = self.request(client, verb, options);
                vec![self.send(client, version, request)]
            }
            _ => panic!("unknown command: {command}"),
        };
        let replies: Vec<_> = outcomes.into_iter().flat_map(|it| self.accept(it)).collect();
        replies.iter().for_each(|(client, reply)| self.remember(client, reply));
        let mut shown: Vec<_> = replies.iter().map(|(client, it)| self.show(client, it)).collect();
        shown.sort();
        shown.join(" | ")
    }

    /// For a request that is answered at once, and alone.
    pub(super) fn ask(&mut self, version: i16, request: GroupRequest) -> GroupResponse {
        let outcome = self.send("op", version, request);
        let [(_, reply)] = self.accept(outcome).try_into().unwrap();
        reply
    }

    /// Restarts as if only the first `count` records had reached the log.
    pub(super) fn crash(&mut self, count: usize) {
        self.log.truncate(count);
        self.run("restart");
    }

    pub(super) fn load(&self, compacted: bool) -> (Coordinator, Outcome) {
        let mut coordinator = Coordinator::new(self.config, StdRng::seed_from_u64(self.tickets));
        let kept = if compacted { self.survivors() } else { (0..self.log.len()).collect() };
        let mut markers = self.markers.iter().peekable();
        for at in kept {
            while let Some(&(_, producer, verdict)) = markers.next_if(|it| it.0 <= at) {
                coordinator.end_transaction(producer, verdict);
            }
            let record = record(&self.log[at].0, self.log[at].1.as_deref());
            match self.producers.get(&at) {
                Some(&producer) => coordinator.replay_in_transaction(producer, &record).unwrap(),
                None => coordinator.replay(&record).unwrap(),
            }
        }
        markers.for_each(|&(_, producer, verdict)| coordinator.end_transaction(producer, verdict));
        let outcome = coordinator.finish_loading(&self.image, self.now);
        (coordinator, outcome)
    }

    pub(super) fn compacted_log(&self) -> Vec<Encoded> {
        self.survivors().into_iter().map(|at| self.log[at].clone()).collect()
    }

    /// The last committed record for each key, unless it is a tombstone; and all from the start of
    /// the first open transaction.
    fn survivors(&self) -> Vec<usize> {
        let verdict = |at: usize| {
            let Some(&producer) = self.producers.get(&at) else { return Some(Verdict::Commit) };
            self.markers.iter().find(|it| it.0 > at && it.1 == producer).map(|it| it.2)
        };
        let end = self.log.len();
        let stable = (0..end).find(|&at| verdict(at).is_none()).unwrap_or(end);
        let committed = (0..stable).filter(|&at| verdict(at) == Some(Verdict::Commit));
        let last: BTreeMap<&Bytes, usize> = committed.map(|at| (&self.log[at].0, at)).collect();
        let mut kept: Vec<_> = last.into_values().filter(|&at| self.log[at].1.is_some()).collect();
        kept.sort();
        kept.into_iter().chain(stable..end).collect()
    }

    /// Changes the metadata without telling the coordinator.
    pub(super) fn create_topic(&mut self, name: &str) {
        let topic_id = Uuid((self.image.offset() as u128 + 1).to_be_bytes());
        self.image.apply(TopicRecord { name: name.into(), topic_id }).unwrap();
        for index in [0, 1].map(PartitionIndex) {
            self.image.apply(PartitionRecord { topic_id, index, ..Default::default() }).unwrap();
        }
    }

    pub(super) fn drop_topic(&mut self, name: &str) {
        if let Some(topic_id) = self.image.topic(name).map(|topic| topic.id) {
            self.image.apply(RemoveTopicRecord { topic_id }).unwrap();
        }
    }

    fn send(&mut self, client: &str, version: i16, request: GroupRequest) -> Outcome {
        self.tickets += 1;
        let ticket = Ticket(self.tickets);
        self.waiting.insert(ticket, client.into());
        let caller = Caller {
            version,
            client_id: client.into(),
            client_host: "/127.0.0.1".into(),
            topics: self.visible.clone(),
        };
        let producer = match &request {
            GroupRequest::CommitInTransaction(request) => Some(ProducerId(request.producer_id)),
            _ => None,
        };
        let outcome = self.coordinator.handle(ticket, &caller, request, &self.image, self.now);
        let places = (self.log.len()..).take(outcome.records.len());
        self.producers.extend(places.filter_map(|at| Some((at, producer?))));
        outcome
    }

    /// Ticks only when the coordinator asks for it.
    fn wait(&mut self, duration: Duration) -> Vec<Outcome> {
        let end = self.now.monotonic + duration;
        let mut outcomes = Vec::new();
        while let Some(deadline) = self.coordinator.next_deadline().filter(|it| *it <= end) {
            self.advance_to(deadline.max(self.now.monotonic));
            outcomes.push(self.coordinator.tick(self.now));
        }
        self.advance_to(end);
        outcomes
    }

    fn advance_to(&mut self, monotonic: Duration) {
        self.now = Now { wall: self.now.wall + (monotonic - self.now.monotonic), monotonic };
    }

    fn accept(&mut self, outcome: Outcome) -> Vec<(String, GroupResponse)> {
        self.log.extend(outcome.records);
        let replies = outcome.replies.into_iter().map(|(ticket, reply)| {
            (self.waiting.remove(&ticket).expect("a request is answered only once"), reply)
        });
        replies.collect()
    }
}
