//! Reading and changing ACLs.

use klamm_cluster::acl;
use klamm_cluster::controller::{CreateAcls, DeleteAcls};
use klamm_protocol::messages::{
    CreateAclsRequest, CreateAclsResponse, DeleteAclsRequest, DeleteAclsResponse,
    DescribeAclsRequest, DescribeAclsResponse,
};
use klamm_protocol::{ErrorCode, Refusal};

use super::Call;

pub(super) async fn describe(call: Call, request: DescribeAclsRequest) -> DescribeAclsResponse {
    if let Err(Refusal { code: error_code, message }) = check_authorizer(&call) {
        let error_message = Some(message);
        return DescribeAclsResponse { error_code, error_message, ..Default::default() };
    }
    acl::describe(call.node.view().image.acls(), request)
}

pub(super) async fn create(call: Call, request: CreateAclsRequest) -> CreateAclsResponse {
    let count = request.creations.len();
    let decided = async {
        check_authorizer(&call)?;
        call.node.command(CreateAcls(request)).await
    };
    decided.await.unwrap_or_else(|refusal| CreateAcls::refuse(count, refusal))
}

pub(super) async fn delete(call: Call, request: DeleteAclsRequest) -> DeleteAclsResponse {
    let count = request.filters.len();
    let decided = async {
        check_authorizer(&call)?;
        call.node.command(DeleteAcls(request)).await
    };
    decided.await.unwrap_or_else(|refusal| DeleteAcls::refuse(count, refusal))
}

fn check_authorizer(call: &Call) -> Result<(), Refusal> {
    let why = "This broker has no ACLs, since authorizer.class.name is not set.";
    call.node.has_authorizer.then_some(()).ok_or_else(|| ErrorCode::SECURITY_DISABLED.because(why))
}
