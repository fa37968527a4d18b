//! Who may speak to a controller.

use std::net::IpAddr;
use std::sync::Arc;

use klamm_cluster::acl::{Operation, Resource};
use klamm_node::LogThrottle;
use klamm_protocol::{ErrorCode, Refusal};

use super::node::Node;

static DENIALS: LogThrottle = LogThrottle::new();

/// Every request from another node takes ClusterAction. The ACLs come with the metadata, which
/// takes a quorum, so until then only super users get in. Others are told to come back.
pub(super) fn admit(node: &Node, principal: &Arc<str>, address: IpAddr) -> Result<(), Refusal> {
    let Some(authorizer) = &node.settings.authorizer else { return Ok(()) };
    let has_metadata = node.status.borrow().started;
    let rights = authorizer.rights(node.images.borrow().acls(), principal.clone(), address);
    if !rights.are_unlimited() && !has_metadata {
        return Err(ErrorCode::NOT_CONTROLLER.because(format!(
            "This controller has no ACLs until it has a quorum, and {principal:?} is not among its \
             super.users."
        )));
    }
    rights.check(Operation::ClusterAction, Resource::Cluster).map_err(|denial| {
        DENIALS.warn(format_args!("{denial}"));
        ErrorCode::CLUSTER_AUTHORIZATION_FAILED.because(format!("{denial}."))
    })
}
