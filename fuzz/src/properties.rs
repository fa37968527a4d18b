//! `.properties` files: any text can be escaped and read back, and neither line ends nor the
//! encoding change what a file says.

use klamm_properties::{decode, read, suggest};

use crate::within;

pub(crate) fn check(input: &[u8]) {
    let Ok(pairs) = within(100 * input.len() + 1000, || read(input)) else { return };
    let text = decode(input).expect("it was read");
    let says_the_same = |file: &[u8]| assert_eq!(read(file).as_ref().ok(), Some(&pairs));

    let lines = pairs.iter().map(|(key, value)| format!("{}={}\n", escape(key), escape(value)));
    says_the_same(lines.collect::<String>().as_bytes());
    let marked = format!("\u{feff}{text}");
    says_the_same(marked.as_bytes());
    says_the_same(&marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
    if !text.contains('\r') {
        says_the_same(marked.replace('\n', "\r\n").as_bytes());
    }
    if let Some((key, _)) = pairs.first() {
        suggest(key, ["log.dirs", "num.partitions"]);
    }
}

fn escape(text: &str) -> String {
    text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect()
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let text =
        "# a comment\nlog.dirs = C:\\\\data, \\\n  /b\r\n! another\nkey\\ 2:\\u00e9\\t€\nalone";
    vec![
        text.into(),
        format!("\u{feff}{text}").into(),
        text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        b"name=caf\xe9\rpair=\\ud83d\\ude00".to_vec(),
    ]
}
