//! Judging the other end's certificate: by rustls's rules, and two more that Java has.
//!
//! A certificate that is itself in the trust store needs no issuer, and one that lists no hosts is
//! for its common name.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore,
    SignatureScheme,
};

use super::stores::Certificates;
use super::subject::has_common_name;
use crate::ConfigError;

#[derive(Debug)]
pub(super) struct Verifier {
    trusted: Certificates,
    roots: Arc<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

#[derive(Debug)]
struct OfServers {
    verifier: Verifier,
    checks_names: bool,
}

#[derive(Debug)]
struct OfClients {
    verifier: Verifier,
    by_issuer: Arc<dyn ClientCertVerifier>,
    is_required: bool,
}

impl Verifier {
    pub(super) fn new(
        trusted: Certificates,
        provider: &CryptoProvider,
    ) -> Result<Verifier, ConfigError> {
        let mut roots = RootCertStore::empty();
        if let (0, _) = roots.add_parsable_certificates(trusted.iter().cloned()) {
            return Err(ConfigError("the trust store has no certificate that can be read".into()));
        }
        let algorithms = provider.signature_verification_algorithms;
        Ok(Verifier { trusted, roots: Arc::new(roots), algorithms })
    }

    pub(super) fn of_servers(self, checks_names: bool) -> Arc<dyn ServerCertVerifier> {
        Arc::new(OfServers { verifier: self, checks_names })
    }

    pub(super) fn of_clients(
        self,
        is_required: bool,
        provider: Arc<CryptoProvider>,
    ) -> Result<Arc<dyn ClientCertVerifier>, ConfigError> {
        let by_issuer = WebPkiClientVerifier::builder_with_provider(self.roots.clone(), provider)
            .build()
            .map_err(|cause| ConfigError(format!("cannot use the trust store: {cause}")))?;
        Ok(Arc::new(OfClients { verifier: self, by_issuer, is_required }))
    }

    /// Fails if the certificate is trusted itself, but not at this time.
    fn trusts_itself(
        &self,
        certificate: &CertificateDer<'_>,
        now: UnixTime,
    ) -> Result<bool, Error> {
        if !self.trusted.iter().any(|trusted| trusted[..] == certificate[..]) {
            return Ok(false);
        }
        let (_, parsed) = x509_parser::parse_x509_certificate(certificate)
            .map_err(|_| CertificateError::BadEncoding)?;
        let (validity, now) = (parsed.validity(), i64::try_from(now.as_secs()).unwrap_or(i64::MAX));
        if now < validity.not_before.timestamp() {
            Err(CertificateError::NotValidYet.into())
        } else if now > validity.not_after.timestamp() {
            Err(CertificateError::Expired.into())
        } else {
            Ok(true)
        }
    }
}

/// The methods that the two traits have in common.
macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls12_signature(message, certificate, signature, &self.verifier.algorithms)
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature(message, certificate, signature, &self.verifier.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.verifier.algorithms.supported_schemes()
        }
    };
}

impl ServerCertVerifier for OfServers {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Verifier { roots, algorithms, .. } = &self.verifier;
        let parsed = ParsedCertificate::try_from(certificate)?;
        if !self.verifier.trusts_itself(certificate, now)? {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                issuers,
                now,
                algorithms.all,
            )?;
        }
        let is_common_name =
            || matches!(name, ServerName::DnsName(it) if has_common_name(certificate, it.as_ref()));
        match verify_server_name(&parsed, name) {
            Err(error) if self.checks_names && !is_common_name() => Err(error),
            _ => Ok(ServerCertVerified::assertion()),
        }
    }

    verify_signatures!();
}

impl ClientCertVerifier for OfClients {
    fn client_auth_mandatory(&self) -> bool {
        self.is_required
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.by_issuer.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        if self.verifier.trusts_itself(certificate, now)? {
            return Ok(ClientCertVerified::assertion());
        }
        self.by_issuer.verify_client_cert(certificate, issuers, now)
    }

    verify_signatures!();
}
