//! Each way to connect, good or bad, in each client's settings.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::site::{Doors, MECHANISMS, PACKAGE, PASSWORD, Settings, Site, entry, settings};
use super::{Rig, TOPIC};
use crate::interop::client::Client;
use crate::interop::process::{Process, eventually};
use crate::interop::stage::PATIENT;
use crate::interop::tools::Output;
use crate::peers::{self, CHEAP_JVM};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Attempt {
    pub(super) listener: &'static str,
    /// The name of its files, if it shows one.
    pub(super) certificate: &'static str,
    /// The mechanism, the user or the provider's client, and the password.
    pub(super) login: Option<(&'static str, &'static str, &'static str)>,
    /// If it is to be refused, the error must have one of these, in any case.
    pub(super) refusal: &'static [&'static str],
}

pub(super) fn all() -> Vec<Attempt> {
    const WRONG: &[&str] = &["invalid username or password", "invalid credentials"];
    let at =
        |listener, certificate, refusal| Attempt { listener, certificate, login: None, refusal };
    let by = |listener, login, refusal| Attempt {
        listener,
        certificate: "",
        login: Some(login),
        refusal,
    };
    let mut all = vec![
        at("TLS", "", &[]),
        at("MUTUAL", "ann", &[]),
        at(
            "MUTUAL",
            "",
            &[
                "certificate required",
                "certificate_required",
                "requires a certificate",
                "wants one",
            ],
        ),
        at("MUTUAL", "expired-ann", &["expired", "not accept this end's certificate"]),
        at("EXPIRED", "", &["expired", "certificate verify failed"]),
        at(
            "ELSEWHERE",
            "",
            &[
                "another host",
                "subject alternative name",
                "any ip sans",
                "certificate verify failed",
            ],
        ),
        // franz-go takes the broker's reason for a message that it does not expect.
        by(
            "BOTH",
            ("OAUTHBEARER", "stale", PASSWORD),
            &["expir", "invalid_token", "unexpected data"],
        ),
        by(
            "BOTH",
            ("OAUTHBEARER", "stray", PASSWORD),
            &["audience", "invalid_token", "unexpected data"],
        ),
    ];
    for mechanism in MECHANISMS {
        all.extend(
            ["LOGIN", "BOTH"].map(|listener| by(listener, (mechanism, "ann", PASSWORD), &[])),
        );
    }
    all.extend(
        MECHANISMS[..3].iter().map(|&mechanism| by("BOTH", (mechanism, "ann", "guess"), WRONG)),
    );
    all
}

impl Attempt {
    pub(super) fn java(&self, site: &Site, doors: &Doors) -> Settings {
        let (mut all, has_tls) = self.start(doors);
        if has_tls {
            all.extend(settings([
                ("ssl.truststore.type", "PEM"),
                ("ssl.truststore.location", &site.path("ca.pem")),
            ]));
        }
        if !self.certificate.is_empty() {
            all.extend(settings([
                ("ssl.keystore.type", "PKCS12"),
                ("ssl.keystore.location", &site.path(&format!("{}.p12", self.certificate))),
                ("ssl.keystore.password", PASSWORD),
            ]));
        }
        all.extend(match self.login {
            Some((mechanism @ "OAUTHBEARER", id, secret)) => settings([
                (
                    "sasl.jaas.config",
                    &entry(mechanism, &format!("clientId=\"{id}\" clientSecret=\"{secret}\"")),
                ),
                (
                    "sasl.login.callback.handler.class",
                    &format!("{PACKAGE}.oauthbearer.OAuthBearerLoginCallbackHandler"),
                ),
                ("sasl.oauthbearer.token.endpoint.url", &site.token_url),
            ]),
            Some((mechanism, user, password)) => settings([(
                "sasl.jaas.config",
                &entry(mechanism, &format!("username='{user}' password='{password}'")),
            )]),
            None => Vec::new(),
        });
        all
    }

    fn librdkafka(&self, site: &Site, doors: &Doors) -> Settings {
        let (mut all, has_tls) = self.start(doors);
        if has_tls {
            all.extend(settings([("ssl.ca.location", &site.path("ca.pem"))]));
        }
        if !self.certificate.is_empty() {
            let path = site.path(&format!("{}.pem", self.certificate));
            all.extend(settings([
                ("ssl.certificate.location", &path),
                ("ssl.key.location", &path),
            ]));
        }
        all.extend(match self.login {
            Some(("OAUTHBEARER", id, secret)) => settings([
                ("sasl.oauthbearer.method", "oidc"),
                ("sasl.oauthbearer.client.id", id),
                ("sasl.oauthbearer.client.secret", secret),
                ("sasl.oauthbearer.token.endpoint.url", &site.token_url),
            ]),
            Some((_, user, password)) => {
                settings([("sasl.username", user), ("sasl.password", password)])
            }
            None => Vec::new(),
        });
        all
    }

    /// The settings that every client names alike, and whether there is TLS.
    fn start(&self, doors: &Doors) -> (Settings, bool) {
        let (address, protocol) = doors.of(self.listener);
        let mut all = settings([
            ("bootstrap.servers", &address.to_string()),
            ("security.protocol", protocol),
        ]);
        all.extend(self.login.into_iter().flat_map(|it| settings([("sasl.mechanism", it.0)])));
        (all, protocol.ends_with("SSL"))
    }

