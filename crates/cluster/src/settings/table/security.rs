//! Kafka's settings for TLS and SASL, and the security settings that Klamm cannot honour.

use super::any::{double, int, long, short};
use super::{boolean, list, text};
use crate::settings::{Key, Kind, Support};

/// Whether a name is about security, be it one of these, one of those for a single listener
/// (`listener.name.internal.ssl.client.auth`), or some other name in their families.
pub(in crate::settings) fn is_security_name(name: &str) -> bool {
    if let Some(key) = super::broker_key(name) {
        return key.support == Support::Security || key.per_listener;
    }
    let name = name.to_ascii_lowercase();
    let is_family = |word: &str| ["ssl", "sasl", "authorizer"].contains(&word);
    name.split(['.', '_', '-']).any(is_family) || keys().any(|key| name.ends_with(key.name))
}

pub(super) fn keys() -> impl Iterator<Item = Key> {
    let per_listener = [TLS, SASL, IDLE, REFUSED].into_iter().flatten();
    per_listener.map(|key| key.per_listener().hidden()).chain(OF_THE_NODE.iter().copied())
}

const OWN_CLASS: &str = "Only Kafka's own class is accepted, since its work is built in.";
const STORE_TYPE: &str =
    "JKS, PKCS12 or PEM. The file's content decides, and JKS itself is refused.";

#[rustfmt::skip]
const OF_THE_NODE: &[Key] = &[
    text("security.inter.broker.protocol").or("PLAINTEXT").hidden().acts("Chooses the listener that brokers use among themselves by its protocol's name, in place of inter.broker.listener.name."),
    text("sasl.mechanism.inter.broker.protocol").or("GSSAPI").per_listener().hidden().acts("How brokers log in to each other. GSSAPI (Kerberos) is refused."),
    text("sasl.mechanism.controller.protocol").or("GSSAPI").per_listener().hidden().acts("How nodes log in to controllers. GSSAPI (Kerberos) is refused."),
    text("alter.config.policy.class.name").security(),
    text("create.topic.policy.class.name").security(),
    long("delegation.token.expiry.check.interval.ms").or("3600000").security(),
    long("delegation.token.expiry.time.ms").or("86400000").security(),
    long("delegation.token.max.lifetime.ms").or("604800000").security(),
    text("delegation.token.secret.key").security(),
];

#[rustfmt::skip]
const TLS: &[Key] = &[
    text("ssl.keystore.location").acts("A PEM or PKCS#12 file with the node's key and certificates. It is read again when it changes."),
    text("ssl.keystore.password").secret().acts("Opens a PKCS#12 key store."),
    text("ssl.keystore.type").or("JKS").acts(STORE_TYPE),
    text("ssl.keystore.key").secret().acts("The key itself, in PEM."),
    text("ssl.keystore.certificate.chain").secret().acts("Its certificates, in PEM."),
    text("ssl.key.password").secret().acts("Opens an encrypted key in PEM."),
    text("ssl.truststore.location").acts("A PEM or PKCS#12 file of the authorities to trust. It is read again when it changes. Without one, the system's serve for other nodes, and none for clients."),
    text("ssl.truststore.password").secret().acts("Opens a PKCS#12 trust store."),
    text("ssl.truststore.type").or("JKS").acts(STORE_TYPE),
    text("ssl.truststore.certificates").secret().acts("The authorities themselves, in PEM."),
    text("ssl.client.auth").or("none").acts("Whether clients' certificates are required, requested or none. A SASL_SSL listener heeds only a setting of its own."),
    text("ssl.principal.mapping.rules").or("DEFAULT").acts("Makes a user's name of a certificate's subject, as in RULE:^CN=([^,]*).*$/$1/L,DEFAULT."),
    text("ssl.endpoint.identification.algorithm").or("https").acts("Empty turns off the check that another node's certificate is for its host."),
    list("ssl.enabled.protocols").or("TLSv1.2,TLSv1.3").acts("The versions of TLS. Older ones are never spoken."),
    list("ssl.cipher.suites").or("").acts("Narrows the cipher suites, by their standard names."),
    text("ssl.engine.factory.class").acts(OWN_CLASS),
    text("principal.builder.class").or("org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder").acts(OWN_CLASS),
    Key::new("connection.failed.authentication.delay.ms", Kind::Int(0, i32::MAX)).or("100").acts("How long a peer waits to hear that its login failed."),
];

