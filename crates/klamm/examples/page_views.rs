//! Counts page views by region and minute, exactly-once, and prints each minute's final counts.
//!
//! `page-views` has JSON such as `{"page":"/","time":1700000000000}` under a user's name, and
//! `user-regions` each user's region. Views that cannot be read go to `page-views-dlt`.
//!
//! ```sh
//! cargo run -p klamm --example page_views -- localhost:9092
//! ```

use std::time::Duration;

use klamm::admin::NewTopic;
use klamm::serialization::Json;
use klamm::streams::{Data, OnUndecodable, Streams, TimeWindows, Topic, Topology};
use klamm::{BoxError, Client, ErrorCode};
use serde::{Deserialize, Serialize};

const TOPICS: [&str; 4] = ["page-views", "user-regions", "views-by-region", "page-views-dlt"];
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Clone, Serialize, Deserialize)]
struct View {
    page: String,
    time: i64,
}

impl Data for View {
    type Format = Json<View>;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Total {
    minute: i64,
    views: i64,
}

impl Data for Total {
    type Format = Json<Total>;
}

fn topology() -> Topology {
    let views = Topic::<String, View>::new("page-views");
    let views = views.event_time(|record| record.value.as_ref().map_or(0, |view| view.time));
    let topology = Topology::new();
    let regions = topology.table(&Topic::<String, String>::new("user-regions"), "regions");
    topology
        .stream(&views)
        .left_join_table("with-region", regions, |_, region| region.unwrap_or("unknown".into()))
        .group_by("by-region", |_, region| region.clone())
        .windowed(TimeWindows::tumbling(MINUTE).grace(Duration::from_secs(10)))
        .count("views")
        .suppress_until_closed("open-minutes")
        .flat_map(|window, views| window.map(|it| (it.key, Total { minute: it.start, views })))
        .peek(|region, total| println!("{}: {total:?}", region.map_or("", String::as_str)))
        .to(&Topic::new("views-by-region"));
    topology
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let address = std::env::args().nth(1).unwrap_or_else(|| "localhost:9092".into());
    let client = Client::connect(address).await?;
    for (_, created) in client.admin().create_topics(TOPICS.map(NewTopic::new)).await {
        match created {
            Err(error) if error.code() == Some(ErrorCode::TOPIC_ALREADY_EXISTS) => {}
            created => _ = created?,
        }
    }
    let streams = Streams::builder("page-views", topology())
        .exactly_once(true)
        .on_undecodable(OnUndecodable::DeadLetter("page-views-dlt".into()))
        .start(&client)
        .await?;
    Ok(streams.run(tokio::signal::ctrl_c()).await?)
}

#[test]
fn a_minute_is_given_once_when_its_grace_is_over() -> Result<(), klamm::Error> {
    let mut driver = klamm::streams::TestDriver::new(topology())?;
    driver.write(&Topic::<String, String>::new("user-regions"), "ada", "north", 0)?;
    let (views, totals) = (Topic::<String, View>::new("page-views"), Topic::new("views-by-region"));
    for time in [1_000, 65_000, 59_000] {
        driver.write(&views, "ada", View { page: "/".into(), time }, 0)?;
    }
    assert_eq!(driver.read::<String, Total>(&totals)?, []);

    driver.write(&views, "bob", View { page: "/".into(), time: 70_000 }, 0)?;
    let closed: Vec<_> = driver.read(&totals)?.into_iter().map(|it| (it.key, it.value)).collect();
    assert_eq!(closed, [(Some("north".into()), Some(Total { minute: 0, views: 2 }))]);
    Ok(())
}
