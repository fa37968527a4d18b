use klamm_protocol::messages::consumer_group_heartbeat::{Assignment, TopicPartitions};
use klamm_protocol::messages::metadata::{MetadataResponsePartition, MetadataResponseTopic};
use klamm_protocol::messages::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, MetadataResponse,
};
use klamm_protocol::{ErrorCode, Uuid};

use super::{Incremental, Phase, Subscription};
use crate::cluster::Cluster;
use crate::config::{ConsumerConfig, Properties};
use crate::{Error, ErrorKind, TopicPartition};

const OLD: Uuid = Uuid([1; 16]);
const NEW: Uuid = Uuid([2; 16]);

/// With the topic `t` under this id.
fn cluster(topic_id: Uuid) -> Cluster {
    let (name, partitions) = (Some("t".into()), vec![MetadataResponsePartition::default()]);
    let topics = vec![MetadataResponseTopic { name, topic_id, partitions, ..Default::default() }];
    Cluster::from_wire(MetadataResponse { topics, ..Default::default() }).unwrap()
}

fn heartbeat(member: &mut Incremental) -> ConsumerGroupHeartbeatRequest {
    let settings = [("bootstrap.servers", "a"), ("group.id", "g"), ("group.protocol", "consumer")];
    member.heartbeat(&ConsumerConfig::resolve(&Properties::from(settings)).unwrap())
}

/// The epoch of the next heartbeat, and the partitions that it claims if it says.
fn claim(member: &mut Incremental) -> (i32, Option<Vec<i32>>) {
    let request = heartbeat(member);
    let all =
        |topics: Vec<TopicPartitions>| topics.into_iter().flat_map(|t| t.partitions).collect();
    (request.member_epoch, request.topic_partitions.map(all))
}

fn answer(member: &mut Incremental, member_epoch: i32, topic_id: Uuid, partitions: &[i32]) {
    let topic_partitions = vec![TopicPartitions { topic_id, partitions: partitions.into() }];
    let assignment = Some(Assignment { topic_partitions });
    let response =
        ConsumerGroupHeartbeatResponse { member_epoch, assignment, ..Default::default() };
    member.on_heard(response, &cluster(OLD));
}

/// What the application gives up and gains.
fn rebalance(member: &mut Incremental) -> [Vec<i32>; 2] {
    assert!(member.is_rebalance_due);
    let revoked = member.unwanted();
    let gained = member.on_revoked(&revoked);
    [revoked, gained].map(|all| all.iter().map(TopicPartition::partition).collect())
}

fn refuse(member: &mut Incremental, code: ErrorCode) -> bool {
    member.on_failure(&Error::refused("asking", code, None))
}

fn joining() -> Incremental {
    let mut member = Incremental::new(Subscription::names(["t"]).unwrap(), Uuid([9; 16]));
    member.join();
    assert_eq!(claim(&mut member), (0, Some(vec![])));
    member
}

fn stable() -> Incremental {
    let mut member = joining();
    answer(&mut member, 1, OLD, &[0, 1]);
    assert_eq!(rebalance(&mut member), [vec![], vec![0, 1]]);
    assert_eq!(claim(&mut member), (1, Some(vec![0, 1])));
    member
}

#[test]
fn a_partition_is_claimed_until_the_application_has_given_it_up() {
    let mut member = stable();
    answer(&mut member, 1, OLD, &[1, 2]);
    assert_eq!(claim(&mut member), (1, Some(vec![0, 1, 2])));
    assert_eq!(claim(&mut member), (1, None));
    assert_eq!(rebalance(&mut member), [vec![0], vec![2]]);
    assert_eq!(claim(&mut member), (1, Some(vec![1, 2])));
    assert!(!member.is_rebalance_due);
}

#[test]
fn a_partition_that_was_never_taken_is_released_without_the_application() {
    let mut member = stable();
    answer(&mut member, 2, OLD, &[0, 1, 2]);
    assert_eq!(claim(&mut member), (2, Some(vec![0, 1, 2])));
    answer(&mut member, 2, OLD, &[0, 1]);
    assert_eq!((claim(&mut member), member.is_rebalance_due), ((2, Some(vec![0, 1])), false));
}

