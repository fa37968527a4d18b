use super::*;

fn owner(id: &str, owned: &str, generation: i32) -> Member {
    Member::new(id, ["a"]).with_owned(partitions(owned)).with_generation(generation)
}

fn cooperative<const N: usize>(members: [Member; N], count: i32) -> String {
    show(&CooperativeSticky::new().assign(&Group::new(members, [("a", count)])).unwrap())
}

#[test]
fn a_partition_that_moves_goes_to_nobody_until_it_is_revoked() {
    let joined = [owner("m1", "a-0 a-1 a-2 a-3", 1), owner("m2", "", -1)];
    assert_eq!(cooperative(joined, 4), "m1: a-0 a-1; m2:");
    let revoked = [owner("m1", "a-0 a-1", 2), owner("m2", "", 2)];
    assert_eq!(cooperative(revoked, 4), "m1: a-0 a-1; m2: a-2 a-3");
}

#[test]
fn a_partition_is_withheld_from_others_while_its_owner_unsubscribes() {
    let leaving = Member::new("m1", ["b"]).with_owned(partitions("a-0")).with_generation(1);
    assert_eq!(cooperative([leaving, owner("m2", "", 1)], 2), "m1:; m2: a-1");
}

#[test]
fn a_claim_from_an_older_generation_loses_but_counts_if_it_is_the_only_one() {
    let members = [owner("m1", "a-0 a-1 a-3", 4), owner("m2", "a-0 a-2", 5)];
    assert_eq!(cooperative(members, 4), "m1: a-1 a-3; m2: a-0 a-2");
}

#[test]
fn a_partition_claimed_twice_in_one_generation_is_revoked_by_both() {
    let members = [owner("m1", "a-0 a-1", 5), owner("m2", "a-0 a-2", 5)];
    assert_eq!(cooperative(members, 3), "m1: a-1; m2: a-2");
}

#[test]
fn claims_to_partitions_that_do_not_exist_are_dropped() {
    assert_eq!(cooperative([owner("m1", "a-0 a-7 gone-0", 5)], 2), "m1: a-0 a-1");
}

#[test]
fn older_clients_give_their_generation_in_their_user_data() {
    let java = Bytes::from(6i32.to_be_bytes().to_vec());
    let librdkafka = wire::encode_previous(&partitions("a-1"), 6);
    for data in [java, librdkafka] {
        let members = [owner("m1", "a-1", 5), owner("m2", "a-1", -1).with_user_data(data)];
        assert_eq!(cooperative(members, 2), "m1: a-0; m2: a-1");
    }
}

#[test]
fn sticky_reads_user_data_without_a_generation_and_survives_nonsense() {
    let with_generation = wire::encode_previous(&partitions("a-0"), 3);
    let members = [
        Member::new("m1", ["a"]).with_user_data(vec![0x7f, 0xff, 0xff, 0xff, 1]),
        Member::new("m2", ["a"]).with_user_data(with_generation.slice(..with_generation.len() - 4)),
    ];
    let assigned = Sticky::new().assign(&Group::new(members, [("a", 2)])).unwrap();
    assert_eq!(show(&assigned), "m1: a-1; m2: a-0");
}

#[test]
fn each_topic_is_spread_over_the_members() {
    let members = ["m1", "m2"].map(|id| Member::new(id, ["a", "b"]));
    let assigned = Sticky::new().assign(&Group::new(members, [("a", 2), ("b", 2)])).unwrap();
    assert_eq!(show(&assigned), "m1: a-0 b-0; m2: a-1 b-1");
}

#[test]
fn ten_thousand_partitions_are_taken_from_one_owner_for_a_hundred_members() {
    let topics: Vec<String> = (0..50).map(|topic| format!("t{topic}")).collect();
    let all = topics.iter().flat_map(|t| (0..200).map(|p| TopicPartition::new(t.as_str(), p)));
    let had_all = wire::encode_previous(&all.collect::<Vec<_>>(), 1);
    for window in [50, 10] {
        let first = Member::new("first", &topics).with_user_data(had_all.clone());
        let others = (1..100).map(|member| {
            Member::new(format!("m{member}"), topics.iter().cycle().skip(member).take(window))
        });
        let group = Group::new(others.chain([first]), topics.iter().map(|t| (t.as_str(), 200)));
        let assigned = Sticky::new().assign(&group).unwrap();
        assert!(assigned.values().all(|share| share.partitions().len() == 100));
    }
}
