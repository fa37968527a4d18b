//! The text of a [`FileStore`](super::FileStore), whose documentation describes it.

use std::fmt::Write;

use crc_fast::CrcAlgorithm;

use super::{Offset, Offsets};
use crate::TopicPartition;

const MAGIC: &str = "klamm-offsets";
const VERSION: u32 = 1;
const MAX_TOPIC_BYTES: usize = 249;
/// How much of a bad word an error quotes.
const QUOTED_CHARS: usize = 40;

/// Refuses what [`parse`] would not read back.
pub(super) fn check(partition: &TopicPartition, offset: &Offset) -> Result<(), String> {
    let topic = partition.topic();
    let is_legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    if !(1..=MAX_TOPIC_BYTES).contains(&topic.len()) || !topic.chars().all(is_legal) {
        return Err(format!("{} is not a topic's name", quote(topic)));
    }
    if partition.partition < 0 {
        return Err(format!("topic {topic} has no partition {}", partition.partition));
    }
    if offset.offset < 0 {
        return Err(format!("the offset {} of {partition} is negative", offset.offset));
    }
    Ok(())
}

pub(super) fn render(offsets: &Offsets) -> String {
    let lines = lines(offsets);
    format!("{MAGIC} {VERSION}\n{lines}end {}\n", checksum(&lines))
}

fn lines(offsets: &Offsets) -> String {
    let mut text = String::new();
    for (TopicPartition { topic, partition }, offset) in offsets {
        let _ = write!(text, "{topic} {partition} {}", offset.offset);
        if let Some(epoch) = offset.leader_epoch {
            let _ = write!(text, " epoch={epoch}");
        }
        if !offset.metadata.is_empty() {
            text.push_str(" metadata=");
        }
        for byte in offset.metadata.bytes() {
            if byte.is_ascii_graphic() && byte != b'%' {
                text.push(byte.into());
            } else {
                let _ = write!(text, "%{byte:02X}");
            }
        }
        text.push('\n');
    }
    text
}

/// Taken over the lines as they are written here, so that an editor's spacing does not change it.
fn checksum(lines: &str) -> String {
    format!("{:08x}", crc_fast::checksum(CrcAlgorithm::Crc32Iscsi, lines.as_bytes()))
}

pub(super) fn parse(bytes: &[u8]) -> Result<Offsets, String> {
    let text = klamm_properties::decode(bytes).ok_or("it is not text")?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut rows = (1..)
        .zip(text.split(['\n', '\r']))
        // One word more than a line may have is enough to refuse it.
        .map(|(number, line)| (number, line.split_whitespace().take(6).collect::<Vec<_>>()))
        .filter(|(_, words)| words.first().is_some_and(|word| !word.starts_with('#')));

    let (_, heading) = rows.next().ok_or("it is empty; remove it to start without offsets")?;
    let version = match heading[..] {
        [MAGIC, version] => number::<u32>("version", version)?,
        _ => return Err(format!("it does not start with \"{MAGIC} {VERSION}\"")),
    };
    if version != VERSION {
        return Err(format!("it has version {version}, and this Klamm reads only {VERSION}"));
    }

    let mut offsets = Offsets::new();
    let stated = loop {
        let (line, words) = rows.next().ok_or("it is cut short: its last line is not \"end\"")?;
        let (partition, offset) = match words[..] {
            ["end"] => break None,
            ["end", stated] => break Some(stated),
            _ => entry(&words).map_err(|why| format!("line {line}: {why}"))?,
        };
        if offsets.insert(partition.clone(), offset).is_some() {
            return Err(format!("line {line}: {partition} is there twice"));
        }
    };
    if let Some((line, _)) = rows.next() {
        return Err(format!("line {line} comes after \"end\""));
    }
    if stated.is_some_and(|stated| !stated.eq_ignore_ascii_case(&checksum(&lines(&offsets)))) {
        return Err("its offsets do not match its checksum; if you changed them on purpose, \
                    remove the checksum after \"end\""
            .into());
    }
    Ok(offsets)
}

fn entry(words: &[&str]) -> Result<(TopicPartition, Offset), String> {
    let [topic, partition, offset, extras @ ..] = words else {
        return Err("expected a topic, a partition and an offset, with spaces between".into());
    };
    let partition = TopicPartition::new(*topic, number("partition", partition)?);
    let mut offset = Offset::new(number("offset", offset)?);
    for extra in extras {
        match extra.split_once('=') {
            Some(("epoch", epoch)) if offset.leader_epoch.is_none() => {
                offset = offset.with_leader_epoch(number::<i32>("epoch", epoch)?);
            }
            Some(("metadata", text)) if offset.metadata.is_empty() => {
                offset.metadata = unescape(text).ok_or("the metadata has a bad % escape")?;
            }
            _ => return Err(format!("{} is not expected after the offset", quote(extra))),
        }
    }
    check(&partition, &offset)?;
    Ok((partition, offset))
}

fn number<T: std::str::FromStr>(what: &str, word: &str) -> Result<T, String> {
    word.parse().map_err(|_| format!("the {what} {} is not a whole number in range", quote(word)))
}

fn unescape(text: &str) -> Option<String> {
    let (mut bytes, mut rest) = (Vec::new(), text.bytes());
    while let Some(byte) = rest.next() {
        let mut digit = || char::from(rest.next()?).to_digit(16);
        bytes.push(if byte == b'%' { (digit()? * 16 + digit()?) as u8 } else { byte });
    }
    String::from_utf8(bytes).ok()
}

fn quote(word: &str) -> String {
    format!("{:?}", word.chars().take(QUOTED_CHARS).collect::<String>())
}
