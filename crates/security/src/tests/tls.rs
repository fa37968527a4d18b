use std::time::Duration;

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Pairs, acceptor, connector, meet, principal, refusal, says};
use crate::client::Failure;
use crate::fixtures::{Authority, Identity};

fn file(folder: &TempDir, name: &str, content: impl AsRef<[u8]>) -> String {
    std::fs::write(folder.path().join(name), content).unwrap();
    folder.path().join(name).display().to_string()
}

fn showing(identity: &Identity, more: Pairs<'_>) -> std::sync::Arc<crate::server::Acceptor> {
    let (key, chain) = (identity.key_pem(), identity.certificate_pem());
    let own = [("ssl.keystore.key", &*key), ("ssl.keystore.certificate.chain", &chain)];
    acceptor("SSL", &[&own, more].concat()).unwrap()
}

#[tokio::test]
async fn a_server_needs_a_trusted_and_current_certificate_for_its_host() {
    let (root, other) = (Authority::new("root"), Authority::new("other"));
    let pem = root.pem();
    let trust = ("ssl.truststore.certificates", &*pem);
    let client = connector("SSL", &[trust]).unwrap();
    let elsewhere = showing(&root.issue("localhost", &["elsewhere.test"]), &[]);
    says(refusal(&client, &elsewhere).await, "is for another host");
    for (identity, words) in [
        (root.issue_expired("a", &["localhost"]), "has expired"),
        (other.issue("a", &["localhost"]), "not signed by a trusted authority"),
        (root.issue("a", &[]), "is for another host"),
    ] {
        says(refusal(&client, &showing(&identity, &[])).await, words);
    }
    for identity in [root.issue("a", &["localhost"]), root.issue("LocalHost", &[])] {
        assert_eq!(principal(&client, &showing(&identity, &[])).await, "nobody");
    }

    let any_name =
        connector("SSL", &[trust, ("ssl.endpoint.identification.algorithm", "")]).unwrap();
    assert_eq!(principal(&any_name, &elsewhere).await, "nobody");
    says(refusal(&any_name, &showing(&other.issue("a", &["localhost"]), &[])).await, "not signed");

    let [current, expired] =
        [other.issue("a", &["localhost"]), other.issue_expired("a", &["localhost"])];
    let both = current.certificate_pem() + &expired.certificate_pem();
    let pinning = connector("SSL", &[("ssl.ca.pem", &both)]).unwrap();
    assert_eq!(principal(&pinning, &showing(&current, &[])).await, "nobody");
    says(refusal(&pinning, &showing(&expired, &[])).await, "has expired");

    let old =
        showing(&root.issue("a", &["localhost"]), &[("ssl.enabled.protocols", "TLSv1.2,TLSv1")]);
    assert_eq!(principal(&client, &old).await, "nobody");
    let new = connector("SSL", &[trust, ("ssl.cipher.suites", "TLS_AES_128_GCM_SHA256")]).unwrap();
    says(refusal(&new, &old).await, "refused the TLS handshake");
}

#[tokio::test]
async fn a_clients_certificate_names_its_user() {
    let (root, folder) = (Authority::new("root"), TempDir::new().unwrap());
    let (pem, own) = (root.pem(), root.issue("broker", &["localhost"]));
    let trust = ("ssl.truststore.certificates", &*pem);
    let client = |identity: Option<Identity>| {
        let path =
            identity.map(|it| file(&folder, "own.p12", it.pkcs12("hunter2"))).unwrap_or_default();
        connector(
            "SSL",
            &[trust, ("ssl.keystore.location", &path), ("ssl.keystore.password", "hunter2")],
        )
        .unwrap()
    };
    let requested = showing(&own, &[trust, ("ssl.client.auth", "requested")]);
    assert_eq!(principal(&client(None), &requested).await, "nobody");
    let odd = client(Some(root.issue("Ann, O=Root ", &[])));
    assert_eq!(principal(&odd, &requested).await, r"User:CN=Ann\, O\=Root\ ,O=Tests");

    let rules = ("ssl.principal.mapping.rules", r"RULE:CN=(\w+),O=Tests/$1/L");
    let required = showing(&own, &[trust, ("ssl.client.auth", "required"), rules]);
    assert_eq!(principal(&client(Some(root.issue("Ann", &[]))), &required).await, "User:ann");
    says(
        meet(&odd, &required).await.1.unwrap_err().unwrap(),
        "none of ssl.principal.mapping.rules",
    );
    for (identity, told, logged) in [
        (None, "requires a certificate", "showed no certificate"),
        (Some(root.issue_expired("Ann", &[])), "has expired", "has expired"),
        (Some(Authority::new("other").issue("Ann", &[])), "does not trust", "not signed"),
    ] {
        let (dialled, admitted) = meet(&client(identity), &required).await;
        says(admitted.unwrap_err().unwrap(), logged);
        says(Failure::in_tls(&dialled.unwrap().read_u8().await.unwrap_err()).unwrap(), told);
    }
}

