//! The Java programs in `interop/java`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use tempfile::TempDir;

use super::{CHEAP_JVM, Jars, run};

/// The programs that need Spring's jars.
const SPRING: &str = "interop/java/spring";
/// Those that need Kafka Streams' jars.
const STREAMS: &str = "interop/java/streams";

#[derive(Clone, Debug)]
pub(crate) struct Java {
    pub(crate) jars: Jars,
    classes: Arc<TempDir>,
}

impl Java {
    /// Compiles `interop/java`, but for the parts that need other jars.
    pub(crate) fn compile(jars: Jars) -> Result<Java> {
        let mut files = files_under(&crate::root().join("interop/java"))?;
        files.retain(|file| {
            ![SPRING, STREAMS].iter().any(|part| file.starts_with(crate::root().join(part)))
        });
        Java::compile_files(jars, &files)
    }

    /// Fetches Spring Kafka, and compiles the programs that use it.
    pub(crate) fn spring() -> Result<Java> {
        Java::compile_files(Jars::spring()?, &files_under(&crate::root().join(SPRING))?)
    }

    /// Fetches Kafka Streams, and compiles the programs that use it.
    pub(crate) fn streams() -> Result<Java> {
        Java::compile_files(Jars::streams()?, &files_under(&crate::root().join(STREAMS))?)
    }

    /// A warning is an error.
    fn compile_files(jars: Jars, files: &[PathBuf]) -> Result<Java> {
        let classes = tempfile::tempdir()?;
        let mut javac = Command::new("javac");
        javac.args(CHEAP_JVM.iter().map(|flag| format!("-J{flag}")));
        javac.args([
            "--release",
            "17",
            "-encoding",
            "UTF-8",
            "-proc:none",
            "-Xlint:all",
            "-Werror",
        ]);
        javac.args(["-cp", &jars.classpath(), "-d"]).arg(classes.path());
        run(javac.args(files))?;
        Ok(Java { jars, classes: Arc::new(classes) })
    }

    /// A JVM that starts quickly.
    pub(crate) fn command(&self, main_class: &str) -> Command {
        self.command_with(CHEAP_JVM, main_class)
    }

    pub(crate) fn command_with(&self, jvm_flags: &[&str], main_class: &str) -> Command {
        // Connect finds the connectors through `META-INF` among the sources.
        let (classes, sources) =
            (self.classes.path().display(), crate::root().join("interop/java"));
        let classpath = format!("{classes}:{}:{}", sources.display(), self.jars.classpath());
        let mut java = self.jars.java(jvm_flags);
        java.args(["-Duser.language=en", "-Duser.country=US", "-cp", &classpath, main_class]);
        java
    }
}

fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(files_under(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "java") {
            files.push(path);
        }
    }
    Ok(files)
}
