//! The cases that use clients and tools.

mod admin_commands;
mod admin_tools;
mod data_tools;
mod examples;
mod exchange;
mod files;
mod groups;
mod klamm_data_tools;
mod parity;
mod quotas;
mod spring;
mod streams_examples;
mod suite;
mod transactions;

use anyhow::Result;

use super::client::Client;
use super::member::{COOPERATIVE, EAGER, ROUND_ROBIN, SERVER_RANGE, SERVER_UNIFORM, STICKY};
use super::stage::Stage;

/// Cases whose names start so test Klamm's client on Apache Kafka.
pub(super) const ON_KAFKA: &str = "on-kafka/";

/// Runs a case, given a name that it may use for its topic and group.
type Run = Box<dyn Fn(&Stage, &str) -> Result<()>>;

pub(super) struct Case {
    pub(super) name: String,
    pub(super) run: Run,
}

fn case(name: &str, run: impl Fn(&Stage, &str) -> Result<()> + 'static) -> Case {
    Case { name: name.to_owned(), run: Box::new(run) }
}

fn for_each_client(name: &str, run: fn(&Stage, &str, Client) -> Result<()>) -> [Case; 6] {
    Client::ALL.map(|client| {
        case(&name.replace('*', client.name()), move |stage, name| run(stage, name, client))
    })
}

pub(super) fn all() -> Result<Vec<Case>> {
    let mut cases = vec![
        case("tools/topics", admin_tools::topics),
        case("tools/configs", admin_tools::configs),
        case("tools/groups", admin_tools::groups),
        case("tools/log-dirs", admin_tools::log_dirs),
        case("tools/console", data_tools::console),
        case("tools/get-offsets", data_tools::get_offsets),
        case("tools/delete-records", data_tools::delete_records),
        case("tools/perf", data_tools::perf),
        case("files/rolled", files::rolled),
        case("files/compacted", files::compacted),
        case("files/transactional", files::transactional),
        case("files/consumer-offsets", files::consumer_offsets),
        case("clients/topic-compression", exchange::topic_compression),
        case("clients/java-throttled", quotas::java_is_throttled),
        case("clients/log-append-time", exchange::log_append_time),
    ];
    cases.splice(..0, admin_commands::on_both());
    cases.extend(for_each_client("clients/all-read-*", exchange::all_read));
    cases.extend(for_each_client("groups/*-resumes", groups::resumes));
    cases.extend([
        case("groups/eager", groups::eager),
        case("groups/cooperative", groups::cooperative),
        case("groups/static", |stage, name| {
            groups::static_members(stage, name, EAGER, &Client::ALL)
        }),
    ]);
    cases.extend(shared_groups());
    cases.extend(consumer_protocol());
    cases.extend([
        case("parity/java-keys", parity::java_keys),
        case("parity/librdkafka-keys", parity::librdkafka_keys),
        case("parity/serializers", parity::serializers),
    ]);
    cases.extend(transactions::on_both());
    cases.push(case("consumer-protocol", suite::consumer_protocol_on_klamm));
    cases.extend(spring::all());
    cases.extend(examples::all()?);
    cases.extend(klamm_data_tools::all());

    let on_kafka = [
        case("suite", suite::passes),
        case("consumer-protocol", suite::consumer_protocol),
        case("cluster-admin", suite::cluster_admin),
        case("clients/all-read-klamm", |stage, name| {
            exchange::all_read(stage, name, Client::Klamm)
        }),
        case("clients/klamm-reads-all", exchange::klamm_reads_all),
        case("groups/klamm-resumes", |stage, name| groups::resumes(stage, name, Client::Klamm)),
    ];
    let commands = admin_commands::on_both().into_iter().chain(admin_commands::on_kafka());
    let on_kafka = commands.chain(on_kafka).chain(transactions::on_both()).chain(shared_groups());
    // Last, since it leaves a group with a hostile name behind.
    let on_kafka = on_kafka.chain([case("console", super::console::on_kafka)]);
    cases.extend(on_kafka.map(|case| Case { name: format!("{ON_KAFKA}{}", case.name), ..case }));
    Ok(cases)
}

/// Other people's clients with `group.protocol=consumer`.
fn consumer_protocol() -> Vec<Case> {
    const CLIENTS: &[Client] = &[Client::Java, Client::Confluent, Client::FranzGo];
    let mut cases = vec![
        case("groups/consumer-uniform", |stage, name| {
            groups::shared(stage, name, SERVER_UNIFORM, CLIENTS)
        }),
        // franz-go leaves without its instance id, which Apache Kafka refuses too.
        case("groups/consumer-static", |stage, name| {
            groups::static_members(stage, name, SERVER_RANGE, &CLIENTS[..2])
        }),
    ];
    cases.extend([EAGER, COOPERATIVE].map(|classic| {
        let name = format!("groups/consumer-from-{classic}");
        case(&name, move |stage, name| groups::migrates(stage, name, classic))
    }));
    cases.extend([Client::Java, Client::Confluent].map(|client| {
        let name = format!("groups/consumer-pattern-{}", client.name());
        case(&name, move |stage, name| groups::follows_a_pattern(stage, name, client))
    }));
    cases
}

/// Klamm's client in a group with Java's and librdkafka, under each assignor and each leader.
fn shared_groups() -> Vec<Case> {
    let mut cases = Vec::new();
    for assignor in [EAGER, ROUND_ROBIN, STICKY, COOPERATIVE] {
        let mut clients = vec![Client::Klamm, Client::Java];
        // librdkafka is sticky only if it is cooperative too.
        clients.extend((assignor != STICKY).then_some(Client::Confluent));
        for _ in 0..clients.len() {
            let (name, order) =
                (format!("groups/{assignor}-led-by-{}", clients[0].name()), clients.clone());
            cases.push(case(&name, move |stage, name| {
                groups::shared(stage, name, assignor, &order)
            }));
            clients.rotate_left(1);
        }
    }
    cases
}