#[tokio::test]
async fn pem_is_read_however_it_was_saved() {
    let (root, folder) = (Authority::new("root"), TempDir::new().unwrap());
    let (pem, own) = (root.pem(), root.issue("broker", &["localhost"]).pem());
    let utf16: Vec<u8> =
        format!("\u{feff}{own}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}Bag Attributes\r\n{}", own.replace('\n', " \r\n"));
    for (content, inline) in
        [(utf16, pem.replace('\n', "")), (windows.into(), pem.replace('\n', "\\n"))]
    {
        let server =
            acceptor("SSL", &[("ssl.keystore.location", &file(&folder, "own", content))]).unwrap();
        let client = connector("SSL", &[("ssl.truststore.certificates", &inline)]).unwrap();
        assert_eq!(principal(&client, &server).await, "nobody");
    }
}

#[test]
fn a_store_that_cannot_be_used_is_explained() {
    let (root, folder) = (Authority::new("root"), TempDir::new().unwrap());
    let (one, other) = (root.issue("a", &[]), root.issue("b", &[]));
    for (content, words) in [
        (b"\xfe\xed\xfe\xed\0\0\0\x02".to_vec(), "keytool -importkeystore -srckeystore"),
        (one.pkcs12("other"), "ssl.keystore.password does not open it"),
        (one.certificate_pem().into(), "no private key"),
        (one.key_pem().into(), "no certificate"),
        ((one.key_pem() + &other.certificate_pem()).into(), "not the first certificate's"),
        (one.pem()[..100].into(), "cut short"),
        (b"\r\n".to_vec(), "it is empty"),
        (b"a key".to_vec(), "neither PEM nor PKCS#12"),
        (vec![b' '; 5 << 20], "more than"),
    ] {
        let path = file(&folder, "own", content);
        let settings = [("ssl.keystore.location", &*path), ("ssl.keystore.password", "hunter2")];
        says(acceptor("SSL", &settings).unwrap_err(), words);
    }
    says(
        acceptor("SSL", &[("ssl.keystore.location", "-----BEGIN hunter2")]).unwrap_err(),
        "must name a file",
    );
    let path = file(&folder, "own", one.pem());
    let settings = [("ssl.keystore.location", &*path), ("ssl.client.auth", "required")];
    says(acceptor("SSL", &settings).unwrap_err(), "needs ssl.truststore.location");
}

/// The clock stands still, so that only the test makes a check due.
#[tokio::test(start_paused = true)]
async fn changed_files_are_taken_up_and_broken_ones_are_not() {
    let (root, folder) = (Authority::new("root"), TempDir::new().unwrap());
    let path = file(&folder, "own", root.issue_expired("a", &["localhost"]).pem());
    let server = acceptor("SSL", &[("ssl.keystore.location", &path)]).unwrap();
    let client = connector("SSL", &[("ssl.ca.pem", &root.pem())]).unwrap();
    says(refusal(&client, &server).await, "has expired");
    for content in [root.issue("a", &["localhost"]).pem(), "half a file".into()] {
        file(&folder, "own", content);
        tokio::time::advance(Duration::from_secs(1)).await;
        assert_eq!(principal(&client, &server).await, "nobody");
    }
}

#[tokio::test]
async fn what_is_written_arrives_without_a_flush() {
    let root = Authority::new("root");
    let client = connector("SSL", &[("ssl.ca.pem", &root.pem())]).unwrap();
    let (dialled, admitted) = meet(&client, &showing(&root.issue("a", &["localhost"]), &[])).await;
    let (mut near, mut far) = (dialled.unwrap(), admitted.unwrap().socket);
    for len in [1, 4000, 4096, 20_000, 300_000] {
        let (sent, mut received) =
            (Vec::from_iter((0..len).map(|n| (n % 251) as u8)), vec![0; len]);
        tokio::try_join!(near.write_all(&sent), far.read_exact(&mut received)).unwrap();
        assert!(sent == received, "{len}");
    }
}
