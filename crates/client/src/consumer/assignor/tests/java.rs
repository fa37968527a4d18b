//! The expected bytes and assignments are what Java's client 4.4.0 gave for the same input.

use super::*;
use crate::ErrorKind;

const SUBSCRIPTIONS: [&str; 4] = [
    "0000000000020001610001620000000109",
    "000100000002000161000162000000010900000001000161000000020000000000000002",
    "00020000000200016100016200000001090000000100016100000002000000000000000200000007",
    "00030000000200016100016200000001090000000100016100000002000000000000000200000007000172",
];
const ASSIGNMENT: &str = "0003000000010001610000000200000000000000020000000109";

fn bytes(hex: &str) -> Bytes {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

#[test]
fn subscriptions_of_every_version_are_read_and_the_newest_is_written() {
    let v0 = Member::new("m", ["b", "a"]).with_instance_id("i").with_user_data(vec![9]);
    let v1 = v0.clone().with_owned(partitions("a-2 a-0"));
    let v2 = v1.clone().with_generation(7);
    let v3 = v2.clone().with_rack("r");
    assert_eq!(wire::encode_subscription(&v3), bytes(SUBSCRIPTIONS[3]));
    for (hex, member) in SUBSCRIPTIONS.into_iter().zip([v0, v1, v2, v3]) {
        assert_eq!(wire::decode_subscription("m", Some("i"), &bytes(hex)).unwrap(), member);
    }
}

#[test]
fn assignments_are_read_and_written() {
    let assignment = Assignment::new(partitions("a-0 a-2")).with_user_data(vec![9]);
    assert_eq!(wire::encode_assignment(&assignment), bytes(ASSIGNMENT));
    assert_eq!(wire::decode_assignment(&bytes(ASSIGNMENT)).unwrap(), assignment);
    assert_eq!(wire::decode_assignment(&Bytes::new()).unwrap(), Assignment::default());
}

#[test]
fn a_newer_version_is_read_as_far_as_it_is_known() {
    let newer = |hex: &str| bytes(&format!("0009{}cafe", &hex[4..]));
    let member = wire::decode_subscription("m", None, &newer(SUBSCRIPTIONS[3])).unwrap();
    assert_eq!((member.generation(), member.rack()), (Some(7), Some("r")));
    let assignment = wire::decode_assignment(&newer(ASSIGNMENT)).unwrap();
    assert_eq!(assignment.partitions(), partitions("a-0 a-2"));
}

#[test]
fn nonsense_is_an_error_that_names_the_member() {
    let whole = bytes(SUBSCRIPTIONS[3]);
    let cuts = (0..whole.len()).map(|len| whole.slice(..len));
    for nonsense in cuts.chain([bytes("ffff00000000ffffffff"), bytes("00007fffffff")]) {
        let error = wire::decode_subscription("m-1", None, &nonsense).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Protocol);
        assert!(error.to_string().contains("\"m-1\""), "{error}");
    }
    assert!(wire::decode_assignment(&bytes(ASSIGNMENT).slice(..9)).is_err());
}

#[test]
fn names_and_user_data_are_those_of_java() {
    let assignors: [(Box<dyn Assignor>, _, _, _); 4] = [
        (Box::new(Range::new()), "range", None, None),
        (Box::new(RoundRobin::new()), "roundrobin", None, None),
        (
            Box::new(Sticky::new()),
            "sticky",
            None,
            Some("0000000100016100000002000000000000000200000007"),
        ),
        (
            Box::new(CooperativeSticky::new()),
            "cooperative-sticky",
            Some("ffffffff"),
            Some("00000007"),
        ),
    ];
    for (mut assignor, name, before, after) in assignors {
        assert_eq!(assignor.name(), name);
        assert_eq!(assignor.is_cooperative(), name == "cooperative-sticky");
        assert_eq!(assignor.user_data(&[]).unwrap(), before.map(bytes));
        assignor.on_assignment(&Assignment::new(partitions("a-0 a-2")), 7).unwrap();
        assert_eq!(assignor.user_data(&[]).unwrap(), after.map(bytes));
    }
}

#[test]
fn range_and_round_robin_assign_as_java_does_with_static_members_first() {
    let members = [
        Member::new("m1", ["a", "b", "c"]),
        Member::new("m2", ["a", "c", "gone"]),
        Member::new("m3", ["b", "c"]).with_instance_id("y"),
        Member::new("m4", ["a", "b"]).with_instance_id("x"),
    ];
    let group = Group::new(members, [("a", 5), ("b", 4), ("c", 2)]);
    assert_eq!(
        show(&Range::new().assign(&group).unwrap()),
        "m1: a-2 a-3 b-3 c-1; m2: a-4; m3: b-2 c-0; m4: a-0 a-1 b-0 b-1"
    );
    assert_eq!(
        show(&RoundRobin::new().assign(&group).unwrap()),
        "m1: a-1 a-4 b-2 c-1; m2: a-2; m3: b-1 c-0; m4: a-0 a-3 b-0 b-3"
    );
}
