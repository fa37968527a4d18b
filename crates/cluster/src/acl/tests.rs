use std::sync::Arc;

use klamm_protocol::messages::create_acls::AclCreation;
use proptest::prelude::*;

use super::Operation::*;
use super::Resource::{Cluster, Group, Topic};
use super::*;
use crate::settings::Settings;

/// Reads `+User:a Read t` for a topic. `-` denies, `t*` is a prefix, and a host may follow.
fn acl(text: &str) -> Acl {
    let words: Vec<_> = text[1..].split(' ').collect();
    let prefix = words[2].strip_suffix('*').filter(|prefix| !prefix.is_empty());
    let mut operations = (2..=15).map(|code| Operation::from_wire(code).unwrap());
    Acl::check(AclCreation {
        resource_type: ResourceType::Topic as i8,
        resource_name: prefix.unwrap_or(words[2]).into(),
        resource_pattern_type: if prefix.is_some() { 4 } else { 3 },
        principal: words[0].into(),
        host: words.get(3).copied().unwrap_or("*").into(),
        operation: operations.find(|it| format!("{it:?}") == words[1]).unwrap() as i8,
        permission_type: if text.starts_with('+') { 3 } else { 2 },
    })
    .unwrap()
}

fn rights_with(authorizer: Authorizer, address: &str, acls: &[&str]) -> Rights {
    let mut all = Acls::default();
    acls.iter().for_each(|text| all.insert(acl(text)));
    authorizer.rights(&Arc::new(all), "User:a".into(), address.parse().unwrap())
}

fn rights(acls: &[&str]) -> Rights {
    rights_with(Authorizer::default(), "10.1.2.3", acls)
}

fn open() -> Authorizer {
    Authorizer { opens_uncovered: true, ..Default::default() }
}

#[test]
fn a_denial_beats_any_allowance_under_any_pattern() {
    for allowed in ["+User:a Read topic", "+User:a All top*", "+User:* Read *"] {
        assert!(rights(&[allowed]).allow(Read, Topic("topic")));
        assert!(!rights(&[allowed]).allow(Read, Group("topic")));
        for denied in ["-User:a Read topic", "-User:* All t*", "-User:a Read *"] {
            assert!(!rights(&[allowed, denied]).allow(Read, Topic("topic")), "{allowed} {denied}");
        }
        for other in ["-User:b Read topic", "-User:a Write topic", "-User:a Read topics*"] {
            assert!(rights(&[allowed, other]).allow(Read, Topic("topic")), "{allowed} {other}");
        }
    }
}

#[test]
fn allowing_implies_describing_and_denying_implies_nothing() {
    let operations = |acls| rights(acls).operations(Topic("t"));
    assert_eq!(operations(&["+User:a Write t"]), 1 << 4 | 1 << 8);
    assert_eq!(operations(&["+User:a Create t"]), 1 << 5);
    assert_eq!(operations(&["+User:a AlterConfigs t"]), 1 << 11 | 1 << 10);
    assert_eq!(operations(&["+User:a Describe t", "-User:a Read t"]), 1 << 8);
    assert_eq!(operations(&["+User:a Read t", "-User:a Describe t"]), 1 << 3);
}

#[test]
fn a_host_is_an_address_or_a_range() {
    for (host, address, expected) in [
        ("10.1.2.3", "10.1.2.3", true),
        ("10.1.2.3", "10.1.2.2", false),
        ("10.1.2.3", "::ffff:10.1.2.3", true),
        ("10.1.0.0/22", "10.1.3.255", true),
        ("10.1.0.0/22", "10.1.4.0", false),
        ("0.0.0.0/0", "200.0.0.1", true),
        ("0.0.0.0/0", "::1", false),
        ("0:0:0:0:0:0:0:1", "::1", true),
        ("2001:db8::/32", "2001:db8:1::1", true),
        ("2001:db8::/32", "2001:db9::1", false),
        ("localhost", "127.0.0.1", false),
    ] {
        let rights = rights_with(Default::default(), address, &[&format!("+User:a Read t {host}")]);
        assert_eq!(rights.allow(Read, Topic("t")), expected, "{host} {address}");
    }
}

