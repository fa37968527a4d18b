//! The requests that a transcript's clients send.
//!
//! An option is `name=value`. A client remembers those that describe it, and the member id and
//! generation that it was last given. `beat` is ConsumerGroupHeartbeat, in which `gen` is the epoch
//! and `owns` what the client was last assigned. `inspect` is ConsumerGroupDescribe.

use bytes::{BufMut, Bytes, BytesMut};
use klamm_protocol::ErrorCode;
use klamm_protocol::messages::consumer_assignment::{self, ConsumerProtocolAssignment};
use klamm_protocol::messages::consumer_group_heartbeat::*;
use klamm_protocol::messages::consumer_protocol::{ConsumerProtocolSubscription, TopicPartition};
use klamm_protocol::messages::join_group::*;
use klamm_protocol::messages::leave_group::*;
use klamm_protocol::messages::offset_commit::*;
use klamm_protocol::messages::offset_delete::*;
use klamm_protocol::messages::offset_fetch::*;
use klamm_protocol::messages::sync_group::*;
use klamm_protocol::messages::txn_offset_commit::*;
use klamm_protocol::messages::{HeartbeatRequest, ListGroupsRequest};
use klamm_protocol::wire::Message;

use super::World;
use crate::group::{GroupRequest, GroupResponse};

const REMEMBERED: [&str; 9] = [
    "group",
    "instance",
    "type",
    "protocols",
    "topics",
    "regex",
    "assignor",
    "session",
    "rebalance",
];

fn embedded(message: impl Message) -> Bytes {
    let mut out = BytesMut::new();
    out.put_i16(3);
    message.encode(3, &mut out);
    out.freeze()
}

impl World {
    pub(super) fn remember(&mut self, client: &str, reply: &GroupResponse) {
        if let GroupResponse::Join(reply) = reply
            && matches!(reply.error_code, ErrorCode::NONE | ErrorCode::MEMBER_ID_REQUIRED)
        {
            self.names.insert(reply.member_id.clone(), client.into());
            let memory = self.clients.entry(client.into()).or_default();
            memory.insert("id".into(), reply.member_id.clone());
            memory.insert("gen".into(), reply.generation_id.to_string());
        }
        if let GroupResponse::ConsumerHeartbeat(reply) = reply
            && let Some(id) = &reply.member_id
        {
            self.names.insert(id.clone(), client.into());
            let owns = self.given(reply).or((reply.member_epoch < 0).then(String::new));
            let memory = self.clients.entry(client.into()).or_default();
            memory.insert("id".into(), id.clone());
            memory.insert("gen".into(), reply.member_epoch.max(0).to_string());
            memory.extend(owns.map(|owns| ("owns".into(), owns)));
        }
    }

