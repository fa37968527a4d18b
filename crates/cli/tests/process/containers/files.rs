//! Reads what the two files say about running a container, and panics at what it does not know.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use yaml_rust2::{Yaml, YamlLoader};

#[derive(Clone, Debug, Default)]
pub(super) struct Container {
    /// Its host name.
    pub(super) name: String,
    pub(super) environment: BTreeMap<String, String>,
    pub(super) entrypoint: Vec<String>,
    pub(super) command: Vec<String>,
    pub(super) health_check: Vec<String>,
    pub(super) volume: String,
    /// A port of the host, and the container's that it leads to.
    pub(super) published: (u16, u16),
}

fn read(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(name)).unwrap()
}

fn image() -> Container {
    let text = read("Dockerfile").replace("\r\n", "\n").replace("\\\n", "");
    let last_stage = text.rsplit_once("\nFROM ").unwrap().1.lines().skip(1);
    let (mut image, mut user) = (Container::default(), "root");
    let list = |json: &str| serde_json::from_str(json).unwrap();
    for line in last_stage.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.split_once(' ').unwrap() {
            ("ENV", pairs) => image.environment.extend(pairs.split_whitespace().map(|pair| {
                let (name, value) = pair.split_once('=').unwrap();
                (name.into(), value.into())
            })),
            ("ENTRYPOINT", json) => image.entrypoint = list(json),
            ("CMD", json) => image.command = list(json),
            ("HEALTHCHECK", rest) => image.health_check = list(rest.split_once("CMD ").unwrap().1),
            ("VOLUME", path) => image.volume = path.into(),
            ("USER", name) => user = name.split(':').next().unwrap(),
            ("RUN" | "COPY" | "EXPOSE", _) => {}
            _ => panic!("this test does not know what {line:?} does"),
        }
    }
    assert!(!["root", "0"].contains(&user), "the image runs as root");
    image
}

/// The image, with a published port and a named volume as both `docker run` and Compose write them.
fn container(name: &str, port: &str, volume: &str) -> Container {
    let image = image();
    let ports = port.strip_prefix("127.0.0.1:").expect("ports are published on loopback only");
    let (outer, inner) = ports.split_once(':').unwrap();
    assert_eq!(volume.split_once(':').unwrap().1, image.volume);
    let published = (outer.parse().unwrap(), inner.parse().unwrap());
    Container { name: name.into(), published, ..image }
}

/// The container of the `docker run` at the top of the Dockerfile.
pub(super) fn docker_run() -> Container {
    let text = read("Dockerfile");
    let line = text.lines().find_map(|line| line.split_once("docker run ")).unwrap().1;
    let ["-p", port, "-v", volume, name] = Vec::from_iter(line.split(' '))[..] else {
        panic!("this test does not know what {line:?} does")
    };
    container(name, port, volume)
}

pub(super) fn compose() -> Vec<Container> {
    let file = YamlLoader::load_from_str(&read("deploy/compose.yaml")).unwrap().remove(0);
    let text = |yaml: &Yaml| yaml.as_str().unwrap().to_owned();
    let only = |list: &Yaml| match &list.as_vec().unwrap()[..] {
        [item] => text(item),
        _ => panic!("this test expects one of {list:?}"),
    };
    let mut volumes = entries(&file["volumes"]);
    let service = |(name, service)| {
        let service = entries(service);
        let volume = only(service["volumes"]);
        let own = volumes.remove(volume.split(':').next().unwrap());
        assert!(own.is_some(), "{name} has no volume of its own");
        let mut container = container(name, &only(service["ports"]), &volume);
        for (key, value) in service {
            match key {
                "build" => assert_eq!(text(value), ".."),
                "command" => container.command = value.as_vec().unwrap().iter().map(text).collect(),
                "environment" => container
                    .environment
                    .extend(entries(value).into_iter().map(|(name, it)| (name.into(), text(it)))),
                "ports" | "volumes" | "restart" | "stop_grace_period" => {}
                _ => panic!("this test does not know what {key:?} does"),
            }
        }
        container
    };
    entries(&file["services"]).into_iter().map(service).collect()
}

/// A mapping's own entries, over those that `<<` brings in.
fn entries(mapping: &Yaml) -> BTreeMap<&str, &Yaml> {
    let own = mapping.as_hash().unwrap().iter().map(|(key, value)| (key.as_str().unwrap(), value));
    let mut own = BTreeMap::from_iter(own);
    let mut all = own.remove("<<").map(entries).unwrap_or_default();
    all.extend(own);
    all
}
