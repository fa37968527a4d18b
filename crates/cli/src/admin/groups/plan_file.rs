//! The CSV of `--export` and `--from-file`: `[GROUP,]TOPIC,PARTITION,OFFSET` on each line.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use klamm::TopicPartition;

/// Spreadsheets also write the last two. No topic's name has any of them.
const SEPARATORS: [char; 3] = [',', ';', '\t'];

/// One group's new offsets.
pub(super) type Plan = BTreeMap<TopicPartition, i64>;

pub(super) fn line(group: Option<&str>, partition: &TopicPartition, offset: i64) -> String {
    let group = group.map(|group| quoted(group) + ",").unwrap_or_default();
    format!("{group}{},{},{offset}", quoted(partition.topic()), partition.partition())
}

/// Kafka's tool also quotes whatever is long.
fn quoted(text: &str) -> Cow<'_, str> {
    if text.chars().count() <= 24 && text.chars().all(|c| c > ',') {
        return text.into();
    }
    format!("\"{}\"", text.replace('"', "\"\"")).into()
}

fn unquoted(field: &str) -> String {
    let field = field.trim();
    let inner = field.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.map_or_else(|| field.to_owned(), |inner| inner.replace("\"\"", "\""))
}

/// Each group's plan. Lines may leave out their group if there is an `only_group`.
pub(super) fn parse(text: &str, only_group: Option<&str>) -> Result<BTreeMap<String, Plan>> {
    let mut plans = BTreeMap::<String, Plan>::new();
    let text = text.replace("\r\n", "\n");
    // Spreadsheets write an empty row as separators.
    let is_blank = |line: &str| line.chars().all(|c| SEPARATORS.contains(&c) || c.is_whitespace());
    for (number, line) in (1..).zip(text.split(['\n', '\r'])).filter(|(_, line)| !is_blank(line)) {
        let mut add = || {
            let (group, partition, offset) = entry(line, only_group)?;
            let earlier = plans.entry(group).or_default().insert(partition.clone(), offset);
            ensure!(earlier.is_none_or(|earlier| earlier == offset), "{partition} has two offsets");
            Ok(())
        };
        add().with_context(|| format!("line {number}"))?;
    }
    ensure!(!plans.is_empty(), "it has no offsets");
    Ok(plans)
}

fn entry(line: &str, only_group: Option<&str>) -> Result<(String, TopicPartition, i64)> {
    // Only a group's id can hold a separator, so the fields are taken from the right.
    let line = line.trim_end().trim_end_matches(SEPARATORS);
    let before_offset = line.trim_end_matches(|c: char| !SEPARATORS.contains(&c)).trim_end();
    let separator = before_offset.chars().next_back().filter(|c| SEPARATORS.contains(c));
    let mut fields = line.rsplitn(4, separator.unwrap_or('\t')).map(unquoted);
    let (Some(offset), Some(partition), Some(topic)) =
        (fields.next(), fields.next(), fields.next())
    else {
        bail!("it must be TOPIC,PARTITION,OFFSET or GROUP,TOPIC,PARTITION,OFFSET");
    };
    ensure!(!topic.is_empty(), "it has no topic");
    let offset = offset.parse().ok().with_context(|| format!("{offset:?} is not an offset"))?;
    let number = partition.parse().ok();
    let number = number.with_context(|| format!("{partition:?} is not a partition's number"))?;
    let group = fields.next().or(only_group.map(str::to_owned));
    let group = group.context("it must start with a group, unless just one --group is given")?;
    Ok((group, TopicPartition::new(topic, number), offset))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_exported_reads_back() {
        let partition = TopicPartition::new("a-topic-with-quite-a-long-name", 3);
        for group in ["plain", " a, \"b\" ", "é"] {
            let expected = [(group.to_owned(), Plan::from([(partition.clone(), 7)]))].into();
            assert_eq!(parse(&line(Some(group), &partition, 7), None).unwrap(), expected);
            assert_eq!(parse(&line(None, &partition, 7), Some(group)).unwrap(), expected);
        }
    }

    #[test]
    fn line_ends_separators_spaces_and_quotes_do_not_count() {
        let clean = parse("t,0,1\nt,1,2\n", Some("g")).unwrap();
        for text in [
            "t;0;1;\n;;\nt;1;2",
            "t\t0\t1\nt,\t1,\t2",
            "t,0,1\r\n\r\nt,1,2",
            "t,0,1,\rt,1,2\r,,\r",
            " t , 0 ,1 \n\"t\",\"1\",\"2\"",
        ] {
            assert_eq!(parse(text, Some("g")).unwrap(), clean, "{text:?}");
        }
    }

    #[test]
    fn a_group_may_hold_another_separator_than_the_files() {
        for text in ["a,b;c\tt\t0\t1", "a,b;c;t;0;1", "a,b;c,t,0,1"] {
            assert!(parse(text, None).unwrap().contains_key("a,b;c"), "{text:?}");
        }
    }

    #[test]
    fn a_fault_names_its_line() {
        for (text, group, fault) in [
            ("t,0,1\r\n\r\nt 1 2", Some("g"), "line 3: it must be TOPIC"),
            ("topic,partition,offset", Some("g"), "line 1: \"offset\" is not an offset"),
            ("t,0,1\nt,0,2", Some("g"), "line 2: t-0 has two offsets"),
            ("t,0,1", None, "line 1: it must start with a group"),
            ("\n", None, "it has no offsets"),
        ] {
            let error = format!("{:#}", parse(text, group).unwrap_err());
            assert!(error.starts_with(fault), "{error}");
        }
    }
}
