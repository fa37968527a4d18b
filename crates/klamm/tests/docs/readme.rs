//! The code in `README.md`.

use klamm::serialization::Bytes;

use crate::harness::{Outcome, committed, read, start, write};

#[tokio::test]
#[rustfmt::skip]
async fn the_listener_commits_and_moves_what_fails() -> Outcome {
    let (cluster, observer) = start(&["charges"]).await;
    let servers = cluster.bootstrap_servers();
    write::<String>(&observer, "charges", "ada", "12").await;
    // What cannot be decoded is not retried, which would take half a minute.
    write::<Bytes>(&observer, "charges", "bob", b"\xff").await;
    let shutdown = committed(&observer, "billing", "charges", 2);

    use klamm::listener::{Failure, Key, Listeners, Value, listen};

    async fn bill(Key(customer): Key<String>, Value(cents): Value<String>) -> Result<(), Failure> {
        println!("{customer} owes {}", cents.parse::<u64>()?);
        Ok(())
    }

    let main = async || -> Result<(), klamm::Error> {
        let client = klamm::Client::connect(servers).await?;
        let listener = listen(bill).parallel_by_key(64).dead_letter();
        Listeners::new("billing").topic("charges", listener).run(&client, shutdown).await
    };

    main().await?;
    let dead = read::<Bytes>(&observer, "charges-dlt", 1).await;
    assert_eq!(dead, [("bob".into(), Bytes::from_static(b"\xff"))]);
    Ok(())
}
