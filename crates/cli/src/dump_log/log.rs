//! The batches and records of a log.

use std::io::Write;

use anyhow::{Context, Result};
use klamm_protocol::record::{Batch, BatchHeader, MAX_DECOMPRESSED_BYTES, Record, TimestampType};
use klamm_protocol::{LeaderEpoch, ProducerId};
use serde_json::{Value, json};

use super::Dump;
use super::control::Control;
use super::findings::{Findings, GAP};
use super::producers::optional_long;
use super::segment::Segment;
use crate::output;
use crate::records::json_lines::{Data, Header};

/// What is carried from one batch's records to the next's.
struct Walk {
    unpacked: Vec<u8>,
    last_offset: Option<i64>,
    gaps: Findings,
}

impl Dump<'_> {
    pub(super) fn log(&mut self) -> Result<()> {
        let mut log = Segment::open(self.path)?;
        log.size = log.size.min(self.args.max_bytes.unwrap_or(u64::MAX));
        self.print_start()?;
        let mut walk = Walk { unpacked: Vec::new(), last_offset: None, gaps: Findings::of(GAP) };
        let (mut position, mut buffer) = (0, Vec::new());
        loop {
            let header = match log.header(position) {
                Ok(Some(header)) => header,
                Ok(None) => break,
                Err(error) => {
                    self.trouble(&error)?;
                    return walk.gaps.report(self);
                }
            };
            let batch = log.batch(position, &header, &mut buffer);
            // Its length is known, so the batches after a damaged one can still be read.
            match batch.and_then(|batch| self.batch(&batch, position, &mut walk)) {
                Err(error) if output::is_closed(&error) => return Err(error),
                Err(error) => self.trouble(&error.context(format!("the batch at {position}")))?,
                Ok(()) => {}
            }
            position += header.size_bytes as u64;
        }
        let (left, name) = (log.size - position, self.name());
        if left > 0 && self.args.max_bytes.is_none() {
            self.print(
                || format!("Found {left} invalid bytes at the end of {name}"),
                || json!({"type": "invalid_bytes", "position": position, "size": left}),
            )?;
        }
        walk.gaps.report(self)
    }

    /// A copy under another name has no such line, and is read all the same.
    fn print_start(&mut self) -> Result<()> {
        let name = self.name();
        let snapshot = name.strip_suffix(".checkpoint").and_then(|stem| {
            let (offset, epoch) = stem.split_once('-')?;
            offset.parse::<i64>().ok().zip(epoch.parse::<i32>().ok())
        });
        if let Some((offset, epoch)) = snapshot {
            self.print(
                || format!("Snapshot end offset: {offset}, epoch: {epoch}"),
                || json!({"type": "snapshot", "end_offset": offset, "epoch": epoch}),
            )
        } else if name == "bootstrap.checkpoint" {
            self.print(|| "KRaft bootstrap snapshot".into(), || json!({"type": "snapshot"}))
        } else if let (Ok(offset), true) = (self.base_offset(), name.ends_with(".log")) {
            self.print(
                || format!("Log starting offset: {offset}"),
                || json!({"type": "log", "start_offset": offset}),
            )
        } else {
            Ok(())
        }
    }

    fn batch(&mut self, batch: &Batch<'_>, position: u64, walk: &mut Walk) -> Result<()> {
        self.print_header(batch, position)?;
        if !self.args.deep_iteration && self.decoder.is_none() {
            return Ok(());
        }
        for record in batch.records(&mut walk.unpacked, MAX_DECOMPRESSED_BYTES)? {
            let record = record?;
            let offset = record.offset.0;
            if let Some(last) = walk.last_offset.replace(offset)
                && last.checked_add(1) != Some(offset)
            {
                walk.gaps.add(last, offset);
            }
            let printed = match self.args.format.json {
                true => self.print_json(&batch.header, &record),
                false => self.print_text(&batch.header, &record),
            };
            printed.with_context(|| format!("offset {offset}"))?;
        }
        Ok(())
    }

    fn print_header(&mut self, batch: &Batch<'_>, position: u64) -> Result<()> {
        let header = &batch.header;
        let BatchHeader { record_count, base_sequence, producer_epoch, size_bytes, crc, .. } =
            header;
        let (first, last, newest) =
            (header.base_offset, header.last_offset(), header.max_timestamp);
        let last_sequence = sequence(header, last.0);
        let producer = ProducerId::to_wire(header.producer_id);
        let epoch = LeaderEpoch::to_wire(header.leader_epoch);
        let (is_transactional, is_control) =
            (header.attributes.is_transactional(), header.attributes.is_control());
        let horizon = header.delete_horizon().map(|time| time.0);
        let codec = header.attributes.compression().map_or("unknown".into(), |c| c.to_string());
        let (time, is_valid) = (timestamp_type(header), batch.verify_crc().is_ok());
        let text = || {
            format!(
                "baseOffset: {first} lastOffset: {last} count: {record_count} \
                 baseSequence: {base_sequence} lastSequence: {last_sequence} \
                 producerId: {producer} producerEpoch: {producer_epoch} \
                 partitionLeaderEpoch: {epoch} isTransactional: {is_transactional} \
                 isControl: {is_control} deleteHorizonMs: {} position: {position} \
                 {time}: {newest} size: {size_bytes} magic: 2 compresscodec: {codec} crc: {crc} \
                 isvalid: {is_valid}",
                optional_long(horizon)
            )
        };
        self.print(text, || {
            json!({
                "type": "batch", "base_offset": first.0, "last_offset": last.0,
                "count": record_count, "base_sequence": base_sequence,
                "last_sequence": last_sequence, "producer_id": producer,
                "producer_epoch": producer_epoch, "leader_epoch": epoch,
                "transactional": is_transactional, "control": is_control,
                "delete_horizon": horizon, "position": position, "timestamp_type": time,
                "max_timestamp": newest.0, "size": size_bytes, "compression": codec, "crc": crc,
                "valid": is_valid,
            })
        })
    }

    fn print_text(&mut self, header: &BatchHeader, record: &Record<'_>) -> Result<()> {
        let (mut line, is_control) = (Vec::new(), header.attributes.is_control());
        if !self.args.skip_record_metadata {
            let Record { offset, timestamp, key, value, headers } = record;
            let names: Vec<_> = headers.iter().map(|h| String::from_utf8_lossy(h.0)).collect();
            write!(line, "| offset: {offset} {}: {timestamp}", timestamp_type(header))?;
            write!(line, " keySize: {} valueSize: {}", size(*key), size(*value))?;
            write!(line, " sequence: {}", sequence(header, offset.0))?;
            write!(line, " headerKeys: [{}]", names.join(","))?;
            if is_control {
                write!(line, " {}", Control::read(record)?.text)?;
            }
        }
        if let Some(decoder) = self.decoder.filter(|_| !is_control) {
            for (label, content) in ["key", "payload"].into_iter().zip(decoder.decode(record)?) {
                let Some(content) = content else { continue };
                write!(line, "{} {label}: ", if line.is_empty() { "|" } else { "" })?;
                content.write(&mut line)?;
            }
        }
        line.push(b'\n');
        Ok(self.out.write_all(&line)?)
    }

    fn print_json(&mut self, header: &BatchHeader, record: &Record<'_>) -> Result<()> {
        let mut object = json!({});
        if !self.args.skip_record_metadata {
            let headers = record.headers.iter();
            let headers: Vec<_> =
                headers.map(|(k, v)| Header { key: Data::of(k), value: v.map(Data::of) }).collect();
            object = json!({
                "offset": record.offset.0, "timestamp": record.timestamp.0,
                "key_size": size(record.key), "value_size": size(record.value),
                "sequence": sequence(header, record.offset.0), "headers": headers,
            });
        }
        object["type"] = "record".into();
        if header.attributes.is_control() {
            object["control"] = Control::read(record)?.json;
        } else if let Some(decoder) = self.decoder.map(|decoder| decoder.for_json()) {
            for (name, content) in ["key", "value"].into_iter().zip(decoder.decode(record)?) {
                object[name] = content.map_or(Value::Null, |content| content.json());
            }
        }
        Ok(self.out.json(&object)?)
    }
}

fn timestamp_type(header: &BatchHeader) -> &'static str {
    match header.attributes.timestamp_type() {
        TimestampType::CreateTime => "CreateTime",
        TimestampType::LogAppendTime => "LogAppendTime",
    }
}

/// After `i32::MAX` comes 0.
fn sequence(header: &BatchHeader, offset: i64) -> i32 {
    let delta = offset.wrapping_sub(header.base_offset.0) as i32;
    if header.base_sequence < 0 { -1 } else { header.base_sequence.wrapping_add(delta) & i32::MAX }
}

fn size(field: Option<&[u8]>) -> i64 {
    field.map_or(-1, |bytes| bytes.len() as i64)
}
