//! The settings of TLS and SASL.

use klamm_security::sasl::Mechanism;
use klamm_security::{ConfigError, Options, Protocol};

use super::table::Kind::{Bool, Choice, Secret, Text};
use super::table::{Setting, Support, acts, ignored, refused};
use super::values::Values;

const STORE_TYPE: &str =
    "`JKS`, `PKCS12` or `PEM`. The file's content decides, and JKS itself is refused.";
const OWN_CLASS: &str = "Only Kafka's own class is accepted, since its work is built in.";
const RENEWAL: &str = "A token is renewed when a login needs one and a fifth of its life is left.";
const ONE_TLS: &str = "TLS is by rustls.";
const NO_ASSERTIONS: &str = "Tokens are got with a client secret, or from a token source.";
const BROKERS: &str = "It is for brokers, which check tokens.";

#[rustfmt::skip]
pub(super) const SETTINGS: &[Setting] = &[
    acts("security.protocol", "PLAINTEXT", Choice(&["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]), "Whether connections have TLS, a login by SASL, or both. This and the settings below are the client's, and cannot differ for one producer or consumer."),
    acts("ssl.truststore.location", "", Text, "A PEM or PKCS#12 file of the authorities to trust, in place of the system's. It is read again when it changes."),
    acts("ssl.truststore.password", "", Secret, "Opens a PKCS#12 trust store."),
    acts("ssl.truststore.type", "JKS", Text, STORE_TYPE),
    acts("ssl.truststore.certificates", "", Secret, "The authorities themselves, in PEM."),
    acts("ssl.keystore.location", "", Text, "A PEM or PKCS#12 file with the client's key and certificates, for mutual TLS. It is read again when it changes."),
    acts("ssl.keystore.password", "", Secret, "Opens a PKCS#12 key store."),
    acts("ssl.keystore.type", "JKS", Text, STORE_TYPE),
    acts("ssl.keystore.key", "", Secret, "The key itself, in PEM."),
    acts("ssl.keystore.certificate.chain", "", Secret, "Its certificates, in PEM."),
    acts("ssl.key.password", "", Secret, "Opens an encrypted key in PEM."),
    acts("ssl.endpoint.identification.algorithm", "https", Text, "Empty or `none` turns off the check that a certificate is for the broker's host."),
    acts("ssl.enabled.protocols", "TLSv1.2,TLSv1.3", Text, "The versions of TLS. Older ones are never spoken."),
    acts("ssl.cipher.suites", "", Text, "Narrows the cipher suites, by their standard names."),
    acts("ssl.engine.factory.class", "", Text, OWN_CLASS),
    acts("ssl.ca.location", "", Text, "librdkafka's name for a file or directory of authorities."),
    acts("ssl.ca.pem", "", Secret, "librdkafka's name for the authorities themselves."),
    acts("ssl.certificate.location", "", Text, "librdkafka's name for a file of the client's certificates."),
    acts("ssl.certificate.pem", "", Secret, "librdkafka's name for those certificates themselves."),
    acts("ssl.key.location", "", Text, "librdkafka's name for the file of the client's key."),
    acts("ssl.key.pem", "", Secret, "librdkafka's name for that key itself."),
    acts("sasl.mechanism", "GSSAPI", Text, "`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512` or `OAUTHBEARER`. Kerberos, which is the default, is refused."),
    acts("sasl.mechanisms", "", Text, "librdkafka's name for the same."),
    acts("sasl.jaas.config", "", Secret, "The entry of Kafka's `PlainLoginModule`, `ScramLoginModule` or `OAuthBearerLoginModule`."),
    acts("sasl.username", "", Text, "librdkafka's name for the user, in place of that entry."),
    acts("sasl.password", "", Secret, "librdkafka's name for the password."),
    acts("sasl.oauthbearer.token.endpoint.url", "", Secret, "The web address that gives tokens for client credentials, or the `file:` that holds one."),
    acts("sasl.oauthbearer.client.credentials.client.id", "", Text, "The client's name there."),
    acts("sasl.oauthbearer.client.credentials.client.secret", "", Secret, "Its secret there."),
    acts("sasl.oauthbearer.scope", "", Text, "The scope to ask for."),
    acts("sasl.oauthbearer.header.urlencode", "false", Bool, "Whether the name and the secret are URL-encoded."),
    acts("sasl.oauthbearer.client.id", "", Text, "librdkafka's name for the client's name."),
    acts("sasl.oauthbearer.client.secret", "", Secret, "librdkafka's name for its secret."),
    acts("sasl.oauthbearer.extensions", "", Secret, "librdkafka's list of `name=value` to send with each token."),
    acts("https.ca.location", "", Text, "librdkafka's name for the authorities that the token endpoint is checked against."),
    acts("sasl.client.callback.handler.class", "", Text, OWN_CLASS),
    acts("sasl.login.callback.handler.class", "", Text, OWN_CLASS),
    acts("sasl.login.class", "", Text, OWN_CLASS),
    acts("sasl.oauthbearer.jwt.retriever.class", "", Text, OWN_CLASS),
    refused("enable.ssl.certificate.verification", "true", Bool, "Certificates are always verified: put the broker's own, or its authority's, in `ssl.ca.location`."),
    refused("ssl.crl.location", "", Text, "Revocation lists are not read."),
    refused("sasl.oauthbearer.assertion.file", "", Text, NO_ASSERTIONS),
    refused("sasl.oauthbearer.assertion.private.key.file", "", Text, NO_ASSERTIONS),
    ignored("sasl.oauthbearer.assertion.*", "", Text, NO_ASSERTIONS),
    ignored("sasl.oauthbearer.method", "oidc", Text, "The token endpoint is used whenever it is set."),
    ignored("sasl.oauthbearer.config", "", Secret, "No unsecured tokens are made."),
    ignored("sasl.oauthbearer.expected.*", "", Text, BROKERS),
    ignored("sasl.oauthbearer.jwks.*", "", Text, BROKERS),
    ignored("sasl.oauthbearer.sub.claim.name", "sub", Text, BROKERS),
    ignored("sasl.oauthbearer.scope.claim.name", "scope", Text, BROKERS),
    ignored("sasl.kerberos.*", "", Text, "Kerberos is not supported."),
    ignored("sasl.login.*", "", Text, RENEWAL),
    ignored("ssl.protocol", "TLSv1.3", Text, "Set `ssl.enabled.protocols`."),
    ignored("ssl.provider", "", Text, ONE_TLS),
    ignored("ssl.providers", "", Text, ONE_TLS),
    ignored("ssl.keymanager.algorithm", "SunX509", Text, ONE_TLS),
    ignored("ssl.trustmanager.algorithm", "PKIX", Text, ONE_TLS),
    ignored("security.providers", "", Text, ONE_TLS),
];

/// How connections are secured. `Debug` shows no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SecurityConfig {
    pub(crate) protocol: Protocol,
    pub(crate) options: Options,
}

impl SecurityConfig {
    pub(super) fn read(values: &Values<'_>) -> SecurityConfig {
        let acting = SETTINGS[1..].iter().filter(|setting| setting.support == Support::Acts);
        let given = acting.map(|setting| setting.name).filter(|name| values.is_set(name));
        SecurityConfig {
            protocol: Protocol::from_name(values.text("security.protocol"))
                .expect("the table has no other choice"),
            options: given.map(|name| (name, values.text(name))).collect(),
        }
    }

    pub(crate) fn mechanism(&self) -> Result<Mechanism, ConfigError> {
        let name = self.options.get("sasl.mechanism").or(self.options.get("sasl.mechanisms"));
        Mechanism::from_setting("sasl.mechanism", name)
    }
}
