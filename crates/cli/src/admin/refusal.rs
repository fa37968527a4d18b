//! A broker's refusal in the words of Kafka's tools, which scripts search their output for.

use klamm::{Error, ErrorCode, ErrorKind};
pub(super) use klamm_operations::is_missing;

use crate::output::plain;

/// Java's exception for a code, and what it says if the broker said nothing.
fn known(error: &Error) -> Option<(&'static str, &'static str)> {
    Some(match error.code().filter(|_| error.kind() == ErrorKind::Refused)? {
        ErrorCode::OFFSET_OUT_OF_RANGE => (
            "OffsetOutOfRange",
            "The requested offset is not within the range of offsets maintained by the server.",
        ),
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => {
            ("UnknownTopicOrPartition", "This server does not host this topic-partition.")
        }
        ErrorCode::POLICY_VIOLATION => {
            ("PolicyViolation", "Request parameters do not satisfy the configured policy.")
        }
        ErrorCode::GROUP_ID_NOT_FOUND => ("GroupIdNotFound", "The group id does not exist."),
        ErrorCode::NON_EMPTY_GROUP => ("GroupNotEmpty", "The group is not empty."),
        ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC => (
            "GroupSubscribedToTopic",
            "Deleting offsets of a topic is forbidden while the consumer group is actively \
             subscribed to it.",
        ),
        ErrorCode::SECURITY_DISABLED => ("SecurityDisabled", "Security features are disabled."),
        ErrorCode::CLUSTER_AUTHORIZATION_FAILED => {
            ("ClusterAuthorization", "Cluster authorization failed.")
        }
        ErrorCode::GROUP_AUTHORIZATION_FAILED => {
            ("GroupAuthorization", "Group authorization failed.")
        }
        ErrorCode::TOPIC_AUTHORIZATION_FAILED => {
            ("TopicAuthorization", "Topic authorization failed.")
        }
        ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE => {
            ("PreferredLeaderNotAvailable", "The preferred leader was not available.")
        }
        ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE => {
            ("EligibleLeadersNotAvailable", "Eligible topic partition leaders are not available.")
        }
        _ => return None,
    })
}

/// The broker's own words, or else Kafka's for its code, or else the client's.
pub(super) fn message(error: &Error) -> String {
    match error.reason().or(known(error).map(|(_, message)| message)) {
        Some(message) => plain(message).into_owned(),
        None => error.to_string(),
    }
}

/// The [`message`], after the name of Java's exception.
pub(super) fn exception(error: &Error) -> String {
    match known(error) {
        Some((name, _)) => {
            format!("org.apache.kafka.common.errors.{name}Exception: {}", message(error))
        }
        None => error.to_string(),
    }
}

/// For `--json`: null, or the code's name and the client's words.
pub(super) fn json(error: Option<&Error>) -> serde_json::Value {
    let object = |error: &Error| {
        let code = error.code().map(|code| code.to_string());
        serde_json::json!({ "code": code, "message": error.to_string() })
    };
    error.map(object).into()
}

/// Whether a question of minor importance must go unanswered, as it does in Kafka's tools.
pub(super) fn is_withheld(error: &Error) -> bool {
    let codes = [ErrorCode::UNSUPPORTED_VERSION, ErrorCode::CLUSTER_AUTHORIZATION_FAILED];
    error.kind() == ErrorKind::Unsupported || error.code().is_some_and(|code| codes.contains(&code))
}
