//! Keys and certificates, from settings or files. A file's format is told by its content.

use std::path::Path;
use std::sync::Arc;

use p12_keystore::{Certificate, Pkcs12Archive};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use super::files::Files;
use super::pem;
use crate::{ConfigError, Options, Secret, quoted};

pub(super) type Certificates = Vec<CertificateDer<'static>>;

/// Java's names first, and then librdkafka's. Of those that are set, the first counts.
const KEYS: [&str; 4] =
    ["ssl.keystore.key", "ssl.keystore.location", "ssl.key.pem", "ssl.key.location"];
const CHAINS: [&str; 4] = [
    "ssl.keystore.certificate.chain",
    "ssl.keystore.location",
    "ssl.certificate.pem",
    "ssl.certificate.location",
];
const TRUSTED: [&str; 4] =
    ["ssl.truststore.certificates", "ssl.truststore.location", "ssl.ca.pem", "ssl.ca.location"];

/// What one setting holds or names.
struct Store {
    /// The setting, and its file if it names one.
    origin: String,
    content: Content,
}

enum Content {
    Pem(Secret),
    Pkcs12(Pkcs12Archive),
    Der(CertificateDer<'static>),
}

impl Store {
    /// `kind` is `keystore` or `truststore`.
    fn open(
        options: &Options,
        files: &Files,
        kind: &str,
        setting: &str,
    ) -> Result<Store, ConfigError> {
        let format = options.get(&format!("ssl.{kind}.type")).unwrap_or("PEM");
        if !["JKS", "PKCS12", "PEM"].iter().any(|known| known.eq_ignore_ascii_case(format)) {
            let format = quoted(format);
            return Err(ConfigError(format!(
                "ssl.{kind}.type must be PEM or PKCS12, not {format}"
            )));
        }
        let value = options.get(setting).unwrap_or_default();
        let Some(read) = files.get(setting) else {
            return Ok(Store { origin: setting.into(), content: Content::Pem(value.into()) });
        };
        // Or the message would show a key.
        if value.contains("-----") {
            return Err(ConfigError(format!("{setting} must name a file, and holds PEM itself")));
        }
        let origin = format!("{setting} ({})", quoted(value));
        match read.and_then(|bytes| content(bytes, value, options, kind)) {
            Ok(content) => Ok(Store { origin, content }),
            Err(why) => Err(ConfigError(format!("cannot use {origin}: {why}"))),
        }
    }

    fn error(&self, why: impl std::fmt::Display) -> ConfigError {
        ConfigError(format!("cannot use {}: {why}", self.origin))
    }

    /// Never empty.
    fn certificates(&self) -> Result<Certificates, ConfigError> {
        let found = match &self.content {
            Content::Pem(text) => {
                pem::certificates(text.expose()).map_err(|why| self.error(why))?
            }
            Content::Pkcs12(archive) => archive.certs.iter().map(|bag| der(&bag.cert)).collect(),
            Content::Der(certificate) => vec![certificate.clone()],
        };
        if found.is_empty() { Err(self.error("it holds no certificate")) } else { Ok(found) }
    }

    /// The first key's certificate, and then each one's issuer.
    fn chain(&self) -> Result<Certificates, ConfigError> {
        let Content::Pkcs12(Pkcs12Archive { keys, certs, .. }) = &self.content else {
            return self.certificates();
        };
        let id = keys.first().and_then(|key| key.local_key_id.as_ref()).map(|id| &id.0);
        let own = certs.iter().find(|bag| id.is_some() && bag.local_key_id.as_ref() == id);
        let mut next = own.or(certs.first()).map(|bag| &bag.cert);
        let mut chain = Vec::new();
        while let Some(certificate) = next.filter(|it| !chain.contains(&der(it))) {
            chain.push(der(certificate));
            let issuer = certs.iter().find(|bag| bag.cert.subject() == certificate.issuer());
            next = issuer.map(|bag| &bag.cert);
        }
        if chain.is_empty() { self.certificates() } else { Ok(chain) }
    }

    fn key(&self, password: Option<&str>) -> Result<PrivateKeyDer<'static>, ConfigError> {
        let found = match &self.content {
            Content::Pem(text) => {
                pem::key(text.expose(), password).map_err(|why| self.error(why))?
            }
            Content::Pkcs12(archive) => archive
                .keys
                .first()
                .map(|bag| PrivateKeyDer::Pkcs8(bag.key.as_der().to_vec().into())),
            Content::Der(_) => None,
        };
        found.ok_or_else(|| self.error("it holds no private key"))
    }
}

