use super::input::Decoder;
use super::lines::{Lines, TooLong};
use super::parser::TextParser;
use crate::records::options::Options;

/// The lines of `input`, which must be the same however it is cut into blocks.
fn lines(input: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    let read = |size: usize| {
        let (mut decoder, mut lines, mut all) = (Decoder::default(), Lines::new(8), Vec::new());
        for block in input.chunks(size).chain([&[][..]]) {
            lines.push(&decoder.decode(block.to_vec()).map_err(|error| error.to_string())?);
            if block.is_empty() {
                lines.end();
            }
            while let Some(line) = lines.next_line().map_err(|TooLong| "too long")? {
                all.push(line.to_vec());
            }
        }
        Ok(all)
    };
    let whole = read(usize::MAX);
    (1..6).for_each(|size| assert_eq!(read(size), whole, "in blocks of {size}"));
    whole
}

#[test]
fn files_from_anywhere_have_the_same_lines() {
    let expected = Ok(["one", "", " é🍐 "].map(Vec::from).to_vec());
    for end in ["\n", "\r\n", "\r"] {
        for (mark, last) in [("", ""), ("", end), ("\u{feff}", ""), ("\u{feff}", end)] {
            let text = format!("{mark}one{end}{end} é🍐 {last}");
            assert_eq!(lines(text.as_bytes()), expected, "{text:?}");
            for order in [u16::to_le_bytes, u16::to_be_bytes].iter().filter(|_| !mark.is_empty()) {
                let wide: Vec<u8> = text.encode_utf16().flat_map(order).collect();
                assert_eq!(lines(&wide), expected, "{text:?} in UTF-16");
            }
        }
    }
}

#[test]
fn bytes_that_are_not_text_pass_unchanged() {
    assert_eq!(lines(b""), Ok(vec![]));
    assert_eq!(lines(b"\xef\xbb"), Ok(vec![b"\xef\xbb".to_vec()]));
    assert_eq!(lines(b"\xff\0\n\xef\xbb\xbf").unwrap(), [&b"\xff\0"[..], b"\xef\xbb\xbf"]);
    assert!(lines(b"\xff\xfea\0b").unwrap_err().contains("not UTF-16"));
}

#[test]
fn a_line_may_reach_the_limit_but_not_pass_it() {
    assert_eq!(lines(b"12345678\r\n12345678").unwrap().len(), 2);
    assert_eq!(lines(b"a\n123456789").unwrap_err(), "too long");
}

fn parsed(properties: &str, line: &str) -> String {
    let pairs = properties.split_whitespace().map(|pair| crate::connect::key_value(pair).unwrap());
    let parser = TextParser::new(&mut Options::new(None, pairs).unwrap());
    match parser.and_then(|parser| parser.parse(line.as_bytes())) {
        Ok(fields) => {
            let [key, value] = [fields.key, fields.value]
                .map(|field| field.map_or("null".into(), |b| format!("'{}'", b.escape_ascii())));
            format!("{:?} {key} {value}", fields.headers)
        }
        Err(error) => error.to_string(),
    }
}

#[test]
fn lines_are_split_as_the_properties_say() {
    let all = "parse.key=true parse.headers=TRUE null.marker=-";
    for (properties, line, expected) in [
        ("", "a\tb", r"[] null 'a\tb'"),
        ("parse.key=true key.separator=::", "::a::b", "[] '' 'a::b'"),
        (all, "h:1:2,h:-,g:,\tk\tv", r#"["h": "1:2", "h": null, "g": ""] 'k' 'v'"#),
        (all, "-\t-\t-", "[] null null"),
        (all, "h:1\tv", r#"it has no key.separator ("\t")"#),
        (all, "h\tk\tv", r#"its header "h" has no headers.key.separator (":")"#),
        (all, "-:1\tk\tv", "a header's key cannot be null"),
        ("parse.key=true parse.headers=true ignore.error=true", "h\tv", r#"["h": null] null 'v'"#),
        ("parse.key=yes", "", r#"parse.key must be true or false, not "yes""#),
        ("headers.separator=:", "", "headers.separator and headers.key.separator must differ"),
        ("headers.separator=|", "", r"headers.separator is a regular expression: write \| for |"),
        ("null.marker=,", "", "null.marker and headers.separator must differ"),
    ] {
        assert_eq!(parsed(properties, line), expected);
    }
}