#[test]
fn a_target_that_moves_during_a_revocation_is_reached_in_another_step() {
    let mut member = stable();
    answer(&mut member, 1, OLD, &[1]);
    let revoked = member.unwanted();
    answer(&mut member, 1, OLD, &[0]);
    assert_eq!(member.on_revoked(&revoked), []);
    assert_eq!(rebalance(&mut member), [vec![1], vec![0]]);
}

#[test]
fn the_first_target_is_a_rebalance_even_if_it_is_empty() {
    let mut member = joining();
    assert!(!member.is_rebalance_due);
    answer(&mut member, 1, OLD, &[]);
    assert!(rebalance(&mut member).iter().all(Vec::is_empty));
    answer(&mut member, 2, OLD, &[]);
    assert!(!member.is_rebalance_due);
}

#[test]
fn a_topic_that_was_created_again_is_revoked_and_then_gained_once_it_has_a_name() {
    let mut member = stable();
    answer(&mut member, 1, NEW, &[0]);
    assert_eq!((member.lacks_names(), member.topic_ids()["t"]), (true, OLD));
    assert_eq!(rebalance(&mut member), [vec![0, 1], vec![]]);
    member.on_metadata(&cluster(NEW), true);
    assert_eq!(rebalance(&mut member), [vec![], vec![0]]);
    member.on_metadata(&Cluster::default(), true);
    assert_eq!((member.is_rebalance_due, member.topic_ids()["t"]), (false, NEW));
}

#[test]
fn a_new_subscription_is_sent_at_once_and_the_old_topics_are_revoked() {
    let mut member = stable();
    member.subscribe(Subscription::names(["u"]).unwrap());
    assert_eq!(heartbeat(&mut member).subscribed_topic_names.unwrap(), ["u"]);
    assert_eq!(rebalance(&mut member), [vec![0, 1], vec![]]);
}

#[test]
fn a_pattern_is_matched_before_it_joins() {
    let mut member = Incremental::new(Subscription::pattern("[s-u]").unwrap(), Uuid([9; 16]));
    assert!(!member.may_join());
    member.on_metadata(&cluster(OLD), true);
    member.join();
    assert_eq!(heartbeat(&mut member).subscribed_topic_names.unwrap(), ["t"]);
}

#[test]
fn after_a_lost_answer_it_says_everything_again() {
    let mut member = stable();
    assert!(!member.on_failure(&Error::new(ErrorKind::Network, "closed")));
    assert_eq!((claim(&mut member), member.seat.is_lost), ((1, Some(vec![0, 1])), false));
}

#[test]
fn a_fenced_member_joins_again_under_its_id_once_the_application_has_heard() {
    use ErrorCode as Code;
    for code in [Code::FENCED_MEMBER_EPOCH, Code::UNKNOWN_MEMBER_ID, Code::GROUP_ID_NOT_FOUND] {
        let mut member = stable();
        let id = member.seat.identity.member_id.clone();
        assert!(refuse(&mut member, code) && member.seat.is_lost && !member.may_join());
        member.seat.is_lost = false;
        member.join();
        assert_eq!(claim(&mut member), (0, Some(vec![])));
        assert_eq!(member.resign(), Some(id));
    }
}

#[test]
fn one_that_was_turned_away_has_nothing_to_leave() {
    for code in [ErrorCode::UNRELEASED_INSTANCE_ID, ErrorCode::GROUP_ID_NOT_FOUND] {
        let mut member = joining();
        assert!(!refuse(&mut member, code) && matches!(member.phase, Phase::Outside));
        assert_eq!(member.resign(), None);
    }
}

#[test]
fn one_whose_instance_id_is_taken_never_joins_again() {
    let mut member = stable();
    refuse(&mut member, ErrorCode::FENCED_INSTANCE_ID);
    assert!(std::mem::take(&mut member.seat.is_lost));
    member.join();
    assert!(member.resign().is_none() && matches!(member.phase, Phase::Fenced(_)));
}

#[test]
fn a_refused_commit_costs_no_partition_and_brings_the_next_heartbeat_forward() {
    let mut member = stable();
    let error = Error::refused("committing", ErrorCode::STALE_MEMBER_EPOCH, None);
    member.on_commit_refusal(&member.seat.identity.clone(), &error);
    assert!(member.has_news && !member.seat.is_lost);
}
