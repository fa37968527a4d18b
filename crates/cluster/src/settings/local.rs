//! What suits a cluster whose brokers are all in one process.

/// Up to three replicas, and a minimum that lets writes go on while one broker is down. A count of
/// one is left unset, since tools show a setting that is given as an override of every topic.
pub fn local_replication(brokers: usize) -> impl Iterator<Item = (String, String)> {
    let factor = brokers.min(3);
    [
        ("default.replication.factor", factor),
        ("offsets.topic.replication.factor", factor),
        ("min.insync.replicas", factor.saturating_sub(1)),
    ]
    .into_iter()
    .filter(|&(_, count)| count > 1)
    .chain((factor == 2).then_some(("transaction.state.log.min.isr", 1)))
    .map(|(name, value)| (name.to_owned(), value.to_string()))
}

/// Whether a setting says who a node is, where it listens or where its data is. Such a cluster
/// decides those for each of its nodes.
pub fn is_placement(name: &str) -> bool {
    [
        "advertised.listeners",
        "broker.id",
        "controller.listener.names",
        "controller.quorum.bootstrap.servers",
        "controller.quorum.voters",
        "inter.broker.listener.name",
        "listeners",
        "log.dir",
        "log.dirs",
        "metadata.log.dir",
        "node.id",
        "process.roles",
    ]
    .contains(&name.trim())
}
