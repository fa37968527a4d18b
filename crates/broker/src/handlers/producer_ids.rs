use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use klamm_cluster::controller::AllocateProducerIds;
use klamm_cluster::transaction::Producer;
use klamm_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};
use klamm_protocol::{ErrorCode, ProducerId};
use tokio::sync::Mutex;

use super::{Call, transactions};
use crate::node::Node;

/// After this the producer is told to come back.
const PATIENCE: Duration = Duration::from_secs(3);

/// What is left of the block of producer ids that the controller gave this node.
#[derive(Debug, Default)]
pub(crate) struct ProducerIds(Mutex<Range<i64>>);

impl ProducerIds {
    /// Takes a block ahead of need, so that producers can start while the quorum is down.
    pub(crate) async fn stock(node: Arc<Node>) {
        let mut block = node.producer_ids.0.lock().await;
        if block.is_empty() {
            *block = allocate(&node).await.unwrap_or_default();
        }
    }

    pub(super) async fn next(&self, node: &Node) -> Result<ProducerId, ErrorCode> {
        let mut block = self.0.lock().await;
        if block.is_empty() {
            *block = allocate(node).await?;
        }
        block.next().map(ProducerId).ok_or(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)
    }
}

pub(super) async fn init_producer_id(
    call: Call,
    request: InitProducerIdRequest,
) -> InitProducerIdResponse {
    let is_half_given = (request.producer_id == -1) != (request.producer_epoch == -1);
    let id = match request.transactional_id.as_deref() {
        _ if is_half_given => Err(ErrorCode::INVALID_REQUEST),
        Some("") => Err(ErrorCode::INVALID_REQUEST),
        Some(id) => transactions::init(&call, id.to_owned(), &request).await,
        None => call.node.producer_ids.next(&call.node).await.map(|id| Producer { id, epoch: 0 }),
    };
    match id {
        Ok(Producer { id, epoch }) => InitProducerIdResponse {
            producer_id: id.0,
            producer_epoch: epoch,
            ..Default::default()
        },
        Err(error_code) => {
            InitProducerIdResponse { error_code, producer_epoch: -1, ..Default::default() }
        }
    }
}

async fn allocate(node: &Node) -> Result<Range<i64>, ErrorCode> {
    let allocated = node.quorum.submit(AllocateProducerIds { node_id: node.id }, PATIENCE).await;
    let (ids, _) = allocated.map_err(|_| ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)?;
    Ok(ids.start.0..ids.end.0)
}
