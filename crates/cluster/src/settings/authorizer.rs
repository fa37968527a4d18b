//! The settings of authorization.

use super::value::{Value, Values};
use super::{Key, Kind};
use crate::acl::Authorizer;

const STANDARD_AUTHORIZER: &str = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";

pub(super) const KEYS: &[Key] = &[
    Key::new("authorizer.class.name", Kind::Text)
        .or("")
        .only("org.apache.kafka.metadata.authorizer.StandardAuthorizer, or empty", |value| {
            matches!(value, Value::Text(name) if name.is_empty() || name == STANDARD_AUTHORIZER)
        })
        .acts("Turns ACLs on. Without it everybody may do everything. Give it to every node."),
    Key::new("super.users", Kind::Text)
        .only("principals with semicolons between them, such as User:a;User:b", |value| {
            matches!(value, Value::Text(text) if principals(text).all(|it| it.contains(':')))
        })
        .hidden()
        .acts("The principals whom no ACL binds. The controllers' own must be among them."),
    Key::new("allow.everyone.if.no.acl.found", Kind::Boolean)
        .or("false")
        .hidden()
        .acts("Whether a resource that no ACL covers is open to everybody, or only to super users."),
];

pub(super) fn read(values: &Values) -> Option<Authorizer> {
    values.text("authorizer.class.name")?;
    let super_users = principals(values.text("super.users").unwrap_or_default());
    Some(Authorizer {
        super_users: super_users.map(str::to_owned).collect(),
        opens_uncovered: values.boolean("allow.everyone.if.no.acl.found"),
    })
}

/// Not by commas, which the subjects of certificates have.
fn principals(text: &str) -> impl Iterator<Item = &str> {
    text.split(';').map(str::trim).filter(|principal| !principal.is_empty())
}
