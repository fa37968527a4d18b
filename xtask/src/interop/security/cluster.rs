//! Three nodes that authenticate each other, with every listener secured.

use anyhow::{Result, ensure};

use super::attempts::tool;
use super::site::{PASSWORD, borrowed, entry, settings};
use super::{Rig, TOPIC};
use crate::interop::process::{Process, eventually};
use crate::peers::{Cluster, Software};

pub(super) fn replicates_and_refuses(rig: &Rig<'_>) -> Result<()> {
    let site = &rig.site;
    let own = format!("username=\"node\" password=\"{PASSWORD}\"");
    let (to_brokers, to_controllers) = (
        "listener.name.plaintext.scram-sha-256.sasl.jaas.config",
        "listener.name.controller.plain.sasl.jaas.config",
    );
    // The listener for clients and brokers keeps its name, under which the nodes are waited for.
    let shared = settings([
        ("listener.security.protocol.map", "PLAINTEXT:SASL_SSL,CONTROLLER:SASL_SSL"),
        ("ssl.keystore.location", &site.path("broker.pem")),
        ("ssl.truststore.location", &site.path("ca.pem")),
        ("sasl.enabled.mechanisms", "SCRAM-SHA-256"),
        ("sasl.mechanism.inter.broker.protocol", "SCRAM-SHA-256"),
        (to_brokers, &entry("SCRAM-SHA-256", &own)),
        ("listener.name.controller.sasl.enabled.mechanisms", "PLAIN"),
        ("listener.name.controller.ssl.client.auth", "required"),
        ("sasl.mechanism.controller.protocol", "PLAIN"),
        (to_controllers, &entry("PLAIN", &format!("{own} user_node=\"{PASSWORD}\""))),
        ("connections.max.reauth.ms", "3000"),
        ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
        ("super.users", "User:node"),
        ("broker.session.timeout.ms", "15000"),
    ]);
    let mut cluster = Cluster::start(Software::Klamm(rig.klamm.clone()), &borrowed(&shared))?;
    let admin = settings([
        ("bootstrap.servers", &cluster.bootstrap()),
        ("security.protocol", "SASL_SSL"),
        ("ssl.truststore.location", &site.path("ca.pem")),
        ("sasl.mechanism", "SCRAM-SHA-256"),
        ("sasl.jaas.config", &entry("SCRAM-SHA-256", &own)),
    ]);
    let create = format!(
        "topics --create --topic {TOPIC} --replica-assignment 1:2:3 --config min.insync.replicas=3"
    );
    eventually(|| rig.tool(&format!("{create} --if-not-exists"), &admin)?.ok())?;
    let lines = Vec::from_iter((0..300).map(|number| format!("{number:-<10000}")));
    let mut produce =
        tool(rig, &format!("produce --topic {TOPIC} --command-property acks=all"), &admin);
    Process::run("klamm", &mut produce, &(lines.join("\n") + "\n"))?;

    let said = |cluster: &Cluster, id, words: &str| {
        let log = std::fs::read_to_string(cluster.log(id))?;
        ensure!(
            log.contains(words) && !log.contains(PASSWORD),
            "expected {words:?} from node {id}: {log}"
        );
        Ok(())
    };
    let wrong = entry("PLAIN", "username=\"node\" password=\"guess\"");
    let stranger = cluster.launch_broker(&[(to_controllers, &wrong)])?;
    eventually(|| said(&cluster, stranger, "Invalid username or password"))?;
    eventually(|| {
        cluster
            .ids()
            .find(|&id| said(&cluster, id, "the password is wrong").is_ok())
            .ok_or_else(|| anyhow::anyhow!("no controller tells of the refusal"))
    })?;
    let brokers =
        rig.tool("cluster list-endpoints --include-fenced-brokers --json", &admin)?.ok()?;
    ensure!(brokers.stdout.lines().count() == 3, "the stranger has joined: {brokers}");
    cluster.kill(stranger)?;

    // What the first leader took, the others hold.
    cluster.stop(1)?;
    let consume =
        format!("consume --topic {TOPIC} --partition 0 --offset 0 --max-messages {}", lines.len());
    ensure!(
        Process::run("klamm", &mut tool(rig, &consume, &admin), "")? == lines,
        "other records came back"
    );
    cluster.ensure_running()
}
