//! The three pages, and the limits on those who ask for them.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::{ALLOW, CONTENT_TYPE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::TokioIo;
use klamm_net::{Listener, Socket};
use klamm_node::LogThrottle;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::Watched;

/// One more ends the oldest, so that idle ones cannot keep a health check out.
const MAX_CONNECTIONS: usize = 16;
/// A connection serves one request, and has this long to send it and to take the reply.
const DEADLINE: Duration = Duration::from_secs(30);
/// The request's line and headers. A body is never read.
const MAX_HEAD_BYTES: usize = 16 << 10;
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

const TEXT: &str = "text/plain; charset=utf-8";
const METRICS: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) async fn serve(mut listener: Box<dyn Listener>, watched: Arc<Watched>) {
    static TROUBLE: LogThrottle = LogThrottle::new();
    let (mut tasks, mut open) = (JoinSet::new(), VecDeque::new());
    loop {
        let accepted = listener.accept().await;
        while tasks.try_join_next().is_some() {}
        match accepted {
            Ok((socket, _)) => {
                open.push_back(tasks.spawn(converse(socket, watched.clone())));
                open.retain(|task| !task.is_finished());
                if open.len() > MAX_CONNECTIONS {
                    open.pop_front().expect("there are several").abort();
                }
            }
            Err(error) => {
                TROUBLE.warn(format_args!("http.listener cannot accept a connection: {error}"));
                sleep(ACCEPT_BACKOFF).await;
            }
        }
    }
}

async fn converse(socket: Box<dyn Socket>, watched: Arc<Watched>) {
    let service = service_fn(|request: hyper::Request<_>| {
        let (method, uri, watched) = (request.method().clone(), request.uri().clone(), &*watched);
        async move { Ok::<_, Infallible>(answer(watched, &method, uri.path()).await) }
    });
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(socket), service);
    // Whatever goes wrong is the peer's to see.
    drop(timeout(DEADLINE, connection).await);
}

async fn answer(watched: &Watched, method: &Method, path: &str) -> Response<String> {
    let verdict = |verdict: Result<(), &str>| match verdict {
        Ok(()) => (StatusCode::OK, TEXT, "ok\n".to_owned()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, TEXT, format!("{why}\n")),
    };
    let (status, content_type, body) = match path {
        _ if ![Method::GET, Method::HEAD].contains(method) => {
            (StatusCode::METHOD_NOT_ALLOWED, TEXT, "only GET and HEAD are served\n".to_owned())
        }
        "/healthz" => verdict(watched.health()),
        "/readyz" => verdict(watched.readiness()),
        "/metrics" => (StatusCode::OK, METRICS, watched.scraper.lock().await.scrape(watched).await),
        _ => (StatusCode::NOT_FOUND, TEXT, "try /metrics, /healthz or /readyz\n".to_owned()),
    };
    let head = Response::builder().status(status).header(CONTENT_TYPE, content_type);
    head.header(ALLOW, "GET, HEAD").body(body).expect("the headers are constants")
}
