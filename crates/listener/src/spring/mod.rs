//! Settings from Spring Boot's `application.properties`.
//!
//! ```no_run
//! # use klamm_listener::listener::{Value, listen};
//! # use klamm_listener::spring::SpringConfig;
//! async fn greet(Value(name): Value<String>) {
//!     println!("hello, {name}");
//! }
//!
//! # async fn run(shutdown: impl Future) -> Result<(), klamm_client::Error> {
//! let config = SpringConfig::from_file("application.properties")?;
//! let client = config.client().connect().await?;
//! config.listeners().topic("visitors", listen(greet)).run(&client, shutdown).await
//! # }
//! ```
//!
//! `docs/spring.md` in Klamm's repository says what each key does.

mod binding;
mod classes;
mod config;
mod forms;
mod keys;
mod placeholders;
mod quoting;
mod settings;
mod source;
#[cfg(test)]
mod tests;

pub use config::SpringConfig;
