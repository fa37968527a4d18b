//! How the built-in partitioners read a key.

use crc_fast::CrcAlgorithm;

use super::accumulator::Route;
use crate::config::{PartitionerChoice, ProducerConfig};

/// The partition that Java's client, and this one by default, gives a serialized key.
///
/// # Panics
///
/// If `partition_count` is less than 1.
pub fn partition_for_key(key: &[u8], partition_count: i32) -> i32 {
    assert!(partition_count > 0, "a topic has at least one partition");
    (murmur2(key) % partition_count as u32) as i32
}

/// Where the configured partitioner sends a record that names no partition.
#[inline]
pub(super) fn route(config: &ProducerConfig, key: Option<&[u8]>) -> Route {
    use PartitionerChoice as Choice;
    match (config.partitioner, key) {
        (Choice::RoundRobin, _) => Route::RoundRobin,
        _ if config.partitioner_ignore_keys => Route::Sticky,
        (Choice::Default | Choice::Fnv1aRandom, None) => Route::Sticky,
        (Choice::ConsistentRandom, None | Some([])) => Route::Sticky,
        (Choice::Default | Choice::Murmur2, key) => Route::Hash(murmur2(key.unwrap_or_default())),
        (Choice::Fnv1a | Choice::Fnv1aRandom, key) => Route::Hash(fnv1a(key.unwrap_or_default())),
        (Choice::Consistent | Choice::ConsistentRandom, key) => {
            let crc = crc_fast::checksum(CrcAlgorithm::Crc32IsoHdlc, key.unwrap_or_default());
            Route::Hash(crc as u32)
        }
    }
}

/// MurmurHash2 with Kafka's seed, less its top bit.
#[inline]
fn murmur2(key: &[u8]) -> u32 {
    const FACTOR: u32 = 0x5bd1_e995;
    let (words, tail) = key.as_chunks::<4>();
    let mut hash = words.iter().fold(0x9747_b28c ^ key.len() as u32, |hash, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(FACTOR);
        hash.wrapping_mul(FACTOR) ^ (word ^ (word >> 24)).wrapping_mul(FACTOR)
    });
    if !tail.is_empty() {
        let word = tail.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
        hash = (hash ^ word).wrapping_mul(FACTOR);
    }
    hash = (hash ^ (hash >> 13)).wrapping_mul(FACTOR);
    (hash ^ (hash >> 15)) & 0x7fff_ffff
}

/// FNV-1a, read as a signed number and made positive, as librdkafka and Sarama do.
fn fnv1a(key: &[u8]) -> u32 {
    let step = |hash: u32, &byte: &u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    key.iter().fold(0x811c_9dc5, step).cast_signed().unsigned_abs()
}
