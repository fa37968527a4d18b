//! The built-in serializers and deserializers.

use std::fmt::Debug;

use anyhow::{Context, Result, anyhow, bail};
use klamm::Headers;
use klamm::serialization::{DeserializeContext, Deserializer, Field, SerializeContext, Serializer};

pub(crate) fn run() -> Result<()> {
    for line in std::io::stdin().lines() {
        let line = line?;
        let fields: Vec<&str> = line.split('\t').collect();
        let (text, hex) = (*fields.get(1).context("a line has no item")?, fields.get(2).copied());
        let answer = match fields[0] {
            "string" => convert::<String>(text, hex),
            "bytes" => convert::<Vec<u8>>(&from_hex(text)?, hex),
            "short" => convert::<i16>(&text.parse()?, hex),
            "int" => convert::<i32>(&text.parse()?, hex),
            "long" => convert::<i64>(&text.parse()?, hex),
            "float" => convert::<f32>(&text.parse()?, hex),
            "double" => convert::<f64>(&text.parse()?, hex),
            "uuid" => convert::<uuid::Uuid>(&text.parse().map_err(|e| anyhow!("{e}"))?, hex),
            other => bail!("no such type: {other}"),
        };
        println!("{}", answer.map_err(|error| anyhow!(error))?);
    }
    Ok(())
}

fn convert<T>(item: &T::Item, hex: Option<&str>) -> Result<String, klamm::BoxError>
where
    T: Default + Serializer<Item: Debug> + Deserializer<Output: Debug>,
{
    let (mut headers, mut buffer) = (Headers::new(), Vec::new());
    let Some(hex) = hex else {
        let mut context = SerializeContext::new("topic", Field::Value, &mut headers);
        let bytes = T::default().serialize(item, &mut buffer, &mut context)?.ok_or("null")?;
        return Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect());
    };
    let context = DeserializeContext::new("topic", Field::Value, &headers);
    // As text, NaN is itself, and 0 is not -0.
    let read = format!("{:?}", T::default().deserialize(from_hex(hex)?.into(), &context)?);
    Ok(if read == format!("{item:?}") { "same".to_owned() } else { format!("read {read}") })
}

fn from_hex(hex: &str) -> Result<Vec<u8>> {
    let pairs = hex.as_bytes().chunks(2);
    pairs.map(|pair| Ok(u8::from_str_radix(str::from_utf8(pair)?, 16)?)).collect()
}