    /// `outcome` is `ok`, or `refused` and the error.
    fn check(&self, outcome: &str) -> Result<()> {
        let said = outcome.to_lowercase();
        let is_right = match self.refusal {
            [] => said == "ok",
            words => said.starts_with("refused") && words.iter().any(|it| said.contains(it)),
        };
        ensure!(is_right && !outcome.contains(PASSWORD), "{self:?}: {outcome}");
        Ok(())
    }
}

/// Goes through all of them, and names every one that came out wrong.
fn each(attempts: &[Attempt], mut outcome: impl FnMut(&Attempt) -> Result<String>) -> Result<()> {
    let faults =
        attempts.iter().filter_map(|it| outcome(it).and_then(|said| it.check(&said)).err());
    let faults = Vec::from_iter(faults.map(|fault| format!("{fault:#}")));
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

/// Has another's client make the attempts on Klamm. `args` go to its program.
pub(super) fn by_program(
    rig: &Rig<'_>,
    client: Client,
    attempts: &[Attempt],
    args: &[&str],
) -> Result<()> {
    let (site, doors) = (&rig.site, &rig.subject.doors);
    let mut command = match client {
        Client::Java => {
            rig.java.command_with(&[CHEAP_JVM, &[&site.jvm_flag()]].concat(), "clients.Login")
        }
        Client::FranzGo => Command::new(peers::go_program("login")?),
        _ => {
            let mut python = Command::new(peers::python()?);
            python.arg("-B").arg(crate::root().join("interop/python/confluent_login.py"));
            python
        }
    };
    let mut program = Process::spawn(client.name(), command.args(args))?;
    each(attempts, |attempt| {
        let mut all = match client {
            Client::Java => attempt.java(site, doors),
            _ => attempt.librdkafka(site, doors),
        };
        if let (Client::FranzGo, Some(("OAUTHBEARER", id, _))) = (client, attempt.login) {
            all.push(("token".into(), site.token(id)?));
        }
        let fields: String = all.iter().map(|(name, value)| format!("\t{name}={value}")).collect();
        let turn = program.stdout().len();
        program.write(&format!("{TOPIC}{fields}\n"))?;
        eventually(|| match program.stdout().get(turn) {
            Some(line) => Ok(Ok(line.clone())),
            None => program.ensure_running().err().map(Err).context("it has not answered"),
        })?
    })
}

/// An older librdkafka, whose SCRAM bends the standard.
pub(super) fn by_kcat(rig: &Rig<'_>) -> Result<()> {
    let mut attempts = all();
    attempts.retain(|it| it.refusal.is_empty() && it.login.is_none_or(|it| it.0 != "OAUTHBEARER"));
    each(&attempts, |attempt| {
        let mut kcat = Command::new("kcat");
        kcat.args(["-F", "/dev/null", "-L", "-m", "60", "-t", TOPIC]);
        for (name, value) in attempt.librdkafka(&rig.site, &rig.subject.doors) {
            kcat.arg("-X").arg(format!("{name}={value}"));
        }
        Output::of(&mut kcat)?.ok()?.says("partition 0, leader 1").map(|_| "ok".into())
    })
}

/// Klamm's tools, and so its client, with Java's names for the settings and with librdkafka's.
pub(super) fn by_klamm(rig: &Rig<'_>, doors: &Doors) -> Result<()> {
    let mut attempts = all();
    let login = Some(("OAUTHBEARER", "ann", "guess"));
    attempts.push(Attempt {
        listener: "BOTH",
        login,
        refusal: &["invalid_client"],
        ..Attempt::default()
    });
    each(&attempts, |attempt| {
        round_trip(rig, &attempt.java(&rig.site, doors), &attempt.librdkafka(&rig.site, doors))
    })
}

/// `klamm` with a line that is split at spaces, and these settings.
pub(super) fn tool(rig: &Rig<'_>, line: &str, settings: &Settings) -> Command {
    let mut command = rig.klamm.command();
    command.args(line.split_whitespace()).args(PATIENT);
    for (name, value) in settings {
        command.arg("--command-property").arg(format!("{name}={value}"));
    }
    command
}

/// Writes a record that fills many of TLS's frames, and reads it back.
pub(super) fn round_trip(rig: &Rig<'_>, writer: &Settings, reader: &Settings) -> Result<String> {
    let end = Output::of(&mut tool(rig, &format!("offsets --topic {TOPIC}"), reader))?;
    let Some(offset) = end.stdout.trim().strip_prefix(&format!("{TOPIC}:0:")) else {
        return Ok(format!("refused {}", end.stderr));
    };
    let value = format!("{offset}-").repeat(200_000 / offset.len());
    let mut produce = tool(rig, &format!("produce --topic {TOPIC}"), writer);
    Process::run("klamm", &mut produce, &format!("{value}\n"))?;
    let line = format!("consume --topic {TOPIC} --partition 0 --offset {offset} --max-messages 1");
    ensure!(
        Process::run("klamm", &mut tool(rig, &line, reader), "")? == [value],
        "another record came back"
    );
    Ok("ok".into())
}
