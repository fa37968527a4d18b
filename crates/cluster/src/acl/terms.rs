//! The words that ACLs are made of, with Kafka's numbers for them.

use klamm_protocol::{ErrorCode, Refusal};

macro_rules! terms {
    ($($(#[$meta:meta])* $name:ident, $noun:literal { $($variant:ident = $code:literal,)* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name {
            $($variant = $code,)*
        }

        impl $name {
            pub(super) fn from_wire(code: i8) -> Result<$name, Refusal> {
                match code {
                    $($code => Ok($name::$variant),)*
                    _ => Err(ErrorCode::INVALID_REQUEST
                        .because(format!("No ACL can have the {} {code}.", $noun))),
                }
            }
        }
    )*};
}

terms! {
    /// The last two are only stored: they are for delegation tokens.
    ResourceType, "resource type" {
        Topic = 2,
        Group = 3,
        Cluster = 4,
        TransactionalId = 5,
        DelegationToken = 6,
        User = 7,
    }

    PatternType, "pattern type" {
        Literal = 3,
        Prefixed = 4,
    }

    Operation, "operation" {
        All = 2,
        Read = 3,
        Write = 4,
        Create = 5,
        Delete = 6,
        Alter = 7,
        Describe = 8,
        ClusterAction = 9,
        DescribeConfigs = 10,
        AlterConfigs = 11,
        IdempotentWrite = 12,
        CreateTokens = 13,
        DescribeTokens = 14,
        TwoPhaseCommit = 15,
    }

    Permission, "permission type" {
        Deny = 2,
        Allow = 3,
    }
}

impl ResourceType {
    /// What a caller is told who may not use a resource of this type.
    pub fn error_code(self) -> ErrorCode {
        match self {
            ResourceType::Topic => ErrorCode::TOPIC_AUTHORIZATION_FAILED,
            ResourceType::Group => ErrorCode::GROUP_AUTHORIZATION_FAILED,
            ResourceType::Cluster => ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
            ResourceType::TransactionalId => ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
            ResourceType::DelegationToken | ResourceType::User => {
                ErrorCode::DELEGATION_TOKEN_AUTHORIZATION_FAILED
            }
        }
    }

    /// The operations that mean something for it.
    pub(super) fn operations(self) -> &'static [Operation] {
        use Operation::*;
        match self {
            ResourceType::Topic => {
                &[Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs]
            }
            ResourceType::Group => &[Read, Delete, Describe, DescribeConfigs, AlterConfigs],
            ResourceType::Cluster => &[
                Create,
                Alter,
                Describe,
                ClusterAction,
                DescribeConfigs,
                AlterConfigs,
                IdempotentWrite,
            ],
            ResourceType::TransactionalId => &[Write, Describe, TwoPhaseCommit],
            ResourceType::DelegationToken => &[Describe],
            ResourceType::User => &[CreateTokens, DescribeTokens],
        }
    }
}

impl Operation {
    /// Whether allowing this one allows `wanted` too. Denying it denies no other.
    pub(super) fn implies(self, wanted: Operation) -> bool {
        use Operation::*;
        matches!(
            (self, wanted),
            (Read | Write | Delete | Alter, Describe) | (AlterConfigs, DescribeConfigs)
        )
    }
}
