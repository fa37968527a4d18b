//! Deciding what a caller may do.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use super::store::{Entries, of_principal};
use super::{
    Acls, CLUSTER_NAME, EVERYONE, Operation, PatternType, Permission, ResourceType, WILDCARD,
};
use crate::settings::quoted;

/// A node's settings for authorization.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Authorizer {
    /// Principals whom no ACL binds.
    pub super_users: BTreeSet<String>,
    /// Whether a resource that no ACL covers is open to everybody.
    pub opens_uncovered: bool,
}

impl Authorizer {
    pub fn rights(&self, acls: &Arc<Acls>, principal: Arc<str>, address: IpAddr) -> Rights {
        Rights((!self.super_users.contains(&*principal)).then(|| Bound {
            acls: acls.clone(),
            principal,
            address: address.to_canonical(),
            opens_uncovered: self.opens_uncovered,
        }))
    }
}

/// Something that a caller wants to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource<'a> {
    Cluster,
    Topic(&'a str),
    Group(&'a str),
    TransactionalId(&'a str),
}

impl<'a> Resource<'a> {
    pub fn type_and_name(self) -> (ResourceType, &'a str) {
        match self {
            Resource::Cluster => (ResourceType::Cluster, CLUSTER_NAME),
            Resource::Topic(name) => (ResourceType::Topic, name),
            Resource::Group(name) => (ResourceType::Group, name),
            Resource::TransactionalId(name) => (ResourceType::TransactionalId, name),
        }
    }
}

/// What one caller may do, under the ACLs of one moment. The default is everything.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rights(Option<Bound>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Bound {
    acls: Arc<Acls>,
    principal: Arc<str>,
    address: IpAddr,
    opens_uncovered: bool,
}

impl Rights {
    /// Whether the caller is a super user, or there is no authorizer.
    pub fn are_unlimited(&self) -> bool {
        self.0.is_none()
    }

    pub fn allow(&self, operation: Operation, resource: Resource<'_>) -> bool {
        self.check(operation, resource).is_ok()
    }

    pub fn check<'a>(
        &'a self,
        operation: Operation,
        resource: Resource<'a>,
    ) -> Result<(), Denial<'a>> {
        let Some(caller) = &self.0 else { return Ok(()) };
        let (resource_type, name) = resource.type_and_name();
        let covering = |kind| caller.acls.covering(resource_type, kind, name);
        let patterns = covering(PatternType::Literal).chain(covering(PatternType::Prefixed));
        match caller.judge(operation, patterns.map(|(_, entries)| entries)) {
            true => Ok(()),
            false => {
                let (principal, address) = (&*caller.principal, caller.address);
                Err(Denial { principal, address, operation, resource })
            }
        }
    }

    /// Whether there could be a topic to which the caller may do this.
    pub fn allow_some_topic(&self, operation: Operation) -> bool {
        let Some(caller) = &self.0 else { return true };
        let names = |kind| caller.acls.names(ResourceType::Topic, kind);
        let wildcard = names(PatternType::Literal).get(WILDCARD);
        // A name that only the wildcard covers, or only that and a prefix's own prefixes.
        let allows_under = |prefix: &str| {
            let prefixes = caller.acls.covering(ResourceType::Topic, PatternType::Prefixed, prefix);
            caller.judge(operation, wildcard.into_iter().chain(prefixes.map(|(_, it)| it)))
        };
        let granted = |kind| {
            let all = names(kind).iter();
            all.filter(|(_, entries)| caller.judge(operation, [*entries])).map(|(name, _)| name)
        };
        allows_under("")
            || granted(PatternType::Prefixed).any(|prefix| allows_under(prefix))
            || granted(PatternType::Literal).any(|it| self.allow(operation, Resource::Topic(it)))
    }

    /// What the caller may do to a resource, as a reply has it: a bit for each operation.
    pub fn operations(&self, resource: Resource<'_>) -> i32 {
        let all = resource.type_and_name().0.operations().iter();
        all.filter(|&&it| self.allow(it, resource)).map(|&it| 1 << it as i32).sum()
    }
}

impl Bound {
    /// Decides by the entries of all the patterns that cover a resource.
    fn judge<'a>(
        &self,
        wanted: Operation,
        patterns: impl IntoIterator<Item = &'a Entries>,
    ) -> bool {
        let (mut is_covered, mut is_allowed) = (false, false);
        for entries in patterns {
            is_covered = true;
            let own = of_principal(entries, &self.principal);
            for entry in own.iter().chain(of_principal(entries, EVERYONE)) {
                match entry.permission {
                    _ if !entry.applies(wanted, self.address) => {}
                    Permission::Deny => return false,
                    Permission::Allow => is_allowed = true,
                }
            }
        }
        is_allowed || self.opens_uncovered && !is_covered
    }
}

/// What was refused to whom. Shown, it is one line of bounded length, whatever the names hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Denial<'a> {
    principal: &'a str,
    address: IpAddr,
    operation: Operation,
    resource: Resource<'a>,
}

impl fmt::Display for Denial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Denial { principal, address, operation, resource } = *self;
        write!(f, "{} at {address} is denied {operation:?} on the ", quoted(principal))?;
        match resource {
            Resource::Cluster => f.write_str("cluster"),
            Resource::Topic(name) => write!(f, "topic {}", quoted(name)),
            Resource::Group(name) => write!(f, "group {}", quoted(name)),
            Resource::TransactionalId(name) => write!(f, "transactional id {}", quoted(name)),
        }
    }
}
