//! The one table of what each error code calls for, and the loop that follows it.

use std::fmt::Display;
use std::time::Duration;

use klamm_protocol::{ApiKey, ErrorCode};
use tokio::time::{sleep, timeout};

use crate::net::Links;
use crate::{Error, ErrorKind};

/// What a client does about an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Remedy {
    /// Send the request again, after a pause.
    Retry,
    /// Get new metadata, for the leader or the controller, and then send it again.
    Refresh,
    /// Look the coordinator up again, and then send it again.
    FindCoordinator,
    /// The group has moved on: join it again.
    Rejoin,
    /// The transaction cannot be committed, but its producer may go on after an abort.
    Abort,
    /// Sending the same again will not help.
    Fatal,
}

/// What `code` calls for in a response to `key`.
pub(crate) fn remedy(key: ApiKey, code: ErrorCode) -> Remedy {
    use ApiKey::*;
    use ErrorCode as Code;
    let is_on_partitions = matches!(key, Produce | Fetch | ListOffsets | OffsetForLeaderEpoch);
    match code {
        // To an admin request, these mean that there is no such topic.
        Code::UNKNOWN_TOPIC_OR_PARTITION | Code::UNKNOWN_TOPIC_ID if is_on_partitions => {
            Remedy::Refresh
        }
        Code::UNKNOWN_TOPIC_OR_PARTITION if key == Metadata => Remedy::Retry,
        Code::NOT_LEADER_OR_FOLLOWER
        | Code::LEADER_NOT_AVAILABLE
        | Code::REPLICA_NOT_AVAILABLE
        | Code::FENCED_LEADER_EPOCH
        | Code::INCONSISTENT_TOPIC_ID
        | Code::LISTENER_NOT_FOUND
        | Code::NETWORK_EXCEPTION
        | Code::NOT_CONTROLLER
        | Code::REBOOTSTRAP_REQUIRED => Remedy::Refresh,
        Code::KAFKA_STORAGE_ERROR if is_on_partitions || key == DeleteRecords => Remedy::Refresh,

        Code::COORDINATOR_NOT_AVAILABLE | Code::NOT_COORDINATOR
            if matches!(key, FindCoordinator | InitProducerId | ListGroups) =>
        {
            Remedy::Retry
        }
        Code::COORDINATOR_NOT_AVAILABLE | Code::NOT_COORDINATOR => Remedy::FindCoordinator,
        Code::REQUEST_TIMED_OUT if key == OffsetCommit => Remedy::FindCoordinator,
        // The change may still happen, and a second attempt would then be refused as a duplicate.
        Code::REQUEST_TIMED_OUT
            if matches!(key, CreateTopics | DeleteTopics | CreatePartitions) =>
        {
            Remedy::Fatal
        }

        Code::REBALANCE_IN_PROGRESS
        | Code::ILLEGAL_GENERATION
        | Code::UNKNOWN_MEMBER_ID
        | Code::MEMBER_ID_REQUIRED
            if matches!(key, JoinGroup | SyncGroup | Heartbeat | OffsetCommit) =>
        {
            Remedy::Rejoin
        }

        Code::FENCED_MEMBER_EPOCH | Code::STALE_MEMBER_EPOCH | Code::UNKNOWN_MEMBER_ID
            if matches!(key, ConsumerGroupHeartbeat | OffsetCommit) =>
        {
            Remedy::Rejoin
        }

        // A batch may have been damaged on its way to the broker; a stored one stays damaged.
        Code::CORRUPT_MESSAGE if key == Produce => Remedy::Retry,
        Code::REQUEST_TIMED_OUT
        | Code::CONCURRENT_TRANSACTIONS
        | Code::COORDINATOR_LOAD_IN_PROGRESS
        | Code::NOT_ENOUGH_REPLICAS
        | Code::NOT_ENOUGH_REPLICAS_AFTER_APPEND
        | Code::UNKNOWN_LEADER_EPOCH
        | Code::OFFSET_NOT_AVAILABLE
        | Code::UNSTABLE_OFFSET_COMMIT
        | Code::THROTTLING_QUOTA_EXCEEDED
        | Code::FETCH_SESSION_ID_NOT_FOUND
        | Code::INVALID_FETCH_SESSION_EPOCH
        | Code::FETCH_SESSION_TOPIC_ID_ERROR => Remedy::Retry,
        _ => Remedy::Fatal,
    }
}

