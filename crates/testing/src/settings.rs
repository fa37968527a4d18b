//! A test broker's settings: defaults that suit tests, then the test's own.

use std::net::SocketAddr;
use std::path::Path;

use klamm_cluster::settings::{Settings, Warning};

use crate::ClusterError;

const DEFAULTS: [(&str, &str); 4] = [
    ("group.initial.rebalance.delay.ms", "0"),
    ("group.min.session.timeout.ms", "10"),
    ("offsets.topic.num.partitions", "2"),
    ("num.network.threads", "2"),
];

/// What the cluster decides for each broker.
const RESERVED: [&str; 6] =
    ["node.id", "broker.id", "listeners", "log.dir", "log.dirs", "metadata.log.dir"];

/// A setting that a server would only warn about is refused, since nobody reads a passing test's log.
pub(crate) fn of_broker(
    id: i32,
    address: SocketAddr,
    directory: &Path,
    given: &[(String, String)],
) -> Result<Settings, ClusterError> {
    let refuse = |why: String| ClusterError::cannot("start")(why);
    if let Some((name, _)) = given.iter().find(|(name, _)| RESERVED.contains(&name.trim())) {
        return Err(refuse(format!("it sets {name:?} itself")));
    }
    let directory = directory.to_str().filter(|path| !path.contains(',')).ok_or_else(|| {
        refuse(format!("log.dirs cannot name {directory:?}; set TMPDIR to a plainer path"))
    })?;
    let own = [
        ("node.id", id.to_string()),
        ("listeners", format!("PLAINTEXT://{address}")),
        ("log.dirs", directory.to_owned()),
    ];
    let defaults = DEFAULTS.map(|(name, value)| (name, value.to_owned()));
    let base = defaults.into_iter().chain(own).map(|(name, value)| (name.to_owned(), value));
    let (settings, warnings) = Settings::parse(base.chain(given.iter().cloned()))
        .map_err(|why| refuse(why.to_string()))?;
    match warnings.first() {
        None => Ok(settings),
        Some(Warning::Unsupported { name }) => {
            Err(refuse(format!("the setting {name:?} is not supported")))
        }
        Some(Warning::Unknown { name, suggestion }) => {
            let hint = suggestion.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
            Err(refuse(format!("{name:?} is not a broker setting{hint}")))
        }
    }
}
