//! The code in `docs/security.md`.

use std::time::{Duration, UNIX_EPOCH};

use klamm::{BearerToken, Client};

/// Has the shape of what `aws-msk-iam-sasl-signer` takes.
struct Region;

impl Region {
    fn new(_name: &'static str) -> Region {
        Region
    }
}

/// Has the shape of that crate's function.
async fn generate_auth_token(_: Region) -> std::io::Result<(String, i64)> {
    Err(std::io::Error::other("only AWS can sign a token"))
}

#[allow(dead_code, reason = "it is only compiled, since it needs Amazon MSK")]
#[rustfmt::skip]
async fn connect_to_msk() -> Result<Client, klamm::Error> {
    let client = Client::builder()
        .bootstrap_servers("b-1.example.kafka.eu-west-1.amazonaws.com:9098")
        .set("security.protocol", "SASL_SSL")
        .token_source(|| async {
            let (token, expiry_ms) = generate_auth_token(Region::new("eu-west-1")).await?;
            Ok(BearerToken::new(token).expires_at(UNIX_EPOCH + Duration::from_millis(expiry_ms as u64)))
        })
        .connect()
        .await?;
    Ok(client)
}
