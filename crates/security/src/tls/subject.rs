//! The names in a certificate.

use x509_parser::asn1_rs::{Tag, ToDer};
use x509_parser::extensions::GeneralName;
use x509_parser::parse_x509_certificate;
use x509_parser::x509::AttributeTypeAndValue;

const KEYWORDS: [(&str, &str); 9] = [
    ("2.5.4.3", "CN"),
    ("2.5.4.6", "C"),
    ("2.5.4.7", "L"),
    ("2.5.4.8", "ST"),
    ("2.5.4.9", "STREET"),
    ("2.5.4.10", "O"),
    ("2.5.4.11", "OU"),
    ("0.9.2342.19200300.100.1.1", "UID"),
    ("0.9.2342.19200300.100.1.25", "DC"),
];

/// The subject as Java writes it (RFC 2253), since ACLs and mapping rules are written against that.
pub(super) fn distinguished_name(certificate: &[u8]) -> Option<String> {
    let (_, certificate) = parse_x509_certificate(certificate).ok()?;
    let mut parts = Vec::new();
    for part in certificate.subject().iter_rdn() {
        parts.push(part.iter().map(attribute).collect::<Option<Vec<_>>>()?.join("+"));
    }
    parts.reverse();
    Some(parts.join(",")).filter(|name| !name.is_empty())
}

fn attribute(attribute: &AttributeTypeAndValue<'_>) -> Option<String> {
    let (id, value) = (attribute.attr_type().to_id_string(), attribute.attr_value());
    let keyword = KEYWORDS.iter().find(|(known, _)| *known == id).map(|(_, keyword)| *keyword);
    let text = match value.tag() {
        Tag::BmpString => {
            let units = value.data.as_chunks().0.iter().copied().map(u16::from_be_bytes);
            char::decode_utf16(units).collect::<Result<_, _>>().ok()
        }
        Tag::TeletexString => Some(value.data.iter().copied().map(char::from).collect()),
        _ => attribute.as_str().ok().map(str::to_owned),
    };
    Some(match keyword.zip(text) {
        Some((keyword, text)) => format!("{keyword}={}", escape(&text)),
        None => {
            let hex = value.to_der_vec().ok()?.into_iter().map(|byte| format!("{byte:02x}"));
            format!("{}=#{}", keyword.unwrap_or(&id), hex.collect::<String>())
        }
    })
}

fn escape(text: &str) -> String {
    let inner = text.len() - text.trim_start_matches(' ').len()..text.trim_end_matches(' ').len();
    let escaped = text.char_indices().map(|(at, c)| match c {
        '\0' => "\\00".into(),
        _ if ",=+<>#;\"\\".contains(c) || !inner.contains(&at) => format!("\\{c}"),
        _ => c.to_string(),
    });
    escaped.collect()
}

/// Whether the common name is `host`. As in Java, it counts only if no other host is named.
pub(super) fn has_common_name(certificate: &[u8], host: &str) -> bool {
    let Ok((_, certificate)) = parse_x509_certificate(certificate) else { return false };
    let Ok(others) = certificate.subject_alternative_name() else { return false };
    let mut others = others.iter().flat_map(|names| &names.value.general_names);
    let name = certificate.subject().iter_common_name().last().and_then(|it| it.as_str().ok());
    !others.any(|name| matches!(name, GeneralName::DNSName(_)))
        && name.is_some_and(|name| name.eq_ignore_ascii_case(host))
}
