//! The built-in source of tokens: OAuth's client credentials grant, or a file that holds one.

use std::fmt::Write;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::StatusCode;
use klamm_net::BoxFuture;
use klamm_protocol::Timestamp;
use serde_json::Value;

use super::{Failure, Token, TokenSource};
use crate::http::{Form, Location};
use crate::{ConfigError, Options, World, quoted};

const URL: &str = "sasl.oauthbearer.token.endpoint.url";
const ID: &str = "sasl.oauthbearer.client.credentials.client.id";
const SECRET: &str = "sasl.oauthbearer.client.credentials.client.secret";

pub(super) struct Endpoint {
    world: Arc<dyn World>,
    location: Location,
    /// None for a file.
    form: Option<Form>,
}

impl Endpoint {
    pub(super) fn new(
        world: &Arc<dyn World>,
        options: &Options,
        jaas: &Options,
    ) -> Result<Endpoint, ConfigError> {
        let url = options.get(URL).ok_or_else(|| {
            ConfigError(format!(
                "OAUTHBEARER needs {URL} or a token source, and makes no unsecured tokens"
            ))
        })?;
        // As in Java, the web server's `ssl.` settings are options of the login module.
        let authority = options.get("https.ca.location").map(|path| ("ssl.ca.location", path));
        let tls = authority.map_or_else(|| jaas.clone(), |pair| Options::from_iter([pair]));
        let location = Location::new(URL, url, &tls)?;
        let form = matches!(location, Location::Web { .. }).then(|| form(options, jaas));
        Ok(Endpoint { world: world.clone(), location, form: form.transpose()? })
    }

    async fn fetch(&self) -> Result<Token, Failure> {
        let (location, asked_at) = (&self.location, self.world.now());
        let no_token = |why: String| format!("there is no token to log in with: {why}");
        let fetched = location.fetch(&self.world, self.form.as_ref()).await;
        let (status, text) = fetched.map_err(|why| Failure::Passing(no_token(why)))?;
        if self.form.is_none() {
            let value = text.expose().trim().into();
            return Ok(Token { value, expiry: None, extensions: Vec::new() });
        }
        let answer: Value = serde_json::from_str(text.expose()).unwrap_or_default();
        if !status.is_success() {
            let words = ["error", "error_description"].iter().filter_map(|it| answer[it].as_str());
            let words: String = words.map(|words| format!(", {}", quoted(words))).collect();
            let why = no_token(format!("{location} answered {status}{words}"));
            let may_pass = status.is_server_error()
                || [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status);
            return Err(if may_pass { Failure::Passing(why) } else { Failure::refused(why) });
        }
        let value = answer["access_token"].as_str().ok_or_else(|| {
            Failure::refused(no_token(format!("the answer of {location} has no access_token")))
        })?;
        // Some providers send the number as text.
        let life = &answer["expires_in"];
        let seconds = life.as_i64().or_else(|| life.as_str()?.parse().ok());
        let expiry =
            seconds.map(|it| Timestamp(asked_at.0.saturating_add(it.saturating_mul(1000))));
        Ok(Token { value: value.into(), expiry, extensions: Vec::new() })
    }
}

impl TokenSource for Endpoint {
    fn token(&self) -> BoxFuture<'_, Result<Token, Failure>> {
        Box::pin(self.fetch())
    }
}

fn form(options: &Options, jaas: &Options) -> Result<Form, ConfigError> {
    let find = |java, librdkafka, option| {
        options.get(java).or(options.get(librdkafka)).or(jaas.get(option))
    };
    let id = find(ID, "sasl.oauthbearer.client.id", "clientId");
    let secret = find(SECRET, "sasl.oauthbearer.client.secret", "clientSecret");
    let (id, secret) =
        id.zip(secret).ok_or_else(|| ConfigError(format!("{URL} needs {ID} and {SECRET}")))?;
    let pair = match options.flag("sasl.oauthbearer.header.urlencode") {
        true => format!("{}:{}", encode(id), encode(secret)),
        false => format!("{id}:{secret}"),
    };
    let scope = options.get("sasl.oauthbearer.scope").or(jaas.get("scope"));
    let scope = scope.map(|scope| format!("&scope={}", encode(scope))).unwrap_or_default();
    Ok(Form {
        authorization: format!("Basic {}", STANDARD.encode(pair)).into(),
        body: format!("grant_type=client_credentials{scope}"),
    })
}

fn encode(text: &str) -> String {
    text.bytes().fold(String::new(), |mut encoded, byte| {
        match byte {
            b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'-' | b'.' | b'_' => {
                encoded.push(byte.into())
            }
            _ => _ = write!(encoded, "%{byte:02X}"),
        }
        encoded
    })
}
