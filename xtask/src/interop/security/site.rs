//! Certificates, tokens and a provider of them, all made for this run, and brokers that use them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use klamm_security::fixtures::{AUDIENCE, Authority, ISSUER, Signer};
use serde_json::json;
use tempfile::TempDir;

use crate::peers::{free_address, run};

/// Of every user and store. No log may hold it.
pub(super) const PASSWORD: &str = "open-sesame";
pub(super) const PACKAGE: &str = "org.apache.kafka.common.security";
pub(super) const MECHANISMS: [&str; 4] = ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"];

/// Each listener's name, protocol and key store.
const LISTENERS: [(&str, &str, &str); 7] = [
    ("TLS", "SSL", "broker.p12"),
    ("MUTUAL", "SSL", "broker.p12"),
    ("EXPIRED", "SSL", "expired-broker.p12"),
    ("ELSEWHERE", "SSL", "elsewhere.p12"),
    ("LOGIN", "SASL_PLAINTEXT", ""),
    ("BOTH", "SASL_SSL", "broker.p12"),
    ("BRIEF", "SASL_PLAINTEXT", ""),
];

pub(super) type Settings = Vec<(String, String)>;

pub(super) fn settings<const N: usize>(pairs: [(&str, &str); N]) -> Settings {
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

pub(super) fn borrowed(settings: &Settings) -> Vec<(&str, &str)> {
    settings.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect()
}

pub(super) struct Site {
    folder: TempDir,
    provider: Arc<Provider>,
    pub(super) token_url: String,
    pub(super) keys_url: String,
}

/// The addresses of one broker's secured listeners.
pub(super) struct Doors(Vec<SocketAddr>);

impl Doors {
    /// The address and the protocol.
    pub(super) fn of(&self, listener: &str) -> (SocketAddr, &'static str) {
        let at = LISTENERS.iter().position(|it| it.0 == listener).expect("it is in the list");
        (self.0[at], LISTENERS[at].1)
    }
}

impl Site {
    pub(super) fn new() -> Result<Site> {
        let (folder, root) = (tempfile::tempdir()?, Authority::new("root"));
        let write = |name: &str, content: &[u8]| std::fs::write(folder.path().join(name), content);
        write("ca.pem", root.pem().as_bytes())?;
        let here = ["127.0.0.1"];
        for (name, identity) in [
            ("broker", root.issue("broker", &here)),
            ("expired-broker", root.issue_expired("broker", &here)),
            ("elsewhere", root.issue("broker", &["elsewhere.test"])),
            ("ann", root.issue("ann", &[])),
            ("expired-ann", root.issue_expired("ann", &[])),
        ] {
            write(&format!("{name}.pem"), identity.pem().as_bytes())?;
            write(&format!("{name}.p12"), &identity.pkcs12(PASSWORD))?;
        }
        let provider = Arc::new(Provider::new(folder.path())?);
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let [token_url, keys_url] = ["token", "keys"].map(|path| {
            Ok::<_, std::io::Error>(format!("http://{}/{path}", listener.local_addr()?))
        });
        let serving = provider.clone();
        // It ends with the process.
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|it| drop(serving.answer(it)))
        });
        Ok(Site { folder, provider, token_url: token_url?, keys_url: keys_url? })
    }

    pub(super) fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    /// Runs `openssl` or `keytool` among the files. `line` is split at spaces.
    pub(super) fn make(&self, line: &str) -> Result<String> {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().context("no command")?);
        run(command.args(words).current_dir(self.folder.path()))
    }

    pub(super) fn token(&self, client: &str) -> Result<String> {
        self.provider.token(client)
    }

    /// Java asks only the URLs that this allows.
    pub(super) fn jvm_flag(&self) -> String {
        let Site { token_url, keys_url, .. } = self;
        format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={token_url},{keys_url}")
    }

    /// The same for both kinds of broker, which also listen in plain text at `open`.
    pub(super) fn broker(
        &self,
        open: SocketAddr,
        controller: SocketAddr,
    ) -> Result<(Settings, Doors)> {
        let doors = Doors(LISTENERS.iter().map(|_| free_address()).collect::<Result<_>>()?);
        let each = LISTENERS.iter().zip(&doors.0).map(|((name, ..), at)| format!(",{name}://{at}"));
        let advertised = format!("PLAINTEXT://{open}{}", each.collect::<String>());
        let protocols = LISTENERS.map(|(name, protocol, _)| format!(",{name}:{protocol}")).concat();
        let mut all = settings([
            ("listeners", &format!("{advertised},CONTROLLER://{controller}")),
            ("advertised.listeners", &advertised),
            ("controller.quorum.voters", &format!("1@{controller}")),
            (
                "listener.security.protocol.map",
                &format!("PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT{protocols}"),
            ),
            ("ssl.keystore.type", "PKCS12"),
            ("ssl.keystore.password", PASSWORD),
            ("ssl.truststore.type", "PEM"),
            ("ssl.truststore.location", &self.path("ca.pem")),
            ("listener.name.mutual.ssl.client.auth", "required"),
            ("listener.name.login.sasl.enabled.mechanisms", &MECHANISMS.join(",")),
            ("listener.name.both.sasl.enabled.mechanisms", &MECHANISMS.join(",")),
            ("listener.name.brief.sasl.enabled.mechanisms", "PLAIN"),
            ("listener.name.brief.plain.connections.max.reauth.ms", "2000"),
        ]);
        all.extend(self.token_checks());
        for (name, protocol, store) in LISTENERS {
            let mut set = |key: &str, value: String| {
                all.push((format!("listener.name.{}.{key}", name.to_lowercase()), value));
            };
            if protocol.ends_with("SSL") {
                set("ssl.keystore.location", self.path(store));
            }
            if protocol.starts_with("SASL") {
                let users = format!("user_ann=\"{PASSWORD}\" user_bob=\"{PASSWORD}\"");
                set("plain.sasl.jaas.config", entry("PLAIN", &users));
                for mechanism in &MECHANISMS[1..] {
                    set(
                        &format!("{}.sasl.jaas.config", mechanism.to_lowercase()),
                        entry(mechanism, ""),
                    );
                }
                let validator =
                    format!("{PACKAGE}.oauthbearer.OAuthBearerValidatorCallbackHandler");
                set("oauthbearer.sasl.server.callback.handler.class", validator);
            }
        }
        Ok((all, doors))
    }

    pub(super) fn token_checks(&self) -> Settings {
        settings([
            ("sasl.oauthbearer.jwks.endpoint.url", &self.keys_url),
            ("sasl.oauthbearer.expected.issuer", ISSUER),
            ("sasl.oauthbearer.expected.audience", AUDIENCE),
        ])
    }
}

