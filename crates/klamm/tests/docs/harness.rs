//! A cluster with topics, the records that the pages speak of, and ways to wait for an effect.

use std::time::Duration;

use klamm::admin::NewTopic;
use klamm::config::IsolationLevel;
use klamm::producer::Record;
use klamm::serialization::{Deserializer, Serializer};
use klamm::testing::TestCluster;
use klamm::{BoxError, Client, TopicPartition};
use serde::{Deserialize, Serialize};

pub(crate) use crate::patience::{PATIENCE, soon};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub(crate) type Outcome = Result<(), BoxError>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) id: String,
    pub(crate) cents: i64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Invoice {
    pub(crate) cents: i64,
}

impl Order {
    pub(crate) fn of(cents: i64) -> Order {
        Order { id: "ada".into(), cents }
    }

    pub(crate) fn invoice(&self) -> Result<Invoice, BoxError> {
        match self.cents {
            ..0 => Err("it is a refund".into()),
            cents => Ok(Invoice { cents }),
        }
    }
}

/// A cluster with these topics, of one partition each, and a client that reads from their start.
pub(crate) async fn start(topics: &[&str]) -> (TestCluster, Client) {
    let cluster = TestCluster::start().await.unwrap();
    let client = Client::builder().bootstrap_servers(cluster.bootstrap_servers());
    let client = client.set("auto.offset.reset", "earliest").connect().await.unwrap();
    for topic in topics {
        client.admin().create_topics([NewTopic::new(topic)]).await.all().unwrap();
        assert_eq!(partition_count(&client, topic).await, 1);
    }
    (cluster, client)
}

/// Waits until the topic exists, without creating it.
pub(crate) async fn partition_count(client: &Client, topic: &str) -> usize {
    let admin = client.admin();
    eventually(async || admin.describe_topics([topic]).await.all().is_ok()).await;
    admin.describe_topics([topic]).await.all().unwrap()[0].partitions().len()
}

pub(crate) async fn write<V>(client: &Client, topic: &str, key: &str, value: &V::Item)
where
    V: Serializer + Default,
{
    let producer = client.producer::<String, V>().build().unwrap();
    soon(producer.send(Record::to(topic).key(key).value(value))).await.unwrap();
}

/// The keys and values of a topic's first committed records. A missing key reads as empty.
pub(crate) async fn read<V>(client: &Client, topic: &str, count: usize) -> Vec<(String, V::Output)>
where
    V: Deserializer + Default,
{
    let consumer = client.consumer(format!("reader-of-{topic}")).typed::<String, V>();
    let consumer = consumer.isolation_level(IsolationLevel::ReadCommitted);
    let mut consumer = consumer.set("auto.offset.reset", "earliest").subscribe([topic]).unwrap();
    let mut records = Vec::new();
    while records.len() < count {
        let (key, value) = soon(consumer.recv()).await.unwrap().unwrap().into_key_value();
        records.push((key.unwrap_or_default(), value.unwrap()));
    }
    records
}

/// Waits until the group has committed this offset for the topic's first partition.
pub(crate) async fn committed(client: &Client, group: &str, topic: &str, offset: i64) {
    eventually(async || {
        let offsets = client.admin().list_group_offsets([group]).await.all().unwrap().remove(0);
        offsets.get(&TopicPartition::new(topic, 0)).map(|at| at.offset()) == Some(offset)
    })
    .await;
}

/// Runs code that never ends by itself, and drops it once its effect is seen.
pub(crate) async fn until<T>(
    effect: impl Future<Output = T>,
    endless: impl Future<Output = Outcome>,
) -> T {
    tokio::select! {
        seen = soon(effect) => seen,
        outcome = endless => panic!("it ended before it had its effect: {outcome:?}"),
    }
}

/// Waits for something that gives no signal.
pub(crate) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    soon(poll).await;
}
