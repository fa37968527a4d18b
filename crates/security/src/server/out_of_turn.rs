//! ILLEGAL_SASL_STATE, for a request that comes in the middle of a login.
//!
//! Kafka puts the code wherever the request's own reply has room for one, which is often once for
//! each thing that the request names. In each rule, `q` is what was asked and `r` its answer.

use bytes::{Bytes, BytesMut};
use klamm_protocol::messages::*;
use klamm_protocol::wire::{Reader, Records};
use klamm_protocol::{ApiKey, ErrorCode, Request, RequestHeader};

const CODE: ErrorCode = ErrorCode::ILLEGAL_SASL_STATE;
/// A reply grows with the request's arrays, and its sender is not known.
const MAX_ARRAY_BYTES: usize = 64 << 10;
const FIRST_FETCH_WITH_TOPIC_IDS: i16 = 13;
const FIRST_OFFSET_FETCH_WITH_GROUP_ERROR: i16 = 2;

/// The whole frame. None if the request cannot be read, or takes no reply.
pub(super) fn reply(frame: &Bytes) -> Option<BytesMut> {
    let mut reader = Reader::with_array_limit(frame, MAX_ARRAY_BYTES);
    let header = RequestHeader::decode(&mut reader).ok()?;
    let version = Some(header.version).filter(|it| header.key.versions().contains(it))?;
    macro_rules! rules {
        (whole: $($key:ident $request:ident),*; $($named:ident $with:ident $rule:expr;)*) => {
            match header.key {
                $(ApiKey::$key => answer::<$request>(&header, reader, |_, r| r.error_code = CODE),)*
                $(ApiKey::$named => answer::<$with>(&header, reader, $rule),)*
                ApiKey::Produce => produce(&header, reader),
                ApiKey::SaslAuthenticate | ApiKey::Node => None,
            }
        };
    }
    rules! {
        whole: AddOffsetsToTxn AddOffsetsToTxnRequest, AddRaftVoter AddRaftVoterRequest,
            ApiVersions ApiVersionsRequest, ConsumerGroupHeartbeat ConsumerGroupHeartbeatRequest,
            DescribeAcls DescribeAclsRequest, DescribeClientQuotas DescribeClientQuotasRequest,
            DescribeCluster DescribeClusterRequest, DescribeLogDirs DescribeLogDirsRequest,
            DescribeQuorum DescribeQuorumRequest, EndTxn EndTxnRequest, Heartbeat HeartbeatRequest,
            JoinGroup JoinGroupRequest, LeaveGroup LeaveGroupRequest, ListGroups ListGroupsRequest,
            ListConfigResources ListConfigResourcesRequest, OffsetDelete OffsetDeleteRequest,
            ListTransactions ListTransactionsRequest, RemoveRaftVoter RemoveRaftVoterRequest,
            SaslHandshake SaslHandshakeRequest, SyncGroup SyncGroupRequest,
            UnregisterBroker UnregisterBrokerRequest;

        Fetch FetchRequest |q, r| {
            (r.error_code, r.session_id) = (CODE, q.session_id);
            let topics = q.topics.into_iter().filter(|_| version < FIRST_FETCH_WITH_TOPIC_IDS);
            each(topics, &mut r.responses, |q, r| {
                r.topic = q.topic;
                each(q.partitions, &mut r.partitions, |q, r| {
                    (r.partition_index, r.error_code, r.high_watermark) = (q.partition, CODE, -1);
                    (r.aborted_transactions, r.records) = (Some(vec![]), Some(Records::default()));
                });
            });
        };
        ListOffsets ListOffsetsRequest |q, r| each(q.topics, &mut r.topics, |q, r| {
            r.name = q.name;
            each(q.partitions, &mut r.partitions, |q, r| {
                (r.partition_index, r.error_code) = (q.partition_index, CODE);
            });
        });
        OffsetForLeaderEpoch OffsetForLeaderEpochRequest |q, r| {
            each(q.topics, &mut r.topics, |q, r| {
                r.topic = q.topic;
                each(q.partitions, &mut r.partitions, |q, r| {
                    (r.partition, r.error_code) = (q.partition, CODE);
                });
            });
        };
        DeleteRecords DeleteRecordsRequest |q, r| each(q.topics, &mut r.topics, |q, r| {
            r.name = q.name;
            each(q.partitions, &mut r.partitions, |q, r| {
                (r.partition_index, r.low_watermark, r.error_code) = (q.partition_index, -1, CODE);
            });
        });
        DescribeProducers DescribeProducersRequest |q, r| each(q.topics, &mut r.topics, |q, r| {
            r.name = q.name;
            each(q.partition_indexes, &mut r.partitions, |q, r| {
                (r.partition_index, r.error_code) = (q, CODE);
            });
        });

        Metadata MetadataRequest |q, r| {
            r.error_code = CODE;
            each(q.topics.unwrap_or_default(), &mut r.topics, |q, r| {
                (r.name, r.topic_id) = (Some(q.name.unwrap_or_default()), q.topic_id);
                r.error_code = CODE;
            });
        };
        DescribeTopicPartitions DescribeTopicPartitionsRequest |q, r| {
            each(q.topics, &mut r.topics, |q, r| (r.name, r.error_code) = (Some(q.name), CODE));
        };
        CreateTopics CreateTopicsRequest |q, r| each(q.topics, &mut r.topics, |q, r| {
            (r.name, r.error_code, r.configs) = (q.name, CODE, Some(Vec::new()));
        });
        DeleteTopics DeleteTopicsRequest |q, r| {
            let named = q.topic_names.into_iter().map(|name| (Some(name), Default::default()));
            let topics = named.chain(q.topics.into_iter().map(|it| (it.name, it.topic_id)));
            each(topics, &mut r.responses, |q, r| ((r.name, r.topic_id), r.error_code) = (q, CODE));
        };
        CreatePartitions CreatePartitionsRequest |q, r| {
            each(q.topics, &mut r.results, |q, r| (r.name, r.error_code) = (q.name, CODE));
        };
        ElectLeaders ElectLeadersRequest |q, r| {
            r.error_code = CODE;
            each(q.topic_partitions.unwrap_or_default(), &mut r.replica_election_results, |q, r| {
                r.topic = q.topic;
                each(q.partitions, &mut r.partition_result, |q, r| {
                    (r.partition_id, r.error_code) = (q, CODE);
                });
            });
        };
        AlterPartitionReassignments AlterPartitionReassignmentsRequest |q, r| {
            r.error_code = CODE;
            each(q.topics, &mut r.responses, |q, r| {
                r.name = q.name;
                each(q.partitions, &mut r.partitions, |q, r| {
                    (r.partition_index, r.error_code) = (q.partition_index, CODE);
                });
            });
        };
        ListPartitionReassignments ListPartitionReassignmentsRequest |q, r| {
            r.error_code = CODE;
            each(q.topics.unwrap_or_default(), &mut r.topics, |q, r| {
                r.name = q.name;
                each(q.partition_indexes, &mut r.partitions, |q, r| r.partition_index = q);
            });
        };

        DescribeConfigs DescribeConfigsRequest |q, r| each(q.resources, &mut r.results, |q, r| {
            (r.resource_type, r.resource_name) = (q.resource_type, q.resource_name);
            r.error_code = CODE;
        });
        AlterConfigs AlterConfigsRequest |q, r| each(q.resources, &mut r.responses, |q, r| {
            (r.resource_type, r.resource_name) = (q.resource_type, q.resource_name);
            r.error_code = CODE;
        });
        IncrementalAlterConfigs IncrementalAlterConfigsRequest |q, r| {
            each(q.resources, &mut r.responses, |q, r| {
                (r.resource_type, r.resource_name) = (q.resource_type, q.resource_name);
                r.error_code = CODE;
            });
        };
        CreateAcls CreateAclsRequest |q, r| {
            each(q.creations, &mut r.results, |_, r| r.error_code = CODE);
        };
        DeleteAcls DeleteAclsRequest |q, r| {
            each(q.filters, &mut r.filter_results, |_, r| r.error_code = CODE);
        };
        AlterClientQuotas AlterClientQuotasRequest |q, r| {
            each(q.entries, &mut r.entries, |q, r| (r.entity, r.error_code) = (q.entity, CODE));
        };
        DescribeUserScramCredentials DescribeUserScramCredentialsRequest |q, r| {
            r.error_code = CODE;
            each(q.users.unwrap_or_default(), &mut r.results, |_, r| r.error_code = CODE);
        };
        AlterUserScramCredentials AlterUserScramCredentialsRequest |q, r| {
            let deleted = q.deletions.into_iter().map(|it| it.name);
            let users = deleted.chain(q.upsertions.into_iter().map(|it| it.name));
            let users = std::collections::BTreeSet::from_iter(users);
            each(users, &mut r.results, |q, r| (r.user, r.error_code) = (q, CODE));
        };

        FindCoordinator FindCoordinatorRequest |q, r| {
            (r.error_code, r.node_id, r.port) = (CODE, -1, -1);
            each(q.coordinator_keys, &mut r.coordinators, |q, r| {
                (r.key, r.error_code, r.node_id, r.port) = (q, CODE, -1, -1);
            });
        };
        DescribeGroups DescribeGroupsRequest |q, r| {
            each(q.groups, &mut r.groups, |q, r| (r.group_id, r.error_code) = (q, CODE));
        };
        ConsumerGroupDescribe ConsumerGroupDescribeRequest |q, r| {
            each(q.group_ids, &mut r.groups, |q, r| (r.group_id, r.error_code) = (q, CODE));
        };
        DeleteGroups DeleteGroupsRequest |q, r| {
            each(q.groups_names, &mut r.results, |q, r| (r.group_id, r.error_code) = (q, CODE));
        };
        OffsetCommit OffsetCommitRequest |q, r| each(q.topics, &mut r.topics, |q, r| {
            (r.name, r.topic_id) = (q.name, q.topic_id);
            each(q.partitions, &mut r.partitions, |q, r| {
                (r.partition_index, r.error_code) = (q.partition_index, CODE);
            });
        });
        OffsetFetch OffsetFetchRequest |q, r| {
            r.error_code = CODE;
            each(q.groups, &mut r.groups, |q, r| (r.group_id, r.error_code) = (q.group_id, CODE));
            let topics = q.topics.filter(|_| version < FIRST_OFFSET_FETCH_WITH_GROUP_ERROR);
            each(topics.unwrap_or_default(), &mut r.topics, |q, r| {
                r.name = q.name;
                each(q.partition_indexes, &mut r.partitions, |q, r| {
                    (r.partition_index, r.committed_offset, r.error_code) = (q, -1, CODE);
                    r.metadata = Some(String::new());
                });
            });
        };

        InitProducerId InitProducerIdRequest |_, r| (r.error_code, r.producer_epoch) = (CODE, -1);
        AddPartitionsToTxn AddPartitionsToTxnRequest |q, r| {
            r.error_code = CODE;
            each(q.v3_and_below_topics, &mut r.results_by_topic_v3_and_below, |q, r| {
                r.name = q.name;
                each(q.partitions, &mut r.results_by_partition, |q, r| {
                    (r.partition_index, r.partition_error_code) = (q, CODE);
                });
            });
        };
        TxnOffsetCommit TxnOffsetCommitRequest |q, r| each(q.topics, &mut r.topics, |q, r| {
            (r.name, r.topic_id) = (q.name, q.topic_id);
            each(q.partitions, &mut r.partitions, |q, r| {
                (r.partition_index, r.error_code) = (q.partition_index, CODE);
            });
        });
        WriteTxnMarkers WriteTxnMarkersRequest |q, r| each(q.markers, &mut r.markers, |q, r| {
            r.producer_id = q.producer_id;
            each(q.topics, &mut r.topics, |q, r| {
                r.name = q.name;
                each(q.partition_indexes, &mut r.partitions, |q, r| {
                    (r.partition_index, r.error_code) = (q, CODE);
                });
            });
        });
        DescribeTransactions DescribeTransactionsRequest |q, r| {
            each(q.transactional_ids, &mut r.transaction_states, |q, r| {
                (r.transactional_id, r.error_code) = (q, CODE);
            });
        };
    }
}

