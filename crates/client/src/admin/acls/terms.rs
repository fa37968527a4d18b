//! The words that ACLs are made of.

use std::fmt;

macro_rules! terms {
    ($($(#[$meta:meta])* $name:ident {
        $($(#[$doc:meta])* $variant:ident = $code:literal $text:literal,)*
    })*) => {$(
        $(#[$meta])*
        ///
        /// It is shown as Kafka shows it, in upper case with underscores.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])* $variant,)*
            /// One that only a newer broker knows. It cannot be sent.
            Unknown,
        }

        impl $name {
            pub(super) fn from_wire(code: i8) -> $name {
                match code {
                    $($code => $name::$variant,)*
                    _ => $name::Unknown,
                }
            }

            pub(super) fn to_wire(self) -> i8 {
                match self {
                    $($name::$variant => $code,)*
                    $name::Unknown => UNKNOWN,
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self {
                    $($name::$variant => $text,)*
                    $name::Unknown => "UNKNOWN",
                })
            }
        }
    )*};
}

pub(super) const UNKNOWN: i8 = 0;

terms! {
    /// What an ACL is about.
    AclResourceType {
        /// Topics.
        Topic = 2 "TOPIC",
        /// Groups.
        Group = 3 "GROUP",
        /// The cluster, whose name is always `kafka-cluster`.
        Cluster = 4 "CLUSTER",
        /// The `transactional.id`s of producers.
        TransactionalId = 5 "TRANSACTIONAL_ID",
        /// Delegation tokens.
        DelegationToken = 6 "DELEGATION_TOKEN",
        /// Users, as the owners of delegation tokens.
        User = 7 "USER",
    }

    /// How an ACL's name covers resources.
    AclPatternType {
        /// The resource of that name, or all of its type if the name is `*`.
        Literal = 3 "LITERAL",
        /// Those whose names begin with it.
        Prefixed = 4 "PREFIXED",
    }

    /// What an ACL allows or denies.
    AclOperation {
        /// Every operation.
        All = 2 "ALL",
        /// Consuming a topic, or being in a group. Allowing it allows `Describe`.
        Read = 3 "READ",
        /// Producing to a topic, or using a transactional id. Allowing it allows `Describe`.
        Write = 4 "WRITE",
        /// Creating a topic. On the cluster, creating any.
        Create = 5 "CREATE",
        /// Deleting a topic, its records, a group or its offsets. Allowing it allows `Describe`.
        Delete = 6 "DELETE",
        /// Adding partitions to a topic. On the cluster, changing ACLs, users, replicas and nodes.
        /// Allowing it allows `Describe`.
        Alter = 7 "ALTER",
        /// Seeing a resource.
        Describe = 8 "DESCRIBE",
        /// What the cluster's own nodes do.
        ClusterAction = 9 "CLUSTER_ACTION",
        /// Reading configs.
        DescribeConfigs = 10 "DESCRIBE_CONFIGS",
        /// Changing configs. Allowing it allows `DescribeConfigs`.
        AlterConfigs = 11 "ALTER_CONFIGS",
        /// On the cluster, starting an idempotent producer, as `Write` on any topic also allows.
        IdempotentWrite = 12 "IDEMPOTENT_WRITE",
        /// Creating delegation tokens for a user.
        CreateTokens = 13 "CREATE_TOKENS",
        /// Seeing a user's delegation tokens.
        DescribeTokens = 14 "DESCRIBE_TOKENS",
        /// Taking part in a two-phase commit.
        TwoPhaseCommit = 15 "TWO_PHASE_COMMIT",
    }

    /// Whether an ACL allows or denies.
    AclPermission {
        /// It allows, unless another denies.
        Allow = 3 "ALLOW",
        /// It denies, whatever others allow.
        Deny = 2 "DENY",
    }
}
