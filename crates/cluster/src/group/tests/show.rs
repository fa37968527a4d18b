//! How replies read in a transcript. Member ids appear as the names of their clients.

use bytes::Bytes;
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::ConsumerGroupHeartbeatResponse;
use klamm_protocol::messages::consumer_assignment::ConsumerProtocolAssignment;
use klamm_protocol::messages::consumer_group_describe::Assignment;
use klamm_protocol::wire::Message;

use super::World;
use crate::group::GroupResponse;

fn words(words: impl IntoIterator<Item = String>) -> String {
    let words: Vec<_> = words.into_iter().collect();
    if words.is_empty() { "nothing".into() } else { words.join(" ") }
}

fn sorted(words: impl Iterator<Item = String>) -> String {
    let mut words: Vec<_> = words.collect();
    words.sort();
    words.join(" ")
}

fn or_ok(code: ErrorCode) -> String {
    if code.is_error() { code.to_string() } else { "ok".into() }
}

fn or_nothing(list: String) -> String {
    if list.is_empty() { "nothing".into() } else { list }
}

/// As the option `at` names them.
fn partitions<'a>(topics: impl Iterator<Item = (&'a str, &'a Vec<i32>)>) -> String {
    let each = topics.flat_map(|(name, it)| it.iter().map(move |index| format!("{name}:{index}")));
    sorted(each).replace(' ', ",")
}

/// The partitions, if it is a consumer's assignment.
pub(super) fn assignment(bytes: &Bytes) -> String {
    let Some(body) = bytes.strip_prefix(&[0, 3]) else { return bytes.escape_ascii().to_string() };
    let read = ConsumerProtocolAssignment::decode(&bytes.slice_ref(body), 3).unwrap();
    or_nothing(partitions(read.assigned_partitions.iter().map(|it| (&*it.topic, &it.partitions))))
}

impl World {
    pub(super) fn given(&self, reply: &ConsumerGroupHeartbeatResponse) -> Option<String> {
        let topics = reply.assignment.as_ref()?.topic_partitions.iter();
        let name = |id| self.image.topic_by_id(id).map_or("gone", |topic| &topic.name);
        Some(partitions(topics.map(|it| (name(it.topic_id), &it.partitions))))
    }

    pub(super) fn show(&self, client: &str, reply: &GroupResponse) -> String {
        let name = |id: &String| self.names.get(id).map_or("?", String::as_str).to_owned();
        let shown = match reply {
            GroupResponse::Join(it) if it.error_code.is_error() => {
                format!("{client} {}", it.error_code)
            }
            GroupResponse::Join(it) => {
                let (generation, protocol) = (it.generation_id, it.protocol_name.as_ref().unwrap());
                let role = if it.leader == it.member_id {
                    format!("leads {}", sorted(it.members.iter().map(|it| name(&it.member_id))))
                } else {
                    assert_eq!(it.members, [], "only the leader learns of the members");
                    format!("follows {}", name(&it.leader))
                };
                let skip = if it.skip_assignment { ", no assigning" } else { "" };
                format!("{client} {role} in {generation} by {protocol}{skip}")
            }
            GroupResponse::Sync(it) if it.error_code.is_error() => {
                format!("{client} {}", it.error_code)
            }
            GroupResponse::Sync(it) => format!("{client} got {}", assignment(&it.assignment)),
            GroupResponse::ConsumerHeartbeat(it) if it.error_code.is_error() => {
                format!("{client} {}", it.error_code)
            }
            GroupResponse::ConsumerHeartbeat(it) => {
                let gets = self.given(it).map(|it| format!("gets {}", or_nothing(it)));
                format!("{client} in {} {}", it.member_epoch, gets.unwrap_or_default())
            }
            GroupResponse::ConsumerDescribe(it) if it.error_code.is_error() => or_ok(it.error_code),
            GroupResponse::ConsumerDescribe(it) => {
                let list = |it: &Assignment| {
                    partitions(
                        it.topic_partitions.iter().map(|it| (&*it.topic_name, &it.partitions)),
                    )
                };
                let members = sorted(it.members.iter().map(|member| {
                    let (has, target) = (list(&member.assignment), list(&member.target_assignment));
                    let towards = if has == target { String::new() } else { format!(">{target}") };
                    format!("{}@{}={has}{towards}", name(&member.member_id), member.member_epoch)
                }));
                format!("{} {} {} {members}", it.group_state, it.group_epoch, it.assignor_name)
            }
            GroupResponse::Heartbeat(it) => or_ok(it.error_code),
            GroupResponse::Leave(it) if it.members.is_empty() => or_ok(it.error_code),
            GroupResponse::Leave(it) => words(it.members.iter().map(|it| or_ok(it.error_code))),
            GroupResponse::Commit(it) => words(it.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|partition| or_ok(partition.error_code))
            })),
            GroupResponse::CommitInTransaction(it) => words(it.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|partition| or_ok(partition.error_code))
            })),
            GroupResponse::DeleteOffsets(it) if it.error_code.is_error() => or_ok(it.error_code),
            GroupResponse::DeleteOffsets(it) => words(it.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|partition| or_ok(partition.error_code))
            })),
            GroupResponse::FetchOffsets(it) if it.error_code.is_error() => or_ok(it.error_code),
            GroupResponse::FetchOffsets(it) => words(it.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|it| match it.error_code {
                    ErrorCode::NONE => {
                        format!("{}:{}={}", topic.name, it.partition_index, it.committed_offset)
                    }
                    code => code.to_string(),
                })
            })),
            GroupResponse::Describe(it) if it.error_code.is_error() => or_ok(it.error_code),
            GroupResponse::Describe(it) => {
                let members = sorted(it.members.iter().map(|member| {
                    format!("{}:{}", name(&member.member_id), assignment(&member.member_assignment))
                }));
                format!("{} {} {members}", it.group_state, it.protocol_data).replace("  ", " ")
            }
            GroupResponse::Delete(it) => or_ok(it.error_code),
            GroupResponse::List(it) => {
                words(it.groups.iter().map(|it| format!("{}:{}", it.group_id, it.group_state)))
            }
        };
        shown.trim().into()
    }
}
