//! Transactions, and what their tests share.

mod admin;
mod exactly_once;
pub(crate) mod listeners;
mod offsets;
mod producing;
mod reading;
mod templates;

use klamm::config::IsolationLevel;
use klamm::consumer::ConsumerBuilder;
use klamm::producer::{
    ProducerBuilder, Record, Recovery, Transaction, TransactionError, TransactionalProducer,
};
use klamm::{Client, Error};
use klamm_protocol::messages::ApiVersionsRequest;

use crate::consuming::{BRIEF, alone};
use crate::harness::{Kafka, soon};
use crate::listener::text;
use crate::producer::LONG;

pub(crate) type Writer = TransactionalProducer<String, String>;
pub(crate) type Open = Transaction<String, String>;

/// Makes a module of two tests of each function that takes a [`Bank`], one for each generation of the
/// protocol. On a broker that has only the first, they are the same.
macro_rules! in_both_generations {
    ($start:expr; $($test:ident),* $(,)?) => {$(
        mod $test {
            use super::*;

            #[tokio::test]
            async fn newest_generation() {
                super::$test(Bank::on($start.await, false).await).await;
            }

            #[tokio::test]
            async fn first_generation() {
                super::$test(Bank::on($start.await, true).await).await;
            }
        }
    )*};
}
pub(crate) use in_both_generations;

/// A topic of two partitions and a transactional id, both the test's own.
pub(crate) struct Bank {
    pub(crate) kafka: Kafka,
    pub(crate) client: Client,
    pub(crate) topic: String,
    pub(crate) id: String,
    pub(crate) is_first_generation: bool,
    is_held_back: bool,
}

impl Bank {
    pub(crate) async fn new() -> Bank {
        Bank::on(Kafka::start().await, false).await
    }

    pub(crate) async fn on(kafka: Kafka, is_held_back: bool) -> Bank {
        let client = kafka.client_builder().set("retry.backoff.ms", 5).connect().await.unwrap();
        let (client_software_name, client_software_version) = ("harness".into(), "1".into());
        let request = ApiVersionsRequest {
            client_software_name,
            client_software_version,
            ..Default::default()
        };
        let features = kafka.raw().call(3, &request).finalized_features;
        let has_second =
            features.iter().any(|f| f.name == "transaction.version" && f.max_version_level >= 2);
        let (topic, id) = (kafka.topic(2).await, kafka.name("writer"));
        let is_first_generation = is_held_back || !has_second;
        Bank { kafka, client, topic, id, is_first_generation, is_held_back }
    }

    /// Its records linger for longer than a test waits, unless the transaction sends them off.
    pub(crate) fn builder(&self) -> ProducerBuilder<String, String> {
        self.client.producer().linger(LONG).first_generation(self.is_held_back)
    }

    pub(crate) async fn writer(&self) -> Writer {
        soon(self.builder().transactional(&self.id)).await.unwrap()
    }

    /// One with another id.
    pub(crate) async fn other_writer(&self) -> Writer {
        soon(self.builder().transactional(self.kafka.name("other"))).await.unwrap()
    }

    /// Begins a transaction, and buffers these values for partition 0.
    pub(crate) async fn buffered(&self, writer: &Writer, values: &[&str]) -> Open {
        let transaction = soon(writer.begin()).await.unwrap();
        for value in values {
            let record = Record::to(&self.topic).partition(0).value(*value);
            soon(transaction.enqueue(record)).await.unwrap();
        }
        transaction
    }

    /// As `buffered`, and waits until they are in the log.
    pub(crate) async fn written(&self, writer: &Writer, values: &[&str]) -> Open {
        let transaction = self.buffered(writer, values).await;
        soon(transaction.flush()).await.unwrap();
        transaction
    }

    pub(crate) async fn commit(&self, writer: &Writer, values: &[&str]) {
        soon(self.buffered(writer, values).await.commit()).await.unwrap();
    }

    pub(crate) async fn abort(&self, writer: &Writer, values: &[&str]) {
        soon(self.written(writer, values).await.abort()).await.unwrap();
    }

    pub(crate) async fn visible(&self) -> Vec<String> {
        visible(&self.client, &self.topic, 0).await
    }
}

pub(crate) fn committed_only(builder: ConsumerBuilder) -> ConsumerBuilder {
    builder.isolation_level(IsolationLevel::ReadCommitted)
}

/// Waits until every transaction that has written to a partition has ended there, and gives the
/// offset at which its log then ends.
pub(crate) async fn settled_end(client: &Client, topic: &str, partition: i32) -> i64 {
    let [all, stable] = [alone(client), committed_only(alone(client))]
        .map(|builder| builder.assign([("", 0); 0]).unwrap());
    let settled = async {
        loop {
            let end = all.watermarks((topic, partition)).await?.high;
            if stable.watermarks((topic, partition)).await?.high == end {
                return Ok::<_, Error>(end);
            }
            tokio::time::sleep(BRIEF).await;
        }
    };
    soon(settled).await.unwrap()
}

/// The values that a `read_committed` consumer gets, once no transaction is open.
pub(crate) async fn visible(client: &Client, topic: &str, partition: i32) -> Vec<String> {
    let end = settled_end(client, topic, partition).await;
    read_to(committed_only(alone(client)), (topic, partition), end).await
}

pub(crate) async fn read_to(builder: ConsumerBuilder, at: (&str, i32), end: i64) -> Vec<String> {
    let (mut consumer, mut values) = (builder.assign([at]).unwrap(), Vec::new());
    soon(async {
        while consumer.position(at).await.unwrap() < end {
            // Nothing tells of a position that has only passed a marker.
            if let Ok(record) = tokio::time::timeout(BRIEF, consumer.recv()).await {
                values.push(text(&record.unwrap().unwrap()).to_owned());
            }
        }
    })
    .await;
    values
}

/// Checks what an error calls for, and that it leaves no doubt.
#[track_caller]
pub(crate) fn refused<T: std::fmt::Debug>(
    result: Result<T, TransactionError>,
    recovery: Recovery,
) -> TransactionError {
    let error = result.unwrap_err();
    assert_eq!((error.recovery(), error.may_have_committed()), (recovery, false), "{error}");
    error
}
