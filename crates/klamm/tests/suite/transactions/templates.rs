//! Transactional templates, alone and inside listeners.

use klamm::listener::{Failure, Metadata, State, listen};
use klamm::producer::{Record, Recovery};
use klamm::template::{Template, TemplateError, TransactionalTemplate};
use klamm::{BoxError, ErrorKind};

use super::visible;
use crate::harness::{Kafka, soon};
use crate::listener::{Log, Rig, shut_down, tries};
use crate::producer::LONG;
use crate::spring::configure;

type Texts = TransactionalTemplate<String, String>;

#[tokio::test]
async fn a_body_commits_if_it_succeeds_and_a_lone_send_is_its_own_transaction() {
    let kafka = Kafka::start().await;
    let (client, topic, prefix) = (kafka.client().await, kafka.topic(1).await, kafka.name("app"));
    let make = async || -> Texts {
        let builder = Template::builder(&client).default_topic(&topic).producer(|p| p.linger(LONG));
        soon(builder.transactional(&prefix)).await.unwrap()
    };
    let (template, sibling) = (&make().await, make().await);
    assert_eq!(sibling.producer().id(), format!("{prefix}1"));

    assert_eq!(soon(template.send_default(Some("k"), "lone")).await.unwrap().offset(), Some(0));
    for (value, result) in [("kept", Ok(7)), ("undone", Err("no"))] {
        let done = template.in_transaction(|transaction| async move {
            transaction.enqueue(template.record()?.value(value)).await?;
            // It joins, where beginning another would wait for ever.
            template.send_default(None, value).await?;
            Ok::<_, BoxError>(result?)
        });
        assert_eq!(soon(done).await.ok(), result.ok());
    }
    assert_eq!(visible(&client, &topic, 0).await, ["lone", "kept", "kept"]);

    let stranger = Template::<String, String>::builder(&kafka.client().await);
    let stranger = soon(stranger.transactional(kafka.name("other"))).await.unwrap();
    let joined = soon(template.in_transaction(|_| stranger.send(Record::to(&topic)))).await;
    let Err(TemplateError::Transaction(error)) = joined else { panic!("{joined:?}") };
    assert_eq!((error.kind(), error.recovery()), (ErrorKind::Usage, Recovery::Misuse));
}

#[tokio::test]
async fn with_springs_prefix_a_template_joins_the_transaction_of_its_listener() {
    async fn handle(State(template): State<Texts>, at: Metadata) -> Result<(), Failure> {
        template.send_default(None, &format!("{}.{}", at.offset(), at.attempt())).await?;
        if (at.offset(), at.attempt()) == (0, 1) { Err("not yet".into()) } else { Ok(()) }
    }
    let rig = Rig::new(1).await;
    let (output, prefix, heard) = (rig.kafka.topic(1).await, rig.kafka.name("app"), Log::new());
    let keys = format!("producer.transaction-id-prefix={prefix}\ntemplate.default-topic={output}");
    let (config, client) = configure(&rig.kafka, &rig.group, &keys).await;
    let builder = || config.template::<String, String>(&client).unwrap();
    assert!(builder().build().unwrap_err().to_string().contains("build_transactional"));
    builder().non_transactional().build().unwrap();
    let hearing = heard.clone();
    let template = builder().on_result(move |result| hearing.push(result.is_ok()));
    let template = soon(template.build_transactional()).await.unwrap();
    assert_eq!(template.producer().id(), format!("{prefix}0"));

    rig.fill(0, 0..2);
    let listeners = config.listeners().topic(&rig.topic, listen(handle).retry(tries(2)));
    let registry = soon(listeners.with_state(template).start(&client)).await.unwrap();
    rig.until_committed(0, 2).await;
    shut_down(registry).await;
    assert_eq!(visible(&client, &output, 0).await, ["0.2", "1.1"]);
    assert_eq!(heard.all(), [true; 3]);
}
