//! PEM, however its lines were broken or joined on the way into a setting.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pkcs8::EncryptedPrivateKeyInfoRef;
use pkcs8::pkcs5::pbes2::Kdf;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use zeroize::Zeroizing;

const CONVERT_KEY: &str = "convert it with `openssl pkcs8 -topk8 -v2 aes256 -in OLD -out NEW`";
const MAX_ITERATIONS: u32 = 1_000_000;
/// Of scrypt's N times r times p. Each unit may take 128 bytes.
const MAX_SCRYPT_COST: u64 = 1 << 18;

/// Each block's label and body.
fn blocks(text: &str) -> impl Iterator<Item = Result<(&str, &str), String>> {
    text.split("-----BEGIN ").skip(1).map(|block| {
        let parts = block.split_once("-----");
        let parts = parts.and_then(|(label, rest)| Some((label, rest.split_once("-----END ")?.0)));
        parts.ok_or_else(|| "a PEM block is cut short".to_owned())
    })
}

fn decode(body: &str) -> Result<Vec<u8>, String> {
    let mut body = Zeroizing::new(body.replace("\\n", "").replace("\\r", ""));
    body.retain(|c| !c.is_whitespace() && c != '\\');
    STANDARD.decode(&*body).map_err(|_| "a PEM block is not base 64".to_owned())
}

pub(super) fn certificates(text: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let mut certificates = Vec::new();
    for block in blocks(text) {
        if let ("CERTIFICATE", body) = block? {
            certificates.push(decode(body)?.into());
        }
    }
    Ok(certificates)
}

pub(super) fn key(
    text: &str,
    password: Option<&str>,
) -> Result<Option<PrivateKeyDer<'static>>, String> {
    for block in blocks(text) {
        return Ok(Some(match block? {
            (label, _) if !label.ends_with("PRIVATE KEY") => continue,
            (_, body) if body.contains("Proc-Type:") => {
                return Err(format!("the key is encrypted in OpenSSL's old way: {CONVERT_KEY}"));
            }
            ("PRIVATE KEY", body) => PrivateKeyDer::Pkcs8(decode(body)?.into()),
            ("RSA PRIVATE KEY", body) => PrivateKeyDer::Pkcs1(decode(body)?.into()),
            ("EC PRIVATE KEY", body) => PrivateKeyDer::Sec1(decode(body)?.into()),
            ("ENCRYPTED PRIVATE KEY", body) => decrypt(&decode(body)?, password)?,
            _ => return Err("the key is not of RSA, ECDSA or Ed25519, in PKCS#8".into()),
        }));
    }
    Ok(None)
}

fn decrypt(der: &[u8], password: Option<&str>) -> Result<PrivateKeyDer<'static>, String> {
    let password = password.ok_or("the key is encrypted, and ssl.key.password is not set")?;
    let encrypted = EncryptedPrivateKeyInfoRef::try_from(der).ok();
    let encrypted = (encrypted.filter(|it| it.encryption_algorithm.pbes2().is_some()))
        .ok_or_else(|| format!("the key's encryption is not supported: {CONVERT_KEY}"))?;
    if !encrypted.encryption_algorithm.pbes2().is_some_and(|it| is_affordable(&it.kdf)) {
        return Err(format!("the cost of the key's encryption is out of range: {CONVERT_KEY}"));
    }
    let key = encrypted.decrypt(password).map_err(|_| "ssl.key.password does not open the key")?;
    Ok(PrivateKeyDer::Pkcs8(key.as_bytes().to_vec().into()))
}

/// A key says how much time and memory opening it takes, and the console takes keys from anyone.
fn is_affordable(kdf: &Kdf) -> bool {
    match kdf {
        Kdf::Pbkdf2(it) => it.iteration_count <= MAX_ITERATIONS,
        Kdf::Scrypt(it) => {
            let blocks = u64::from(it.block_size) * u64::from(it.parallelization);
            // With an N of 0, decrypting would panic.
            (1..=MAX_SCRYPT_COST).contains(&it.cost_parameter.saturating_mul(blocks))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_cannot_ask_for_any_amount_of_work() {
        for body in [
            // PBKDF2 with 1,000,001 iterations.
            "MGgwVAYJKoZIhvcNAQUNMEcwJgYJKoZIhvcNAQUMMBkEBHNhbHQCAw9CQTAMBggqhkiG9w0CCQUA\
             MB0GCWCGSAFlAwQBKgQQAAAAAAAAAAAAAAAAAAAAAAQQAAAAAAAAAAAAAAAAAAAAAA==",
            // scrypt with N = 65,536 and r = 8.
            "MGAwTAYJKoZIhvcNAQUNMD8wHgYJKwYBBAHaRwQLMBEEBHNhbHQCAwEAAAIBCAIBATAdBglghkgB\
             ZQMEASoEEAAAAAAAAAAAAAAAAAAAAAAEEAAAAAAAAAAAAAAAAAAAAAA=",
            // scrypt with N = 0.
            "MF4wSgYJKoZIhvcNAQUNMD0wHAYJKwYBBAHaRwQLMA8EBHNhbHQCAQACAQgCAQEwHQYJYIZIAWUD\
             BAEqBBAAAAAAAAAAAAAAAAAAAAAABBAAAAAAAAAAAAAAAAAAAAAA",
        ] {
            let why = decrypt(&decode(body).unwrap(), Some("password")).unwrap_err();
            assert!(why.contains("out of range"), "{why}");
        }
    }
}
