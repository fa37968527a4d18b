//! How replies read in a transcript. Member ids appear as the names of their clients.

use klamm_protocol::ErrorCode;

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

impl World {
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
            GroupResponse::Sync(it) => format!("{client} got {}", it.assignment.escape_ascii()),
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
                    format!(
                        "{}:{}",
                        name(&member.member_id),
                        member.member_assignment.escape_ascii()
                    )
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
