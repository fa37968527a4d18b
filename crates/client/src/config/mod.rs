//! Settings by name, and the choices that builders take.
//!
//! A builder's typed methods and [`Properties`] are two ways to say the same thing, and are checked
//! together when the client, producer or consumer is built. `docs/client-settings.md` in Klamm's
//! repository lists every setting.

mod choices;
mod client;
mod consumer;
mod librdkafka;
mod producer;
mod properties;
#[cfg(test)]
mod reference;
mod security;
mod table;
#[cfg(test)]
mod tests;
mod values;

pub use choices::{Acks, Compression, GroupProtocol, IsolationLevel, OffsetReset};
pub(crate) use client::ClientConfig;
pub(crate) use consumer::{AssignorChoice, ConsumerConfig};
pub(crate) use producer::{PartitionerChoice, ProducerConfig, TransactionConfig};
pub use properties::Properties;
pub(crate) use security::SecurityConfig;
