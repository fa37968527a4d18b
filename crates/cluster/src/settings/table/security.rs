//! Kafka's security settings. Klamm honours none of them, so setting one stops the start.

use super::any::{double, int, long, short};
use super::{boolean, list, text};
use crate::settings::{Key, Support};

/// Whether a name is about security, be it one of [`KEYS`], one of those for a single listener
/// (`listener.name.internal.ssl.client.auth`), or some other name in their families.
pub(in crate::settings) fn is_security_name(name: &str) -> bool {
    if let Some(key) = super::broker_key(name) {
        return key.support == Support::Security;
    }
    let name = name.to_ascii_lowercase();
    let is_family = |word: &str| ["ssl", "sasl", "authorizer"].contains(&word);
    name.split(['.', '_', '-']).any(is_family) || KEYS.iter().any(|key| name.ends_with(key.name))
}

pub(super) const KEYS: &[Key] = &[
    text("alter.config.policy.class.name").security(),
    long("connections.max.reauth.ms").or("0").security(),
    text("create.topic.policy.class.name").security(),
    long("delegation.token.expiry.check.interval.ms").or("3600000").security(),
    long("delegation.token.expiry.time.ms").or("86400000").security(),
    long("delegation.token.max.lifetime.ms").or("604800000").security(),
    text("delegation.token.secret.key").security(),
    text("principal.builder.class")
        .or("org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder")
        .security(),
    text("sasl.client.callback.handler.class").security(),
    list("sasl.enabled.mechanisms").or("GSSAPI").security(),
    text("sasl.jaas.config").security(),
    text("sasl.kerberos.kinit.cmd").or("/usr/bin/kinit").security(),
    long("sasl.kerberos.min.time.before.relogin").or("60000").security(),
    list("sasl.kerberos.principal.to.local.rules").or("DEFAULT").security(),
    text("sasl.kerberos.service.name").security(),
    double("sasl.kerberos.ticket.renew.jitter").or("0.05").security(),
    double("sasl.kerberos.ticket.renew.window.factor").or("0.8").security(),
    text("sasl.login.callback.handler.class").security(),
    text("sasl.login.class").security(),
    int("sasl.login.connect.timeout.ms").security(),
    int("sasl.login.read.timeout.ms").security(),
    short("sasl.login.refresh.buffer.seconds").or("300").security(),
    short("sasl.login.refresh.min.period.seconds").or("60").security(),
    double("sasl.login.refresh.window.factor").or("0.8").security(),
    double("sasl.login.refresh.window.jitter").or("0.05").security(),
    long("sasl.login.retry.backoff.max.ms").or("10000").security(),
    long("sasl.login.retry.backoff.ms").or("100").security(),
    text("sasl.mechanism.controller.protocol").or("GSSAPI").security(),
    text("sasl.mechanism.inter.broker.protocol").or("GSSAPI").security(),
    boolean("sasl.oauthbearer.allow.unverified.audience").or("false").security(),
    boolean("sasl.oauthbearer.allow.unverified.issuer").or("false").security(),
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
    text("sasl.oauthbearer.client.credentials.client.id").security(),
    text("sasl.oauthbearer.client.credentials.client.secret").security(),
    int("sasl.oauthbearer.clock.skew.seconds").or("30").security(),
    list("sasl.oauthbearer.expected.audience").or("").security(),
    text("sasl.oauthbearer.expected.issuer").security(),
    long("sasl.oauthbearer.jwks.endpoint.refresh.ms").or("3600000").security(),
    long("sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms").or("10000").security(),
    long("sasl.oauthbearer.jwks.endpoint.retry.backoff.ms").or("100").security(),
    text("sasl.oauthbearer.jwks.endpoint.url").security(),
    text("sasl.oauthbearer.jwt.retriever.class")
        .or("org.apache.kafka.common.security.oauthbearer.DefaultJwtRetriever")
        .security(),
    text("sasl.oauthbearer.jwt.validator.class")
        .or("org.apache.kafka.common.security.oauthbearer.DefaultJwtValidator")
        .security(),
    text("sasl.oauthbearer.scope").security(),
    text("sasl.oauthbearer.scope.claim.name").or("scope").security(),
    text("sasl.oauthbearer.sub.claim.name").or("sub").security(),
    text("sasl.oauthbearer.token.endpoint.url").security(),
    text("sasl.server.callback.handler.class").security(),
    int("sasl.server.max.receive.size").or("524288").security(),
    text("security.inter.broker.protocol").or("PLAINTEXT").security(),
    text("security.providers").security(),
    boolean("ssl.allow.dn.changes").or("false").security(),
    boolean("ssl.allow.san.changes").or("false").security(),
    list("ssl.cipher.suites").or("").security(),
    text("ssl.client.auth").or("none").security(),
    list("ssl.enabled.protocols").or("TLSv1.2,TLSv1.3").security(),
    text("ssl.endpoint.identification.algorithm").or("https").security(),
    text("ssl.engine.factory.class").security(),
    text("ssl.key.password").security(),
    text("ssl.keymanager.algorithm").or("SunX509").security(),
    text("ssl.keystore.certificate.chain").security(),
    text("ssl.keystore.key").security(),
    text("ssl.keystore.location").security(),
    text("ssl.keystore.password").security(),
    text("ssl.keystore.type").or("JKS").security(),
    text("ssl.principal.mapping.rules").or("DEFAULT").security(),
    text("ssl.protocol").or("TLSv1.3").security(),
    text("ssl.provider").security(),
    text("ssl.secure.random.implementation").security(),
    text("ssl.trustmanager.algorithm").or("PKIX").security(),
    text("ssl.truststore.certificates").security(),
    text("ssl.truststore.location").security(),
    text("ssl.truststore.password").security(),
    text("ssl.truststore.type").or("JKS").security(),
];
