//! DeleteTopics.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::messages::delete_topics::DeletableTopicResult;
use klamm_protocol::messages::{DeleteTopicsRequest, DeleteTopicsResponse};
use klamm_protocol::{ErrorCode, Refusal, Uuid};

use super::{Command, Context, Decision, code_and_message, named_twice, repeated, unknown_topic};
use crate::metadata::record::RemoveTopicRecord;
use crate::metadata::{Image, Record};

/// The first version whose clients know TOPIC_DELETION_DISABLED.
const KNOWS_DISABLED_FROM: i16 = 3;

/// Deletes topics, by name or by id. Each succeeds or fails by itself.
#[derive(Clone, Debug)]
pub struct DeleteTopics {
    pub request: DeleteTopicsRequest,
    pub version: i16,
}

/// A topic as the request gives it: no name is `None`, and no id is zero.
type Target<'a> = (Option<&'a str>, Uuid);

impl Command for DeleteTopics {
    type Reply = DeleteTopicsResponse;

    fn is_essential(&self) -> bool {
        true
    }

    fn decide(self, context: &mut Context<'_>) -> Decision<DeleteTopicsResponse> {
        let names = self.request.topic_names.iter().map(|name| (Some(name.as_str()), Uuid::ZERO));
        let states = self.request.topics.iter().map(|it| (it.name.as_deref(), it.topic_id));
        let targets: Vec<Target<'_>> = names.chain(states).collect();
        let (records, responses) = if context.settings_in_force().delete_topic_enable {
            delete(context.image, &targets)
        } else {
            let code = match self.version {
                KNOWS_DISABLED_FROM.. => ErrorCode::TOPIC_DELETION_DISABLED,
                _ => ErrorCode::INVALID_REQUEST,
            };
            let refused =
                |&target| result(target, Err(code.because("delete.topic.enable is false.")));
            (Vec::new(), targets.iter().map(refused).collect())
        };
        Decision { records, reply: DeleteTopicsResponse { responses, ..Default::default() } }
    }
}

fn delete(image: &Image, targets: &[Target<'_>]) -> (Vec<Record>, Vec<DeletableTopicResult>) {
    let twice = repeated(targets.iter().copied());
    let (mut seen, mut results) = (BTreeSet::new(), Vec::new());
    // By id: each topic's name, and how many targets have led to it.
    let mut found: BTreeMap<Uuid, (&str, usize)> = BTreeMap::new();
    for &target in targets {
        let topic = match target {
            (name, id) if name.is_some() == (id != Uuid::ZERO) => {
                Err(ErrorCode::INVALID_REQUEST.because("Give either a topic's name or its id."))
            }
            _ if !seen.insert(target) => continue,
            _ if twice.contains(&target) => Err(named_twice()),
            (Some(name), _) => image.topic(name).ok_or_else(unknown_topic),
            (None, id) => image
                .topic_by_id(id)
                .ok_or_else(|| ErrorCode::UNKNOWN_TOPIC_ID.because("No topic has this id.")),
        };
        match topic {
            Ok(topic) => found.entry(topic.id).or_insert((&topic.name, 0)).1 += 1,
            Err(refusal) => results.push(result(target, Err(refusal))),
        }
    }
    let mut records = Vec::new();
    for (topic_id, (name, times)) in found {
        let outcome = if times > 1 || twice.contains(&(None, topic_id)) {
            Err(named_twice())
        } else {
            records.push(RemoveTopicRecord { topic_id }.into());
            Ok(())
        };
        results.push(result((Some(name), topic_id), outcome));
    }
    (records, results)
}

fn result((name, topic_id): Target<'_>, outcome: Result<(), Refusal>) -> DeletableTopicResult {
    let (error_code, error_message) = code_and_message(outcome);
    DeletableTopicResult { name: name.map(str::to_owned), topic_id, error_code, error_message }
}
