//! What an application has done.

/// Counts since the start, in this process. Work that a failed commit undid is counted again.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StreamsMetrics {
    /// The records that were read and processed, those of repartition topics included.
    pub processed: u64,
    /// The times that an operator left a record out, as late or as lacking a key or a value.
    pub dropped: u64,
    /// The records that were skipped or dead-lettered.
    pub undecodable: u64,
    /// The changelog records that were restored.
    pub restored: u64,
    /// The commits that succeeded.
    pub commits: u64,
    /// The times that a thread went back to its last commit.
    pub rollbacks: u64,
}

impl StreamsMetrics {
    /// Moves `other`'s counts into these.
    pub(crate) fn absorb(&mut self, other: &mut StreamsMetrics) {
        let other = std::mem::take(other);
        self.processed += other.processed;
        self.dropped += other.dropped;
        self.undecodable += other.undecodable;
        self.restored += other.restored;
        self.commits += other.commits;
        self.rollbacks += other.rollbacks;
    }
}
