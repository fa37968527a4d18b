//! Making the consumer that the flags ask for.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::FutureExt;
use klamm::consumer::{Consumer, ConsumerBuilder};
use klamm::{Blocking, Client, ErrorCode, TopicPartition};

use super::args::{Args, Start};
use super::ends::Ends;
use crate::data_client;
use crate::output::note;

/// How often a consumer without a group looks for new partitions.
const LOOK_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct Source {
    pub(super) consumer: Consumer,
    /// Only with `--until-end`.
    pub(super) ends: Option<Ends>,
    /// The topic to watch for new partitions, and when that was last done.
    watched: Option<(String, Instant)>,
}

impl Source {
    pub(super) fn open(args: &Args) -> Result<Source> {
        let properties = args.properties()?;
        let has_group = properties.get("group.id").is_some();
        let client = data_client::client(properties)?;
        let ends = args.until_end.then(Ends::default);
        let partitions = args.topic.as_deref().map(|topic| look_up(&client, topic, args));
        // Joining a group of its own would cost seconds, so it does that only to wait for topics.
        let Some(partitions) = partitions.transpose()?.flatten().filter(|_| !has_group) else {
            let builder = match has_group {
                true => client.consumer_builder(),
                false => client.consumer(format!("console-consumer-{}", rand::random::<u32>())),
            };
            let builder = with_hooks(builder, ends.clone());
            let consumer = match &args.include {
                Some(pattern) => builder.subscribe_pattern(pattern)?,
                None => builder.subscribe(&args.topic)?,
            };
            return Ok(Source { consumer, ends, watched: None });
        };

        let consumer = client.consumer_builder().assign(&partitions)?;
        if args.partition.is_some() {
            let default = if args.from_beginning { Start::Earliest } else { Start::Latest };
            match args.offset.unwrap_or(default) {
                Start::Earliest => consumer.seek_to_beginning(&partitions[0])?,
                Start::Latest => consumer.seek_to_end(&partitions[0])?,
                Start::At(offset) => consumer.seek(&partitions[0], offset)?,
            }
        }
        if let Some(ends) = &ends {
            ends.clone().on_assigned(consumer.handle()).wait()?;
        }
        let topic = args.topic.clone().filter(|_| args.partition.is_none() && !args.until_end);
        Ok(Source { consumer, ends, watched: topic.map(|topic| (topic, Instant::now())) })
    }

    /// Takes on partitions that were added to the topic, as a group would.
    pub(super) fn follow_topic(&mut self) -> Result<()> {
        let Some((topic, looked)) = &mut self.watched else { return Ok(()) };
        if looked.elapsed() < LOOK_INTERVAL {
            return Ok(());
        }
        let found = self.consumer.partitions(topic).wait_timeout(Duration::from_secs(1));
        *looked = Instant::now();
        let known = self.consumer.assignment().len();
        // If the cluster is away, `recv` says so.
        if let Some(Ok(all)) = found
            && all.len() > known
        {
            self.consumer.assign(&all)?;
            all[known..].iter().try_for_each(|new| self.consumer.seek_to_beginning(new))?;
        }
        Ok(())
    }
}

/// The partitions that are to be read. None if the topic is yet to be created.
fn look_up(client: &Client, topic: &str, args: &Args) -> Result<Option<Vec<TopicPartition>>> {
    let asker = client.consumer_builder().assign(Vec::<TopicPartition>::new())?;
    let mut all = match asker.partitions(topic).wait() {
        Err(error) if error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
            let can_wait = !args.until_end && args.partition.is_none();
            ensure!(can_wait, "the topic {topic:?} does not exist");
            let outlook = "the broker may now create it";
            note(format_args!("warning: the topic {topic:?} does not exist yet; {outlook}"));
            return Ok(None);
        }
        found => found?,
    };
    if let Some(only) = args.partition {
        let count = all.len();
        all.retain(|partition| partition.partition() == only);
        ensure!(!all.is_empty(), "{topic:?} has no partition {only}: it has {count}, from 0");
    }
    Ok(Some(all))
}

fn with_hooks(builder: ConsumerBuilder, ends: Option<Ends>) -> ConsumerBuilder {
    let builder = match ends.clone() {
        Some(ends) => builder.on_assigned(move |consumer, _| {
            let ends = ends.clone();
            async move { Ok(ends.on_assigned(consumer).await?) }
        }),
        None => builder,
    };
    builder.on_revoked(move |_, _| {
        if let Some(ends) = &ends {
            ends.on_revoked();
        }
        // Whenever `recv` has to wait, the block is written out. This makes it wait, so that the
        // commit which follows covers every record, and the next owner repeats none.
        tokio::task::yield_now().map(Ok)
    })
}
