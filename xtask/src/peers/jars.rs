//! Apache Kafka's jars, from Maven.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{Program, cached, require, run};

/// The release whose behaviour Klamm follows.
pub(crate) const KAFKA_VERSION: &str = "4.4.0";

/// JVM flags that save start-up time and CPU at the cost of peak speed. Not for measurements.
pub(crate) const CHEAP_JVM: &[&str] = &["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx1G"];

/// One release's broker, clients and tools, with all that they depend on.
#[derive(Clone, Debug)]
pub(crate) struct Jars {
    folder: PathBuf,
    version: String,
}

impl Jars {
    pub(crate) fn fetch(version: &str) -> Result<Jars> {
        require(&[Program::Java])?;
        let pom = pom(version);
        let home = cached(&format!("kafka-{version}"), &pom, |home| {
            require(&[Program::Maven])?;
            std::fs::write(home.join("pom.xml"), &pom)?;
            let mut maven = Command::new("mvn");
            maven.args(["--batch-mode", "--quiet", "dependency:copy-dependencies"]);
            maven.args(["-DoutputDirectory=libs", "-DincludeScope=runtime"]);
            // Older releases bring logging bindings that would compete with ours.
            maven.arg("-DexcludeArtifactIds=slf4j-log4j12,slf4j-reload4j,log4j-slf4j-impl");
            run(maven.current_dir(home)).map(drop)
        })?;
        Ok(Jars { folder: home.join("libs"), version: version.to_owned() })
    }

    /// Whether this release is from before Kafka could do without ZooKeeper.
    pub(super) fn needs_zookeeper(&self) -> bool {
        self.version.starts_with("2.")
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn classpath(&self) -> String {
        format!("{}/*", self.folder.display())
    }

    /// A `java` command, ready for a main class and its arguments. Warnings go to standard error.
    pub(crate) fn java(&self, jvm_flags: &[&str]) -> Command {
        let mut java = Command::new("java");
        java.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn").args(jvm_flags);
        java.env("CLASSPATH", self.classpath());
        java
    }
}

fn pom(version: &str) -> String {
    let dependencies = [
        ("org.apache.kafka", "kafka_2.13", version),
        ("org.apache.kafka", "kafka-tools", version),
        ("org.slf4j", "slf4j-simple", "1.7.36"),
    ]
    .map(|(group, artifact, version)| {
        format!(
            "<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>\
             <version>{version}</version></dependency>"
        )
    });
    format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>klamm</groupId>\
         <artifactId>peers</artifactId><version>1</version><packaging>pom</packaging>\
         <dependencies>{}</dependencies></project>\n",
        dependencies.concat()
    )
}
