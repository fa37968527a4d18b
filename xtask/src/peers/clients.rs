//! The Python and Go clients, and rdkafka.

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

/// Builds the franz-go program in a folder of `interop/go`, and returns its path.
pub(crate) fn go_program(name: &str) -> Result<PathBuf> {
    require(&[Program::Go])?;
    let program = folder("go")?.join(name);
    let mut build = Command::new("go");
    build.args(["build", "-buildvcs=false", "-o"]).arg(&program).arg(format!("./{name}"));
    run(build.current_dir(crate::root().join("interop/go")))?;
    Ok(program)
}

/// The program in `interop/rdkafka`. It is built only when the text of its source has changed, so
/// its folder can be copied to another checkout.
pub(crate) fn rdkafka() -> Result<PathBuf> {
    const NAME: &str = "bench-rdkafka";
    let source = crate::root().join("interop/rdkafka");
    let files = ["Cargo.toml", "Cargo.lock", "src/main.rs"];
    let texts = files.map(|file| std::fs::read_to_string(source.join(file)));
    let recipe = texts.into_iter().collect::<Result<String, _>>()?;
    let home = cached("rdkafka", &recipe, |home| {
        let target = folder("rdkafka-build")?;
        let mut cargo = super::cargo();
        cargo.args(["build", "--release", "--locked", "--target-dir"]).arg(&target);
        run(cargo.current_dir(&source))?;
        std::fs::copy(target.join("release").join(NAME), home.join(NAME))?;
        Ok(())
    })?;
    Ok(home.join(NAME))
}
