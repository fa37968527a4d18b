//! Quotas, as the admin client sets them and as producers and consumers meet them.

use std::collections::BTreeMap;

use klamm::ErrorCode;
use klamm::admin::QuotaEntityType::{ClientId, User};
use klamm::admin::{Admin, QuotaChanges, QuotaEntity, QuotaFilter};
use klamm::config::OffsetReset;
use klamm::producer::Record;

use crate::harness::{Kafka, soon};

const PRODUCE: &str = "producer_byte_rate";
const FETCH: &str = "consumer_byte_rate";

async fn until_described(
    admin: &Admin,
    filter: QuotaFilter,
    expected: &[(&QuotaEntity, &str, f64)],
) {
    let quota = |key: &str, value| BTreeMap::from([(key.to_owned(), value)]);
    let expected = expected.iter().map(|&(entity, key, value)| (entity.clone(), quota(key, value)));
    let expected = BTreeMap::from_iter(expected);
    soon(async {
        while admin.describe_client_quotas(filter.clone()).await.unwrap() != expected {}
    })
    .await;
}

#[tokio::test]
async fn quotas_are_set_described_and_deleted() {
    let kafka = Kafka::start().await;
    let admin = kafka.client().await.admin();
    let user = QuotaEntity::new().named(User, kafka.name("CN=a, O=b"));
    let (each, one) = (user.clone().default_of(ClientId), user.clone().named(ClientId, "one"));
    let changes = [
        QuotaChanges::new(user.clone()).set(PRODUCE, 1e6),
        QuotaChanges::new(each.clone()).set(FETCH, 5.0),
        QuotaChanges::new(one.clone()).set(FETCH, 6.0).validate_only(true),
    ];
    admin.alter_client_quotas(changes).await.all().unwrap();
    let refused = admin.alter_client_quotas([QuotaChanges::new(one).set(FETCH, -1.0)]).await.all();
    assert_eq!(refused.unwrap_err().code(), Some(ErrorCode::INVALID_REQUEST));

    let filter = || QuotaFilter::new().containing(user.clone());
    let both = [(&user, PRODUCE, 1e6), (&each, FETCH, 5.0)];
    until_described(&admin, filter(), &both).await;
    until_described(&admin, filter().strict(), &both[..1]).await;
    until_described(&admin, filter().any(ClientId), &both[1..]).await;
    let deletions = both.map(|(entity, key, _)| QuotaChanges::new(entity.clone()).delete(key));
    admin.alter_client_quotas(deletions).await.all().unwrap();
    until_described(&admin, filter(), &[]).await;
}

#[tokio::test]
async fn a_throttled_producer_and_consumer_lose_nothing() {
    let kafka = Kafka::start().await;
    let (topic, id) = (kafka.topic(1).await, kafka.name("slow"));
    let client = kafka.client_builder().client_id(&id).connect().await.unwrap();
    let (admin, entity) = (client.admin(), QuotaEntity::new().named(ClientId, &id));
    let change = || QuotaChanges::new(entity.clone());
    // Each record is more than the ten seconds' worth that a client may use at once.
    let value = "x".repeat(110_000);

    let both = change().set(PRODUCE, 10_000.0).set(FETCH, 10_000.0);
    admin.alter_client_quotas([both]).await.all().unwrap();
    let producer = client.producer::<String, String>().build().unwrap();
    let mut count = 0;
    while producer.metrics().throttle_time_ms.max <= 0.0 {
        soon(producer.send(Record::to(&topic).value(&value))).await.unwrap();
        assert!(count < 1000, "it is never throttled");
        count += 1;
    }

    // The broker has heard of both quotas by now, so fetches are answered with nothing.
    let builder = client.consumer_builder().auto_offset_reset(OffsetReset::Earliest);
    let mut consumer = builder.assign([(topic.as_str(), 0)]).unwrap();
    let held = tokio::time::timeout(std::time::Duration::from_millis(500), consumer.recv()).await;
    assert!(held.is_err(), "a record has passed the quota");
    admin.alter_client_quotas([change().delete(PRODUCE).delete(FETCH)]).await.all().unwrap();
    for offset in 0..count {
        assert_eq!(soon(consumer.recv()).await.unwrap().unwrap().offset(), offset);
    }
}
