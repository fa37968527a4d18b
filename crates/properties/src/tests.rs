use crate::{Error, MAX_FILE_BYTES, read, suggest};

#[track_caller]
fn check(file: impl AsRef<[u8]>, expected: &[(&str, &str)]) {
    let pairs = read(file.as_ref()).unwrap();
    let pairs: Vec<_> = pairs.iter().map(|(key, value)| (&**key, &**value)).collect();
    assert_eq!(pairs, expected);
}

#[test]
fn a_key_ends_at_an_equals_sign_a_colon_or_a_blank() {
    for line in ["a=b", "a:b", "a b", "a = b", "\ta\t:\tb", "a \x0c b"] {
        check(line, &[("a", "b")]);
    }
    check("a==b:c d", &[("a", "=b:c d")]);
    check("a\nb=\n=c", &[("a", ""), ("b", ""), ("", "c")]);
    check(r"a\=b\:c\ d\\=e", &[(r"a=b:c d\", "e")]);
}

#[test]
fn comments_fill_a_line_and_are_never_continued() {
    check("# one \\\na=b # kept\n  ! two\n\n", &[("a", "b # kept")]);
    check("\\\n# three", &[]);
}

#[test]
fn a_backslash_joins_lines() {
    check("a=b, \\\n    c,\\\r\n  #d\ne=f", &[("a", "b, c,#d"), ("e", "f")]);
    check("a=b\\\\\nc=d", &[("a", "b\\"), ("c", "d")]);
    check("a=b\\\n\nc=d\\", &[("a", "b"), ("c", "d")]);
}

#[test]
fn escapes_are_those_of_java() {
    check(r"a=\t\n\r\f\\\q\u00e9\uD83D\ude00", &[("a", "\t\n\r\x0c\\qé😀")]);
    check(r"a=\  b", &[("a", "  b")]);
}

#[test]
fn a_bad_escape_names_its_line_and_not_its_text() {
    for value in [r"C:\users\secret", r"\u12", r"\u+123", r"\ud83d"] {
        let error = read(format!("a=b\r\n\r\nc={value}").as_bytes()).unwrap_err();
        assert!(matches!(error, Error::Escape { line: 3 }), "{value}: {error}");
        assert!(!error.to_string().contains("secret"));
    }
}

#[test]
fn stray_blanks_do_not_count() {
    check(
        "\u{a0} a\u{a0}= b \t\nc=d,\\  \n e\u{200b}\n\u{feff}f=g",
        &[("a", "b"), ("c", "d,e"), ("f", "g")],
    );
}

#[test]
fn every_encoding_and_line_ending_reads_the_same() {
    let expected = &[("rack", "Zürich"), ("b", "c")];
    for newline in ["\n", "\r\n", "\r"] {
        let plain = ["# für alle", "rack=Zürich", "b=c", ""].join(newline);
        check(plain.chars().map(|c| c as u8).collect::<Vec<_>>(), expected);
        for text in [format!("\u{feff}{plain}"), plain] {
            check(&text, expected);
            check(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), expected);
            check(text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), expected);
        }
    }
    check(b"# f\xfcr alle\nrack=Z\xc3\xbcrich\nb=c", expected);
}

#[test]
fn what_is_not_text_is_refused() {
    for bytes in [&b"\x7fELF\x02\x01\x01\0"[..], b"\xff\xfea\0b", b"\xff\xfe\0\0a\0\0\0"] {
        assert!(matches!(read(bytes), Err(Error::NotText)));
    }
}

#[test]
fn reading_stops_at_the_size_limit() {
    assert!(matches!(read(std::io::repeat(b'#')), Err(Error::TooLarge)));
    check(vec![b'#'; MAX_FILE_BYTES as usize], &[]);
}

#[test]
fn only_a_close_name_is_suggested() {
    let known = ["log.dir", "log.dirs", "num.partitions", "acks"];
    assert_eq!(suggest("num.partitons", known), Some("num.partitions"));
    assert_eq!(suggest("NUM_PARTITIONS", known), Some("num.partitions"));
    assert_eq!(suggest("logs.dirs", known), Some("log.dirs"));
    assert_eq!(suggest("akcs", known), Some("acks"));
    assert_eq!(suggest("zookeeper.connect", known), None);
    assert_eq!(suggest("", known), None);
}
