//! Apache Kafka's jars, from Maven.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::{Program, cached, require, run};

/// The release whose behaviour Klamm follows.
pub(crate) const KAFKA_VERSION: &str = "4.4.0";

/// The release that listeners are compared with. It brings Kafka's client with it.
pub(crate) const SPRING_VERSION: &str = "4.2.0";

/// The release of MirrorMaker 2 that moves data in and out.
const MIRROR_MAKER_VERSION: &str = "3.9.1";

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
        let kafka = ["kafka_2.13", "kafka-tools"].map(|name| ("org.apache.kafka", name, version));
        Jars::of("kafka", version, &kafka)
    }

    /// Spring Kafka, and what its JSON serializers need.
    pub(super) fn spring() -> Result<Jars> {
        let spring = ("org.springframework.kafka", "spring-kafka", SPRING_VERSION);
        let jackson = ("tools.jackson.core", "jackson-databind", "3.2.4");
        Jars::of("spring-kafka", SPRING_VERSION, &[spring, jackson])
    }

    /// Kafka Streams, with its test driver.
    pub(super) fn streams() -> Result<Jars> {
        let names = ["kafka-streams", "kafka-streams-test-utils"];
        let streams = names.map(|name| ("org.apache.kafka", name, KAFKA_VERSION));
        Jars::of("kafka-streams", KAFKA_VERSION, &streams)
    }

    /// MirrorMaker 2, with the Connect runtime and client of its own release.
    pub(crate) fn mirror_maker() -> Result<Jars> {
        let mirror = ("org.apache.kafka", "connect-mirror", MIRROR_MAKER_VERSION);
        Jars::of("mirror-maker", MIRROR_MAKER_VERSION, &[mirror])
    }

    fn of(name: &str, version: &str, artifacts: &[(&str, &str, &str)]) -> Result<Jars> {
        require(&[Program::Java])?;
        let pom = pom(artifacts);
        let home = cached(&format!("{name}-{version}"), &pom, |home| {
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

fn pom(artifacts: &[(&str, &str, &str)]) -> String {
    let logging = [("org.slf4j", "slf4j-simple", "1.7.36")];
    let dependencies = artifacts.iter().chain(&logging).map(|(group, artifact, version)| {
        format!(
            "<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>\
             <version>{version}</version></dependency>"
        )
    });
    format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>klamm</groupId>\
         <artifactId>peers</artifactId><version>1</version><packaging>pom</packaging>\
         <dependencies>{}</dependencies></project>\n",
        dependencies.collect::<String>()
    )
}
