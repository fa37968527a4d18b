//! From a line to the fields of a record.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use klamm::Headers;
use klamm::producer::Record;
use memchr::memmem;
use regex_lite::Regex;

use crate::records::json_lines::Parsed;
use crate::records::options::Options;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Fields<'a> {
    pub(super) key: Option<Cow<'a, [u8]>>,
    pub(super) value: Option<Cow<'a, [u8]>>,
    pub(super) headers: Headers,
    timestamp: Option<i64>,
    pub(super) partition: Option<i32>,
}

impl Fields<'_> {
    #[inline]
    pub(super) fn record<'a>(&'a mut self, topic: &'a str) -> Record<'a, [u8], [u8]> {
        let mut record = Record::to(topic).headers(std::mem::take(&mut self.headers));
        record.set_timestamp(self.timestamp);
        record.set_partition(self.partition);
        if let Some(key) = self.key.as_deref() {
            record = record.key(key);
        }
        match self.value.as_deref() {
            Some(value) => record.value(value),
            None => record,
        }
    }
}

#[derive(Debug)]
pub(super) enum Parser {
    Text(Box<TextParser>),
    Json { keeps_partition: bool },
}

impl Parser {
    /// None for a line that stands for no record.
    #[inline]
    pub(super) fn parse<'a>(&self, line: &'a [u8]) -> Result<Option<Fields<'a>>> {
        match self {
            Parser::Text(text) => text.parse(line).map(Some),
            Parser::Json { .. } if line.trim_ascii().is_empty() => Ok(None),
            Parser::Json { keeps_partition } => {
                let parsed = Parsed::from_line(line)?;
                Ok(Some(Fields {
                    headers: parsed.headers()?,
                    key: parsed.key.map(|key| key.0),
                    value: parsed.value.map(|value| value.0),
                    timestamp: parsed.timestamp,
                    partition: parsed.partition.filter(|_| *keeps_partition),
                }))
            }
        }
    }
}

/// Reads `h1:v1,h2:v2<tab>key<tab>value`, or those parts of it that are asked for.
#[derive(Debug)]
pub(super) struct TextParser {
    /// None unless keys are parsed.
    key_separator: Option<String>,
    /// None unless headers are parsed.
    headers_delimiter: Option<String>,
    headers_separator: Regex,
    headers_key_separator: String,
    null_marker: Option<String>,
    ignores_errors: bool,
}

impl TextParser {
    pub(super) fn new(options: &mut Options) -> Result<TextParser> {
        let marks = [
            ("key.separator", "\t"),
            ("headers.delimiter", "\t"),
            ("headers.separator", ","),
            ("headers.key.separator", ":"),
        ];
        let marks = marks.map(|(name, default)| (name, options.text(name, default)));
        let null_marker = options.take("null.marker");
        for (at, (name, mark)) in marks.iter().enumerate() {
            ensure!(!mark.is_empty(), "{name} cannot be empty");
            ensure!(null_marker.as_ref() != Some(mark), "null.marker and {name} must differ");
            // The key's separator is looked for after the headers, so it may be any of theirs.
            if let Some((twin, _)) = marks[at + 1..].iter().find(|(_, other)| other == mark) {
                ensure!(at == 0, "{name} and {twin} must differ");
            }
        }
        let [key, delimiter, separator, headers_key_separator] = marks.map(|(_, mark)| mark);
        let pattern = Regex::new(&separator).ok().filter(|pattern| !pattern.is_match(""));
        Ok(TextParser {
            key_separator: options.switch("parse.key", false)?.then_some(key),
            headers_delimiter: options.switch("parse.headers", false)?.then_some(delimiter),
            headers_separator: pattern.with_context(|| {
                let escaped = regex_lite::escape(&separator);
                format!(
                    "headers.separator is a regular expression: write {escaped} for {separator}"
                )
            })?,
            headers_key_separator,
            null_marker,
            ignores_errors: options.switch("ignore.error", false)?,
        })
    }

    #[inline]
    pub(super) fn parse<'a>(&self, mut line: &'a [u8]) -> Result<Fields<'a>> {
        let mut fields = Fields::default();
        if let Some(mark) = &self.headers_delimiter
            && let Some(headers) = self.cut(&mut line, mark, "headers.delimiter")?
        {
            fields.headers = self.headers(headers)?;
        }
        if let Some(mark) = &self.key_separator {
            fields.key = self.cut(&mut line, mark, "key.separator")?.map(Cow::Borrowed);
        }
        fields.value = self.unless_null(line).map(Cow::Borrowed);
        Ok(fields)
    }

    /// Takes what stands before `mark` off the front of `line`.
    fn cut<'a>(&self, line: &mut &'a [u8], mark: &str, name: &str) -> Result<Option<&'a [u8]>> {
        match memmem::find(line, mark.as_bytes()) {
            Some(at) => {
                let field = &line[..at];
                *line = &line[at + mark.len()..];
                Ok(self.unless_null(field))
            }
            None if self.ignores_errors => Ok(None),
            None => bail!("it has no {name} ({mark:?})"),
        }
    }

    fn headers(&self, text: &[u8]) -> Result<Headers> {
        let text = str::from_utf8(text).ok().context("its headers are not UTF-8")?;
        let mut pairs: Vec<&str> = self.headers_separator.split(text).collect();
        // Java lets a list end in separators.
        while !text.is_empty() && pairs.pop_if(|pair| pair.is_empty()).is_some() {}
        let (mut headers, mark) = (Headers::new(), &self.headers_key_separator);
        for pair in pairs {
            let Some((name, value)) = pair.split_once(mark) else {
                ensure!(
                    self.ignores_errors,
                    "its header {:?} has no headers.key.separator ({mark:?})",
                    format!("{pair:.100}")
                );
                headers.push_null(pair);
                continue;
            };
            ensure!(self.unless_null(name.as_bytes()).is_some(), "a header's key cannot be null");
            match self.unless_null(value.as_bytes()) {
                Some(value) => headers.push(name, value),
                None => headers.push_null(name),
            }
        }
        Ok(headers)
    }

    #[inline]
    fn unless_null<'a>(&self, field: &'a [u8]) -> Option<&'a [u8]> {
        self.null_marker.as_ref().is_none_or(|null| null.as_bytes() != field).then_some(field)
    }
}
