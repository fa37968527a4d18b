//! From a file's text to its keys and values.

use crate::Error;

pub(crate) fn parse(text: &str) -> Result<Vec<(String, String)>, Error> {
    let text = text.replace("\r\n", "\n");
    let mut lines = (1..).zip(text.split(['\n', '\r']).map(|line| line.trim_matches(is_blank)));
    let mut pairs = Vec::new();
    while let Some((number, mut line)) = lines.next() {
        // A backslash alone continues nothing, so a comment may follow it.
        if line.starts_with(['#', '!']) || line == "\\" {
            continue;
        }
        let mut entry = String::new();
        while let Some(start) = continued(line) {
            entry.push_str(start);
            line = lines.next().map_or("", |(_, line)| line);
        }
        entry.push_str(line);
        if !entry.is_empty() {
            let (key, value) = split(&entry);
            pairs.push(unescape(key).zip(unescape(value)).ok_or(Error::Escape { line: number })?);
        }
    }
    Ok(pairs)
}

/// White space, and the invisible characters that come with pasted text and joined files.
fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{feff}' | '\u{200b}')
}

/// The line without its last backslash, if that joins it to the next.
fn continued(line: &str) -> Option<&str> {
    let backslashes = line.len() - line.trim_end_matches('\\').len();
    (backslashes % 2 == 1).then(|| &line[..line.len() - 1])
}

/// The key ends at the first `=`, `:` or blank that has no backslash before it.
fn split(entry: &str) -> (&str, &str) {
    let mut escaped = false;
    let end = entry.find(|character: char| {
        let ends_key = !escaped && (matches!(character, '=' | ':') || is_blank(character));
        escaped = !escaped && character == '\\';
        ends_key
    });
    let (key, rest) = entry.split_at(end.unwrap_or(entry.len()));
    let rest = rest.trim_start_matches(is_blank);
    (key, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start_matches(is_blank))
}

/// Works in UTF-16, since one character may be written as two `\u` escapes.
fn unescape(text: &str) -> Option<String> {
    let mut units: Vec<u16> = Vec::with_capacity(text.len());
    let mut characters = text.chars();
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            character = match characters.next()? {
                't' => '\t',
                'n' => '\n',
                'r' => '\r',
                'f' => '\x0c',
                'u' => {
                    let mut digit = || Some(characters.next()?.to_digit(16)? as u16);
                    units.push((0..4).try_fold(0, |unit, _| Some(unit << 4 | digit()?))?);
                    continue;
                }
                other => other,
            };
        }
        units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}
