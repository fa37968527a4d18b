use super::*;
use crate::config::IsolationLevel;
use crate::{Blocking, ErrorKind};

fn send<F: Future + Send>(future: F) -> F::Output {
    future.wait()
}

#[test]
fn every_call_is_send_and_ends_when_its_time_is_up() {
    // It takes connections and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let client = Client::builder().bootstrap_servers(silent.local_addr().unwrap().to_string());
    let admin = client.build().unwrap().admin().with_timeout(Duration::from_millis(1));
    let (topic, latest) = (|| ConfigResource::topic("t"), [(("t", 0), OffsetSpec::Latest)]);
    let voter = || Voter::new(2, "zMVHtJ3sQyGAZ3bYWmVWPg");
    let errors = [
        send(admin.create_topics([NewTopic::new("t")])).all().err(),
        send(admin.delete_topics(["t"])).all().err(),
        send(admin.list_topics()).err(),
        send(admin.describe_topics(["t"])).all().err(),
        send(admin.create_partitions([NewPartitions::new("t", 2)])).all().err(),
        send(admin.describe_configs([topic()])).all().err(),
        send(admin.alter_configs([ConfigChanges::new(topic())])).all().err(),
        send(admin.list_groups(GroupFilter::new())).err(),
        send(admin.describe_groups(["g"])).all().err(),
        send(admin.delete_groups(["g"])).all().err(),
        send(admin.remove_members("g", [MemberIdentity::Id("m".into())])).all().err(),
        send(admin.list_group_offsets(["g"])).all().err(),
        send(admin.alter_group_offsets("g", [(("t", 0), 1)])).all().err(),
        send(admin.delete_group_offsets("g", [("t", 0)])).all().err(),
        send(admin.list_offsets(latest, IsolationLevel::default())).all().err(),
        send(admin.delete_records([(("t", 0), 1)])).all().err(),
        send(admin.describe_cluster()).err(),
        send(admin.describe_log_dirs([1])).all().err(),
        send(admin.list_config_resources([ConfigResourceType::Group])).err(),
        send(admin.elect_leaders(Election::Preferred, [("t", 0)])).all().err(),
        send(admin.elect_all_leaders(Election::Unclean)).err(),
        send(admin.alter_reassignments([NewReassignment::cancel(("t", 0))])).all().err(),
        send(admin.list_reassignments()).err(),
        send(admin.describe_quorum()).err(),
        send(admin.unregister_broker(1)).err(),
        send(admin.add_voter(voter().endpoint(Endpoint::new("CONTROLLER", "localhost", 1)))).err(),
        send(admin.remove_voter(voter())).err(),
    ];
    assert_eq!(errors.map(|error| error.unwrap().kind()), [ErrorKind::Timeout; 27]);
}

#[test]
fn debug_hides_the_values_of_config_changes() {
    let changes = ConfigChanges::new(ConfigResource::Broker(1)).set("ssl.key.password", "hunter2");
    let shown = format!("{changes:?}");
    assert!(shown.contains("ssl.key.password") && !shown.contains("hunter2"), "{shown}");
}
