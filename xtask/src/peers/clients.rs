//! The Python and Go clients.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::{Program, cached, folder, require, run};

/// The interpreter of an environment that holds `interop/python/requirements.txt`.
pub(crate) fn python() -> Result<PathBuf> {
    let requirements = crate::root().join("interop/python/requirements.txt");
    let home = cached("python", &std::fs::read_to_string(&requirements)?, |home| {
        require(&[Program::Python])?;
        run(Command::new("python3").args(["-m", "venv"]).arg(home))?;
        let mut pip = Command::new(home.join("bin/python"));
        run(pip.args(["-m", "pip", "install", "--requirement"]).arg(&requirements)).map(drop)
    })?;
    Ok(home.join("bin/python"))
}

/// Builds the franz-go program in `interop/go`, and returns its path.
pub(crate) fn go_client() -> Result<PathBuf> {
    require(&[Program::Go])?;
    let program = folder("go")?.join("client");
    let mut build = Command::new("go");
    build.args(["build", "-buildvcs=false", "-o"]).arg(&program);
    run(build.current_dir(crate::root().join("interop/go")))?;
    Ok(program)
}
