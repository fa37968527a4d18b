//! The serializer classes that Java and Spring bring along.

use std::any::{TypeId, type_name};

const KAFKA: &str = "org.apache.kafka.common.serialization.";
const SPRING: &str = "org.springframework.kafka.support.serializer.";

/// What a class's bytes look like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    /// Whatever the application makes of them.
    Open,
    /// Strings, UUIDs and JSON.
    Text,
    /// A number, which is that of this Rust type.
    Number(&'static str),
}

/// The format of a class whose name must end with `role`: `Serializer` or `Deserializer`.
pub(super) fn format_of(class: &str, role: &str) -> Result<Format, String> {
    let stem = |package: &str| class.strip_prefix(package)?.strip_suffix(role);
    let is_writer = role == "Serializer";
    Ok(match (stem(KAFKA), stem(SPRING)) {
        (Some("String" | "UUID"), _) | (_, Some("Json" | "JacksonJson")) => Format::Text,
        (Some("Short"), _) => Format::Number("i16"),
        (Some("Integer"), _) => Format::Number("i32"),
        (Some("Long"), _) => Format::Number("i64"),
        (Some("Float"), _) => Format::Number("f32"),
        (Some("Double"), _) => Format::Number("f64"),
        (Some("ByteArray" | "ByteBuffer" | "Bytes" | "Void" | "Boolean" | "List"), _) => {
            Format::Open
        }
        (_, Some("ToString")) if is_writer => Format::Text,
        (_, Some("StringOrBytes" | "DelegatingByType")) if is_writer => Format::Open,
        (_, Some("ParseString")) if !is_writer => Format::Text,
        (_, Some("ErrorHandling")) if !is_writer => Format::Open,
        (_, Some("Delegating" | "DelegatingByTopic")) => Format::Open,
        _ => {
            let trait_name = role.to_lowercase();
            return Err(format!(
                "it is not a built-in {trait_name} of Java or Spring, such as {KAFKA}String{role}, \
                 and Java classes cannot be loaded. Remove the key, and implement klamm's {role}"
            ));
        }
    })
}

impl Format {
    /// Fails if `T` is a built-in serializer that writes something else.
    pub(super) fn check<T: 'static>(self) -> Result<(), String> {
        let known = [
            (TypeId::of::<String>(), Format::Text),
            (TypeId::of::<i16>(), Format::Number("i16")),
            (TypeId::of::<i32>(), Format::Number("i32")),
            (TypeId::of::<i64>(), Format::Number("i64")),
            (TypeId::of::<f32>(), Format::Number("f32")),
            (TypeId::of::<f64>(), Format::Number("f64")),
        ];
        let ours = known.into_iter().find(|(id, _)| *id == TypeId::of::<T>());
        let fitting = match self {
            _ if ours.is_none_or(|(_, format)| format == self) => return Ok(()),
            Format::Open => return Ok(()),
            Format::Text => "String or Json",
            Format::Number(name) => name,
        };
        let name = type_name::<T>().rsplit("::").next().unwrap_or_default();
        Err(format!("the template's serializer is {name}, and that class's bytes need {fitting}"))
    }
}
