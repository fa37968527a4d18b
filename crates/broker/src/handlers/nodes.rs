//! Requests from other brokers.

use klamm_node::link::{Answer, Envelope, NodeMessage};
use klamm_protocol::wire::Reader;
use klamm_protocol::{ApiKey, ErrorCode, Refusal};

use super::{Call, Fault, Handler, Outcome};
use crate::replication::{Replicate, Wake};
use crate::server::Reply;

pub(super) fn start(call: Call, body: &mut Reader<'_>) -> Result<Handler, Fault> {
    let envelope = Envelope::read(body).map_err(|cause| Fault::Malformed(ApiKey::Node, cause))?;
    if envelope.kind == Wake::KIND {
        return Ok(Box::pin(async { Ok(Outcome::Silent) }));
    }
    let request = read(&call, &envelope, body);
    Ok(Box::pin(async move {
        let (answer, slices) = match request {
            Ok(request) => {
                let mut feed = call.peer.feed().lock().await;
                let (reply, splices) = feed.answer(&call.node, &call.peer, request).await;
                (Ok(reply), splices)
            }
            Err(refusal) => (Err(refusal), Default::default()),
        };
        Ok(Outcome::Now(Reply::with_splices(&call.header, &Answer(answer), slices)))
    }))
}

fn read(call: &Call, envelope: &Envelope, body: &mut Reader<'_>) -> Result<Replicate, Refusal> {
    let view = call.node.view();
    if *call.peer.listener != *view.settings.inter_broker_listener_name {
        let why = format!("The listener {} is not for other brokers.", call.peer.listener);
        return Err(ErrorCode::CLUSTER_AUTHORIZATION_FAILED.because(why));
    }
    envelope.check_cluster(view.image.cluster_id())?;
    if envelope.kind == Replicate::KIND { envelope.open(body) } else { Err(envelope.unknown()) }
}
