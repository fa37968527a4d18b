//! TLS by rustls. Sessions are never resumed, so each connection is judged by today's certificates.

mod explain;
mod files;
mod pem;
mod socket;
mod stores;
mod subject;
mod verify;

use std::sync::Arc;

use klamm_net::Socket;
use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::server::NoServerSessionStorage;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, ServerConfig, SupportedProtocolVersion};
use tokio_rustls::{TlsAcceptor, TlsConnector};

pub(crate) use self::explain::refusal;
use self::files::{Files, Reloading};
use self::socket::TlsSocket;
use self::verify::Verifier;
use crate::client::Failure;
use crate::{ConfigError, Options, World, quoted};

pub(crate) struct TlsClient(Reloading<ClientConfig>);

impl TlsClient {
    /// Blocks.
    pub(crate) fn new(options: &Options) -> Result<TlsClient, ConfigError> {
        Reloading::new(options, client_config).map(TlsClient)
    }

    pub(crate) async fn connect(
        &self,
        world: &Arc<dyn World>,
        socket: Box<dyn Socket>,
        host: &str,
    ) -> Result<Box<dyn Socket>, Failure> {
        let without_zone = host.split('%').next().unwrap_or_default().to_owned();
        let name = ServerName::try_from(without_zone)
            .map_err(|_| Failure::refused("no certificate can be for such a host name"))?;
        match TlsConnector::from(self.0.current(world).await).connect(name, socket).await {
            Ok(stream) => Ok(Box::new(TlsSocket::new(stream.into()))),
            Err(error) => Err(Failure::in_tls(&error).unwrap_or_else(|| {
                Failure::Passing(format!(
                    "it did not finish the TLS handshake, and may not speak TLS ({error})"
                ))
            })),
        }
    }
}

pub(crate) struct TlsServer(Reloading<ServerConfig>);

/// A failed handshake. The socket comes back, so that it can stay open until the alert is read.
pub(crate) struct Rejected {
    /// None if the peer simply left.
    pub(crate) why: Option<String>,
    pub(crate) socket: Box<dyn Socket>,
}

impl TlsServer {
    /// Blocks.
    pub(crate) fn new(
        options: &Options,
        asks_for_certificates: bool,
    ) -> Result<TlsServer, ConfigError> {
        let build = move |options: &Options, files: &Files| {
            server_config(options, files, asks_for_certificates)
        };
        Reloading::new(options, build).map(TlsServer)
    }

    /// Gives the subject of the client's certificate too, if it showed one.
    pub(crate) async fn accept(
        &self,
        world: &Arc<dyn World>,
        socket: Box<dyn Socket>,
    ) -> Result<(Box<dyn Socket>, Option<String>), Rejected> {
        let accepted = TlsAcceptor::from(self.0.current(world).await).accept(socket);
        let stream = accepted.into_fallible().await.map_err(|(error, socket)| {
            let why = refusal(&error).or_else(|| explain::nonsense(&error));
            Rejected { why, socket }
        })?;
        let shown = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let subject = shown.map(|certificate| subject::distinguished_name(certificate));
        let socket = Box::new(TlsSocket::new(stream.into()));
        match subject {
            Some(None) => {
                Err(Rejected { why: Some("its certificate has no subject".into()), socket })
            }
            _ => Ok((socket, subject.flatten())),
        }
    }
}

fn client_config(options: &Options, files: &Files) -> Result<ClientConfig, ConfigError> {
    const NAMES: &str = "ssl.endpoint.identification.algorithm";
    let checks_names = match options.given(NAMES).unwrap_or("https").to_ascii_lowercase().as_str() {
        "https" => true,
        "" | "none" => false,
        other => {
            return Err(ConfigError(format!(
                "{NAMES} must be https or empty, not {}",
                quoted(other)
            )));
        }
    };
    let provider = provider(options)?;
    let trusted = stores::trusted(options, files)?.map_or_else(stores::system_roots, Ok)?;
    let verifier = Verifier::new(trusted, &provider)?.of_servers(checks_names);
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions(options)?)
        .map_err(no_suites)?
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    let mut config = match stores::identity(options, files, &provider)? {
        Some(identity) => builder.with_client_cert_resolver(identity),
        None => builder.with_no_client_auth(),
    };
    config.resumption = Resumption::disabled();
    Ok(config)
}

fn server_config(
    options: &Options,
    files: &Files,
    asks_for_certificates: bool,
) -> Result<ServerConfig, ConfigError> {
    let provider = provider(options)?;
    let identity = stores::identity(options, files, &provider)?.ok_or_else(|| {
        ConfigError("TLS needs ssl.keystore.location, or ssl.keystore.key with its chain".into())
    })?;
    let builder = ServerConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions(options)?)
        .map_err(no_suites)?;
    let mode = options.get("ssl.client.auth").filter(|_| asks_for_certificates);
    let builder = match mode.unwrap_or("none").to_ascii_lowercase().as_str() {
        "none" => builder.with_no_client_auth(),
        mode @ ("required" | "requested") => {
            // The system's roots would let in anyone who can buy a certificate.
            let trusted = stores::trusted(options, files)?.ok_or_else(|| {
                ConfigError("ssl.client.auth needs ssl.truststore.location or .certificates".into())
            })?;
            let verifier = Verifier::new(trusted, &provider)?;
            builder.with_client_cert_verifier(verifier.of_clients(mode == "required", provider)?)
        }
        _ => return Err(ConfigError("ssl.client.auth must be required, requested or none".into())),
    };
    let mut config = builder.with_cert_resolver(identity);
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(config)
}

fn provider(options: &Options) -> Result<Arc<CryptoProvider>, ConfigError> {
    options.check_class("ssl.engine.factory.class", &["DefaultSslEngineFactory"])?;
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with cc alone")]
    let mut provider = rustls::crypto::ring::default_provider();
    let wanted = options.list("ssl.cipher.suites");
    provider.cipher_suites.retain(|suite| {
        let name = suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_");
        wanted.is_empty() || wanted.contains(&name.as_str())
    });
    Ok(Arc::new(provider))
}

fn versions(options: &Options) -> Result<Vec<&'static SupportedProtocolVersion>, ConfigError> {
    let wanted = options.list("ssl.enabled.protocols");
    let known = [("TLSv1.3", &TLS13), ("TLSv1.2", &TLS12)].into_iter();
    let known = known.filter(|(name, _)| wanted.is_empty() || wanted.contains(name));
    let versions: Vec<_> = known.map(|(_, version)| version).collect();
    if versions.is_empty() {
        return Err(ConfigError("ssl.enabled.protocols must have TLSv1.2 or TLSv1.3".into()));
    }
    Ok(versions)
}

fn no_suites(_: rustls::Error) -> ConfigError {
    ConfigError(
        "ssl.cipher.suites has none that is supported for ssl.enabled.protocols, such as \
         TLS_AES_256_GCM_SHA384 or TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"
            .into(),
    )
}
