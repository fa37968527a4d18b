//! From the flags to resources, and to the ACLs of each.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, ensure};
use klamm::admin::AclOperation::{self, *};
use klamm::admin::{Acl, AclFilter, AclPattern, AclPatternType, AclResourceType as Type};

use super::args::{Args, Naming, names};
use crate::output::{note, plain};

/// A resource as the flags name it. It is shown as Kafka's tool shows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Resource {
    literal: AclPattern,
    naming: Naming,
}

impl Resource {
    pub(super) fn filter(&self) -> AclFilter {
        let (resource_type, name) = (self.literal.resource_type(), self.literal.name());
        match self.naming {
            Naming::Literal | Naming::Prefixed => self.pattern().into(),
            Naming::Any => AclFilter::all().resource_type(resource_type).name(name),
            Naming::Match => AclFilter::covering(resource_type, name),
        }
    }

    fn pattern(&self) -> AclPattern {
        let literal = self.literal.clone();
        if self.naming == Naming::Prefixed { literal.prefixed() } else { literal }
    }
}

impl From<&AclPattern> for Resource {
    fn from(pattern: &AclPattern) -> Resource {
        let is_prefix = pattern.pattern_type() == AclPatternType::Prefixed;
        let naming = if is_prefix { Naming::Prefixed } else { Naming::Literal };
        Resource { literal: AclPattern::new(pattern.resource_type(), pattern.name()), naming }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = (self.literal.resource_type(), plain(self.literal.name()));
        let naming = format!("{:?}", self.naming).to_uppercase();
        write!(f, "ResourcePattern(resourceType={kind}, name={name}, patternType={naming})")
    }
}

pub(super) fn resources(args: &Args) -> BTreeSet<Resource> {
    let named = [
        (Type::Topic, &args.topic),
        (Type::Group, &args.group),
        (Type::TransactionalId, &args.transactional_id),
        (Type::DelegationToken, &args.delegation_token),
        (Type::User, &args.user_principal),
    ];
    let naming = args.resource_pattern_type;
    let mut resources = BTreeSet::new();
    for (kind, names) in named {
        let patterns = names.iter().map(|name| AclPattern::new(kind, name.trim()));
        resources.extend(patterns.map(|literal| Resource { literal, naming }));
    }
    if args.cluster || args.idempotent {
        // It has one name, so a prefix of that would mean nothing.
        let naming = if naming == Naming::Prefixed { Naming::Literal } else { naming };
        resources.insert(Resource { literal: AclPattern::cluster(), naming });
    }
    resources
}

/// What to add or remove. A resource has no ACLs here only if no principal was named.
pub(super) fn changes(args: &Args) -> Result<Vec<(Resource, BTreeSet<Acl>)>> {
    let mut changes = Vec::new();
    for resource in resources(args) {
        let operations = operations(args, resource.literal.resource_type())?;
        if operations.is_empty() {
            note(format_args!("warning: {resource} is left out, since the role has no use for it"));
        } else {
            let acls = acls(args, &resource.pattern(), &operations);
            changes.push((resource, acls));
        }
    }
    ensure!(!changes.is_empty(), "name a resource, with --topic, --group, --cluster or the like");
    Ok(changes)
}

fn operations(args: &Args, kind: Type) -> Result<Vec<AclOperation>> {
    if args.producer || args.consumer {
        let roles: [(bool, Type, &[AclOperation]); 5] = [
            (args.producer, Type::Topic, &[Write, Describe, Create]),
            (args.producer, Type::TransactionalId, &[Write, Describe]),
            (args.idempotent, Type::Cluster, &[IdempotentWrite]),
            (args.consumer, Type::Topic, &[Read, Describe]),
            (args.consumer, Type::Group, &[Read]),
        ];
        let wanted = roles.into_iter().filter(|&(is_wanted, of, _)| is_wanted && of == kind);
        return Ok(wanted.flat_map(|(.., operations)| operations).copied().collect());
    }
    let possible: &[AclOperation] = match kind {
        Type::Topic => {
            &[All, Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs]
        }
        Type::Group => &[All, Read, Delete, Describe, DescribeConfigs, AlterConfigs],
        Type::Cluster => &[
            All,
            Create,
            Alter,
            Describe,
            ClusterAction,
            DescribeConfigs,
            AlterConfigs,
            IdempotentWrite,
        ],
        Type::TransactionalId => &[All, Write, Describe, TwoPhaseCommit],
        Type::User => &[All, CreateTokens, DescribeTokens],
        _ => &[All, Describe],
    };
    let is_possible = args.operation.iter().all(|operation| possible.contains(operation));
    ensure!(is_possible, "a {kind} has only the operations {}", names(possible));
    Ok(if args.operation.is_empty() { vec![All] } else { args.operation.clone() })
}

fn acls(args: &Args, pattern: &AclPattern, operations: &[AclOperation]) -> BTreeSet<Acl> {
    type Make = fn(String, AclOperation, AclPattern) -> Acl;
    let sides: [(Make, _, _); 2] = [
        (Acl::allow, &args.allow_principal, &args.allow_host),
        (Acl::deny, &args.deny_principal, &args.deny_host),
    ];
    let mut acls = BTreeSet::new();
    for (make, principals, hosts) in sides {
        for (principal, &operation) in
            principals.iter().flat_map(|p| operations.iter().map(move |o| (p, o)))
        {
            let acl = make(principal.clone(), operation, pattern.clone());
            acls.extend(hosts.iter().map(|host| acl.clone().with_host(host.trim())));
            acls.extend(hosts.is_empty().then_some(acl));
        }
    }
    acls
}
