//! Reading a partition. Nothing here waits for the log's writer.

use klamm_cluster::replica::Replica;
use klamm_log::{Aborted, LogError, LogReader, ReadError, ReadRequest, Slice, Wait};
use klamm_node::LogThrottle;
use klamm_protocol::{ErrorCode, LeaderEpoch, Offset};

use super::Partition;

/// A partition that this node serves, at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Serving {
    pub(crate) epoch: LeaderEpoch,
    pub(crate) log_start: Offset,
    pub(crate) high_watermark: Offset,
    pub(crate) last_stable: Offset,
    /// Whether no earlier leader can have shown a higher watermark.
    pub(crate) is_watermark_current: bool,
    /// For [`Partition::watch`].
    pub(crate) version: u64,
}

impl Partition {
    /// Checks that this node leads, in the epoch that the caller believes in if it names one.
    pub(crate) fn leading(&self, believed: Option<LeaderEpoch>) -> Result<Serving, ErrorCode> {
        self.serving(|replica| replica.check_leader(believed))
    }

    /// Checks that this node follows, in the epoch that the caller believes in if it names one.
    pub(crate) fn following(&self, believed: Option<LeaderEpoch>) -> Result<Serving, ErrorCode> {
        self.serving(|replica| replica.check_follower(believed))
    }

    fn serving<T>(
        &self,
        check: impl FnOnce(&Replica) -> Result<T, ErrorCode>,
    ) -> Result<Serving, ErrorCode> {
        let (stored, state) = self.in_service()?;
        check(&state.replica)?;
        Ok(Serving {
            epoch: state.replica.state().leader_epoch,
            log_start: stored.reader.start_offset(),
            high_watermark: state.replica.high_watermark(),
            last_stable: stored.reader.last_stable_offset(state.replica.high_watermark()),
            is_watermark_current: state.replica.is_watermark_current(),
            version: state.watchers.version,
        })
    }

    pub(crate) fn reader(&self) -> Result<&LogReader, ErrorCode> {
        Ok(&self.in_service()?.0.reader)
    }

    /// Finds the batches from `offset` on. A cold range is first read in on another thread, so
    /// that sending it does not wait for the disk.
    pub(crate) async fn read(
        &self,
        offset: Offset,
        below: Offset,
        max_bytes: usize,
        at_least_one_batch: bool,
    ) -> Result<Option<Slice>, ErrorCode> {
        let request =
            move |wait| ReadRequest { offset, below, max_bytes, at_least_one_batch, wait };
        self.read_with(move |reader, wait| reader.read(request(wait))).await
    }

    /// As [`read`](Partition::read), up to a stable offset, with the aborted transactions.
    pub(crate) async fn read_committed(
        &self,
        offset: Offset,
        below: Offset,
        max_bytes: usize,
        at_least_one_batch: bool,
    ) -> Result<Option<(Slice, Vec<Aborted>)>, ErrorCode> {
        let request =
            move |wait| ReadRequest { offset, below, max_bytes, at_least_one_batch, wait };
        self.read_with(move |reader, wait| reader.read_committed(request(wait))).await
    }

    async fn read_with<T: Send + 'static>(
        &self,
        read: impl Fn(&LogReader, Wait) -> Result<T, ReadError> + Send + 'static,
    ) -> Result<T, ErrorCode> {
        match read(self.reader()?, Wait::Never) {
            Err(ReadError::WouldBlock) => {
                self.search(move |reader| read(reader, Wait::ForDisk)).await
            }
            result => result.map_err(|error| self.read_failed(error)),
        }
    }

    /// Runs a look-up that may wait for the disk.
    pub(crate) async fn search<T: Send + 'static, E: Into<ReadError> + Send + 'static>(
        &self,
        search: impl FnOnce(&LogReader) -> Result<T, E> + Send + 'static,
    ) -> Result<T, ErrorCode> {
        let reader = self.reader()?.clone();
        let result = self.directory.reads.run(move || search(&reader)).await;
        result.map_err(|error| self.read_failed(error.into()))
    }

    fn read_failed(&self, error: ReadError) -> ErrorCode {
        match error {
            ReadError::OutOfRange => ErrorCode::OFFSET_OUT_OF_RANGE,
            _ if self.is_deleted() => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            ReadError::WouldBlock => ErrorCode::KAFKA_STORAGE_ERROR,
            // The log has not changed and the disk works, so all the other records are still served.
            ReadError::Storage(error @ LogError::Damaged { .. }) => {
                static DAMAGE: LogThrottle = LogThrottle::new();
                DAMAGE.warn(format_args!("{error}"));
                ErrorCode::CORRUPT_MESSAGE
            }
            ReadError::Storage(error) => self.directory.report(&error).code,
        }
    }
}
