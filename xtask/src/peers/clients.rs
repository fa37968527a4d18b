//! The Python and Go clients, and the other Rust ones.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::{Program, cached, folder, require, run};

/// The interpreter of an environment that holds `interop/python/requirements.txt`.
pub(crate) fn python() -> Result<PathBuf> {
    environment("python", "interop/python/requirements.txt")
}

/// The same for the console's tests.
pub(crate) fn playwright() -> Result<PathBuf> {
    environment("playwright", "interop/python/console/requirements.txt")
}

fn environment(name: &str, requirements: &str) -> Result<PathBuf> {
    let requirements = crate::root().join(requirements);
    let home = cached(name, &std::fs::read_to_string(&requirements)?, |home| {
        require(&[Program::Python])?;
        run(Command::new("python3").args(["-m", "venv"]).arg(home))?;
        let mut pip = Command::new(home.join("bin/python"));
        run(pip.args(["-m", "pip", "install", "--requirement"]).arg(&requirements)).map(drop)
    })?;
    Ok(home.join("bin/python"))
}

/// Builds the franz-go program in a folder of `interop/go`, and returns its path.
pub(crate) fn go_program(name: &str) -> Result<PathBuf> {
    require(&[Program::Go])?;
    let program = folder("go")?.join(name);
    let mut build = Command::new("go");
    build.args(["build", "-buildvcs=false", "-o"]).arg(&program).arg(format!("./{name}"));
    run(build.current_dir(crate::root().join("interop/go")))?;
    Ok(program)
}

/// A program in `interop/rivals`. It is built only when the text of its source has changed, so its
/// folder can be copied to another checkout.
pub(crate) fn rival(name: &str) -> Result<PathBuf> {
    let source = crate::root().join("interop/rivals");
    let files = ["Cargo.toml", "Cargo.lock", "src/lib.rs", &format!("src/bin/{name}.rs")];
    let texts = files.map(|file| std::fs::read_to_string(source.join(file)));
    let recipe = texts.into_iter().collect::<Result<String, _>>()?;
    let home = cached(name, &recipe, |home| {
        let target = folder("rivals-build")?;
        let mut cargo = super::cargo();
        cargo.args(["build", "--release", "--locked", "--bin", name, "--target-dir"]).arg(&target);
        run(cargo.current_dir(&source))?;
        std::fs::copy(target.join("release").join(name), home.join(name))?;
        Ok(())
    })?;
    Ok(home.join(name))
}
