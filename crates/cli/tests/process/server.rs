//! Starting and ending a `klamm serve` process.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use klamm_tests::Client;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

pub(crate) const KLAMM: &str = env!("CARGO_BIN_EXE_klamm");

/// Adds the arguments for a node on a free port of the loopback interface.
pub(crate) fn serve(mut command: Command, data: &Path, overrides: &[&str]) -> Command {
    command.env_clear().args(["serve", "--listen", "127.0.0.1:0", "--data-dir"]).arg(data);
    command.args(overrides.iter().flat_map(|setting| ["--override", setting]));
    command
}

/// A running process, which is killed when this is dropped.
pub(crate) struct Server {
    child: Child,
    log: NamedTempFile,
    pub(crate) address: SocketAddr,
}

impl Server {
    pub(crate) fn start(data: &Path, overrides: &[&str]) -> Server {
        Server::spawn(serve(Command::new(KLAMM), data, overrides)).unwrap()
    }

    /// Waits until it listens. If it ends instead, gives its exit code and what it said.
    pub(crate) fn spawn(mut command: Command) -> Result<Server, (Option<i32>, String)> {
        let log = NamedTempFile::new().unwrap();
        let child = command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let mut server = Server { child, log, address: ([127, 0, 0, 1], 0).into() };
        let Some(line) = BufReader::new(server.child.stdout.take().unwrap()).lines().next() else {
            return Err((server.child.wait().unwrap().code(), server.log()));
        };
        let line = line.unwrap();
        server.address = line.strip_prefix("Listening on PLAINTEXT://").unwrap().parse().unwrap();
        Ok(server)
    }

    pub(crate) async fn connect(&self) -> Client {
        Client::connect(self.address).await.unwrap()
    }

    pub(crate) fn end(&mut self, signal: Signal) -> ExitStatus {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.child.wait().unwrap()
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("the broker's log:\n{}", self.log());
        }
    }
}

/// Every name below `folder`, with the bytes of those that are files.
pub(crate) fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            found.extend(contents(&path));
            found.insert(path, Vec::new());
        } else {
            found.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    found
}
