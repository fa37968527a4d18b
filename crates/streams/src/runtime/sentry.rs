//! Noticing that a topic has been deleted. Producers and consumers would wait for it for ever.

use std::future::pending;
use std::time::Duration;

use klamm_client::{Error, ErrorCode, ErrorKind};

use super::shared::{FOREVER, Shared};
use crate::topology::{TopicId, TopicKind};

const MIN_INTERVAL: Duration = Duration::from_secs(1);
const MAX_INTERVAL: Duration = Duration::from_secs(10);
/// The looks in a row that must agree, since a broker may not have heard of a new topic yet.
const LOOKS: u32 = 3;

/// Looks at the topics until the application stops.
pub(super) fn watch(shared: &Shared) -> Result<(), Error> {
    let Shared { client, blueprint, layout, control, .. } = shared;
    let age = client.properties().get("metadata.max.age.ms").and_then(|millis| millis.parse().ok());
    let interval =
        age.map_or(MAX_INTERVAL, Duration::from_millis).clamp(MIN_INTERVAL, MAX_INTERVAL);
    let (admin, mut misses) = (client.admin(), vec![0; blueprint.topics.len()]);
    loop {
        control.unless_stopped(interval, pending::<()>());
        if control.is_stopping() {
            return Ok(());
        }
        let described = control.unless_stopped(FOREVER, admin.describe_topics(&blueprint.topics));
        for (topic, (name, found)) in described.into_iter().flatten().enumerate() {
            let (is_lost, fate) = match found {
                Ok(found) => {
                    let was = &layout.ids[topic];
                    let is_new = !was.is_empty() && found.id().is_some_and(|id| id != *was);
                    (is_new && holds_state(shared, topic), "deleted and created again")
                }
                Err(error) => {
                    (error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION), "deleted")
                }
            };
            misses[topic] = if is_lost { misses[topic] + 1 } else { 0 };
            if misses[topic] == LOOKS {
                // A last commit might only wait for that topic.
                control.stop(Duration::ZERO);
                let message = format!("the topic {name:?} has been {fate}");
                return Err(Error::new(ErrorKind::Config, message));
            }
        }
    }
}

/// Whether a new topic of the same name cannot take its place.
fn holds_state(Shared { blueprint, .. }: &Shared, topic: TopicId) -> bool {
    blueprint.kind(topic) != TopicKind::External
        || blueprint.reader_of(topic).is_some_and(|(part, _)| blueprint.parts[part].is_global)
}
