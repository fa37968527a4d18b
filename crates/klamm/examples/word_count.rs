//! Counts the lower-cased words of `streams-plaintext-input` into `streams-wordcount-output`, as in
//! Kafka's quick start. Start it several times, and the copies share the work.
//!
//! ```sh
//! cargo run -p klamm --example word_count -- localhost:9092
//! ```

use klamm::admin::NewTopic;
use klamm::streams::{Streams, Topic, Topology};
use klamm::{BoxError, Client, ErrorCode};

fn words(line: String) -> Vec<String> {
    let words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let address = std::env::args().nth(1).unwrap_or_else(|| "localhost:9092".into());
    let client = Client::connect(address).await?;

    let lines = Topic::<(), String>::new("streams-plaintext-input");
    let counts = Topic::<String, i64>::new("streams-wordcount-output");
    let output = NewTopic::new(counts.name()).config("cleanup.policy", "compact");
    for (_, created) in client.admin().create_topics([NewTopic::new(lines.name()), output]).await {
        match created {
            Err(error) if error.code() == Some(ErrorCode::TOPIC_ALREADY_EXISTS) => {}
            created => _ = created?,
        }
    }

    let topology = Topology::new();
    topology
        .stream(&lines)
        .flat_map_values(words)
        .group_by("by-word", |_, word| word.clone())
        .count("counts")
        .to(&counts);
    print!("{topology}");

    let streams = Streams::builder("word-count", topology).start(&client).await?;
    Ok(streams.run(tokio::signal::ctrl_c()).await?)
}
