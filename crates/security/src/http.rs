//! Where tokens and their keys come from: a file, or one request to a web server.

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http1;
use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST, USER_AGENT};
use hyper::{Method, Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use klamm_net::DialOptions;
use tokio::time::timeout;

use crate::tls::TlsClient;
use crate::world::{MAX_FILE_BYTES, read_file};
use crate::{ConfigError, Options, Secret, World};

/// For a whole request. It fits within the time that either end gives a login.
const TIMEOUT: Duration = Duration::from_secs(8);

/// A `file:`, `https:` or `http:` URL.
pub(crate) enum Location {
    File(PathBuf),
    Web { url: Uri, tls: Option<TlsClient> },
}

/// What to post, in place of a plain GET.
pub(crate) struct Form {
    pub(crate) authorization: Secret,
    pub(crate) body: String,
}

impl Location {
    /// Reads the value of `setting`. `tls` has the `ssl.` settings for a web server. Blocks.
    pub(crate) fn new(setting: &str, url: &str, tls: &Options) -> Result<Location, ConfigError> {
        if let Some(path) = url.strip_prefix("file://").or_else(|| url.strip_prefix("file:")) {
            return Ok(Location::File(path.replace("%20", " ").into()));
        }
        let is_plain = |url: &Uri| url.authority().is_some_and(|it| !it.as_str().contains('@'));
        let url = url.parse().ok().filter(is_plain);
        match url.as_ref().and_then(Uri::scheme_str).map(str::to_owned).zip(url) {
            Some((scheme, url)) if scheme == "https" => {
                Ok(Location::Web { url, tls: Some(TlsClient::new(tls)?) })
            }
            Some((scheme, url)) if scheme == "http" => {
                let host = host(&url);
                if host != "localhost" && !host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
                    tracing::warn!("{setting} is not https, so the network can read and forge it");
                }
                Ok(Location::Web { url, tls: None })
            }
            _ => Err(ConfigError(format!(
                "{setting} must be an https, http or file URL, without a user's name"
            ))),
        }
    }

    /// The status and the text. A file's status is 200. Safe to cancel.
    pub(crate) async fn fetch(
        &self,
        world: &Arc<dyn World>,
        form: Option<&Form>,
    ) -> Result<(StatusCode, Secret), String> {
        let text = |bytes: &[u8]| {
            let text = klamm_properties::decode(bytes).map(Secret::from);
            text.ok_or_else(|| format!("what {self} holds is not text"))
        };
        match self {
            Location::File(path) => {
                let path = path.clone();
                let read = world.blocking(move || read_file(&path)).await;
                let bytes = read.map_err(|cause| format!("cannot read {self}: {cause}"))?;
                Ok((StatusCode::OK, text(&bytes)?))
            }
            Location::Web { url, tls } => {
                let asked = timeout(TIMEOUT, ask(world, url, tls.as_ref(), form)).await;
                let asked = asked.map_err(|_| format!("{self} gave no answer in {TIMEOUT:?}"))?;
                let (status, body) =
                    asked.map_err(|cause| format!("cannot ask {self}: {cause}"))?;
                Ok((status, text(&body)?))
            }
        }
    }
}

async fn ask(
    world: &Arc<dyn World>,
    url: &Uri,
    tls: Option<&TlsClient>,
    form: Option<&Form>,
) -> Result<(StatusCode, Bytes), Box<dyn std::error::Error + Send + Sync>> {
    let port = url.port_u16().unwrap_or(if tls.is_some() { 443 } else { 80 });
    let mut socket = world.dialer().dial(host(url), port, DialOptions::default()).await?;
    if let Some(tls) = tls {
        socket = tls.connect(world, socket, host(url)).await?;
    }
    let mut request = Request::builder()
        .uri(url.path_and_query().map_or("/", |path| path.as_str()))
        .header(HOST, url.authority().map_or("", |authority| authority.as_str()))
        .header(USER_AGENT, "klamm")
        .header(ACCEPT, "application/json");
    if let Some(form) = form {
        request = request
            .method(Method::POST)
            .header(AUTHORIZATION, form.authorization.expose())
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    }
    let body = form.map(|form| Bytes::from(form.body.clone())).unwrap_or_default();
    let request = request.body(Full::new(body))?;
    let (mut sender, connection) = http1::handshake(TokioIo::new(socket)).await?;
    let mut exchange = pin!(async {
        let response = sender.send_request(request).await?;
        let status = response.status();
        Ok((status, Limited::new(response.into_body(), MAX_FILE_BYTES).collect().await?.to_bytes()))
    });
    tokio::select! {
        biased;
        answer = &mut exchange => return answer,
        _ = connection => {}
    }
    exchange.await
}

fn host(url: &Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
}

/// Without the query, which may hold a secret.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::File(path) => write!(f, "{path:?}"),
            Location::Web { url, .. } => {
                f.write_str(url.to_string().split('?').next().unwrap_or_default())
            }
        }
    }
}
