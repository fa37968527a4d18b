//! The cases that use clients and tools.

mod admin_tools;
mod data_tools;
mod exchange;
mod files;
mod groups;

use anyhow::Result;

use super::client::Client;
use super::stage::Stage;

/// Runs a case, given a name that it may use for its topic and group.
type Run = Box<dyn Fn(&Stage, &str) -> Result<()>>;

pub(super) struct Case {
    pub(super) name: String,
    pub(super) run: Run,
}

fn case(name: &str, run: impl Fn(&Stage, &str) -> Result<()> + 'static) -> Case {
    Case { name: name.to_owned(), run: Box::new(run) }
}

fn for_each_client(name: &str, run: fn(&Stage, &str, Client) -> Result<()>) -> [Case; 5] {
    Client::ALL.map(|client| {
        case(&name.replace('*', client.name()), move |stage, name| run(stage, name, client))
    })
}

pub(super) fn all() -> Vec<Case> {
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
        case("files/consumer-offsets", files::consumer_offsets),
        case("clients/topic-compression", exchange::topic_compression),
        case("clients/log-append-time", exchange::log_append_time),
    ];
    cases.extend(for_each_client("clients/all-read-*", exchange::all_read));
    cases.extend(for_each_client("groups/*-resumes", groups::resumes));
    cases.extend([
        case("groups/eager", groups::eager),
        case("groups/cooperative", groups::cooperative),
        case("groups/static", groups::static_members),
    ]);
    cases
}
