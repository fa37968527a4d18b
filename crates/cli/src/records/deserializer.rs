//! What Java's built-in deserializers make of bytes, as text.

use std::fmt::{Display, LowerExp};
use std::io::Write;

use anyhow::{Context, Result, bail, ensure};

use super::class_name;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Deserializer {
    /// The bytes as they are.
    #[default]
    Raw,
    String,
    /// Printable ASCII as it is, and the rest as `\xFF`.
    Escaped,
    Boolean,
    Short,
    Integer,
    Long,
    Float,
    Double,
    Uuid,
    Void,
}

const DESERIALIZERS: [(&str, Deserializer); 12] = [
    ("Boolean", Deserializer::Boolean),
    ("ByteArray", Deserializer::Raw),
    ("ByteBuffer", Deserializer::Raw),
    ("Bytes", Deserializer::Escaped),
    ("Double", Deserializer::Double),
    ("Float", Deserializer::Float),
    ("Integer", Deserializer::Integer),
    ("Long", Deserializer::Long),
    ("Short", Deserializer::Short),
    ("String", Deserializer::String),
    ("UUID", Deserializer::Uuid),
    ("Void", Deserializer::Void),
];

const DECODERS: [(&str, Deserializer); 4] = [
    ("Default", Deserializer::Raw),
    ("Integer", Deserializer::Integer),
    ("Long", Deserializer::Long),
    ("String", Deserializer::String),
];

impl Deserializer {
    /// By the name of one of the client's classes, such as `LongDeserializer`.
    pub(crate) fn named(class: &str) -> Result<Deserializer> {
        find(class, &["org.apache.kafka.common.serialization"], "Deserializer", &DESERIALIZERS)
    }

    /// By the name of one of the dump tool's classes, such as `LongDecoder`.
    pub(crate) fn decoder(class: &str) -> Result<Deserializer> {
        find(class, &["org.apache.kafka.tools.api", "kafka.serializer"], "Decoder", &DECODERS)
    }

    #[inline]
    pub(crate) fn write(self, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match self {
            Deserializer::Raw => {
                out.extend_from_slice(bytes);
                Ok(())
            }
            _ => self.convert(bytes, out),
        }
    }

    fn convert(self, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match self {
            Deserializer::Raw => out.extend_from_slice(bytes),
            Deserializer::String => out.extend(String::from_utf8_lossy(bytes).as_bytes()),
            Deserializer::Escaped => {
                for &byte in bytes {
                    match byte {
                        b' '..=b'~' if byte != b'\\' => out.push(byte),
                        _ => write!(out, "\\x{byte:02X}")?,
                    }
                }
            }
            Deserializer::Boolean => match exactly(bytes)? {
                [bit @ (0 | 1)] => write!(out, "{}", bit == 1)?,
                [other] => bail!("a boolean is 0 or 1, not {other}"),
            },
            Deserializer::Short => write!(out, "{}", i16::from_be_bytes(exactly(bytes)?))?,
            Deserializer::Integer => write!(out, "{}", i32::from_be_bytes(exactly(bytes)?))?,
            Deserializer::Long => write!(out, "{}", i64::from_be_bytes(exactly(bytes)?))?,
            Deserializer::Float => out.extend(real(f32::from_be_bytes(exactly(bytes)?)).bytes()),
            Deserializer::Double => out.extend(real(f64::from_be_bytes(exactly(bytes)?)).bytes()),
            Deserializer::Uuid => {
                let fits = |(at, byte): (usize, &u8)| match at {
                    8 | 13 | 18 | 23 => *byte == b'-',
                    _ => byte.is_ascii_hexdigit(),
                };
                let is_uuid = bytes.len() == 36 && bytes.iter().enumerate().all(fits);
                ensure!(is_uuid, "it is not the text of a UUID");
                out.extend(bytes.iter().map(u8::to_ascii_lowercase));
            }
            Deserializer::Void => bail!("VoidDeserializer reads only null"),
        }
        Ok(())
    }
}

fn find(
    class: &str,
    packages: &[&str],
    suffix: &str,
    known: &[(&str, Deserializer)],
) -> Result<Deserializer> {
    let stem = class_name(class, packages).and_then(|name| name.strip_suffix(suffix));
    let found = known.iter().find(|(name, _)| Some(*name) == stem);
    found.map(|(_, deserializer)| *deserializer).with_context(|| {
        let names: Vec<String> = known.iter().map(|(name, _)| format!("{name}{suffix}")).collect();
        format!(
            "the Java class {class:?} cannot be loaded. These are built in: {}",
            names.join(", ")
        )
    })
}

fn exactly<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes.try_into().ok().with_context(|| format!("it has {} bytes, and needs {N}", bytes.len()))
}

/// As Java prints a float or a double: `1.0`, `0.001`, `1.0E7`.
pub(crate) fn real<T: Copy + Display + LowerExp + Into<f64>>(number: T) -> String {
    let size = number.into().abs();
    let pointed =
        |digits: &str| format!("{digits}{}", if digits.contains('.') { "" } else { ".0" });
    if !size.is_finite() {
        return number.to_string().replace("inf", "Infinity");
    } else if size == 0.0 || (1e-3..1e7).contains(&size) {
        return pointed(&number.to_string());
    }
    let text = format!("{number:e}");
    let (digits, exponent) = text.split_once('e').expect("that form has an exponent");
    format!("{}E{exponent}", pointed(digits))
}
