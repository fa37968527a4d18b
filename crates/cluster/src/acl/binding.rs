//! One ACL, and what makes one valid.

use std::net::IpAddr;
use std::sync::Arc;

use klamm_protocol::messages::create_acls::AclCreation;
use klamm_protocol::{ErrorCode, Refusal};

use super::{CLUSTER_NAME, Operation, PatternType, Permission, ResourceType, WILDCARD};
use crate::metadata::record::AclEntry;

/// The longest resource name, principal or host in an ACL.
pub const MAX_ACL_TEXT_BYTES: usize = 1024;

/// Who may or may not do what, and to which resources.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Acl {
    pub pattern: Pattern,
    pub entry: Entry,
}

/// The resources that an ACL covers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern {
    pub resource_type: ResourceType,
    pub pattern_type: PatternType,
    pub name: Arc<str>,
}

/// What an ACL says about them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub principal: Arc<str>,
    /// An address, a range of them such as `10.0.0.0/8`, or `*`. Anything else matches nobody.
    pub host: Arc<str>,
    pub operation: Operation,
    pub permission: Permission,
}

impl Acl {
    /// Checks an ACL that somebody asks for.
    pub(crate) fn check(asked: AclCreation) -> Result<Acl, Refusal> {
        let invalid = |why: &str| Err(ErrorCode::INVALID_REQUEST.because(why));
        let AclCreation { resource_name, principal, host, .. } = &asked;
        if [resource_name, principal, host].iter().any(|text| text.len() > MAX_ACL_TEXT_BYTES) {
            return invalid(&format!(
                "An ACL's name, principal and host may each have {MAX_ACL_TEXT_BYTES} bytes."
            ));
        } else if resource_name.is_empty() {
            return invalid("An ACL needs the name of a resource, or * for all.");
        } else if asked.resource_type == ResourceType::Cluster as i8
            && resource_name != CLUSTER_NAME
        {
            return invalid("In an ACL the cluster's name is kafka-cluster.");
        } else if !principal.contains(':') {
            return invalid("A principal is a type and a name, such as User:alice.");
        } else if host.is_empty() {
            return invalid("An ACL needs a host, or * for all.");
        } else if host.contains('/') && range(host).is_none() {
            return invalid("A range of hosts is an address and a length, such as 10.0.0.0/8.");
        }
        Acl::try_from(AclEntry {
            resource_type: asked.resource_type,
            pattern_type: asked.resource_pattern_type,
            name: asked.resource_name,
            principal: asked.principal,
            host: asked.host,
            operation: asked.operation,
            permission: asked.permission_type,
        })
    }
}

impl TryFrom<AclEntry> for Acl {
    type Error = Refusal;

    fn try_from(stored: AclEntry) -> Result<Acl, Refusal> {
        Ok(Acl {
            pattern: Pattern {
                resource_type: ResourceType::from_wire(stored.resource_type)?,
                pattern_type: PatternType::from_wire(stored.pattern_type)?,
                name: stored.name.into(),
            },
            entry: Entry {
                principal: stored.principal.into(),
                host: stored.host.into(),
                operation: Operation::from_wire(stored.operation)?,
                permission: Permission::from_wire(stored.permission)?,
            },
        })
    }
}

impl From<&Acl> for AclEntry {
    fn from(Acl { pattern, entry }: &Acl) -> AclEntry {
        AclEntry {
            resource_type: pattern.resource_type as i8,
            pattern_type: pattern.pattern_type as i8,
            name: pattern.name.to_string(),
            principal: entry.principal.to_string(),
            host: entry.host.to_string(),
            operation: entry.operation as i8,
            permission: entry.permission as i8,
        }
    }
}

impl Entry {
    /// Whether it has a say when its principal, at `address`, wants to do this.
    pub(super) fn applies(&self, wanted: Operation, address: IpAddr) -> bool {
        let covers = self.operation == wanted
            || self.operation == Operation::All
            || self.permission == Permission::Allow && self.operation.implies(wanted);
        covers && (&*self.host == WILDCARD || is_in_range(&self.host, address))
    }
}

/// An address, and how many of its bits count.
fn range(host: &str) -> Option<(IpAddr, u32)> {
    let (address, length) = host.split_once('/').map_or((host, None), |(a, b)| (a, Some(b)));
    let address: IpAddr = address.parse().ok()?;
    let width = if address.is_ipv4() { 32 } else { 128 };
    match length {
        None => Some((address.to_canonical(), 128)),
        // No caller has an IPv4 address in IPv6's form, so such a range would deny nobody.
        Some(_) if address != address.to_canonical() => None,
        Some(length) => length.parse().ok().filter(|bits| *bits <= width).map(|it| (address, it)),
    }
}

fn is_in_range(host: &str, address: IpAddr) -> bool {
    let Some((first, length)) = range(host) else { return false };
    let differences = match (first, address) {
        (IpAddr::V4(first), IpAddr::V4(it)) => u128::from(first.to_bits() ^ it.to_bits()) << 96,
        (IpAddr::V6(first), IpAddr::V6(it)) => first.to_bits() ^ it.to_bits(),
        _ => return false,
    };
    differences.leading_zeros() >= length
}
