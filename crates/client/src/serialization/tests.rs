use super::*;
use crate::Headers;

fn write<S: Serializer + Default>(item: &S::Item) -> Option<Vec<u8>> {
    let mut headers = Headers::new();
    let mut context = SerializeContext::new("t", Field::Value, &mut headers);
    S::default().serialize(item, &mut Vec::new(), &mut context).unwrap().map(<[u8]>::to_vec)
}

fn read<D: Deserializer + Default>(bytes: &'static [u8]) -> Result<D::Output, String> {
    let headers = Headers::new();
    let context = DeserializeContext::new("t", Field::Value, &headers);
    D::default().deserialize(Bytes::from_static(bytes), &context).map_err(|error| error.to_string())
}

fn check<S>(item: &S::Item, bytes: &'static [u8])
where
    S: Serializer + Deserializer<Output: std::borrow::Borrow<S::Item>> + Default,
    S::Item: PartialEq + std::fmt::Debug,
{
    assert_eq!(write::<S>(item).unwrap(), bytes);
    assert_eq!(std::borrow::Borrow::borrow(&read::<S>(bytes).unwrap()), item);
}

#[test]
fn the_bytes_are_javas() {
    check::<String>("é", b"\xc3\xa9");
    check::<Bytes>(b"", b"");
    check::<Vec<u8>>(b"\0", b"\0");
    check::<i16>(&-2, b"\xff\xfe");
    check::<i32>(&258, b"\0\0\x01\x02");
    check::<i64>(&i64::MIN, b"\x80\0\0\0\0\0\0\0");
    check::<f32>(&1.5, b"\x3f\xc0\0\0");
    check::<f64>(&-2.0, b"\xc0\0\0\0\0\0\0\0");
    assert_eq!(write::<f64>(&f64::from_bits(u64::MAX)).unwrap(), b"\x7f\xf8\0\0\0\0\0\0");
    assert_eq!(write::<()>(&()), None);
    #[cfg(feature = "uuid")]
    check::<uuid::Uuid>(&uuid::Uuid::from_u128(0xab), b"00000000-0000-0000-0000-0000000000ab");
    #[cfg(feature = "json")]
    check::<Json<(u8, String)>>(&(1, "a".into()), br#"[1,"a"]"#);
}

#[test]
fn bytes_that_do_not_fit_the_type_are_an_error() {
    assert_eq!(read::<i32>(b"abc").unwrap_err(), "the number needs 4 bytes, not 3");
    assert!(read::<String>(b"\xff").unwrap_err().contains("utf-8"));
}
