//! How the cluster is reached, and as whom.

use klamm_client::config::Properties;
use klamm_client::{BearerToken, Client, ClientBuilder, Error, ErrorKind};
use klamm_operations::replay;
use serde::Deserialize;
use tracing::subscriber::{NoSubscriber, with_default};

use crate::problem::{Problem, Result};

/// The settings that say where the cluster is and how to trust it. Only these are taken over, so no
/// password, key or token of the command's or the broker's can come to serve a visitor.
const WAY_THERE: [&str; 16] = [
    "bootstrap.servers",
    "client.id",
    "security.protocol",
    "socket.connection.setup.timeout.ms",
    "socket.connection.setup.timeout.max.ms",
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.cipher.suites",
    "ssl.enabled.protocols",
    "ssl.endpoint.identification.algorithm",
    "ssl.truststore.certificates",
    "ssl.truststore.location",
    "ssl.truststore.password",
    "ssl.truststore.type",
    "compression.type",
    "max.request.size",
];

/// A person is waiting, and each call ends before its connection does.
const DEFAULTS: [(&str, &str); 6] = [
    ("client.id", "klamm-console"),
    ("default.api.timeout.ms", "20000"),
    ("request.timeout.ms", "20000"),
    ("max.block.ms", "20000"),
    ("delivery.timeout.ms", "30000"),
    ("linger.ms", "0"),
];

const MECHANISMS: [&str; 4] = ["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", "OAUTHBEARER"];

/// The way to a cluster, without anybody's credentials.
#[derive(Clone, Debug)]
pub struct Cluster {
    properties: Properties,
    pub(crate) has_tls: bool,
    /// Empty without SASL.
    pub(crate) mechanisms: Vec<&'static str>,
}

/// What a visitor signs in with. It has no `Debug`, since it is secret.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Credentials {
    mechanism: String,
    user: String,
    password: String,
    token: String,
    /// A key and its certificates, in PEM.
    certificate: String,
    key_password: String,
}

/// Who a session's calls are made as.
pub(crate) struct Identity {
    pub(crate) builder: ClientBuilder,
    /// What the page calls them.
    pub(crate) name: String,
    /// The same for all sessions of one user.
    pub(crate) owner: String,
}

impl Cluster {
    /// Takes what it needs from a client's settings. `sasl.mechanism` may list several.
    pub fn new(settings: &Properties) -> std::result::Result<Cluster, Error> {
        let mut properties = Properties::from(DEFAULTS);
        properties.extend(WAY_THERE.iter().filter_map(|name| Some((name, settings.get(name)?))));
        replay::add_defaults(&mut properties);
        let protocol = settings.get("security.protocol").unwrap_or("PLAINTEXT").to_uppercase();
        let (has_sasl, transport) = match protocol.strip_prefix("SASL_") {
            Some(transport) => (true, transport),
            None => (false, &*protocol),
        };
        // This finds misspelt names. Its warnings about unused security settings would mislead.
        let plain = Client::with_properties(settings).set("security.protocol", "PLAINTEXT");
        with_default(NoSubscriber::new(), || plain.build())?;
        // A trust store that cannot be read should stop the start, and not each visitor.
        Client::with_properties(&properties).set("security.protocol", transport).build()?;

        let named = settings.get("sasl.mechanism").or(settings.get("sasl.mechanisms"));
        let is_named = |mechanism: &&str| {
            named.is_none_or(|all| {
                all.split(',').any(|it| it.trim().eq_ignore_ascii_case(mechanism))
            })
        };
        let mechanisms =
            Vec::from_iter(MECHANISMS.into_iter().filter(|it| has_sasl && is_named(it)));
        if has_sasl && mechanisms.is_empty() {
            let why = format!("sasl.mechanism must be one of {}", MECHANISMS.join(", "));
            return Err(Error::new(ErrorKind::Config, why));
        }
        Ok(Cluster { properties, has_tls: transport == "SSL", mechanisms })
    }

    /// Whether visitors must sign in. Otherwise each is `User:ANONYMOUS`.
    pub fn is_secured(&self) -> bool {
        self.has_tls || !self.mechanisms.is_empty()
    }

    pub(crate) fn anonymous(&self) -> Identity {
        let builder = Client::with_properties(&self.properties);
        Identity { builder, name: "Anonymous".into(), owner: String::new() }
    }

    pub(crate) fn identity(&self, given: Credentials) -> Result<Identity> {
        let mut identity = self.anonymous();
        if self.has_tls && !given.certificate.trim().is_empty() {
            // These settings hold PEM itself. A visitor must never get to name a file.
            let builder = identity.builder.set("ssl.keystore.type", "PEM");
            let builder = builder.set("ssl.keystore.key", &given.certificate);
            let builder = builder.set("ssl.keystore.certificate.chain", &given.certificate);
            let builder = builder.set("ssl.key.password", given.key_password);
            identity = Identity { builder, name: "Certificate".into(), owner: given.certificate };
        }
        if self.mechanisms.is_empty() {
            return Ok(identity);
        }
        let module = match &*given.mechanism {
            other if !self.mechanisms.contains(&other) => {
                let offered = self.mechanisms.join(", ");
                return Err(Problem::invalid(format!("the mechanism must be one of {offered}")));
            }
            "OAUTHBEARER" => {
                let owner = given.token.trim().to_owned();
                let token = BearerToken::new(&owner);
                let builder =
                    identity.builder.token_source(move || std::future::ready(Ok(token.clone())));
                return Ok(Identity { builder, name: "Token".into(), owner });
            }
            "PLAIN" => "plain.PlainLoginModule",
            _ => "scram.ScramLoginModule",
        };
        let name = given.user.trim();
        if name.is_empty() || given.password.is_empty() {
            return Err(Problem::invalid("give a user and a password"));
        }
        // Unlike sasl.password, this keeps the spaces at a password's ends.
        let [user, password] =
            [name, &given.password].map(|text| text.replace('\\', "\\\\").replace('"', "\\\""));
        let entry = format!(
            "org.apache.kafka.common.security.{module} required username=\"{user}\" \
             password=\"{password}\";"
        );
        let builder = identity.builder.set("sasl.mechanism", &given.mechanism);
        let builder = builder.set("sasl.jaas.config", entry);
        Ok(Identity { builder, name: name.into(), owner: name.into() })
    }
}
