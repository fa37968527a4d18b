use klamm_protocol::messages::create_acls::AclCreation;
use klamm_protocol::messages::delete_acls::DeleteAclsFilter;
use klamm_protocol::messages::{CreateAclsRequest, DeleteAclsRequest};

use super::*;
use crate::acl::{MAX_ACL_TEXT_BYTES, MAX_ACLS};
use crate::metadata::Batch;

fn reading(topic: impl ToString) -> AclCreation {
    AclCreation {
        resource_type: 2,
        resource_name: topic.to_string(),
        resource_pattern_type: 3,
        principal: "User:a".into(),
        host: "*".into(),
        operation: 3,
        permission_type: 3,
    }
}

fn of_topic(name: Option<&str>) -> DeleteAclsFilter {
    DeleteAclsFilter {
        resource_type_filter: 2,
        resource_name_filter: name.map(Into::into),
        pattern_type_filter: 1,
        operation: 1,
        permission_type: 1,
        ..Default::default()
    }
}

fn create(cluster: &mut Cluster, acls: impl IntoIterator<Item = AclCreation>) -> Vec<E> {
    let request = CreateAclsRequest { creations: Vec::from_iter(acls) };
    cluster.send(CreateAcls(request)).results.iter().map(|it| it.error_code).collect()
}

fn delete(cluster: &mut Cluster, filters: Vec<DeleteAclsFilter>) -> Vec<(E, usize)> {
    let results = cluster.send(DeleteAcls(DeleteAclsRequest { filters })).filter_results;
    results.iter().map(|it| (it.error_code, it.matching_acls.len())).collect()
}

#[test]
fn acls_are_a_set_that_a_snapshot_keeps() {
    let mut cluster = Cluster::new();
    let empty = cluster.image.acls().clone();
    assert_eq!(create(&mut cluster, ["t", "u", "t"].map(reading)), [E::NONE; 3]);
    let again = CreateAcls(CreateAclsRequest { creations: vec![reading("u")] });
    assert_eq!(cluster.decide(again).records, []);
    let snapshot = Batch::decode(&cluster.image.snapshot().encode()).unwrap();
    assert_eq!(Image::restore(snapshot).unwrap(), cluster.image);

    let filters = vec![of_topic(Some("t")), of_topic(None)];
    assert_eq!(delete(&mut cluster, filters), [(E::NONE, 1), (E::NONE, 2)]);
    assert_eq!(*cluster.image.acls(), empty);
}

#[test]
fn a_bad_acl_fails_alone() {
    let host = |host: &str| AclCreation { host: host.into(), ..reading("t") };
    for bad in [
        reading(""),
        reading("x".repeat(MAX_ACL_TEXT_BYTES + 1)),
        AclCreation { principal: "alice".into(), ..reading("t") },
        AclCreation { resource_type: 4, ..reading("not-kafka-cluster") },
        AclCreation { resource_type: 1, ..reading("t") },
        AclCreation { resource_pattern_type: 2, ..reading("t") },
        AclCreation { operation: 99, ..reading("t") },
        AclCreation { permission_type: 0, ..reading("t") },
        host(""),
        host("10.0.0.0/33"),
        host("example/8"),
    ] {
        let mut cluster = Cluster::new();
        assert_eq!(create(&mut cluster, [bad, reading("u")]), [E::INVALID_REQUEST, E::NONE]);
        assert_eq!(cluster.image.acls().count(), 1);
    }
}

#[test]
fn the_limits_refuse_and_change_nothing() {
    let mut cluster = Cluster::new();
    let refused = create(&mut cluster, (0..=MAX_ACLS_PER_REQUEST).map(reading));
    assert_eq!(refused, [E::INVALID_REQUEST; MAX_ACLS_PER_REQUEST + 1]);
    for first in (0..MAX_ACLS).step_by(MAX_ACLS_PER_REQUEST) {
        create(&mut cluster, (first..first + MAX_ACLS_PER_REQUEST).map(reading));
    }
    assert_eq!(create(&mut cluster, ["new", "7"].map(reading)), [E::POLICY_VIOLATION, E::NONE]);
    assert_eq!(delete(&mut cluster, vec![of_topic(None)]), [(E::INVALID_REQUEST, 0)]);

    let of_nobody = DeleteAclsFilter { operation: 4, ..of_topic(None) };
    let results = delete(&mut cluster, vec![of_nobody; 21]);
    assert_eq!(results[19..], [(E::NONE, 0), (E::INVALID_REQUEST, 0)]);
    assert_eq!(cluster.image.acls().count(), MAX_ACLS);
}
