//! Development tasks, run as `cargo xtask <task>`.

mod bench;
mod chaos;
mod codegen;
mod compatibility;
mod franz_go;
mod fuzz;
mod install_check;
mod interop;
mod peers;
mod settings_page;
mod simulate;

use std::path::Path;

use clap::Parser;

#[derive(Parser)]
enum Task {
    /// Measures Klamm beside its peers, and writes docs/performance.md.
    Bench(bench::Options),
    /// Runs a cluster under faults, and checks that it loses nothing.
    Chaos(chaos::Options),
    /// Writes the message declarations from the schemas in Kafka's jars.
    Codegen {
        /// Fail if the committed declarations differ, and write nothing.
        #[arg(long)]
        check: bool,
    },
    /// Fuzzes the parsers, each for ten minutes. Needs a C++ compiler.
    Fuzz(fuzz::Options),
    /// Writes the tables of docs/compatibility.md from what the broker advertises.
    Compatibility {
        /// Fail if the committed page differs, and write nothing.
        #[arg(long)]
        check: bool,
    },
    /// Runs franz-go's own integration tests on Apache Kafka and on Klamm.
    FranzGo(franz_go::Options),
    /// Installs the binary and uses the library from outside the checkout, as a user would.
    InstallCheck(install_check::Options),
    /// Tests Klamm against Apache Kafka, its tools and outside clients.
    Interop(interop::Options),
    /// Takes the pictures in docs/console.md.
    Screenshots,
    /// Writes docs/settings.md from the table of settings.
    Settings {
        /// Fail if the committed page differs, and write nothing.
        #[arg(long)]
        check: bool,
    },
    /// Runs the seeded simulation of a cluster, optimised.
    Simulate(simulate::Options),
    /// Keeps a broker under a light load, and checks that its memory and descriptors stay flat.
    Soak(bench::soak::Options),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Bench(options) => bench::run(&options),
        Task::Chaos(options) => chaos::run(&options),
        Task::Codegen { check } => codegen::run(check),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Compatibility { check } => compatibility::run(check),
        Task::FranzGo(options) => franz_go::run(&options),
        Task::InstallCheck(options) => install_check::run(&options),
        Task::Interop(options) => interop::run(&options),
        Task::Screenshots => interop::screenshots(),
        Task::Settings { check } => settings_page::run(check),
        Task::Simulate(options) => simulate::run(&options),
        Task::Soak(options) => bench::soak::run(&options),
    }
}

/// The top of the checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// Writes a generated file or, with `check`, fails if that would change it.
fn write_generated(path: &Path, text: &str, check: bool) -> anyhow::Result<()> {
    if check {
        let current = std::fs::read_to_string(path).is_ok_and(|old| old == text);
        anyhow::ensure!(current, "{} is out of date: run without --check", path.display());
        return Ok(());
    }
    Ok(std::fs::write(path, text)?)
}
