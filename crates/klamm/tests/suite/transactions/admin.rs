//! The admin calls about transactions and producers.

use std::time::Duration;

use klamm::admin::{TransactionFilter, TransactionState};
use klamm::producer::Recovery;
use klamm::{ErrorCode, ErrorKind, TopicPartition};

use super::{Bank, refused};
use crate::admin_topics::{codes, only};
use crate::consuming::eventually;
use crate::harness::soon;

#[tokio::test]
async fn an_open_transaction_is_known_to_its_partition_and_its_coordinator() {
    let bank = Bank::new().await;
    let (admin, at) = (bank.client.admin(), TopicPartition::new(&*bank.topic, 0));
    bank.kafka.fill(&bank.topic, 0, 0..3);
    let timeout = Duration::from_secs(321);
    let writer = bank.builder().transaction_timeout(timeout).transactional(&bank.id).await.unwrap();
    let open = bank.written(&writer, &["a", "b"]).await;

    let [producer] = only(admin.describe_producers([&at]).await)[..] else { panic!() };
    assert_eq!((producer.transaction_start_offset(), producer.last_sequence()), (Some(3), Some(1)));
    let leader = only(admin.describe_topics([&bank.topic]).await).partitions()[0].leader().unwrap();
    assert_eq!(only(admin.describe_producers_on(leader, [&at]).await), [producer]);
    let missing = admin.describe_producers([(&*bank.topic, 1), (&*bank.topic, 9)]).await;
    assert_eq!(codes(&missing), [ErrorCode::NONE, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION]);

    let described = admin.describe_transactions([&bank.id]).await;
    // Brokers before 3.0 have neither of the calls that follow.
    if described.clone().all().is_err_and(|error| error.kind() == ErrorKind::Unsupported) {
        let listed = admin.list_transactions(TransactionFilter::new()).await;
        assert!(bank.is_first_generation && listed.unwrap_err().kind() == ErrorKind::Unsupported);
        return;
    }
    let described = only(described);
    assert_eq!((described.state(), described.timeout()), (TransactionState::Ongoing, timeout));
    assert_eq!(
        (described.producer_id(), described.producer_epoch()),
        (producer.id(), producer.epoch())
    );
    assert!(described.partitions() == [at] && described.start_timestamp().is_some());
    let unknown = admin.describe_transactions([bank.kafka.name("nobody")]).await;
    assert_eq!(codes(&unknown), [ErrorCode::TRANSACTIONAL_ID_NOT_FOUND]);

    let ours = || TransactionFilter::new().producer_id(producer.id());
    let [listed] = &admin.list_transactions(ours()).await.unwrap()[..] else { panic!() };
    assert_eq!((listed.id(), Some(listed.coordinator())), (&*bank.id, described.coordinator()));
    let done = || admin.list_transactions(ours().state(TransactionState::CompleteCommit));
    assert!(done().await.unwrap().is_empty());
    soon(open.commit()).await.unwrap();
    eventually(async || done().await.unwrap().len() == 1).await;
}

#[tokio::test]
async fn fencing_aborts_what_is_open_and_ends_the_producer() {
    let bank = Bank::new().await;
    let writer = bank.writer().await;
    let open = bank.written(&writer, &["x"]).await;
    only(soon(bank.client.admin().fence_producers([&bank.id])).await);
    assert!(bank.visible().await.is_empty());
    refused(soon(open.commit()).await, Recovery::Fatal);
    let nameless = bank.client.admin().fence_producers([""]).await.all().unwrap_err();
    assert_eq!(nameless.kind(), ErrorKind::Usage);
}

#[tokio::test]
async fn an_operator_aborts_a_transaction_in_one_partition() {
    let bank = Bank::new().await;
    let (admin, writer, at) = (bank.client.admin(), bank.writer().await, (&*bank.topic, 0));
    let _open = bank.written(&writer, &["x"]).await;
    bank.kafka.fill(&bank.topic, 0, 7..8);
    let producer = only(admin.describe_producers([at]).await)[0];
    let coordinator_epoch = producer.coordinator_epoch().unwrap_or(0);
    admin.abort_transaction(at, producer.id(), producer.epoch(), coordinator_epoch).await.unwrap();
    assert_eq!(bank.visible().await, ["7"]);
    assert_eq!(only(admin.describe_producers([at]).await)[0].transaction_start_offset(), None);
}
