//! Request/reply while the broker is slow.

use klamm::listener::header_names::CORRELATION_ID;
use klamm::producer::Record;
use klamm::template::Template;
use klamm::testing::Api;

use crate::consuming::{alone, eventually, next};
use crate::harness::{Kafka, PATIENCE};

#[tokio::test]
async fn a_reply_counts_before_the_first_fetch_and_without_an_acknowledgement() {
    let kafka = Kafka::local().await;
    let (requests, replies) = (kafka.topic(1).await, kafka.topic(1).await);
    let client = kafka.client_builder().client_id("asker").connect().await.unwrap();
    let asked = |api| kafka.cluster().on(api).client_id("asker");
    let (lookups, fetches) = (asked(Api::ListOffsets).hold(), asked(Api::Fetch).hold());
    let _acknowledgements = asked(Api::Produce).hold_reply();

    let template = Template::<(), ()>::builder(&client).build().unwrap();
    let mut starting = Box::pin(template.replying::<String>(&replies).timeout(PATIENCE).start());
    tokio::select! {
        _ = &mut starting => panic!("it started without knowing where replies begin"),
        () = eventually(async || lookups.count() > 0) => lookups.remove(),
    }
    let asker = starting.await.unwrap();

    let (reply, ()) = tokio::join!(asker.send_and_receive(Record::to(&requests)), async {
        let client = kafka.client().await;
        let request = next(&mut alone(&client).assign([(&*requests, 0)]).unwrap()).await;
        let id = request.headers().last(CORRELATION_ID).unwrap().value().unwrap();
        let reply = Record::to(&replies).value("early").header(CORRELATION_ID, id);
        client.producer::<(), String>().build().unwrap().send(reply).await.unwrap();
        fetches.remove();
    });
    assert_eq!(reply.unwrap().value().unwrap(), "early");
}
