//! Requests from other brokers.

use klamm_node::link::{Answer, Envelope, NodeMessage};
use klamm_protocol::wire::{Message, Reader};
use klamm_protocol::{ApiKey, ErrorCode, Refusal};

use super::{Call, Fault, Handler, Outcome};
use crate::monitor::Watermarks;
use crate::replication::{Replicate, Wake};
use crate::server::Reply;
use crate::transactions::{Enlist, Mark, enlist_here, mark_for_peer};

enum Asked {
    Replicate(Replicate),
    Enlist(Enlist),
    Mark(Mark),
    Watermarks(Watermarks),
}

pub(super) fn start(call: Call, body: &mut Reader<'_>) -> Result<Handler, Fault> {
    let envelope = Envelope::read(body).map_err(|cause| Fault::Malformed(ApiKey::Node, cause))?;
    if envelope.kind == Wake::KIND {
        return Ok(Box::pin(async { Ok(Outcome::Silent) }));
    }
    let asked = read(&call, &envelope, body);
    Ok(Box::pin(async move {
        Ok(match asked {
            Ok(Asked::Replicate(request)) => {
                let mut feed = call.peer.feed().lock().await;
                let (reply, splices) = feed.answer(&call.node, &call.peer, request).await;
                Outcome::Now(Reply::with_splices(&call.header, &Answer(Ok(reply)), splices))
            }
            Ok(Asked::Enlist(request)) => later(&call, enlist_here(&call.node, request).await),
            Ok(Asked::Mark(request)) => later(&call, mark_for_peer(&call.node, request).await),
            Ok(Asked::Watermarks(it)) => call.reply(&Answer(Ok(it.answer(&call.node.view())))),
            Err(refusal) => call.reply(&Answer::<Wake>(Err(refusal))),
        })
    }))
}

fn later(call: &Call, reply: impl Future<Output: Message> + Send + 'static) -> Outcome {
    let header = call.header.clone();
    Outcome::Later(Box::pin(async move { Reply::new(&header, &Answer(Ok(reply.await))) }))
}

fn read(call: &Call, envelope: &Envelope, body: &mut Reader<'_>) -> Result<Asked, Refusal> {
    let view = call.node.view();
    if *call.peer.listener != *view.settings.inter_broker_listener_name {
        let why = format!("The listener {} is not for other brokers.", call.peer.listener);
        return Err(ErrorCode::CLUSTER_AUTHORIZATION_FAILED.because(why));
    }
    envelope.check_cluster(view.image.cluster_id())?;
    match envelope.kind {
        Replicate::KIND => envelope.open(body).map(Asked::Replicate),
        Enlist::KIND => envelope.open(body).map(Asked::Enlist),
        Mark::KIND => envelope.open(body).map(Asked::Mark),
        Watermarks::KIND => envelope.open(body).map(Asked::Watermarks),
        _ => Err(envelope.unknown()),
    }
}
