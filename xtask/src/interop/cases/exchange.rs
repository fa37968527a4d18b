//! What one client writes, every client reads.

use anyhow::{Context, Result, ensure};
use klamm_protocol::record::TimestampType;

use crate::interop::client::Client;
use crate::interop::member::Member;
use crate::interop::record::{CODECS, Record, now_ms};
use crate::interop::stage::Stage;
use crate::interop::stored::{self, StoredBatch};

pub(super) fn all_read(stage: &Stage, topic: &str, writer: Client) -> Result<()> {
    everyone_reads(stage, topic, &write_assortment(stage, topic, writer)?)
}

pub(super) fn klamm_reads_all(stage: &Stage, name: &str) -> Result<()> {
    for writer in Client::ALL {
        let topic = &format!("{name}-{}", writer.name());
        let records = write_assortment(stage, topic, writer)?;
        let reader = Member::alone(stage, Client::Klamm, topic)?;
        reader.reads(&records).with_context(|| format!("written by {}", writer.name()))?;
    }
    Ok(())
}

/// Fills a new topic, checks how its batches are stored, and returns what a reader should get.
fn write_assortment(stage: &Stage, topic: &str, writer: Client) -> Result<Vec<Record>> {
    stage.create_topic(topic, CODECS.len(), &[])?;
    let mut records = assortment(writer);
    let started = now_ms();
    writer.produce(stage, topic, &records)?;
    for (partition, codec) in CODECS.into_iter().enumerate() {
        for StoredBatch { header, codec: used, .. } in stored::batches(stage, topic, partition)? {
            ensure!(used == codec, "asked for {codec}, but a stored batch has {used}");
            ensure!(header.producer_id.is_some(), "a stored batch is not idempotent");
        }
    }
    if !writer.sets_timestamps() {
        adopt_stored_timestamps(stage, topic, &mut records, started)?;
    }
    Ok(records)
}

pub(super) fn topic_compression(stage: &Stage, name: &str) -> Result<()> {
    let records = assortment(Client::FranzGo);
    for codec in CODECS {
        let topic = &format!("{name}-{codec}");
        let setting = format!("compression.type={}", codec.replace("none", "uncompressed"));
        stage.create_topic(topic, CODECS.len(), &[&setting])?;
        Client::FranzGo.produce(stage, topic, &records)?;
        for partition in 0..CODECS.len() {
            for batch in stored::batches(stage, topic, partition)? {
                ensure!(batch.codec == codec, "{topic} stored a batch with {}", batch.codec);
            }
        }
        everyone_reads(stage, topic, &records)?;
    }
    Ok(())
}

pub(super) fn log_append_time(stage: &Stage, topic: &str) -> Result<()> {
    stage.create_topic(topic, CODECS.len(), &["message.timestamp.type=LogAppendTime"])?;
    let mut records = assortment(Client::Java);
    let started = now_ms();
    Client::Java.produce(stage, topic, &records)?;
    for partition in 0..CODECS.len() {
        for batch in stored::batches(stage, topic, partition)? {
            let kind = batch.header.attributes.timestamp_type();
            ensure!(kind == TimestampType::LogAppendTime, "a stored batch has {kind:?}");
        }
    }
    adopt_stored_timestamps(stage, topic, &mut records, started)?;
    everyone_reads(stage, topic, &records)
}

pub(super) fn everyone_reads(stage: &Stage, topic: &str, records: &[Record]) -> Result<()> {
    let readers = Client::ALL.map(|client| Member::alone(stage, client, topic));
    readers.into_iter().try_for_each(|reader| reader?.reads(records))
}

/// Every kind of record that `writer` can write, in one partition for each codec.
fn assortment(writer: Client) -> Vec<Record> {
    let large = "0123456789".repeat(20_000);
    let mut kinds: Vec<(Option<&str>, Option<&str>, &[&str])> = vec![
        (Some("schlüssel"), Some("値"), &[]),
        (None, Some("no key"), &[]),
        (Some(""), Some("an empty key"), &[]),
        (Some("an empty value"), Some(""), &[]),
        (Some("several blocks of any codec"), Some(&large), &[]),
    ];
    kinds.extend([(Some("one of many"), Some("small"), &[][..]); 100]);
    kinds.extend([
        (Some("no value"), None, &[][..]),
        (None, None, &[]),
        (Some("headers"), Some("twins"), &["a=1", "empty=", "a=2"]),
        (Some("headers"), Some("null"), &["null=NULL"]),
    ]);

    // Some clients compress a batch only if that shrinks it, so every record has something to gain.
    let padding = format!("padding={}", "-".repeat(300));
    let mut records = Vec::new();
    for (partition, codec) in CODECS.into_iter().enumerate() {
        let all = kinds.iter().map(|(key, value, headers)| Record {
            codec,
            key: key.map(str::to_owned),
            value: value.map(str::to_owned),
            headers: headers.iter().map(|&h| h.to_owned()).chain([padding.clone()]).collect(),
            ..Record::at(partition, 0)
        });
        for (offset, record) in all.filter(|record| writer.can_write(record)).enumerate() {
            let out_of_order = (offset as i64 * 7919) % 1000;
            records.push(Record { offset, timestamp: record.timestamp + out_of_order, ..record });
        }
    }
    records
}

/// For timestamps that someone else chose, which must be from between `started` and now.
fn adopt_stored_timestamps(
    stage: &Stage,
    topic: &str,
    records: &mut [Record],
    started: i64,
) -> Result<()> {
    for records in records.chunk_by_mut(|a, b| a.partition == b.partition) {
        let batches = stored::batches(stage, topic, records[0].partition)?;
        let stored = batches.iter().flat_map(|batch| &batch.records);
        for (record, &(_, timestamp)) in records.iter_mut().zip(stored) {
            ensure!((started..=now_ms()).contains(&timestamp), "{timestamp} is not of this run");
            record.timestamp = timestamp;
        }
    }
    Ok(())
}
