//! Sending with defaults or in transactions, request/reply, and topics that are declared at start-up.
//!
//! ```no_run
//! # use klamm_client::admin::NewTopic;
//! # use klamm_client::producer::Record;
//! # use klamm_client::{BoxError, Client};
//! # use klamm_listener::template::{Template, Topics};
//! # async fn example() -> Result<(), BoxError> {
//! let client = Client::connect("localhost:9092").await?;
//! Topics::new([NewTopic::new("orders").partitions(6)]).declare(&client).await?;
//!
//! let template = Template::<String, String>::builder(&client).default_topic("orders").build()?;
//! template.send_default(Some("17"), "two pears").await?;
//!
//! let prices = template.replying::<f64>("prices-replies").start().await?;
//! let reply = prices.send_and_receive(Record::to("prices").value("pear")).await?;
//! println!("a pear costs {:?}", reply.value());
//! # Ok(())
//! # }
//! ```

mod builder;
mod error;
mod replies;
mod replying;
mod sending;
mod topics;
mod transactional;

pub use builder::TemplateBuilder;
pub use error::TemplateError;
pub use replying::{ReplyingTemplate, ReplyingTemplateBuilder};
pub use sending::Template;
pub use topics::Topics;
pub use transactional::TransactionalTemplate;
