//! The controller listener, and what its connections share.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use klamm_net::{Listener, Socket};
use klamm_node::LogThrottle;
use klamm_protocol::messages::ApiVersionsResponse;
use klamm_protocol::messages::api_versions::ApiVersion;
use klamm_protocol::{ApiKey, ErrorCode, RequestHeader};
use klamm_security::server::{Acceptor, Crowd, Place};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::answers::Answers;
use super::connection::{Connection, End, Memory};

/// Connections that have shown that they are a node's, and others. Neither takes the other's place.
const MAX_OF_NODES: usize = 2048;
pub(super) const MAX_OF_STRANGERS: usize = 512;
/// For the last replies of a node that stops.
const CLOSING_TIMEOUT: Duration = Duration::from_millis(100);

static WARNINGS: LogThrottle = LogThrottle::new();

struct Shared {
    acceptor: Option<Arc<Acceptor>>,
    answers: Arc<Answers>,
    nodes: Arc<Crowd<IpAddr>>,
    memory: Memory,
}

/// Ends soon after the node is closing.
pub(super) async fn serve(
    mut listener: Box<dyn Listener>,
    acceptor: Option<Arc<Acceptor>>,
    answers: Arc<Answers>,
) {
    let (nodes, memory) = (Crowd::new(MAX_OF_NODES), Memory::new());
    let shared = Arc::new(Shared { acceptor, answers, nodes, memory });
    let (mut connections, strangers) = (JoinSet::new(), Crowd::new(MAX_OF_STRANGERS));
    loop {
        let accepted = tokio::select! {
            biased;
            () = shared.answers.node.until(|status| status.closing) => break,
            accepted = listener.accept() => accepted,
        };
        while connections.try_join_next().is_some() {}
        match accepted {
            Ok((socket, peer)) => {
                let (shared, place) = (shared.clone(), strangers.enter(peer.ip(), 1));
                connections.spawn(async move {
                    if let Err(Some(why)) = shared.attend(socket, peer.ip(), place).await {
                        WARNINGS.warn(format_args!("the controller listener drops {peer}: {why}"));
                    }
                });
            }
            Err(cause) => {
                WARNINGS.warn(format_args!("the controller listener cannot accept: {cause}"));
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    let _ =
        timeout(CLOSING_TIMEOUT, async { while connections.join_next().await.is_some() {} }).await;
}

impl Shared {
    async fn attend(
        &self,
        socket: Box<dyn Socket>,
        address: IpAddr,
        as_stranger: Place<IpAddr>,
    ) -> Result<Infallible, End> {
        let Shared { acceptor, answers, nodes, memory } = self;
        let displaced = || Some("it is full, and this address has the most connections".to_owned());
        // Boxed, or each connection would keep room for both of its lives.
        let meeting = Box::pin(async {
            let mut connection = Connection::open(socket, address, acceptor, answers).await?;
            connection.meet(answers, memory).await.map(|()| connection)
        });
        let mut connection = as_stranger.keep(meeting).await.ok_or_else(displaced)??;
        drop(as_stranger);
        let place = nodes.enter(address, 1);
        place.keep(Box::pin(connection.serve(answers, memory))).await.ok_or_else(displaced)?
    }
}

/// Tells a client that nothing is served for it here, which it reports in words of its own.
pub(super) fn api_versions(mut header: RequestHeader) -> BytesMut {
    WARNINGS.warn(format_args!("a client has come to the controller listener, which is for nodes"));
    let versions = ApiKey::ApiVersions.versions();
    let (min_version, max_version) = (*versions.start(), *versions.end());
    let api_keys =
        vec![ApiVersion { api_key: ApiKey::ApiVersions as i16, min_version, max_version }];
    let mut response = ApiVersionsResponse { api_keys, ..Default::default() };
    if !versions.contains(&header.version) {
        (header.version, response.error_code) = (0, ErrorCode::UNSUPPORTED_VERSION);
    }
    let mut out = BytesMut::new();
    header.encode_response(&response, &mut out);
    out
}
