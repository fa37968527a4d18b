//! What a command has found, as Kafka's table or as a JSON object for each row.

use anyhow::Result;
use serde_json::{Map, Value};

use crate::output::{Format, Output, plain};

/// Its title, its name in JSON, and what Kafka prints where it has no value.
pub(super) type Column = (&'static str, &'static str, &'static str);

pub(super) struct Table {
    pub(super) columns: &'static [Column],
    /// Each is an array, with a value for each column.
    pub(super) rows: Vec<Value>,
}

impl Table {
    pub(super) fn print(&self, format: Format) -> Result<()> {
        let rows =
            self.rows.iter().filter_map(Value::as_array).map(|row| self.columns.iter().zip(row));
        Output::with(|out| {
            if format.json {
                for row in rows {
                    let field =
                        |(column, value): (&Column, &Value)| (column.1.into(), value.clone());
                    out.json(&Map::from_iter(row.map(field)))?;
                }
                return Ok(());
            }
            let mut lines = vec![Vec::from_iter(self.columns.iter().map(|it| it.0.to_owned()))];
            lines
                .extend(rows.map(|row| row.map(|(column, value)| text(value, column.2)).collect()));
            let width = |at: usize| lines.iter().map(|line| line[at].chars().count()).max();
            let widths = Vec::from_iter((0..self.columns.len()).filter_map(width));
            for line in &lines {
                let padded = |(cell, &width): (&String, &usize)| format!("{cell:width$}\t");
                out.line(String::from_iter(line.iter().zip(&widths).map(padded)))?;
            }
            Ok(())
        })
    }
}

fn text(value: &Value, absent: &str) -> String {
    match value {
        Value::Null => absent.to_owned(),
        Value::String(text) => plain(text).into_owned(),
        Value::Array(items) => crate::admin::joined(items.iter().map(|it| text(it, absent)), ","),
        other => other.to_string(),
    }
}