/// A value for `sasl.jaas.config`.
pub(super) fn entry(mechanism: &str, options: &str) -> String {
    let module = match mechanism {
        "PLAIN" => "plain.PlainLoginModule",
        "OAUTHBEARER" => "oauthbearer.OAuthBearerLoginModule",
        _ => "scram.ScramLoginModule",
    };
    format!("{PACKAGE}.{module} required {options};")
}

/// Gives tokens that are signed by RSA, as most providers' are. OpenSSL does the signing.
struct Provider {
    key: String,
    key_set: String,
}

impl Provider {
    fn new(folder: &Path) -> Result<Provider> {
        let key = folder.join("provider.key").display().to_string();
        run(Command::new("openssl").args(["genrsa", "-out", &key, "2048"]))?;
        let modulus =
            run(Command::new("openssl").args(["rsa", "-noout", "-modulus", "-in", &key]))?;
        let hex = modulus.trim().trim_start_matches("Modulus=");
        let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16));
        let modulus = URL_SAFE_NO_PAD.encode(bytes.collect::<Result<Vec<_>, _>>()?);
        let public = json!({"kty": "RSA", "kid": "one", "use": "sig", "n": modulus, "e": "AQAB"});
        Ok(Provider { key, key_set: json!({ "keys": [public] }).to_string() })
    }

    /// The client `stale` gets one that has expired, and `stray` one for another audience.
    fn token(&self, client: &str) -> Result<String> {
        let mut claims = Signer::claims(client, if client == "stale" { -600 } else { 3600 });
        if client == "stray" {
            claims["aud"] = "elsewhere".into();
        }
        let parts = [json!({"alg": "RS256", "kid": "one"}), claims];
        let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(signed.as_bytes())?;
        let mut sign = Command::new("openssl");
        let output =
            sign.args(["dgst", "-sha256", "-sign", &self.key]).arg(file.path()).output()?;
        Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(output.stdout)))
    }

    fn answer(&self, mut socket: TcpStream) -> Result<()> {
        let mut reader = BufReader::new(&socket);
        let head: Vec<_> =
            (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let header = |name: &str| {
            let pairs = head.iter().filter_map(|line| line.split_once(": "));
            pairs.into_iter().find(|it| it.0.eq_ignore_ascii_case(name)).map_or("", |it| it.1)
        };
        let mut form = String::new();
        reader.take(header("content-length").parse().unwrap_or(0)).read_to_string(&mut form)?;
        let pair = STANDARD.decode(header("authorization").trim_start_matches("Basic "))?;
        let (status, body) = match String::from_utf8(pair)?.split_once(':') {
            _ if head.first().is_some_and(|it| it.starts_with("GET /keys")) => {
                (200, self.key_set.clone())
            }
            Some((client, PASSWORD)) if form.contains("grant_type=client_credentials") => {
                (200, json!({"access_token": self.token(client)?, "expires_in": 3600}).to_string())
            }
            _ => (401, json!({"error": "invalid_client"}).to_string()),
        };
        let head = format!("content-type: application/json\r\ncontent-length: {}", body.len());
        Ok(socket.write_all(
            format!("HTTP/1.1 {status} -\r\n{head}\r\nconnection: close\r\n\r\n{body}").as_bytes(),
        )?)
    }
}
