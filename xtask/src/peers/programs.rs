//! The programs that must be installed already.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Program {
    Java,
    Maven,
    Go,
    Python,
    Kcat,
    OpenSsl,
    Chromium,
}

impl Program {
    /// A command that succeeds if the program is usable, what it is, and its Debian and Homebrew
    /// packages.
    fn facts(self) -> (&'static [&'static str], &'static str, &'static str, &'static str) {
        match self {
            Program::Java => (
                &["javac", "--release", "17", "--version"],
                "java (a JDK, 17 or later)",
                "default-jdk-headless",
                "openjdk",
            ),
            Program::Maven => (&["mvn", "--version"], "mvn", "maven", "maven"),
            Program::Go => (
                &["go", "version"],
                "go (1.26, or one from 1.21 on, which fetches it)",
                "golang-go",
                "go",
            ),
            Program::Python => (
                &["python3", "-c", "import ensurepip, venv"],
                "python3 with venv",
                "python3-venv",
                "python",
            ),
            Program::OpenSsl => (&["openssl", "version"], "openssl", "openssl", "openssl"),
            Program::Chromium => (&["chromium", "--version"], "chromium", "chromium", "chromium"),
            Program::Kcat => (&["kcat", "-V"], "kcat", "kcat", "kcat"),
        }
    }
}

/// Fails with a message that names every one of `programs` that is missing, and how to get it.
pub(crate) fn require(programs: &[Program]) -> Result<()> {
    let mut missing = String::new();
    for program in programs {
        let (probe, name, debian, brew) = program.facts();
        if run(Command::new(probe[0]).args(&probe[1..])).is_err() {
            missing += &format!("\n  {name}: `apt-get install {debian}` or `brew install {brew}`");
        }
    }
    ensure!(missing.is_empty(), "missing prerequisites:{missing}");
    Ok(())
}

/// Runs a command to its end and returns its standard output. A failure carries all its output.
pub(crate) fn run(command: &mut Command) -> Result<String> {
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("starting {command:?}"))?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    Ok(stdout.into_owned())
}
