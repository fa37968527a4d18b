//! One connection between a client and a broker, with the rules applied to it.
//!
//! Three loops run side by side: one judges requests as they arrive, one passes them on in order,
//! and one brings the replies back in that order.

mod frames;
mod refusal;
mod request;
mod topics;

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use klamm_protocol::messages::MetadataRequest;
use klamm_protocol::{ApiKey, ErrorCode, decode_response};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, DuplexStream};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

pub(crate) use self::frames::Frames;
use self::frames::write_frame;
use self::request::{FetchSession, Request};
use self::topics::TopicIds;
use crate::faults::{Fault, Rules, Verdict};

/// How many requests of a connection may wait to be passed on, and how many for their replies.
const MAX_WAITING: usize = 64;

/// What a cluster's connections share.
#[derive(Debug, Default)]
pub(crate) struct Traffic {
    pub(crate) rules: Rules,
    pub(crate) connections: watch::Sender<usize>,
    topic_ids: TopicIds,
}

/// A request on its way to the broker.
struct Arrival {
    frame: Bytes,
    /// None if it cannot be read, which is left to the broker to answer.
    request: Option<Request>,
    verdict: Verdict,
    time: Instant,
}

/// A reply that the client is owed.
struct Owed {
    source: Source,
    verdict: Verdict,
}

enum Source {
    Broker,
    /// The broker's reply to a Metadata request of this version, from which topic ids are learnt.
    Metadata(i16),
    /// The same, to be turned into a refusal of this request.
    RefusedMetadata(Request, ErrorCode),
    MadeUp(Bytes),
}

/// Counts the connection from now until the client or the relay closes it.
pub(crate) fn run(
    mut client: TcpStream,
    broker: DuplexStream,
    broker_id: i32,
    max_request_bytes: usize,
    traffic: Arc<Traffic>,
) -> impl Future<Output = ()> {
    let counted = Counted::new(traffic.clone());
    async move {
        let (from_client, to_client) = client.split();
        let (from_broker, to_broker) = tokio::io::split(broker);
        let (arrivals, arrived) = mpsc::channel(MAX_WAITING);
        let (owe, owed) = mpsc::channel(MAX_WAITING);
        let inward = async {
            let requests = Frames::new(from_client, max_request_bytes);
            let _ = tokio::join!(
                judge(requests, broker_id, arrivals, counted),
                pass(arrived, to_broker, owe)
            );
            std::future::pending().await
        };
        let replies = Frames::new(from_broker, i32::MAX as usize);
        tokio::select! {
            () = inward => {}
            _ = answer(owed, replies, to_client, &traffic) => {}
        }
    }
}

async fn judge(
    mut requests: Frames<impl AsyncRead + Unpin>,
    broker_id: i32,
    arrivals: mpsc::Sender<Arrival>,
    counted: Counted,
) {
    let Traffic { rules, topic_ids, .. } = &*counted.0;
    let (mut session, mut is_cut) = (FetchSession::default(), false);
    while let Some(frame) = requests.next().await {
        // What is behind a dropped request is lost with it, and must not use up a rule.
        if is_cut {
            continue;
        }
        let request = Request::read(&frame, &mut session);
        let verdict = request.as_ref().map_or_else(Verdict::default, |request| {
            rules
                .judge(broker_id, &request.header, |topic| topics::names(request, topic, topic_ids))
        });
        is_cut = verdict.fault() == Some(Fault::DropRequest);
        let arrival = Arrival { frame, request, verdict, time: Instant::now() };
        is_cut |= arrivals.send(arrival).await.is_err();
    }
}

/// Its end closes the connection, once the replies that are owed have been sent.
async fn pass(
    mut arrived: mpsc::Receiver<Arrival>,
    mut broker: impl AsyncWrite + Unpin,
    owe: mpsc::Sender<Owed>,
) -> io::Result<()> {
    while let Some(Arrival { frame, request, verdict, time }) = arrived.recv().await {
        let has_reply = request.as_ref().is_none_or(Request::has_reply);
        let fault = verdict.fault();
        match fault {
            Some(Fault::Hold) => verdict.until_released().await,
            Some(Fault::Delay(delay)) => tokio::select! {
                () = sleep(delay.saturating_sub(time.elapsed())) => {}
                () = verdict.until_released() => {}
            },
            Some(Fault::DropRequest) => return Ok(()),
            Some(Fault::Fail(_)) if !has_reply => return Ok(()),
            _ => {}
        }
        let (passed, source) = match (request, fault) {
            (Some(request), Some(Fault::Fail(code))) if request.header.key == ApiKey::Metadata => {
                let harmless = refusal::harmless_metadata(&request).unwrap_or(frame);
                (Some(harmless), Source::RefusedMetadata(request, code))
            }
            (Some(request), Some(Fault::Fail(code))) => match refusal::reply(&request, code) {
                Some(reply) => (None, Source::MadeUp(reply)),
                None => return Ok(()),
            },
            (Some(request), _) if request.header.key == ApiKey::Metadata => {
                (Some(frame), Source::Metadata(request.header.version))
            }
            _ => (Some(frame), Source::Broker),
        };
        if has_reply && owe.send(Owed { source, verdict }).await.is_err() {
            return Ok(());
        }
        if let Some(frame) = passed {
            write_frame(&mut broker, frame).await?;
        }
        if !has_reply && fault == Some(Fault::DropReply) {
            return Ok(());
        }
    }
    broker.shutdown().await
}

/// Its end closes the connection at once.
async fn answer(
    mut owed: mpsc::Receiver<Owed>,
    mut replies: Frames<impl AsyncRead + Unpin>,
    mut client: impl AsyncWrite + Unpin,
    traffic: &Traffic,
) -> Option<()> {
    loop {
        let Owed { source, verdict } = tokio::select! {
            biased;
            next = owed.recv() => next?,
            () = replies.until_closed() => return None,
        };
        let reply = match source {
            Source::MadeUp(reply) => reply,
            Source::Broker => replies.next().await?,
            Source::Metadata(version) => {
                let reply = replies.next().await?;
                if let Ok((_, metadata)) = decode_response::<MetadataRequest>(&reply, version) {
                    traffic.topic_ids.learn(&metadata);
                }
                reply
            }
            Source::RefusedMetadata(request, code) => {
                refusal::metadata(&request, &replies.next().await?, code)?
            }
        };
        verdict.count_answer();
        match verdict.fault() {
            Some(Fault::DropReply) => return None,
            Some(Fault::HoldReply) => verdict.until_released().await,
            _ => {}
        }
        // A client that has gone may have left requests that are still to take effect.
        let _ = write_frame(&mut client, reply).await;
    }
}

/// One open connection.
struct Counted(Arc<Traffic>);

impl Counted {
    fn new(traffic: Arc<Traffic>) -> Counted {
        traffic.connections.send_modify(|open| *open += 1);
        Counted(traffic)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.connections.send_modify(|open| *open -= 1);
    }
}
