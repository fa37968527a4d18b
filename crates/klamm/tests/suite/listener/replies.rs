//! What handlers return.

use klamm::listener::{Ack, AckMode, EventKind, Failure, Reply, Value, Values, listen};

use super::{Rig, header, shut_down, text};

#[tokio::test]
async fn a_reply_goes_where_springs_headers_say_with_the_key_correlation_id_and_trace() {
    let rig = Rig::new(1).await;
    let replies = rig.kafka.topic(3).await;
    let trace = "00-0af7651916cd43dd8448eb211c80319c-";
    let request = rig.value("ping").key(&b"k"[..]).header("private", "");
    let request = request
        .header("kafka_replyTopic", &replies)
        .header("kafka_replyPartition", [0, 0, 0, 2])
        .header("kafka_correlationId", [0xff; 16])
        .header("traceparent", format!("{trace}b7ad6b7169203331-01"));
    rig.send([request, rig.value("nowhere")]).await;
    let registry = rig.start(listen(async |Value(word): Value<String>| Reply::json([word]))).await;
    let reply = rig.read(&replies, 2, 1).await.remove(0);
    assert_eq!((text(&reply), &reply.key().unwrap()[..]), (r#"["ping"]"#, &b"k"[..]));
    assert_eq!(header(&reply, "kafka_correlationId"), Some(&[0xff; 16][..]));
    assert!(header(&reply, "traceparent").unwrap().starts_with(trace.as_bytes()));
    assert_eq!(reply.headers().len(), 2);

    // A reply with no address is not dropped in silence.
    rig.events
        .until_any(|event| matches!(event, EventKind::PartitionStopped { offset: 1, .. }))
        .await;
    shut_down(registry).await;
    assert_eq!(rig.committed(0).await, Some(1));
}

#[tokio::test]
async fn return_values_are_forwarded_in_order() {
    for mode in [AckMode::Batch, AckMode::Record] {
        let rig = Rig::new(1).await;
        let next = rig.kafka.topic(1).await;
        rig.fill(0, 0..20);
        let odd = async |Value(value): Value<String>| value.ends_with(['1', '7']).then_some(value);
        let registry = rig.start(listen(odd).forward_to(&next).ack_mode(mode)).await;
        rig.until_committed(0, 20).await;
        assert_eq!(
            Vec::from_iter(rig.read(&next, 0, 4).await.iter().map(text)),
            ["1", "7", "11", "17"]
        );
        shut_down(registry).await;
    }
}

#[tokio::test]
async fn a_batch_may_return_several_replies_with_addresses_of_their_own() {
    let rig = Rig::new(1).await;
    let own = rig.kafka.topic(2).await;
    let topic = own.clone();
    let handle = async move |Values(values): Values| {
        let replies = [Reply::serialized(0_i16, values.len() as i16), Reply::tombstone()];
        Vec::from(replies.map(|reply| reply.to(&topic).partition(1).key("k").header("h", "v")))
    };
    let registry = rig.start(listen(handle).forward_to("unused")).await;
    rig.pile_up(&registry, &["a", "b", "c"]).await;
    let replies = rig.read(&own, 1, 2).await;
    assert_eq!((&replies[0].value().unwrap()[..], replies[1].value()), (&[0, 3][..], None));
    assert_eq!(
        (&replies[1].key().unwrap()[..], header(&replies[1], "h")),
        (&b"k"[..], Some(&b"v"[..]))
    );
    shut_down(registry).await;
}

#[tokio::test]
async fn the_records_before_the_one_that_a_batch_handler_names_get_their_replies() {
    let rig = Rig::new(1).await;
    let next = rig.kafka.topic(1).await;
    let handle = async |Values(values): Values<String>| match values.iter().position(|v| v == "bad")
    {
        Some(index) => Err(Failure::permanent("no").at(index)),
        None => Ok(Vec::from_iter(values.into_iter().map(Reply::new))),
    };
    let registry = rig.start(listen(handle).forward_to(&next).skip_failed()).await;
    rig.pile_up(&registry, &["a", "b", "bad", "c"]).await;
    rig.until_committed(0, 4).await;
    assert_eq!(Vec::from_iter(rig.read(&next, 0, 3).await.iter().map(text)), ["a", "b", "c"]);
    shut_down(registry).await;
}

#[tokio::test]
async fn an_ack_counts_only_once_the_reply_is_stored() {
    let rig = Rig::new(1).await;
    let next = rig.kafka.topic(1).await;
    let asked = rig.value("0").header("kafka_replyTopic", &next);
    rig.send([asked, rig.value("nowhere")]).await;
    let handle = async |ack: Ack| {
        ack.ack();
        "done"
    };
    let registry = rig.start(listen(handle)).await;
    rig.events.until_any(|e| matches!(e, EventKind::PartitionStopped { offset: 1, .. })).await;
    shut_down(registry).await;
    assert_eq!(rig.committed(0).await, Some(1));
    assert_eq!(text(&rig.read(&next, 0, 1).await[0]), "done");
}
