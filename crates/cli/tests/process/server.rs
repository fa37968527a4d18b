//! Starting and ending a `klamm serve` process.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::Mutex;

use klamm_tests::Client;
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use tempfile::NamedTempFile;

pub(crate) const KLAMM: &str = env!("CARGO_BIN_EXE_klamm");

/// Adds the arguments for a node on a free port of the loopback interface.
pub(crate) fn serve(mut command: Command, data: &Path, overrides: &[&str]) -> Command {
    command.env_clear().args(["serve", "--listen", "127.0.0.1:0", "--data-dir"]).arg(data);
    command.args(overrides.iter().flat_map(|setting| ["--override", setting]));
    command
}

/// Lets this process hold the other ends of so many connections.
pub(crate) fn allow_connections(count: u64) {
    static CHANGING: Mutex<()> = Mutex::new(());
    let _alone = CHANGING.lock();
    let (own, wanted) = (getrlimit(Resource::Nofile), count + 2000);
    let current = own.current.map(|current| current.max(wanted));
    let raised = setrlimit(Resource::Nofile, Rlimit { current, ..own });
    raised.unwrap_or_else(|_| panic!("this test needs {wanted} open files; see `ulimit -Hn`"));
}

/// A running process, which is killed when this is dropped.
pub(crate) struct Server {
    child: Child,
    log: NamedTempFile,
    announcements: Lines<BufReader<ChildStdout>>,
    pub(crate) address: SocketAddr,
}

impl Server {
    pub(crate) fn start(data: &Path, overrides: &[&str]) -> Server {
        Server::spawn(serve(Command::new(KLAMM), data, overrides)).unwrap()
    }

    /// Waits until it listens. If it ends instead, gives its exit code and what it said.
    pub(crate) fn spawn(mut command: Command) -> Result<Server, (Option<i32>, String)> {
        let log = NamedTempFile::new().unwrap();
        let mut child =
            command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()).spawn().unwrap();
        let announcements = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut server = Server { child, log, announcements, address: ([127, 0, 0, 1], 0).into() };
        let Some(line) = server.announcements.next() else {
            return Err((server.child.wait().unwrap().code(), server.log()));
        };
        let line = line.unwrap();
        server.address = line.split_once("://").unwrap().1.parse().unwrap();
        Ok(server)
    }

    /// The next address that it announces for HTTP.
    pub(crate) fn http(&mut self) -> SocketAddr {
        self.announced("Listening on http://")
    }

    pub(crate) fn console(&mut self) -> SocketAddr {
        self.announced("Console on http://")
    }

    fn announced(&mut self, prefix: &str) -> SocketAddr {
        let lines = self.announcements.by_ref();
        let address = |line: &str| line.strip_prefix(prefix)?.parse().ok();
        lines.find_map(|line| address(&line.unwrap())).expect("it serves HTTP")
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) async fn connect(&self) -> Client {
        Client::connect(self.address).await.unwrap()
    }

    pub(crate) fn end(&mut self, signal: Signal) -> ExitStatus {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self.wait()
    }

    pub(crate) fn wait(&mut self) -> ExitStatus {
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
