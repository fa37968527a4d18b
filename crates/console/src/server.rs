//! HTTP: connections, the three routes, and the limits on both.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::CONTENT_TYPE;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::api::Api;
use crate::problem::{Problem, Result};
use crate::{Cluster, Options, assets, guard};

/// One more ends the oldest, so that idle ones cannot keep a visitor out.
const MAX_CONNECTIONS: usize = 128;
const MAX_HEAD_BYTES: usize = 32 << 10;
const MAX_BODY_BYTES: usize = 2 << 20;
const HEAD_DEADLINE: Duration = Duration::from_secs(30);
/// A connection serves one request, and has this long to send it and to take the reply.
const DEADLINE: Duration = Duration::from_secs(120);
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// Not a cookie, which a browser would also send to every other port of this host.
const SESSION: &str = "klamm-session";
const JSON: &str = "application/json";

/// On every reply. With trusted types required and none allowed, no script can turn text into HTML.
const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub(crate) async fn serve(listener: TcpListener, cluster: Cluster, options: Options) {
    let api = Rc::new(Api::new(cluster, options));
    tokio::join!(accept(listener, &api), api.sessions.sweep());
}

async fn accept(listener: TcpListener, api: &Rc<Api>) {
    let (mut tasks, mut open, mut is_failing) = (JoinSet::new(), VecDeque::new(), false);
    loop {
        let accepted = listener.accept().await;
        while tasks.try_join_next().is_some() {}
        let was_failing = std::mem::replace(&mut is_failing, accepted.is_err());
        match accepted {
            Ok((socket, _)) => {
                open.push_back(tasks.spawn_local(converse(socket, api.clone())));
                open.retain(|task| !task.is_finished());
                if open.len() > MAX_CONNECTIONS {
                    open.pop_front().expect("there are several").abort();
                }
            }
            Err(error) => {
                if !was_failing {
                    tracing::warn!("the console cannot accept a connection: {error}");
                }
                sleep(ACCEPT_BACKOFF).await;
            }
        }
    }
}

async fn converse(socket: TcpStream, api: Rc<Api>) {
    let api = &*api;
    let service = service_fn(|request| async move {
        let (status, media, body) = match answer(api, request).await {
            Ok((media, body)) => (StatusCode::OK, media, body),
            Err(Problem { status, message }) => {
                (status, JSON, json!({ "error": message }).to_string().into())
            }
        };
        let head = Response::builder().status(status).header(CONTENT_TYPE, media);
        let head = HEADERS.into_iter().fold(head, |head, (name, value)| head.header(name, value));
        Ok::<_, Infallible>(head.body(Full::new(body)).expect("the headers are constants"))
    });
    let connection = http1::Builder::new()
        .keep_alive(false)
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_DEADLINE)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(socket), service);
    // Whatever goes wrong is the peer's to see.
    drop(timeout(DEADLINE, connection).await);
}

async fn answer(api: &Api, request: Request<Incoming>) -> Result<(&'static str, Bytes)> {
    let (head, body) = request.into_parts();
    // Before any refusal: closing a socket with unread bytes can lose the reply.
    let body = read(body).await?;
    guard::check_host(&head.headers, &api.options.hosts)?;
    let wrong_method = |right: &str| Problem::new(StatusCode::METHOD_NOT_ALLOWED, right);
    if let Some(call) = head.uri.path().strip_prefix("/api/") {
        if head.method != Method::POST {
            return Err(wrong_method("a call must be a POST"));
        }
        guard::check_call(&head.headers)?;
        let reply = api.call(call, guard::header(&head.headers, SESSION), &body).await?;
        return Ok((JSON, reply.to_string().into()));
    }
    let found = assets::find(head.uri.path());
    let (media, content) = found.ok_or_else(|| Problem::missing("the console is at /"))?;
    if ![Method::GET, Method::HEAD].contains(&head.method) {
        return Err(wrong_method("a page is only for GET and HEAD"));
    }
    Ok((media, content.into()))
}

async fn read(body: Incoming) -> Result<Bytes> {
    let too_large =
        || Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "a request may have up to 2 MiB");
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    // It can also fail because the peer has gone, and then nobody reads the reason.
    Ok(Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(|_| too_large())?.to_bytes())
}
