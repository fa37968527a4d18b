//! The names in a data directory. A partition's folder ends in `-<number>`, and nothing else does.

use klamm_protocol::{PartitionIndex, Uuid};

pub(super) const LOCK: &str = ".lock";
pub(super) const CLEAN: &str = "klamm.clean";
pub(super) const IDENTITY: &str = "klamm.identity";
pub(super) const METADATA: &str = "klamm.metadata";
pub(super) const RESERVE: &str = "klamm.reserve";

/// With a number, a folder that is not a partition yet, or no longer.
const SCRATCH: &str = "klamm.scratch.";

const MAX_NAME_BYTES: usize = 255;

pub(super) fn scratch(number: u64) -> String {
    format!("{SCRATCH}{number}")
}

pub(super) fn is_scratch(name: &str) -> bool {
    name.strip_prefix(SCRATCH).is_some_and(is_number)
}

/// Whether `topic` can stand in a folder's name. Every legal topic name can.
pub(super) fn is_safe(topic: &str) -> bool {
    !topic.is_empty() && topic.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
}

/// `topic-N` as in Kafka, unless that is too long or taken: then `topic~<id in hex>-N`, with the
/// topic cut to fit. No topic's name has a tilde, and hex, unlike base64, needs no case.
pub(super) fn partition(
    topic: &str,
    topic_id: Uuid,
    index: PartitionIndex,
    is_taken: impl Fn(&str) -> bool,
) -> String {
    let plain = format!("{topic}-{index}");
    if plain.len() <= MAX_NAME_BYTES && !is_taken(&plain) {
        return plain;
    }
    let suffix = format!("~{:032x}-{index}", u128::from_be_bytes(topic_id.0));
    format!("{}{suffix}", &topic[..topic.len().min(MAX_NAME_BYTES - suffix.len())])
}

/// The partition number, if `name` has the shape of a partition's folder.
pub(super) fn partition_index(name: &str) -> Option<PartitionIndex> {
    let (topic, number) = name.rsplit_once('-')?;
    let is_partition = is_safe(&topic.replacen('~', "", 1)) && is_number(number);
    number.parse().ok().filter(|_| is_partition).map(PartitionIndex)
}

fn is_number(text: &str) -> bool {
    text.parse::<u64>().is_ok_and(|number| number.to_string() == text)
}