fn der(certificate: &Certificate) -> CertificateDer<'static> {
    certificate.as_der().to_vec().into()
}

fn content(bytes: &[u8], path: &str, options: &Options, kind: &str) -> Result<Content, String> {
    if bytes.trim_ascii().is_empty() {
        return Err("it is empty".into());
    }
    if let [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, ..] = bytes {
        let new = Path::new(path).with_extension("p12");
        return Err(format!(
            "it is in Java's JKS format. Convert it with `keytool -importkeystore -srckeystore \
             {path:?} -destkeystore {new:?} -deststoretype PKCS12`"
        ));
    }
    if let Some(text) = klamm_properties::decode(bytes).filter(|text| text.contains("-----BEGIN "))
    {
        return Ok(Content::Pem(text.into()));
    }
    if x509_parser::parse_x509_certificate(bytes).is_ok() {
        return Ok(Content::Der(bytes.to_vec().into()));
    }
    let setting = format!("ssl.{kind}.password");
    let password = options.get(&setting);
    Pkcs12Archive::from_pkcs12(bytes, password.unwrap_or_default()).map(Content::Pkcs12).map_err(
        |cause| match cause {
            p12_keystore::error::Error::MacError(_) if password.is_none() => {
                format!("it needs {setting}")
            }
            p12_keystore::error::Error::MacError(_) => format!("{setting} does not open it"),
            other => format!("it is neither PEM nor PKCS#12 that can be read ({other})"),
        },
    )
}

/// This end's certificates and key, if it has any.
pub(super) fn identity(
    options: &Options,
    files: &Files,
    provider: &CryptoProvider,
) -> Result<Option<Arc<SingleCertAndKey>>, ConfigError> {
    let first = |names: [&'static str; 4]| names.into_iter().find(|it| options.get(it).is_some());
    let (key, chain) = match (first(KEYS), first(CHAINS)) {
        (None, None) => return Ok(None),
        (Some(key), Some(chain)) => (key, chain),
        (Some(key), None) => return Err(ConfigError(format!("{key} needs its certificate too"))),
        (None, Some(chain)) => return Err(ConfigError(format!("{chain} needs its key too"))),
    };
    let keys = Store::open(options, files, "keystore", key)?;
    let apart =
        (key != chain).then(|| Store::open(options, files, "keystore", chain)).transpose()?;
    let key = keys.key(options.get("ssl.key.password"))?;
    let chain = apart.as_ref().unwrap_or(&keys).chain()?;
    let certified = CertifiedKey::from_der(chain, key, provider).map_err(|cause| match cause {
        rustls::Error::InconsistentKeys(_) => keys.error("the key is not the first certificate's"),
        rustls::Error::InvalidCertificate(_) => {
            keys.error(super::refusal(&std::io::Error::other(cause)).unwrap_or_default())
        }
        _ => keys.error("the key must be RSA of 2048 bits or more, P-256, P-384 or Ed25519"),
    })?;
    Ok(Some(Arc::new(certified.into())))
}

/// The certificates that the settings trust, if they name any.
pub(super) fn trusted(
    options: &Options,
    files: &Files,
) -> Result<Option<Certificates>, ConfigError> {
    let Some(setting) = TRUSTED.into_iter().find(|it| options.get(it).is_some()) else {
        return Ok(None);
    };
    match options.get(setting).filter(|_| setting == "ssl.ca.location") {
        Some("probe") => Ok(None),
        Some(path) if Path::new(path).is_dir() => {
            Ok(Some(rustls_native_certs::load_certs_from_paths(None, Some(Path::new(path))).certs))
        }
        _ => Store::open(options, files, "truststore", setting)?.certificates().map(Some),
    }
}

pub(super) fn system_roots() -> Result<Certificates, ConfigError> {
    let roots = rustls_native_certs::load_native_certs().certs;
    if roots.is_empty() {
        let why = "this system trusts no authority: install ca-certificates, or set \
                   ssl.truststore.location";
        return Err(ConfigError(why.into()));
    }
    Ok(roots)
}
