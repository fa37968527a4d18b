use std::fs::File;

use klamm::Blocking;
use klamm::testing::TestCluster;
use serde_json::json;

use super::{Bench, Ran};

/// Everything is allowed that no ACL covers.
fn guarded() -> Bench {
    let cluster = TestCluster::builder()
        .set("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer")
        .set("allow.everyone.if.no.acl.found", true);
    let cluster = cluster.start().wait().unwrap();
    let client = cluster.client().wait().unwrap();
    Bench { cluster, client, folder: tempfile::tempdir().unwrap() }
}

#[test]
fn an_acl_is_removed_only_on_a_yes_and_its_names_stay_on_their_lines() {
    let bench = guarded();
    let added = bench.run("acls --add --allow-principal User:a\nb --group g --json").json();
    let acl = json!({
        "resource_type": "GROUP", "name": "g", "pattern_type": "LITERAL", "principal": "User:a\nb",
        "host": "*", "operation": "ALL", "permission": "ALLOW",
    });
    assert_eq!(added, [acl]);
    let listing = "Current ACLs for resource `ResourcePattern(resourceType=GROUP, name=g, \
        patternType=LITERAL)`:\n\t(principal=User:a\\nb, host=*, operation=ALL, permissionType=ALLOW)\n\n";
    let remove = |answer: &str| {
        bench.write("answer", answer);
        let answer = File::open(bench.folder.path().join("answer")).unwrap();
        Ran::of(bench.command("acls --remove --group g").stdin(answer))
    };
    remove("").fails("use --force");
    assert!(remove("n\n").ok().starts_with("Are you sure you want to delete all ACLs"));
    assert_eq!(bench.run("acls --list").ok(), listing);
    remove("Y\r\n").ok();
    assert_eq!(bench.run("acls --list").ok(), "");
}

#[test]
fn a_mistake_is_named_and_changes_nothing() {
    let bench = guarded();
    bench.run("acls --add --allow-principal User:a --topic t").ok();
    for (args, saying) in [
        ("--add --topic t", "--allow-principal"),
        ("--add --allow-principal User:a", "name a resource"),
        ("--add --allow-principal alice --topic t", "User:alice"),
        ("--add --allow-principal User:b --topic t --operation Frob", "one of All, Read"),
        ("--add --allow-principal User:b --topic t --group g --operation Write", "GROUP has only"),
        ("--add --allow-principal User:b --topic t --resource-pattern-type any", "or prefixed"),
        ("--add --allow-principal User:b --topic t --allow-host 10.0.0.0/40", "10.0.0.0/8"),
        ("--add --allow-principal User:b --topic t --consumer", "--group"),
        ("--remove --force --topic t --operation Read", "--allow-principal"),
        ("--remove --force --topic t --allow-host 10.0.0.1", "--allow-principal"),
        ("--remove --force --topic t --principal User:b", "--principal"),
    ] {
        bench.run(&format!("acls {args}")).fails(saying);
    }
    assert_eq!(bench.run("acls --list --json").json().len(), 1);

    bench.run("acls --add --allow-principal User:a --cluster").ok();
    bench.run("acls --list").fails("ClusterAuthorizationException");
    Bench::start().run("acls --list").fails("authorizer.class.name is not set");
}
