//! Client quotas: describing and changing them, and holding produces and fetches to them.

use klamm_cluster::controller::{AlterQuotas, describe_quotas};
use klamm_cluster::metadata::quota::Flow;
use klamm_protocol::messages::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, DescribeClientQuotasRequest,
    DescribeClientQuotasResponse,
};

use super::Call;
use crate::quotas::Allowance;
use crate::view::View;

pub(super) async fn describe(
    call: Call,
    request: DescribeClientQuotasRequest,
) -> DescribeClientQuotasResponse {
    describe_quotas(call.node.view().image.quotas(), &request)
}

pub(super) async fn alter(
    call: Call,
    request: AlterClientQuotasRequest,
) -> AlterClientQuotasResponse {
    let decided = call.node.command(AlterQuotas(request.clone())).await;
    decided.unwrap_or_else(|refusal| AlterQuotas::refuse(&request, &refusal))
}

impl Call {
    /// The caller's quota, if it has one.
    #[inline]
    pub(super) fn allowance(&self, view: &View, flow: Flow) -> Option<Allowance> {
        let quotas = view.image.quotas();
        if quotas.is_empty() {
            return None;
        }
        let principal = self.peer.principal();
        let user = principal.split_once(':').map_or(&*principal, |(_, name)| name);
        let quota =
            quotas.find(flow, user, self.header.client_id.as_deref().unwrap_or_default())?;
        Some(Allowance::new(flow, quota, &view.settings))
    }

    /// Counts `bytes` against the quota. If they exceed it, the connection pauses after this
    /// request. Gives the reply's `throttle_time_ms`.
    pub(super) fn charge(&self, allowance: &Allowance, bytes: usize) -> i32 {
        let Some(pause) = self.node.usage.charge(allowance, bytes) else { return 0 };
        if let Some(meters) = &self.node.meters {
            meters.throttled(allowance.flow(), pause);
        }
        let millis = pause.as_millis() as u32;
        self.peer.ask_pause(millis);
        millis as i32
    }
}
