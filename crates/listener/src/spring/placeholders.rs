//! `${NAME}` and `${NAME:default}`.

use super::quoting::shown;
use super::source::Source;

const MAX_DEPTH: usize = 32;
/// Of the text that is read to fill one value in, which bounds both the work and the result.
const MAX_BYTES: usize = 1 << 20;

/// Fills in the placeholders of a value. An error never quotes a value, which may be a secret.
pub(super) fn expand(text: &str, source: &Source) -> Result<String, String> {
    Expansion { source, bytes_left: MAX_BYTES }.expand(text, 0)
}

struct Expansion<'a> {
    source: &'a Source,
    bytes_left: usize,
}

impl Expansion<'_> {
    fn expand(&mut self, mut text: &str, depth: usize) -> Result<String, String> {
        if depth > MAX_DEPTH {
            return Err(format!("its placeholders form a circle, or nest over {MAX_DEPTH} deep"));
        }
        let left = self.bytes_left.checked_sub(text.len());
        self.bytes_left = left.ok_or(format!("its placeholders take over {MAX_BYTES} bytes"))?;
        let mut filled = String::new();
        while let Some((before, rest)) = text.split_once("${") {
            if let Some(before) = before.strip_suffix('\\') {
                filled.extend([before, "${"]);
                text = rest;
                continue;
            }
            let end = outside_braces(rest, '}').ok_or("it has a ${ without a }")?;
            filled.extend([before, &self.fill(&rest[..end], depth + 1)?]);
            text = &rest[end + 1..];
        }
        Ok(filled + text)
    }

    fn fill(&mut self, placeholder: &str, depth: usize) -> Result<String, String> {
        let (name, default) = match outside_braces(placeholder, ':') {
            Some(colon) => (&placeholder[..colon], Some(&placeholder[colon + 1..])),
            None => (placeholder, None),
        };
        let name = self.expand(name.trim(), depth)?;
        if let Some(value) = random(&name) {
            return Ok(value);
        }
        let value = self.source.find(&name).or(default).ok_or_else(|| {
            format!(
                "${{{}}} is in neither the environment nor the file, and has no default",
                shown(&name)
            )
        })?;
        self.expand(value, depth)
    }
}

fn outside_braces(text: &str, wanted: char) -> Option<usize> {
    let mut depth = 0_usize;
    text.find(|character| {
        let is_found = depth == 0 && character == wanted;
        match character {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        is_found
    })
}

/// Spring's way to give each process a group or a client id of its own.
fn random(name: &str) -> Option<String> {
    let hex = || format!("{:032x}", rand::random::<u128>());
    Some(match name.strip_prefix("random.")? {
        "int" => rand::random::<i32>().to_string(),
        "long" => rand::random::<i64>().to_string(),
        "value" => hex(),
        "uuid" => {
            let h = hex();
            format!("{}-{}-4{}-a{}-{}", &h[..8], &h[8..12], &h[13..16], &h[17..20], &h[20..])
        }
        _ => return None,
    })
}
