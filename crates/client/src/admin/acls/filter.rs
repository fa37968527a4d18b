//! Choosing ACLs to describe or delete.

use klamm_protocol::messages::delete_acls::DeleteAclsFilter;

use super::terms::UNKNOWN;
use super::{Acl, AclOperation, AclPattern, AclPatternType, AclPermission, AclResourceType};
use crate::admin::operation::fits;

const ANY: i8 = 1;
const MATCH: i8 = 2;

/// Chooses ACLs. Each method narrows the choice. Texts are compared as they are, so `*` chooses
/// only the ACLs that say `*`.
///
/// One that is made from an [`Acl`] chooses just that, and one from an [`AclPattern`] all that
/// have just that pattern.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[must_use]
pub struct AclFilter {
    resource_type: Option<AclResourceType>,
    name: Option<String>,
    patterns: Patterns,
    principal: Option<String>,
    host: Option<String>,
    operation: Option<AclOperation>,
    permission: Option<AclPermission>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Patterns {
    Any,
    Of(AclPatternType),
    Covering,
}

impl AclFilter {
    /// Every ACL.
    pub fn all() -> AclFilter {
        let (resource_type, name, principal, host, operation, permission) = Default::default();
        let patterns = Patterns::Any;
        AclFilter { resource_type, name, patterns, principal, host, operation, permission }
    }

    /// The ACLs that bear on one resource: those with its name, with `*`, or with a prefix of it.
    pub fn covering(resource_type: AclResourceType, name: impl Into<String>) -> AclFilter {
        AclFilter { patterns: Patterns::Covering, ..AclFilter::all() }
            .resource_type(resource_type)
            .name(name)
    }

    /// Only those about this type of resource.
    pub fn resource_type(self, resource_type: AclResourceType) -> AclFilter {
        AclFilter { resource_type: Some(resource_type), ..self }
    }

    /// Only those whose pattern has this name. After [`covering`](Self::covering), it replaces the
    /// resource's name.
    pub fn name(self, name: impl Into<String>) -> AclFilter {
        AclFilter { name: Some(name.into()), ..self }
    }

    /// Only literal patterns, or only prefixes. It undoes [`covering`](Self::covering).
    pub fn pattern_type(self, pattern_type: AclPatternType) -> AclFilter {
        AclFilter { patterns: Patterns::Of(pattern_type), ..self }
    }

    /// Only those that name this principal.
    pub fn principal(self, principal: impl Into<String>) -> AclFilter {
        AclFilter { principal: Some(principal.into()), ..self }
    }

    /// Only those that name this host.
    pub fn host(self, host: impl Into<String>) -> AclFilter {
        AclFilter { host: Some(host.into()), ..self }
    }

    /// Only those that name this operation.
    pub fn operation(self, operation: AclOperation) -> AclFilter {
        AclFilter { operation: Some(operation), ..self }
    }

    /// Only those that allow, or only those that deny.
    pub fn permission(self, permission: AclPermission) -> AclFilter {
        AclFilter { permission: Some(permission), ..self }
    }

    /// For errors.
    pub(super) fn subject(&self) -> String {
        self.name.as_ref().map_or_else(|| "ACLs".to_owned(), |name| format!("ACLs of {name:?}"))
    }

    /// Apache Kafka closes the connection of whoever sends an unknown term.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        let it = self.to_wire();
        let terms =
            [it.resource_type_filter, it.pattern_type_filter, it.operation, it.permission_type];
        if terms.contains(&UNKNOWN) {
            return Err("a part of it is Unknown");
        }
        [&self.name, &self.principal, &self.host].into_iter().flatten().try_for_each(|it| fits(it))
    }

    pub(super) fn to_wire(&self) -> DeleteAclsFilter {
        DeleteAclsFilter {
            resource_type_filter: self.resource_type.map_or(ANY, AclResourceType::to_wire),
            resource_name_filter: self.name.clone(),
            pattern_type_filter: match self.patterns {
                Patterns::Any => ANY,
                Patterns::Covering => MATCH,
                Patterns::Of(pattern_type) => pattern_type.to_wire(),
            },
            principal_filter: self.principal.clone(),
            host_filter: self.host.clone(),
            operation: self.operation.map_or(ANY, AclOperation::to_wire),
            permission_type: self.permission.map_or(ANY, AclPermission::to_wire),
        }
    }
}

impl From<AclPattern> for AclFilter {
    fn from(pattern: AclPattern) -> AclFilter {
        let of_type = AclFilter::all().resource_type(pattern.resource_type());
        of_type.name(pattern.name()).pattern_type(pattern.pattern_type())
    }
}

impl From<Acl> for AclFilter {
    fn from(acl: Acl) -> AclFilter {
        let filter = AclFilter::from(acl.pattern().clone()).principal(acl.principal());
        filter.host(acl.host()).operation(acl.operation()).permission(acl.permission())
    }
}
