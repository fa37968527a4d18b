//! Keys and certificates as OpenSSL and Java's keytool write them.

use anyhow::{Context, Result, ensure};

use super::attempts::round_trip;
use super::site::{PASSWORD, Settings, borrowed, settings};
use super::{Rig, TOPIC};
use crate::interop::process::eventually;
use crate::peers::free_address;

/// Has every character and kind of attribute that Java writes in a way of its own.
const SUBJECT: &str = r"/DC=org/C=NZ/O=A,B\+C=D#/OU=x/CN=rsa/emailAddress=a@b.test";

pub(super) fn of_other_tools(rig: &Rig<'_>) -> Result<()> {
    let site = &rig.site;
    let keytool = format!("-J-XX:TieredStopAtLevel=1 -noprompt -storepass {PASSWORD}");
    for line in [
        // It signs itself, and says that it is an authority.
        format!(
            "openssl req -x509 -newkey rsa:2048 -nodes -keyout rsa.key -out rsa.crt -subj {SUBJECT} \
             -addext subjectAltName=IP:127.0.0.1"
        ),
        format!("openssl pkcs8 -topk8 -in rsa.key -out locked.key -passout pass:{PASSWORD}"),
        format!(
            "openssl pkcs12 -export -inkey rsa.key -in rsa.crt -out rsa.p12 -passout pass:{PASSWORD}"
        ),
        format!("keytool -importcert -file rsa.crt -keystore trusted.jks -storetype JKS {keytool}"),
    ] {
        site.make(&line)?;
    }

    // The user is whom Java takes the subject for, or the ACLs let nobody in.
    let subject =
        rig.host.run_class(rig.java, "clients.Subject", &[&site.path("rsa.crt")])?.ok()?;
    let (open, address) = (free_address()?, free_address()?);
    std::fs::copy(site.path("rsa.p12"), site.path("own.p12"))?;
    let broker = settings([
        ("listeners", &format!("PLAINTEXT://{open},SSL://{address}")),
        ("ssl.keystore.location", &site.path("own.p12")),
        ("ssl.keystore.password", PASSWORD),
        ("ssl.truststore.location", &site.path("rsa.crt")),
        ("ssl.client.auth", "required"),
        ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
        ("super.users", &format!("User:{}", subject.stdout.trim())),
    ]);
    let _broker = rig.klamm.start_at_listeners(&borrowed(&broker))?;
    let client = |trusted: &str| -> Settings {
        let mut all = settings([
            ("bootstrap.servers", &address.to_string()),
            ("security.protocol", "SSL"),
            ("ssl.key.location", &site.path("locked.key")),
            ("ssl.key.password", PASSWORD),
            ("ssl.certificate.location", &site.path("rsa.crt")),
            ("ssl.truststore.password", PASSWORD),
        ]);
        all.extend(
            (!trusted.is_empty()).then(|| ("ssl.truststore.location".into(), site.path(trusted))),
        );
        all
    };

    // The command that the refusal of JKS gives must work.
    let refused = rig.tool("topics --list", &client("trusted.jks"))?;
    let command =
        refused.stderr.split('`').nth(1).with_context(|| format!("no command in {refused}"))?;
    site.make(&format!("{} -srcstorepass {PASSWORD} {keytool}", command.replace('"', "")))?;
    let converted = client("trusted.p12");
    rig.tool(&format!("topics --create --topic {TOPIC}"), &converted)?.ok()?;
    let outcome = round_trip(rig, &converted, &converted)?;
    ensure!(outcome == "ok", "{outcome}");

    // Without a trust store, the system's roots decide.
    for (roots, words) in [("ca.pem", "not signed by a trusted authority"), ("rsa.crt", TOPIC)] {
        let mut list = super::tool(rig, "topics --list", &client(""));
        super::Output::of(list.env("SSL_CERT_FILE", site.path(roots)).env_remove("SSL_CERT_DIR"))?
            .says(words)?;
    }

    // The broker takes up a new certificate while it runs.
    std::fs::copy(site.path("broker.p12"), site.path("own.p12"))?;
    eventually(|| rig.tool("topics --list", &client("ca.pem"))?.says(TOPIC).map(drop))
}
