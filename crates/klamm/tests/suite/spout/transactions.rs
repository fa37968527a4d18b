//! A spout on a topic that transactions write to.

use super::{ack, builder, quiet_until};
use crate::harness::soon;
use crate::listener::Rig;
use klamm::producer::Record;

#[tokio::test]
async fn it_emits_only_what_is_committed_and_commits_past_the_markers() {
    let rig = Rig::new(1).await;
    let producer = rig.client.producer::<(), String>().transactional(&rig.group);
    let producer = soon(producer).await.unwrap();
    for (value, is_kept) in [("0", false), ("1", true), ("2", false)] {
        let transaction = soon(producer.begin()).await.unwrap();
        soon(transaction.send(Record::to(&rig.topic).value(value))).await.unwrap();
        if is_kept {
            soon(transaction.commit()).await.unwrap();
        }
    }
    let mut spout = builder(&rig).subscribe([&rig.topic]).unwrap();
    assert_eq!(ack(&mut spout, 1).await, [1]);
    quiet_until(&mut spout, rig.until_committed(0, 6)).await;
}
