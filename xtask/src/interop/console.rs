//! The web console in headless Chromium. The steps are in `interop/python/console`.

use std::process::Command;

use anyhow::Result;

use super::stage::Stage;
use super::{Options, Subject, Tally};
use crate::peers::{self, Built, Program};

pub(super) fn run(options: &Options, tally: &mut Tally) {
    for suite in ["pages", "sign-in", "crowd"] {
        let name = format!("console/{suite}");
        if name.starts_with(&options.filter) && options.against == Subject::Klamm {
            let said = Built::for_tests().and_then(|built| browse(&built, &[suite]));
            // The crowd's are times, which are only reported.
            let lines = said.iter().flat_map(|said| said.lines());
            lines.filter(|_| suite == "crowd").for_each(|line| println!("    {line}"));
            tally.report(&name, said.map(drop));
        }
    }
}

pub(super) fn on_kafka(stage: &Stage, _: &str) -> Result<()> {
    browse(&stage.built, &["pages", &stage.address]).map(drop)
}

pub(crate) fn screenshots() -> Result<()> {
    let folder = crate::root().join("docs/screenshots");
    browse(&Built::for_tests()?, &["screenshots", &folder.to_string_lossy()]).map(drop)
}

fn browse(built: &Built, arguments: &[&str]) -> Result<String> {
    peers::require(&[Program::Chromium])?;
    let mut python = Command::new(peers::playwright()?);
    python.args(["-m", "console"]).arg(built.path("bin", "klamm")?).args(arguments);
    peers::run(python.current_dir(crate::root().join("interop/python")))
}