/// What `error` calls for, whether the broker refused a `key` or never answered it.
pub(crate) fn remedy_for(key: ApiKey, error: &Error) -> Remedy {
    match (error.kind(), error.code()) {
        (ErrorKind::Refused, Some(code)) => remedy(key, code),
        (ErrorKind::Network | ErrorKind::Timeout, _) => Remedy::Refresh,
        _ => Remedy::Fatal,
    }
}

/// What `error` calls for in a transaction. Only its own coordinator can say that a producer is done
/// for: a partition or a group cannot tell one that was fenced from one whose transaction timed out.
pub(crate) fn remedy_in_transaction(key: ApiKey, error: &Error) -> Remedy {
    use ApiKey::*;
    use ErrorCode as Code;
    match (error.code().filter(|_| error.kind() == ErrorKind::Refused), key) {
        (Some(Code::COORDINATOR_NOT_AVAILABLE | Code::NOT_COORDINATOR), _) => {
            Remedy::FindCoordinator
        }
        // The coordinator may not have heard of a new topic yet.
        (Some(Code::UNKNOWN_TOPIC_OR_PARTITION), AddPartitionsToTxn | TxnOffsetCommit) => {
            Remedy::Retry
        }
        (Some(Code::INVALID_TXN_STATE | Code::TRANSACTION_ABORTABLE), EndTxn) => Remedy::Abort,
        (
            Some(
                Code::PRODUCER_FENCED
                | Code::INVALID_PRODUCER_EPOCH
                | Code::INVALID_PRODUCER_ID_MAPPING
                | Code::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
            ),
            AddPartitionsToTxn | AddOffsetsToTxn,
        ) => Remedy::Fatal,
        _ => match remedy_for(key, error) {
            Remedy::Refresh => Remedy::FindCoordinator,
            Remedy::Fatal | Remedy::Rejoin if !matches!(key, InitProducerId | EndTxn) => {
                Remedy::Abort
            }
            remedy => remedy,
        },
    }
}

/// How long to wait after so many failures, of which `error` is the last. The transaction before
/// takes only a moment to end, and the usual back-off would be most of a small one's time.
pub(crate) fn pause_after(error: &Error, failures: u32, usual: Duration) -> Duration {
    match error.code() {
        Some(ErrorCode::CONCURRENT_TRANSACTIONS) => {
            usual.min(Duration::from_micros(500 << failures.min(12)))
        }
        _ => usual,
    }
}

/// Repeats `attempt` until it succeeds, fails for good, or `patience` runs out. Each attempt must
/// find its broker afresh. Runs on the I/O thread.
pub(crate) async fn retry<T, F: Future<Output = Result<T, Error>>>(
    links: &Links,
    key: ApiKey,
    what: impl Display,
    patience: Duration,
    mut attempt: impl FnMut() -> F,
) -> Result<T, Error> {
    let mut last = None;
    let attempts = async {
        let mut failures = 0u32;
        loop {
            match attempt().await {
                Err(error)
                    if !matches!(remedy_for(key, &error), Remedy::Fatal | Remedy::Rejoin) =>
                {
                    tracing::debug!("will try again: {error}");
                    last = Some(error);
                }
                result => return result,
            }
            failures = failures.saturating_add(1);
            sleep(links.retry_backoff(failures)).await;
        }
    };
    let result = timeout(patience, attempts).await;
    result.unwrap_or_else(|_| Err(Error::timeout(what, last.as_ref())))
}