    pub(super) fn request(
        &mut self,
        client: &str,
        verb: &str,
        words: &[&str],
    ) -> (i16, GroupRequest) {
        let given = words.iter().map(|word| word.split_once('=').unwrap());
        let given = given.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let memory = self.clients.entry(client.into()).or_default();
        memory.extend(given.clone().filter(|(name, _)| REMEMBERED.contains(&name.as_str())));
        let mut options = memory.clone();
        options.extend(given);

        let text = |name: &str, default: &str| options.get(name).cloned().unwrap_or(default.into());
        let number = |name, default| text(name, default).parse::<i32>().unwrap();
        let list = |name, default| -> Vec<String> {
            text(name, default).split_terminator(',').map(String::from).collect()
        };
        let pairs = |name, default| {
            list(name, default).into_iter().filter(|it| it != "?").map(|pair| {
                let (left, right) = pair.split_once(':').unwrap();
                (left.to_owned(), right.to_owned())
            })
        };
        // `at=t:0,t:1` names partitions.
        let partitions = || pairs("at", "t:0").map(|(name, index)| (name, index.parse().unwrap()));
        let topic_id = |name: &str| self.image.topic(name).map(|it| it.id).unwrap_or_default();
        let (group_id, member_id) = (text("group", "g"), text("id", ""));
        let group_instance_id = options.get("instance").cloned();
        let generation_id = number("gen", "-1");

        let (newest, request) = match verb {
            "join" => {
                let owned = pairs("owns", "").map(|(topic, index)| TopicPartition {
                    topic,
                    partitions: vec![index.parse().unwrap()],
                });
                let metadata = embedded(ConsumerProtocolSubscription {
                    topics: list("topics", "t"),
                    owned_partitions: owned.collect(),
                    ..Default::default()
                });
                let offer = |name| JoinGroupRequestProtocol { name, metadata: metadata.clone() };
                let request = JoinGroupRequest {
                    group_id,
                    session_timeout_ms: number("session", "10") * 1000,
                    rebalance_timeout_ms: number("rebalance", "60") * 1000,
                    member_id,
                    group_instance_id,
                    protocol_type: text("type", "consumer"),
                    protocols: list("protocols", "range").into_iter().map(offer).collect(),
                    reason: None,
                };
                ("9", GroupRequest::Join(request))
            }
            "sync" => {
                let assignments = pairs("assign", "").map(|(name, bytes)| {
                    let id = self.clients.get(&name).and_then(|memory| memory.get("id"));
                    let member_id = id.cloned().unwrap_or(name);
                    // `a:t01` gives `a` both partitions of `t`, as a real leader would write it.
                    let assignment = match bytes.strip_prefix('t') {
                        None => bytes.into(),
                        Some(digits) => {
                            let partitions =
                                digits.bytes().map(|it| i32::from(it - b'0')).collect();
                            let topic = consumer_assignment::TopicPartition {
                                topic: "t".into(),
                                partitions,
                            };
                            let user_data = options.get("data").cloned().map(Bytes::from);
                            embedded(ConsumerProtocolAssignment {
                                assigned_partitions: vec![topic],
                                user_data,
                            })
                        }
                    };
                    SyncGroupRequestAssignment { member_id, assignment }
                });
                let request = SyncGroupRequest {
                    group_id,
                    generation_id,
                    member_id,
                    group_instance_id,
                    protocol_type: Some(text("type", "consumer")),
                    protocol_name: options.get("protocol").cloned(),
                    assignments: assignments.collect(),
                };
                ("4", GroupRequest::Sync(request))
            }
            "heartbeat" => {
                let request =
                    HeartbeatRequest { group_id, generation_id, member_id, group_instance_id };
                ("4", GroupRequest::Heartbeat(request))
            }
            "beat" => {
                let member_epoch = number("gen", "0");
                let is_full = member_epoch == 0 || words.iter().any(|it| !it.starts_with("owns="));
                let owned = pairs("owns", "").filter(|_| member_epoch != 0).map(|(name, index)| {
                    TopicPartitions {
                        topic_id: topic_id(&name),
                        partitions: vec![index.parse().unwrap()],
                    }
                });
                let request = ConsumerGroupHeartbeatRequest {
                    group_id,
                    member_id: text("id", client),
                    member_epoch,
                    instance_id: group_instance_id,
                    rack_id: None,
                    rebalance_timeout_ms: if is_full {
                        number("rebalance", "60") * 1000
                    } else {
                        -1
                    },
                    subscribed_topic_names: is_full.then(|| list("topics", "t")),
                    subscribed_topic_regex: options.get("regex").cloned().filter(|_| is_full),
                    server_assignor: options.get("assignor").cloned(),
                    topic_partitions: (text("owns", "") != "?").then(|| owned.collect()),
                };
                ("1", GroupRequest::ConsumerHeartbeat(request))
            }
            "inspect" => ("1", GroupRequest::ConsumerDescribe(group_id)),
            "leave" => {
                let members = vec![MemberIdentity {
                    member_id: member_id.clone(),
                    group_instance_id,
                    reason: None,
                }];
                ("5", GroupRequest::Leave(LeaveGroupRequest { group_id, member_id, members }))
            }
            "commit" => {
                let topics = partitions().map(|(name, partition_index)| {
                    let partitions = vec![OffsetCommitRequestPartition {
                        partition_index,
                        committed_offset: number("offset", "7").into(),
                        committed_metadata: Some("é".repeat(number("metadata", "0") as usize)),
                        ..Default::default()
                    }];
                    OffsetCommitRequestTopic { topic_id: topic_id(&name), name, partitions }
                });
                let request = OffsetCommitRequest {
                    group_id,
                    generation_id_or_member_epoch: generation_id,
                    member_id,
                    group_instance_id,
                    retention_time_ms: number("retention_ms", "-1").into(),
                    topics: topics.collect(),
                };
                ("9", GroupRequest::Commit(request))
            }
            "offer" => {
                let topics = partitions().map(|(name, partition_index)| {
                    let partitions = vec![TxnOffsetCommitRequestPartition {
                        partition_index,
                        committed_offset: number("offset", "7").into(),
                        ..Default::default()
                    }];
                    TxnOffsetCommitRequestTopic { topic_id: topic_id(&name), name, partitions }
                });
                let request = TxnOffsetCommitRequest {
                    group_id,
                    producer_id: number("producer", "1").into(),
                    generation_id_or_member_epoch: generation_id,
                    member_id,
                    group_instance_id,
                    topics: topics.collect(),
                    ..Default::default()
                };
                ("5", GroupRequest::CommitInTransaction(request))
            }
            "forget" => {
                let topics = partitions().map(|(name, partition_index)| {
                    let partitions = vec![OffsetDeleteRequestPartition { partition_index }];
                    OffsetDeleteRequestTopic { name, partitions }
                });
                let request = OffsetDeleteRequest { group_id, topics: topics.collect() };
                ("0", GroupRequest::DeleteOffsets(request))
            }
            "fetch" => {
                let topics = partitions().map(|(name, index)| OffsetFetchRequestTopics {
                    topic_id: topic_id(&name),
                    name,
                    partition_indexes: vec![index],
                });
                let topics = options.contains_key("at").then(|| topics.collect());
                let request = OffsetFetchRequestGroup {
                    group_id,
                    topics,
                    member_id: options.get("id").cloned(),
                    member_epoch: generation_id,
                };
                (
                    "9",
                    GroupRequest::FetchOffsets {
                        group: request,
                        stable: options.contains_key("stable"),
                    },
                )
            }
            "describe" => ("6", GroupRequest::Describe(group_id)),
            "delete" => ("3", GroupRequest::Delete(group_id)),
            "list" => {
                let (states_filter, types_filter) = (list("states", ""), list("types", ""));
                ("5", GroupRequest::List(ListGroupsRequest { states_filter, types_filter }))
            }
            _ => panic!("unknown verb: {verb}"),
        };
        (number("v", newest) as i16, request)
    }
}