#[rustfmt::skip]
const SASL: &[Key] = &[
    list("sasl.enabled.mechanisms").or("GSSAPI").acts("Any of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER. GSSAPI (Kerberos) is refused."),
    text("sasl.jaas.config").secret().acts("A login module's entry: user_NAME for each user of the settings, and username and password for the node itself."),
    super::long("connections.max.reauth.ms", 0).or("0").acts("How long a login lasts before the client must log in again. With 0, only a token's expiry ends it."),
    super::int("sasl.server.max.receive.size", 1).or("524288").acts("The largest request before a login."),
    text("sasl.oauthbearer.jwks.endpoint.url").acts("The https, http or file URL of the keys that sign tokens."),
    super::long("sasl.oauthbearer.jwks.endpoint.refresh.ms", 0).or("3600000").acts("How old those keys may be before a login fetches them again."),
    text("sasl.oauthbearer.expected.issuer").acts("The issuer that a token must have."),
    list("sasl.oauthbearer.expected.audience").or("").acts("The audiences of which a token must have one."),
    boolean("sasl.oauthbearer.allow.unverified.issuer").or("false").acts("Whether the issuer may be left unset."),
    boolean("sasl.oauthbearer.allow.unverified.audience").or("false").acts("Whether the audiences may be left unset."),
    super::int("sasl.oauthbearer.clock.skew.seconds", 0).or("30").acts("How far a token's times may be off."),
    text("sasl.oauthbearer.sub.claim.name").or("sub").acts("The claim that names the user."),
    text("sasl.oauthbearer.token.endpoint.url").acts("Where the node gets its own tokens, to log in to other nodes."),
    text("sasl.oauthbearer.client.credentials.client.id").acts("The node's name there."),
    text("sasl.oauthbearer.client.credentials.client.secret").secret().acts("Its secret there."),
    text("sasl.oauthbearer.scope").acts("The scope that it asks for."),
    text("sasl.client.callback.handler.class").acts(OWN_CLASS),
    text("sasl.login.callback.handler.class").acts(OWN_CLASS),
    text("sasl.login.class").acts(OWN_CLASS),
    text("sasl.server.callback.handler.class").acts(OWN_CLASS),
    text("sasl.oauthbearer.jwt.retriever.class").or("org.apache.kafka.common.security.oauthbearer.DefaultJwtRetriever").acts(OWN_CLASS),
    text("sasl.oauthbearer.jwt.validator.class").or("org.apache.kafka.common.security.oauthbearer.DefaultJwtValidator").acts(OWN_CLASS),
];

/// Doing without these leaves nothing more open.
const IDLE: &[Key] = &[
    int("sasl.login.connect.timeout.ms"),
    int("sasl.login.read.timeout.ms"),
    short("sasl.login.refresh.buffer.seconds").or("300"),
    short("sasl.login.refresh.min.period.seconds").or("60"),
    double("sasl.login.refresh.window.factor").or("0.8"),
    double("sasl.login.refresh.window.jitter").or("0.05"),
    long("sasl.login.retry.backoff.max.ms").or("10000"),
    long("sasl.login.retry.backoff.ms").or("100"),
    long("sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms").or("10000"),
    long("sasl.oauthbearer.jwks.endpoint.retry.backoff.ms").or("100"),
    text("sasl.oauthbearer.scope.claim.name").or("scope"),
    boolean("ssl.allow.dn.changes").or("false"),
    boolean("ssl.allow.san.changes").or("false"),
    text("ssl.keymanager.algorithm").or("SunX509"),
    text("ssl.protocol").or("TLSv1.3"),
    text("ssl.secure.random.implementation"),
    text("ssl.trustmanager.algorithm").or("PKIX"),
];

const REFUSED: &[Key] = &[
    text("sasl.kerberos.kinit.cmd").or("/usr/bin/kinit").security(),
    long("sasl.kerberos.min.time.before.relogin").or("60000").security(),
    list("sasl.kerberos.principal.to.local.rules").or("DEFAULT").security(),
    text("sasl.kerberos.service.name").security(),
    double("sasl.kerberos.ticket.renew.jitter").or("0.05").security(),
    double("sasl.kerberos.ticket.renew.window.factor").or("0.8").security(),
    text("sasl.oauthbearer.assertion.algorithm").or("RS256").security(),
    text("sasl.oauthbearer.assertion.claim.aud").security(),
    int("sasl.oauthbearer.assertion.claim.exp.seconds").or("300").security(),
    text("sasl.oauthbearer.assertion.claim.iss").security(),
    boolean("sasl.oauthbearer.assertion.claim.jti.include").or("false").security(),
    int("sasl.oauthbearer.assertion.claim.nbf.seconds").or("60").security(),
    text("sasl.oauthbearer.assertion.claim.sub").security(),
    text("sasl.oauthbearer.assertion.file").security(),
    text("sasl.oauthbearer.assertion.private.key.file").security(),
    text("sasl.oauthbearer.assertion.private.key.passphrase").security(),
    text("sasl.oauthbearer.assertion.template.file").security(),
    text("security.providers").security(),
    text("ssl.provider").security(),
];
