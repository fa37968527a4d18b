//! The flags of `klamm acls`.

use anyhow::{Result, anyhow, ensure};
use klamm::admin::AclOperation::{self, *};

use crate::admin::joined;
use crate::connect::Connect;
use crate::output::Format;

#[derive(Debug, clap::Args)]
#[command(
    group = clap::ArgGroup::new("action").required(true),
    group = clap::ArgGroup::new("principals").multiple(true).conflicts_with("list"),
    after_help = "\
Examples:
  klamm acls --add --allow-principal User:shop --producer --topic orders
  klamm acls --add --allow-principal User:billing --consumer --topic orders --group billing
  klamm acls --list --topic orders --resource-pattern-type match
  klamm acls --remove --allow-principal User:shop --operation Write --topic orders"
)]
pub(crate) struct Args {
    /// Adds ACLs
    #[arg(long, group = "action", requires = "principals", help_heading = "Actions")]
    pub(super) add: bool,

    /// Removes ACLs; without a principal, all of the resources'
    #[arg(long, group = "action", help_heading = "Actions")]
    pub(super) remove: bool,

    /// Lists the resources' ACLs, or all
    #[arg(long, group = "action", help_heading = "Actions")]
    pub(super) list: bool,

    /// A topic, or * for all; may be repeated
    #[arg(long, help_heading = "Resources")]
    pub(super) topic: Vec<String>,

    /// A group, or * for all; may be repeated
    #[arg(long, help_heading = "Resources")]
    pub(super) group: Vec<String>,

    /// A transactional id, or * for all; may be repeated
    #[arg(long, value_name = "ID", help_heading = "Resources")]
    pub(super) transactional_id: Vec<String>,

    /// The cluster
    #[arg(long, help_heading = "Resources")]
    pub(super) cluster: bool,

    /// A delegation token, or * for all; may be repeated
    #[arg(long, value_name = "ID", help_heading = "Resources")]
    pub(super) delegation_token: Vec<String>,

    /// A user, as the owner of delegation tokens; may be repeated
    #[arg(long, value_name = "PRINCIPAL", help_heading = "Resources")]
    pub(super) user_principal: Vec<String>,

    /// What the resources' names mean
    #[arg(
        long,
        value_name = "TYPE",
        ignore_case = true,
        default_value = "literal",
        help_heading = "Resources"
    )]
    pub(super) resource_pattern_type: Naming,

    /// Who is allowed, such as User:alice, or User:* for everybody; may be repeated
    #[arg(long, value_name = "PRINCIPAL", value_parser = principal, group = "principals")]
    pub(super) allow_principal: Vec<String>,

    /// Who is denied, whatever else allows them; may be repeated
    #[arg(long, value_name = "PRINCIPAL", value_parser = principal, group = "principals")]
    pub(super) deny_principal: Vec<String>,

    /// From which address or range, such as 10.0.0.0/8, they are allowed; may be repeated [default: *]
    #[arg(long, value_name = "IP", requires = "allow_principal", conflicts_with = "list")]
    pub(super) allow_host: Vec<String>,

    /// From which they are denied; may be repeated [default: *]
    #[arg(long, value_name = "IP", requires = "deny_principal", conflicts_with = "list")]
    pub(super) deny_host: Vec<String>,

    /// Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs, ClusterAction,
    /// IdempotentWrite, TwoPhaseCommit, CreateTokens or DescribeTokens; may be repeated [default: All]
    #[arg(long, value_parser = operation, requires = "principals", conflicts_with = "list")]
    pub(super) operation: Vec<AclOperation>,

    /// What a producer needs: Write, Describe and Create on the topics, and Write and Describe on
    /// the transactional ids
    #[arg(long, requires_all = ["topic", "allow_principal"], conflicts_with_all = NO_ROLE)]
    pub(super) producer: bool,

    /// With --producer, also IdempotentWrite on the cluster, which Kafka needed before 2.8
    #[arg(long, requires = "producer")]
    pub(super) idempotent: bool,

    /// What a consumer needs: Read and Describe on the topics, and Read on the groups
    #[arg(long, requires_all = ["topic", "group", "allow_principal"], conflicts_with_all = NO_ROLE)]
    pub(super) consumer: bool,

    /// Lists only the ACLs that name this principal; may be repeated
    #[arg(long, value_parser = principal, conflicts_with_all = ["add", "remove"])]
    pub(super) principal: Vec<String>,

    /// Removes without asking
    #[arg(long)]
    pub(super) force: bool,

    #[arg(long, hide = true)]
    pub(super) bootstrap_controller: Option<String>,

    #[command(flatten)]
    pub(super) format: Format,

    #[command(flatten)]
    pub(super) connect: Connect,
}

/// What cannot go with `--producer` or `--consumer`.
const NO_ROLE: [&str; 4] = ["list", "operation", "deny_principal", "deny_host"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(super) enum Naming {
    /// Whole names
    Literal,
    /// The starts of names
    Prefixed,
    /// To list or remove: patterns of either type that have this name
    Any,
    /// To list or remove: every pattern that covers the resource of this name
    Match,
}

fn principal(text: &str) -> Result<String> {
    ensure!(text.contains(':'), "it must be a type and a name, such as User:alice");
    Ok(text.trim().to_owned())
}

/// As `ClusterAction` or `CLUSTER_ACTION`, in any case.
fn operation(text: &str) -> Result<AclOperation> {
    let known = [
        All,
        Read,
        Write,
        Create,
        Delete,
        Alter,
        Describe,
        ClusterAction,
        DescribeConfigs,
        AlterConfigs,
        IdempotentWrite,
        CreateTokens,
        DescribeTokens,
        TwoPhaseCommit,
    ];
    let wanted = text.trim().replace('_', "");
    let found = known.into_iter().find(|it| format!("{it:?}").eq_ignore_ascii_case(&wanted));
    found.ok_or_else(|| anyhow!("it must be one of {}", names(&known)))
}

pub(super) fn names(operations: &[AclOperation]) -> String {
    joined(operations.iter().map(|operation| format!("{operation:?}")), ", ")
}
