//! Producer ids, epochs and sequence numbers.

/// What a broker tells one stream of batches from another by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::producer) struct Identity {
    pub(in crate::producer) id: i64,
    pub(in crate::producer) epoch: i16,
}

/// A batch's place in a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    pub(super) identity: Identity,
    pub(super) sequence: i32,
}

impl Stamp {
    /// After `i32::MAX` comes 0.
    pub(super) fn after(self, records: u32) -> Stamp {
        Stamp { sequence: self.sequence.wrapping_add_unsigned(records) & i32::MAX, ..self }
    }
}

/// The identity that a partition starts a stream with; None while the cluster must give a new id.
///
/// Brokers keep an epoch for each partition. So one partition can move to a new epoch while the
/// others keep theirs, and their batches of unknown fate are still recognised as duplicates.
#[derive(Debug, Default)]
pub(super) struct Newest(pub(super) Option<Identity>);

impl Newest {
    /// Makes sure that the stream which had `used` does not start again with the same.
    pub(super) fn retire(&mut self, used: Identity) {
        if self.0 == Some(used) {
            self.0 = used.epoch.checked_add(1).map(|epoch| Identity { epoch, ..used });
        }
    }
}
