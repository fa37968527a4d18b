//! Building the tests from franz-go's module, at the version that `interop/go` uses.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::peers::{Program, cached, require, run};

const PACKAGE: &str = "github.com/twmb/franz-go/pkg/kgo";

/// A test that mentions one of these talks to the cluster. The others test franz-go alone.
const SIGNS_OF_A_BROKER: [&str; 6] =
    ["newTestClient(", "testClientOpts(", "tmpTopic", "adm()", "scramSeeds", "oauthSeeds"];

pub(super) struct Suite {
    pub(super) program: PathBuf,
    /// The integration tests.
    pub(super) tests: Vec<String>,
}

impl Suite {
    pub(super) fn build() -> Result<Suite> {
        let source = crate::root().join("interop/go");
        let recipe = std::fs::read_to_string(source.join("go.mod"))?;
        let home = cached("franz-go", &recipe, |home| {
            require(&[Program::Go])?;
            for file in ["go.mod", "go.sum"] {
                std::fs::copy(source.join(file), home.join(file))?;
            }
            let go = |args: &[&str]| run(Command::new("go").args(args).current_dir(home));
            go(&["test", "-mod=mod", "-vet=off", "-c", "-o", "tests", PACKAGE])?;
            let folder = go(&["list", "-f", "{{.Dir}}", PACKAGE])?;
            let names = integration_tests(Path::new(folder.trim()))?;
            Ok(std::fs::write(home.join("names"), names.join("\n"))?)
        })?;
        let names = std::fs::read_to_string(home.join("names"))?;
        Ok(Suite { program: home.join("tests"), tests: names.lines().map(str::to_owned).collect() })
    }
}

fn integration_tests(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.to_string_lossy().ends_with("_test.go") {
            for function in std::fs::read_to_string(path)?.split("\nfunc ") {
                let body = function.split_once("\n}").map_or(function, |(body, _)| body);
                if body.starts_with("Test") && SIGNS_OF_A_BROKER.iter().any(|s| body.contains(s)) {
                    names.extend(body.split('(').next().map(str::to_owned));
                }
            }
        }
    }
    ensure!(!names.is_empty(), "{} has no integration tests", folder.display());
    names.sort_unstable();
    Ok(names)
}
