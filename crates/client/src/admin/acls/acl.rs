//! One ACL, and the resources that it covers.

use klamm_protocol::messages::create_acls::AclCreation;

use super::{AclOperation, AclPatternType, AclPermission, AclResourceType};

/// The resources that an [`Acl`] covers. The name `*` covers all of a type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AclPattern {
    resource_type: AclResourceType,
    name: String,
    pattern_type: AclPatternType,
}

impl AclPattern {
    /// The resource of this type and name.
    pub fn new(resource_type: AclResourceType, name: impl Into<String>) -> AclPattern {
        AclPattern { resource_type, name: name.into(), pattern_type: AclPatternType::Literal }
    }

    /// A topic.
    pub fn topic(name: impl Into<String>) -> AclPattern {
        AclPattern::new(AclResourceType::Topic, name)
    }

    /// A group.
    pub fn group(name: impl Into<String>) -> AclPattern {
        AclPattern::new(AclResourceType::Group, name)
    }

    /// A producer's `transactional.id`.
    pub fn transactional_id(name: impl Into<String>) -> AclPattern {
        AclPattern::new(AclResourceType::TransactionalId, name)
    }

    /// The cluster.
    pub fn cluster() -> AclPattern {
        AclPattern::new(AclResourceType::Cluster, "kafka-cluster")
    }

    /// Covers every resource of the type whose name begins with this one.
    #[must_use]
    pub fn prefixed(self) -> AclPattern {
        AclPattern { pattern_type: AclPatternType::Prefixed, ..self }
    }

    /// The type of the resources.
    pub fn resource_type(&self) -> AclResourceType {
        self.resource_type
    }

    /// Their name, the start of their names, or `*`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the name is a whole one or a prefix.
    pub fn pattern_type(&self) -> AclPatternType {
        self.pattern_type
    }
}

/// Allows or denies one operation on some resources, to a principal such as `User:alice`, or to
/// everybody as `User:*`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Acl {
    pattern: AclPattern,
    principal: String,
    host: String,
    operation: AclOperation,
    permission: AclPermission,
}

impl Acl {
    /// Allows it, from any host.
    pub fn allow(principal: impl Into<String>, operation: AclOperation, on: AclPattern) -> Acl {
        let (principal, host) = (principal.into(), "*".to_owned());
        Acl { pattern: on, principal, host, operation, permission: AclPermission::Allow }
    }

    /// Denies it, from any host.
    pub fn deny(principal: impl Into<String>, operation: AclOperation, on: AclPattern) -> Acl {
        Acl { permission: AclPermission::Deny, ..Acl::allow(principal, operation, on) }
    }

    /// Makes it hold only for callers at this IP address. From Kafka 4.4 it may be a range, such
    /// as `10.0.0.0/8`. A host's name matches nobody.
    #[must_use]
    pub fn with_host(self, host: impl Into<String>) -> Acl {
        Acl { host: host.into(), ..self }
    }

    /// The resources that it covers.
    pub fn pattern(&self) -> &AclPattern {
        &self.pattern
    }

    /// Whom it is about.
    pub fn principal(&self) -> &str {
        &self.principal
    }

    /// An address, a range, or `*`.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// What it allows or denies.
    pub fn operation(&self) -> AclOperation {
        self.operation
    }

    /// Which of the two it does.
    pub fn permission(&self) -> AclPermission {
        self.permission
    }

    pub(super) fn to_wire(&self) -> AclCreation {
        AclCreation {
            resource_type: self.pattern.resource_type.to_wire(),
            resource_name: self.pattern.name.clone(),
            resource_pattern_type: self.pattern.pattern_type.to_wire(),
            principal: self.principal.clone(),
            host: self.host.clone(),
            operation: self.operation.to_wire(),
            permission_type: self.permission.to_wire(),
        }
    }

    pub(super) fn from_wire(wire: AclCreation) -> Acl {
        Acl {
            pattern: AclPattern {
                resource_type: AclResourceType::from_wire(wire.resource_type),
                name: wire.resource_name,
                pattern_type: AclPatternType::from_wire(wire.resource_pattern_type),
            },
            principal: wire.principal,
            host: wire.host,
            operation: AclOperation::from_wire(wire.operation),
            permission: AclPermission::from_wire(wire.permission_type),
        }
    }
}
