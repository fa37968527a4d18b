use std::ops::Range;

use klamm_cluster::controller::AllocateProducerIds;
use klamm_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};
use klamm_protocol::{ErrorCode, ProducerId};
use tokio::sync::Mutex;

use super::Call;
use crate::node::Node;

/// What is left of the block of producer ids that the controller gave this node.
#[derive(Debug, Default)]
pub(crate) struct ProducerIds(Mutex<Range<i64>>);

pub(super) async fn init_producer_id(
    call: Call,
    request: InitProducerIdRequest,
) -> InitProducerIdResponse {
    let is_half_given = (request.producer_id == -1) != (request.producer_epoch == -1);
    let id = match request.transactional_id.as_deref() {
        _ if is_half_given => Err(ErrorCode::INVALID_REQUEST),
        Some("") => Err(ErrorCode::INVALID_REQUEST),
        // There are no transactions.
        Some(_) => Err(ErrorCode::UNSUPPORTED_VERSION),
        None => next_id(&call.node).await,
    };
    match id {
        Ok(id) => InitProducerIdResponse { producer_id: id.0, ..Default::default() },
        Err(error_code) => {
            InitProducerIdResponse { error_code, producer_epoch: -1, ..Default::default() }
        }
    }
}

async fn next_id(node: &Node) -> Result<ProducerId, ErrorCode> {
    let mut block = node.producer_ids.0.lock().await;
    loop {
        if let Some(id) = block.next() {
            return Ok(ProducerId(id));
        }
        let allocated = node.quorum.submit(AllocateProducerIds { node_id: node.id }).await;
        let (ids, _) = allocated.map_err(|_| ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)?;
        *block = ids.start.0..ids.end.0;
    }
}
