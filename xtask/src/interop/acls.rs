//! The cases that need brokers with an authorizer, and users.

use std::net::SocketAddr;

use anyhow::Result;

use super::stage::Stage;
use super::twins::{Order, Twins};
use super::{Options, SETTINGS, Subject, Tally, differential};
use crate::peers::{Broker, Built, CHEAP_JVM, Java, Kafka, Klamm};

pub(super) const DIFFERENTIAL: &str = "differential/acls/";
const COMMAND: &str = "commands/acls";
const COMMAND_ON_KAFKA: &str = "on-kafka/commands/acls";

const LOGIN: &str = "org.apache.kafka.common.security.plain.PlainLoginModule required \
                     username=\"admin\" password=\"secret\"";
/// More than the differential test has sets of rights.
const USERS: usize = 80;

pub(super) fn run(java: &Java, options: &Options, tally: &mut Tally) -> Result<()> {
    let filter = options.filter.as_str();
    let is_named = filter.starts_with(DIFFERENTIAL);
    let compares = is_named || DIFFERENTIAL.starts_with(filter) && options.klamm.is_none();
    // Brokers that were given for other cases have no users.
    let given = |address: Option<SocketAddr>| address.filter(|_| is_named);
    let sides = [
        (COMMAND_ON_KAFKA, Subject::Kafka, given(options.kafka)),
        (COMMAND, options.against, given(options.klamm)),
    ];
    let (mut addresses, mut started) = (Vec::new(), Vec::new());
    for (case, subject, address) in sides {
        if address.is_none() && (compares || case.starts_with(filter)) {
            started.push((case, start(java, subject)?));
        }
        addresses.extend(address.or(started.last().map(|(_, broker)| broker.address())));
    }
    let failed_before = tally.failed();
    if compares {
        differential::compare(java, options, [addresses[0], addresses[1]], &["--acls"], tally)?;
    }
    for (case, broker) in started {
        let log = broker.log().to_owned();
        if case.starts_with(filter) {
            tally.report(case, command(&Stage::new(java, || Ok(broker))?));
        }
        if tally.failed() > failed_before {
            println!("a broker's log: {}", log.display());
        }
    }
    Ok(())
}

/// Its one listener takes logins, though it keeps the usual name. Kafka's controller listener does
/// not, so there the broker is anonymous.
fn start(java: &Java, subject: Subject) -> Result<Broker> {
    let users = ["admin".to_owned(), "guest".to_owned()];
    let users = users.into_iter().chain((0..USERS).map(|number| format!("u{number}")));
    let users: String = users.map(|user| format!(" user_{user}=\"secret\"")).collect();
    let jaas = format!("{LOGIN}{users};");
    let mut settings = SETTINGS.to_vec();
    settings.extend([
        ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
        ("super.users", "User:admin;User:ANONYMOUS"),
        ("listener.security.protocol.map", "PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT"),
        ("inter.broker.listener.name", "PLAINTEXT"),
        ("sasl.enabled.mechanisms", "PLAIN"),
        ("sasl.mechanism.inter.broker.protocol", "PLAIN"),
        ("listener.name.plaintext.plain.sasl.jaas.config", &jaas),
        ("offsets.topic.num.partitions", "2"),
        // Members send no heartbeats, and must outlast a run on a busy machine.
        ("group.consumer.session.timeout.ms", "900000"),
        ("group.consumer.max.session.timeout.ms", "900000"),
        // With one partition, the coordinator is ready for every id once it is for any.
        ("transaction.state.log.num.partitions", "1"),
    ]);
    match subject {
        Subject::Klamm => Klamm::among(&Built::for_tests()?)?.start(&settings),
        Subject::Kafka => Kafka::format(&java.jars, &settings)?.start(CHEAP_JVM),
    }
}

/// `klamm acls` prints what Kafka's tool prints, and has the same effect.
fn command(stage: &Stage) -> Result<()> {
    let settings = format!(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config={LOGIN};"
    );
    let twins = Twins::new(stage, "acls", "acls").with_file(&settings);
    let logged_in = |line: &str| format!("{line} --command-config FILE");
    let change = |line: &str, expected| twins.change(&[&logged_in(line)], expected);
    let read = |line: &str, expected| twins.read(&[&logged_in(line)], Order::Any, expected);
    let of_user = "--list --principal User:@";

    let both = "--add --allow-principal User:@ --deny-principal User:@-2 --deny-host 10.0.0.0/8 \
                --deny-host ::1 --operation read --operation DescribeConfigs --topic @ --group @";
    change(both, "permissionType=DENY")?;
    read("--list --topic @ --group @", "host=10.0.0.0/8")?;
    change(
        "--add --allow-principal User:@ --operation Read --operation Alter --topic @",
        "exists",
    )?;
    for line in [
        "--producer --idempotent --topic @ --transactional-id @ --resource-pattern-type prefixed",
        "--consumer --topic @-c --group @-c --allow-host 127.0.0.1",
        "--producer --consumer --topic @-pc --group @-pc",
        "--cluster --operation ClusterAction",
        "--user-principal User:@ --delegation-token @",
    ] {
        change(&format!("--add --allow-principal User:@ {line}"), "Adding ACLs")?;
    }
    read(of_user, "resourceType=DELEGATION_TOKEN")?;
    read("--list --principal User:@-2 --principal User:@-3 --topic @", "DENY")?;
    read("--list --topic @-c --resource-pattern-type match", "PREFIXED")?;
    read("--list --topic @ --resource-pattern-type any", "PREFIXED")?;
    read("--list --topic @-none", "")?;

    for line in [
        "--allow-principal User:@ --operation Read --topic @",
        "--allow-principal User:@ --consumer --topic @-pc --group @-pc",
        "--group @",
        "--topic @-c --resource-pattern-type match",
    ] {
        change(&format!("--remove --force {line}"), "")?;
    }
    read(of_user, "operation=ALTER")
}
