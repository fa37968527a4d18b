use klamm_protocol::ErrorCode;
use klamm_protocol::messages::{AddRaftVoterRequest, RemoveRaftVoterRequest};
use tokio::time::sleep;

use super::cluster::*;
use super::*;

fn addition(voter_id: i32, voter_directory_id: Uuid) -> AddRaftVoterRequest {
    AddRaftVoterRequest { voter_id, voter_directory_id, timeout_ms: 5000, ..Default::default() }
}

fn removal(cluster: &Cluster, host: i32) -> RemoveRaftVoterRequest {
    let voter_directory_id = cluster.machines[&host].directory_id;
    RemoveRaftVoterRequest { cluster_id: None, voter_id: host, voter_directory_id }
}

async fn remove(cluster: &Cluster, at: i32, host: i32) -> ErrorCode {
    cluster.quorum(at).remove_voter(removal(cluster, host)).await.error_code
}

async fn three_by_address() -> Cluster {
    Cluster::formed(0, server_list(&[1, 2, 3])).await
}

#[tokio::test(start_paused = true)]
async fn each_wiped_voter_in_turn_takes_its_own_place() {
    for mut cluster in [Cluster::of_three(0).await, three_by_address().await] {
        for host in [1, 2, 3] {
            cluster.wipe(host);
            cluster.start_all(&[host]).await;
            cluster.until_voters(&[1, 2, 3]).await;
            assert_eq!(cluster.count(host).await, i64::from(host) + 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_id_is_refused_while_the_voter_answers() {
    let mut cluster = three_by_address().await;
    for id in cluster.roles().await {
        for is_broker in [false, true] {
            cluster.set(4, "node.id", id);
            cluster.set(4, "controller.quorum.auto.join.enable", !is_broker);
            if is_broker {
                cluster.make_broker(4);
            }
            // Only the active controller can tell, unless it is the one.
            if !cluster.active().contains(&id) {
                cluster.wires.cut(4, id);
            }
            let error = cluster.try_start(4).await.unwrap_err();
            assert!(
                matches!(error, QuorumError::Duplicate { node_id } if node_id.0 == id),
                "{error}"
            );
            cluster.crash(4);
            cluster.machines.remove(&4);
            cluster.wires.heal();
            sleep(3 * SECOND).await;
            assert_eq!(cluster.voters(), Some(vec![1, 2, 3]));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_unlisted_controller_observes_until_it_is_added() {
    let mut cluster = three_by_address().await;
    cluster.make_broker(5);
    cluster.start_all(&[4, 5]).await;
    assert_eq!(cluster.count(4).await, 2);
    sleep(3 * SECOND).await;
    let (described, offset) = (cluster.describe(5).await, cluster.image(4).offset());
    assert_eq!((described.leader_id, described.high_watermark), (cluster.active()[0], offset));
    for (replicas, hosts) in
        [(described.current_voters, &[1, 2, 3][..]), (described.observers, &[4, 5])]
    {
        let shown =
            replicas.iter().map(|it| (it.replica_id, it.replica_directory_id, it.log_end_offset));
        let expected =
            hosts.iter().map(|&host| (host, cluster.machines[&host].directory_id, offset));
        assert_eq!(shown.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
        assert!(
            replicas
                .iter()
                .all(|it| it.last_fetch_timestamp > 0 && it.last_caught_up_timestamp > 0)
        );
    }

    assert_eq!(cluster.quorum(5).add_voter(addition(4, Uuid::ZERO)).await.error_message, None);
    let nodes = cluster.quorum(5).describe(describe_request("__cluster_metadata")).await.nodes;
    let hosts: Vec<_> = nodes.iter().map(|node| &*node.listeners[0].host).collect();
    assert_eq!(hosts, ["n1", "n2", "n3", "n4"]);
    assert_eq!(cluster.describe(5).await.observers.len(), 1);

    // The broker goes on though every controller that it lists is gone.
    for host in [1, 2, 3] {
        assert_eq!(remove(&cluster, 5, host).await, ErrorCode::NONE);
        cluster.stop(host).await;
    }
    assert_eq!(cluster.count(5).await, 3);
    assert_eq!(remove(&cluster, 5, 4).await, ErrorCode::VOTER_NOT_FOUND);
}

#[tokio::test(start_paused = true)]
async fn a_removed_voter_stays_out_until_it_is_added_or_restarted() {
    let mut cluster = three_by_address().await;
    cluster.set(4, "controller.quorum.auto.join.enable", true);
    cluster.start_all(&[4]).await;
    cluster.until_voters(&[1, 2, 3, 4]).await;
    let [leader, second, third] = cluster.roles().await;
    for host in [4, leader] {
        assert_eq!(remove(&cluster, second, host).await, ErrorCode::NONE);
    }
    sleep(10 * SECOND).await;
    assert_eq!(cluster.voters(), Some(vec![second.min(third), second.max(third)]));
    assert_eq!(cluster.count(leader).await, 2);
    cluster.converge().await;

    let directory_id = cluster.machine(leader).directory_id;
    assert_eq!(
        cluster.quorum(4).add_voter(addition(leader, directory_id)).await.error_message,
        None
    );
    cluster.stop(4).await;
    cluster.start_all(&[4]).await;
    cluster.until_voters(&[1, 2, 3, 4]).await;
}

#[tokio::test(start_paused = true)]
async fn bad_requests_about_voters_get_kafkas_codes() {
    let mut cluster = three_by_address().await;
    cluster.make_broker(5);
    cluster.start_all(&[4, 5]).await;
    let (quorum, other) = (cluster.quorum(5), Uuid([9; 16]));
    let cluster_id = Some("other".to_owned());
    for (request, code) in [
        (
            AddRaftVoterRequest { cluster_id: cluster_id.clone(), ..addition(4, Uuid::ZERO) },
            ErrorCode::INCONSISTENT_CLUSTER_ID,
        ),
        (addition(-1, other), ErrorCode::INVALID_REQUEST),
        (addition(2, other), ErrorCode::DUPLICATE_VOTER),
        (addition(4, other), ErrorCode::REQUEST_TIMED_OUT),
        (addition(5, Uuid::ZERO), ErrorCode::REQUEST_TIMED_OUT),
    ] {
        assert_eq!(quorum.add_voter(request).await.error_code, code);
    }
    let good = removal(&cluster, 2);
    for (request, code) in [
        (RemoveRaftVoterRequest { cluster_id, ..good.clone() }, ErrorCode::INCONSISTENT_CLUSTER_ID),
        (RemoveRaftVoterRequest { voter_id: -1, ..good.clone() }, ErrorCode::INVALID_REQUEST),
        (
            RemoveRaftVoterRequest { voter_directory_id: Uuid::ZERO, ..good.clone() },
            ErrorCode::INVALID_REQUEST,
        ),
        (RemoveRaftVoterRequest { voter_directory_id: other, ..good }, ErrorCode::VOTER_NOT_FOUND),
        (removal(&cluster, 4), ErrorCode::VOTER_NOT_FOUND),
    ] {
        assert_eq!(quorum.remove_voter(request).await.error_code, code);
    }
    let response = quorum.describe(describe_request("orders")).await;
    assert_eq!(response.topics[0].partitions[0].error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);

    // Neither a voter that cannot be reached, nor a removal that would leave no majority.
    let [leader, second, third] = cluster.roles().await;
    cluster.machine(4).disk_delay.send_replace(Duration::MAX);
    assert_eq!(
        quorum.add_voter(addition(4, Uuid::ZERO)).await.error_code,
        ErrorCode::REQUEST_TIMED_OUT
    );
    cluster.crash(third);
    sleep(SECOND).await;
    assert_eq!(remove(&cluster, 5, second).await, ErrorCode::REQUEST_TIMED_OUT);
    assert_eq!(cluster.voters(), Some(vec![1, 2, 3]));
    assert_eq!(cluster.quorum(leader).0.node.member().unwrap().members().learner_ids().count(), 0);
    assert_eq!(remove(&cluster, 5, third).await, ErrorCode::NONE);
}

#[tokio::test(start_paused = true)]
async fn controllers_can_move() {
    for by_id in [true, false] {
        let list = if by_id { voter_list(&[1, 2, 3]) } else { server_list(&[1, 2, 3]) };
        let mut cluster = Cluster::formed(0, list).await;
        for id in [1, 2, 3] {
            cluster.crash(id);
            let machine = cluster.machines.remove(&id).unwrap();
            cluster.machines.insert(10 + id, machine);
            cluster.set(10 + id, "node.id", id);
        }
        let voters = ("controller.quorum.voters", "1@n11:9093,2@n12:9093,3@n13:9093".into());
        cluster.common = vec![if by_id { voters } else { server_list(&[11, 12, 13]) }];
        cluster.start_all(&[11, 12, 13]).await;
        assert_eq!(cluster.count(12).await, 2);
        cluster
            .until("the addresses in the log", |it| {
                let members = it.quorum(11).0.node.member().unwrap().members();
                members.nodes().map(|(_, address)| &*address.host).eq(["n11", "n12", "n13"])
            })
            .await;
    }
}