fn produce(header: &RequestHeader, reader: Reader<'_>) -> Option<BytesMut> {
    let mut takes_reply = false;
    let reply = answer::<ProduceRequest>(header, reader, |q, r| {
        takes_reply = q.acks != 0;
        each(q.topic_data, &mut r.responses, |q, r| {
            (r.name, r.topic_id) = (q.name, q.topic_id);
            each(q.partition_data, &mut r.partition_responses, |q, r| {
                (r.index, r.error_code, r.base_offset) = (q.index, CODE, -1);
            });
        });
    });
    reply.filter(|_| takes_reply)
}

fn answer<R: Request>(
    header: &RequestHeader,
    mut reader: Reader<'_>,
    rule: impl FnOnce(R, &mut R::Response),
) -> Option<BytesMut> {
    let (mut response, mut frame) = (R::Response::default(), BytesMut::new());
    rule(R::decode_from(&mut reader, header.version).ok()?, &mut response);
    header.encode_response(&response, &mut frame);
    Some(frame)
}

fn each<Q, R: Default>(
    asked: impl IntoIterator<Item = Q>,
    answers: &mut Vec<R>,
    rule: impl Fn(Q, &mut R),
) {
    for item in asked {
        let mut answer = R::default();
        rule(item, &mut answer);
        answers.push(answer);
    }
}
