use klamm_client::admin::{Admin, ConfigChanges, ConfigResource, NewPartitions, NewTopic};
use klamm_client::{Client, Error, ErrorCode};

/// The topics that an application needs, as Spring's `KafkaAdmin` declares them at start-up.
///
/// Declaring them again changes nothing, and several processes may do so at once.
#[derive(Clone, Debug)]
#[must_use]
pub struct Topics {
    topics: Vec<NewTopic>,
    modify_configs: bool,
}

impl Topics {
    /// These topics.
    pub fn new(topics: impl IntoIterator<Item = NewTopic>) -> Topics {
        Topics { topics: Vec::from_iter(topics), modify_configs: false }
    }

    /// Whether a topic that exists is given the configs that are declared for it. By default it
    /// keeps its own.
    pub fn modify_configs(self, modify_configs: bool) -> Topics {
        Topics { modify_configs, ..self }
    }

    /// Creates the topics that are missing, and adds partitions to those that have too few, which
    /// moves most keys. Nothing is deleted, and no replication factor is changed. It stops at the
    /// first topic that fails.
    ///
    /// # Cancel safety
    ///
    /// Any of the changes may still happen, and declaring again makes the rest.
    pub async fn declare(&self, client: &Client) -> Result<(), Error> {
        let admin = client.admin();
        // Looking first needs no right to create, where an operator has made the topics.
        let found = admin.describe_topics(self.topics.iter().map(NewTopic::get_name)).await;
        for (topic, (_, found)) in self.topics.iter().zip(found) {
            let partitions = match found {
                Err(error) if error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
                    let is_ours = create(&admin, topic).await?;
                    let partitions = partitions_once_known(client, topic).await?;
                    if is_ours {
                        continue;
                    }
                    partitions
                }
                found => found?.partitions().len(),
            };
            grow(&admin, topic, partitions).await?;
            if self.modify_configs {
                configure(&admin, topic).await?;
            }
        }
        Ok(())
    }
}

/// False if another process came first.
async fn create(admin: &Admin, topic: &NewTopic) -> Result<bool, Error> {
    match admin.create_topics([topic.clone()]).await.all() {
        Ok(_) => tracing::info!("created the topic {:?}", topic.get_name()),
        Err(error) if error.code() == Some(ErrorCode::TOPIC_ALREADY_EXISTS) => return Ok(false),
        Err(error) => return Err(error),
    }
    Ok(true)
}

/// Brokers hear of a topic a moment after it is made, and a producer knows how to wait for that.
async fn partitions_once_known(client: &Client, topic: &NewTopic) -> Result<usize, Error> {
    let producer = client.producer::<(), ()>().enable_idempotence(false);
    let producer = producer.allow_auto_create_topics(false).build()?;
    Ok(producer.partitions(topic.get_name()).await?.len())
}

async fn grow(admin: &Admin, topic: &NewTopic, partitions: usize) -> Result<(), Error> {
    let (name, partitions) = (topic.get_name(), i32::try_from(partitions).unwrap_or(i32::MAX));
    let wanted = topic.get_partitions().unwrap_or(partitions);
    if wanted < partitions {
        tracing::info!("the topic {name:?} keeps its {partitions} partitions, not {wanted}");
    } else if wanted > partitions {
        match admin.create_partitions([NewPartitions::new(name, wanted)]).await.all() {
            Ok(_) => tracing::info!("the topic {name:?} now has {wanted} partitions"),
            // It has as many by now.
            Err(error) if error.code() == Some(ErrorCode::INVALID_PARTITIONS) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

async fn configure(admin: &Admin, topic: &NewTopic) -> Result<(), Error> {
    if topic.get_configs().next().is_none() {
        return Ok(());
    }
    let resource = ConfigResource::topic(topic.get_name());
    let present = admin.describe_configs([resource.clone()]).await.all()?.remove(0);
    let mut differing = topic
        .get_configs()
        .filter(|&(name, value)| present.get(name).and_then(|it| it.value()) != Some(value))
        .peekable();
    if differing.peek().is_some() {
        let set = |changes: ConfigChanges, (name, value)| changes.set(name, value);
        let changes = differing.fold(ConfigChanges::new(resource), set);
        admin.alter_configs([changes]).await.all()?;
        tracing::info!("changed the configs of the topic {:?}", topic.get_name());
    }
    Ok(())
}
