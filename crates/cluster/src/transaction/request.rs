//! What a coordinator is asked about one transactional id, and what it answers.

use std::time::Duration;

use klamm_protocol::messages::describe_transactions::TransactionState;
use klamm_protocol::record::Verdict;
use klamm_protocol::{ErrorCode, ProducerId};

use super::{Generation, Partitions, Producer};

/// A `spare` is an unused producer id, for when the transactional id needs a new one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ask {
    /// Takes the id over. A producer that already has it says so with `current`.
    Init {
        timeout: Duration,
        current: Option<Producer>,
        spare: Option<ProducerId>,
    },
    /// Adds partitions, which begins a transaction if there is none.
    Add {
        producer: Producer,
        partitions: Partitions,
        generation: Generation,
    },
    /// Asks whether partitions have been added.
    Verify {
        producer: Producer,
        partitions: Partitions,
    },
    End {
        producer: Producer,
        verdict: Verdict,
        generation: Generation,
        spare: Option<ProducerId>,
    },
    Describe,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// To [`Ask::Init`] and [`Ask::End`]: who the producer is from now on.
    Producer(Producer),
    /// To [`Ask::Add`] and [`Ask::Verify`]: those that are not in the transaction.
    Missing(Partitions),
    Described(TransactionState),
}

pub type Response = Result<Answer, ErrorCode>;
