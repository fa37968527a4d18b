use super::deserializer::{Deserializer, real};
use super::json_lines::{Data, Parsed};

fn shown(class: &str, bytes: &[u8]) -> Result<String, String> {
    let mut out = Vec::new();
    let written = Deserializer::named(class).and_then(|named| named.write(bytes, &mut out));
    written.map(|()| String::from_utf8(out).unwrap()).map_err(|error| error.to_string())
}

#[test]
fn deserializers_go_by_their_java_names() {
    let long = "org.apache.kafka.common.serialization.LongDeserializer";
    assert_eq!(shown(long, &(-7_i64).to_be_bytes()).unwrap(), "-7");
    assert_eq!(shown(long, b"abc").unwrap_err(), "it has 3 bytes, and needs 8");
    assert_eq!(shown("BytesDeserializer", b"a\\\n\xff").unwrap(), r"a\x5C\x0A\xFF");
    assert_eq!(shown("BooleanDeserializer", &[1]).unwrap(), "true");
    let foreign = shown("com.example.LongDeserializer", b"").unwrap_err();
    assert!(foreign.contains("\"com.example.LongDeserializer\" cannot be loaded"), "{foreign}");
}

#[test]
fn reals_print_as_in_java() {
    let doubles = [0.0, -0.0, 1.0, 0.001, 0.00099, 9999999.0, 1e7, 1.25e300, f64::NEG_INFINITY];
    let expected = "0.0 -0.0 1.0 0.001 9.9E-4 9999999.0 1.0E7 1.25E300 -Infinity";
    assert_eq!(doubles.map(real).join(" "), expected);
    assert_eq!([0.1_f32, f32::NAN].map(real), ["0.1", "NaN"]);
}

#[test]
fn any_bytes_survive_json() {
    for bytes in [&b""[..], b"plain", "\"\\\n\0é".as_bytes(), b"\xff\x00", b"{\"base64\":\"AA==\"}"]
    {
        let line = format!("{{\"value\":{}}}", serde_json::to_string(&Data::of(bytes)).unwrap());
        assert_eq!(Parsed::from_line(line.as_bytes()).unwrap().value, Some(Data::of(bytes)));
    }
}

#[test]
fn json_that_is_no_record_is_refused_with_its_reason() {
    for (line, reason) in [
        (r#"{"id":1}"#, "unknown field `id`"),
        (r#"{"key":"a"}"#, "missing field `value`"),
        (r#"{"value":5}"#, "expected a string, null or"),
        (r#"{"value":{"id":1}}"#, "expected a string, null or"),
        (r#"{"value":{"base64":"AA==","id":1}}"#, "expected a string, null or"),
        (r#"{"value":{"base64":"*"}}"#, "bad base64"),
        (r#"{"value":"a"} x"#, "trailing characters at column 15"),
        (r#"["a"]"#, "not a JSON object"),
    ] {
        let error = Parsed::from_line(line.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(reason), "{line}: {error}");
    }
}