#[test]
fn only_a_resource_without_any_acl_is_open_to_everybody() {
    let rights = rights_with(open(), "::1", &["+User:b Write t", "-User:b Read p*"]);
    let may_read = ["t", "pq", "u"].map(|name| rights.allow(Read, Topic(name)));
    assert_eq!(may_read, [false, false, true]);
    assert!(rights.allow(Alter, Cluster));
}

#[test]
fn some_topic_is_writable_unless_every_allowance_is_denied() {
    for (acls, expected) in [
        (&["+User:a Write t"][..], true),
        (&["+User:a Read t", "+User:b Write u"], false),
        (&["+User:a Write t", "-User:a Write t"], false),
        (&["+User:a Write tu*", "-User:a Write tu"], true),
        (&["+User:a Write tu*", "-User:a Write t*"], false),
        (&["+User:a Write t*", "-User:a Write tu*"], true),
        (&["+User:a Write t", "-User:* All *"], false),
        (&["+User:a Write *", "-User:a Write t*"], true),
    ] {
        assert_eq!(rights(acls).allow_some_topic(Write), expected, "{acls:?}");
    }
    assert!(rights_with(open(), "::1", &["+User:b Write t"]).allow_some_topic(Write));
    assert!(!rights_with(open(), "::1", &["+User:b Write *"]).allow_some_topic(Write));
}

#[test]
fn a_denial_is_one_short_line_whatever_the_name() {
    let (rights, name) = (rights(&[]), format!("a\n\u{1b}{}", "b".repeat(30_000)));
    let line = rights.check(Read, Group(&name)).unwrap_err().to_string();
    assert!(line.starts_with(r#""User:a" at 10.1.2.3 is denied Read on the group "a\n\u{1b}b"#));
    assert!(line.len() < 200, "{line}");
}

#[test]
fn the_settings_name_the_authorizer_and_its_super_users() {
    let parse = |pairs: &[(&str, &str)]| {
        let parsed = Settings::parse(pairs.iter().map(|&(name, it)| (name.into(), it.into())));
        let none = Default::default();
        parsed.map(|(it, _)| it.resolve(&none, &none).authorizer).map_err(|why| why.to_string())
    };
    let standard = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";
    let users = ("super.users", "User:CN=b,O=c ; User:a;");
    let authorizer = parse(&[("authorizer.class.name", standard), users]).unwrap().unwrap();
    assert_eq!(Vec::from_iter(&authorizer.super_users), ["User:CN=b,O=c", "User:a"]);
    assert!(!authorizer.opens_uncovered);
    assert!(rights_with(authorizer, "::1", &["-User:a All *"]).allow(Read, Topic("t")));

    assert_eq!(parse(&[users]), Ok(None));
    for (pair, hint) in [
        (("authorizer.class.name", "com.example.Mine"), standard),
        (("authoriser.class.name", standard), "did you mean authorizer.class.name?"),
        (("super.users", "alice"), "User:a;User:b"),
    ] {
        assert!(parse(&[pair]).unwrap_err().contains(hint), "{pair:?}");
    }
}

proptest! {
    #[test]
    fn the_index_finds_exactly_the_prefixes_of_a_name(
        prefixes in prop::collection::btree_set("[abéè]{1,4}", 0..40),
        name in "[abéè]{0,5}",
    ) {
        let mut acls = Acls::default();
        prefixes.iter().for_each(|prefix| acls.insert(acl(&format!("+User:a Read {prefix}*"))));
        let found = acls.covering(ResourceType::Topic, PatternType::Prefixed, &name);
        let expected = prefixes.iter().rev().filter(|prefix| name.starts_with(*prefix));
        prop_assert_eq!(
            Vec::from_iter(found.map(|(prefix, _)| &**prefix)),
            Vec::from_iter(expected.map(String::as_str))
        );
    }
}
