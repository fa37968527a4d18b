/// Where reading a partition resumes, as it is committed to Kafka or saved in a store.
///
/// It is the offset of the next record to read: one more than that of the last one handled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Offset {
    pub(crate) offset: i64,
    pub(crate) leader_epoch: Option<i32>,
    pub(crate) metadata: String,
}

impl Offset {
    /// Reading resumes at `offset`.
    #[inline]
    pub fn new(offset: i64) -> Offset {
        Offset { offset, leader_epoch: None, metadata: String::new() }
    }

    /// Sets the [leader epoch](Offset::leader_epoch). A negative one counts as none.
    #[must_use]
    #[inline]
    pub fn with_leader_epoch(self, leader_epoch: impl Into<Option<i32>>) -> Offset {
        Offset { leader_epoch: leader_epoch.into().filter(|&epoch| epoch >= 0), ..self }
    }

    /// Sets the [metadata](Offset::metadata).
    #[must_use]
    pub fn with_metadata(self, metadata: impl Into<String>) -> Offset {
        Offset { metadata: metadata.into(), ..self }
    }

    /// The offset of the next record to read.
    #[inline]
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// The leader epoch of the last record handled. With it, a consumer that resumes here notices
    /// if the log has been truncated and written anew in the meantime.
    pub fn leader_epoch(&self) -> Option<i32> {
        self.leader_epoch
    }

    /// Text of the application's own that is kept with the offset. Empty unless it was set.
    pub fn metadata(&self) -> &str {
        &self.metadata
    }
}

impl From<i64> for Offset {
    fn from(offset: i64) -> Offset {
        Offset::new(offset)
    }
}
