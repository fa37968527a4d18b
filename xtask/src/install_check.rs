//! Installing the binary and depending on the library, from outside the checkout.
//!
//! Both routes take the working tree as it is, with what is not committed yet.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::peers::{self, process::Process};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub(crate) struct Options {
    route: Route,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Route {
    /// From a git URL, with Cargo.lock for the binary.
    Git,
    /// From the output of `cargo package --workspace`, with the newest dependencies.
    Package,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let outside = &folder.path().canonicalize()?;
    ensure!(
        !outside.starts_with(crate::root().canonicalize()?),
        "{outside:?} is in the checkout, whose settings would apply there: set TMPDIR"
    );
    let mut install = cargo(outside);
    install.args(["install", "--debug", "--root"]).arg(outside);
    let source = match options.route {
        Route::Git => {
            let url = snapshot()?;
            install.args(["--locked", "--git", &url, "klamm-cli"]);
            format!("git = {url:?}")
        }
        Route::Package => {
            unpack_packages(outside)?;
            install.arg("--path").arg(outside.join(format!("klamm-cli-{VERSION}")));
            format!("version = {VERSION:?}")
        }
    };
    peers::run(&mut install)?;
    run_demo(outside)?;
    test_example(outside, &source)?;
    println!("the installed binary ran the demo, and a new crate passed the example's test");
    Ok(())
}

fn target() -> PathBuf {
    crate::root().join("target/install")
}

/// Every build shares one target directory, and is as cheap as a build can be.
fn cargo(folder: &Path) -> Command {
    let mut cargo = peers::cargo();
    cargo.current_dir(folder).stderr(Stdio::inherit()).env("CARGO_TARGET_DIR", target());
    cargo.envs([("CARGO_PROFILE_DEV_DEBUG", "false"), ("CARGO_INCREMENTAL", "0")]);
    cargo
}

/// Commits the working tree to a repository of its own, and gives its URL. The same tree gives the
/// same URL and commit, so Cargo builds nothing again.
fn snapshot() -> Result<String> {
    let repository = target().join("klamm.git");
    make_empty(&repository)?;
    for args in ["init", "add --all", "commit --message snapshot"] {
        let mut git = Command::new("git");
        git.current_dir(crate::root()).env("GIT_DIR", &repository).env("GIT_WORK_TREE", ".");
        // The user's settings could ask for a signature, or run hooks.
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env_remove("GIT_INDEX_FILE");
        for role in ["AUTHOR", "COMMITTER"] {
            for (field, value) in [("NAME", "xtask"), ("EMAIL", ""), ("DATE", "@0 +0000")] {
                git.env(format!("GIT_{role}_{field}"), value);
            }
        }
        peers::run(git.args(args.split(' ')))?;
    }
    Ok(format!("file://{}", repository.display()))
}

/// Unpacks each package into `outside`, where it then stands in for a registry's.
fn unpack_packages(outside: &Path) -> Result<()> {
    let packages = target().join("package");
    make_empty(&packages)?;
    let package = ["package", "--workspace", "--locked", "--allow-dirty", "--no-verify"];
    peers::run(cargo(crate::root()).args(package))?;
    let mut config = String::from("[patch.crates-io]\n");
    for entry in fs::read_dir(&packages)? {
        let path = entry?.path();
        let file = path.file_name().context("a file has a name")?.to_string_lossy();
        let Some(name) = file.strip_suffix(&format!("-{VERSION}.crate")) else { continue };
        peers::run(Command::new("tar").arg("-xzf").arg(&path).current_dir(outside))?;
        let unpacked = outside.join(format!("{name}-{VERSION}"));
        if !fs::read_to_string(unpacked.join("Cargo.toml"))?.contains("\npublish = false") {
            ensure!(unpacked.join("LICENSE").is_file(), "the package {name} has no LICENSE");
            config += &format!("{name} = {{ path = {unpacked:?} }}\n");
        }
    }
    fs::create_dir(outside.join(".cargo"))?;
    Ok(fs::write(outside.join(".cargo/config.toml"), config)?)
}

fn run_demo(outside: &Path) -> Result<()> {
    let mut demo = Command::new(outside.join("bin/klamm"));
    demo.args(["demo", "--once", "--port", "0"]).current_dir(outside);
    let said = Process::run("the demo", &mut demo, "")?.join("\n");
    println!("{said}");
    let read = said.matches(" reads  table-").count();
    ensure!(read == 6, "the demo's group read {read} of its 6 orders");
    Ok(())
}

/// Makes a crate of the `orders` example, whose test runs a listener against a broker in-process.
fn test_example(outside: &Path, source: &str) -> Result<()> {
    let orders = outside.join("orders");
    fs::create_dir_all(orders.join("src"))?;
    fs::copy(crate::root().join("crates/klamm/examples/orders.rs"), orders.join("src/main.rs"))?;
    let manifest = format!(
        r#"[package]
name = "orders"
edition = "2024"

[dependencies]
klamm = {{ {source} }}
serde = "1"
tokio = {{ version = "1", features = ["macros", "rt-multi-thread", "signal", "sync", "time"] }}
tracing-subscriber = "0.3"

[dev-dependencies]
klamm = {{ {source}, features = ["testing"] }}
"#
    );
    fs::write(orders.join("Cargo.toml"), manifest)?;
    let said = peers::run(cargo(&orders).arg("test"))?;
    print!("{said}");
    ensure!(said.contains("... ok\n"), "the example has no test");
    Ok(())
}

fn make_empty(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(fs::create_dir_all(folder)?)
}
