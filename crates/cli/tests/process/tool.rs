//! Running one of the tools against a node.

use std::net::SocketAddr;
use std::process::Command;

use serde_json::Value;

use crate::PATIENT;
use crate::server::KLAMM;

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
        Ran { code: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub(crate) fn fails(self, saying: &str) -> Ran {
        let has_said = self.stdout.contains(saying) || self.stderr.contains(saying);
        assert!(self.code == Some(1) && has_said, "expected {saying:?} from {self:?}");
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// `line` is split at spaces.
pub(crate) fn command(servers: &str, line: &str) -> Command {
    let mut command = Command::new(KLAMM);
    command.args(line.split(' ')).args(PATIENT).args(["--bootstrap-server", servers]);
    command
}

/// Gives what it printed, or why it failed.
pub(crate) fn run(address: SocketAddr, line: &str, properties: &[&str]) -> Result<String, String> {
    let properties = properties.iter().flat_map(|property| ["--command-property", property]);
    let ran = Ran::of(command(&address.to_string(), line).args(properties));
    if ran.code == Some(0) { Ok(ran.stdout) } else { Err(ran.stderr) }
}
