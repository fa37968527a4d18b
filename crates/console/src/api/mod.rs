//! The calls that the pages make: `POST /api/NAME`, with JSON both ways. They are not promised, and
//! change with the pages. `assets/types.d.ts` has the shapes of the replies.

mod actions;
mod brokers;
mod forms;
mod groups;
mod records;
mod scan;
mod topics;

use std::cell::RefCell;
use std::time::Duration;

use hyper::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::link::Link;
use crate::problem::{Problem, Result};
use crate::sessions::Sessions;
use crate::{Cluster, Options};

/// Each has a thread. Others wait.
const MAX_SIGN_INS: usize = 4;
const MAX_CREDENTIAL_BYTES: usize = 64 << 10;
/// Each holds fetched records. Others wait.
const MAX_SCANS: usize = 4;
const DEADLINE: Duration = Duration::from_secs(60);

pub(crate) struct Api {
    pub(crate) options: Options,
    pub(crate) sessions: Sessions,
    cluster: Cluster,
    /// The token of the one session that all visitors share, where nobody signs in.
    shared: RefCell<String>,
    sign_ins: Semaphore,
    scans: Semaphore,
}

impl Api {
    pub(crate) fn new(cluster: Cluster, options: Options) -> Api {
        let (sign_ins, scans) = (Semaphore::new(MAX_SIGN_INS), Semaphore::new(MAX_SCANS));
        let (sessions, shared) = Default::default();
        Api { options, sessions, cluster, shared, sign_ins, scans }
    }

    pub(crate) async fn call(&self, name: &str, token: Option<&str>, body: &[u8]) -> Result {
        let answer = timeout(DEADLINE, self.answer(name, token.unwrap_or_default(), body)).await;
        let why = "the cluster did not answer within a minute; a change may have been made even so";
        answer.unwrap_or_else(|_| Err(Problem::new(StatusCode::GATEWAY_TIMEOUT, why)))
    }

    async fn answer(&self, name: &str, token: &str, body: &[u8]) -> Result {
        match name {
            "session" => Ok(self.describe(token)),
            "sign-in" => self.sign_in(body).await,
            "sign-out" => {
                self.sessions.end(token);
                Ok(json!({}))
            }
            _ if self.cluster.is_secured() => {
                let answer = self.look(&*self.sessions.link(token)?, name, body).await;
                if answer.as_ref().is_err_and(|it| it.status == StatusCode::UNAUTHORIZED) {
                    self.sessions.end(token);
                }
                answer
            }
            _ => {
                if self.sessions.name(&self.shared.borrow()).is_none() {
                    self.shared.replace(self.sessions.begin(self.cluster.anonymous())?);
                }
                let link = self.sessions.link(&self.shared.borrow())?;
                self.look(&link, name, body).await
            }
        }
    }

    /// Any call that is not listed here counts as a change.
    async fn look(&self, link: &Link, name: &str, body: &[u8]) -> Result {
        match name {
            "overview" => topics::overview(link, parse(body)?).await,
            "topic" => topics::topic(link, parse(body)?).await,
            "settings" => topics::settings(link, parse(body)?).await,
            "brokers" => brokers::list(link).await,
            "replicas" => brokers::replicas(link, parse(body)?).await,
            "groups" => groups::list(link, parse(body)?).await,
            "group" => groups::group(link, parse(body)?).await,
            "preview-reset" => actions::preview_reset(link, parse(body)?).await,
            "records" => self.scanning(records::list(link, parse(body)?)).await,
            "record" => self.scanning(records::one(link, parse(body)?)).await,
            _ if self.options.is_read_only => Err(Problem::forbidden("this console is read-only")),
            "create-topic" => actions::create_topic(link, parse(body)?).await,
            "send" => actions::send(link, parse(body)?).await,
            "reset" => actions::reset(link, parse(body)?).await,
            "replay" => self.scanning(actions::replay(link, parse(body)?)).await,
            _ => Err(Problem::missing("there is no such call")),
        }
    }

    async fn scanning(&self, scan: impl Future<Output = Result>) -> Result {
        let _turn = self.scans.acquire().await;
        scan.await
    }

    fn describe(&self, token: &str) -> serde_json::Value {
        json!({
            "version": env!("CARGO_PKG_VERSION"),
            "read_only": self.options.is_read_only,
            "secured": self.cluster.is_secured(),
            "tls": self.cluster.has_tls,
            "mechanisms": self.cluster.mechanisms,
            "user": self.sessions.name(token),
        })
    }

    async fn sign_in(&self, body: &[u8]) -> Result {
        if !self.cluster.is_secured() {
            return Err(Problem::invalid("this cluster has no logins"));
        }
        if body.len() > MAX_CREDENTIAL_BYTES {
            return Err(Problem::invalid("credentials may have up to 64 KiB"));
        }
        let identity = self.cluster.identity(parse(body)?)?;
        let _turn = self.sign_ins.acquire().await;
        identity.builder.clone().connect().await?;
        Ok(json!({ "token": self.sessions.begin(identity)? }))
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body)
        .map_err(|why| Problem::invalid(format!("the call is wrong: {why}")))
}
