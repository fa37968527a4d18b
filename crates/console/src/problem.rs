//! Why a request failed, as its page will tell.

use hyper::StatusCode;
use klamm_client::producer::SendError;
use klamm_client::{Error, ErrorCode, ErrorKind};
use klamm_operations::is_missing;

pub(crate) type Result<T = serde_json::Value> = std::result::Result<T, Problem>;

#[derive(Debug)]
pub(crate) struct Problem {
    pub(crate) status: StatusCode,
    pub(crate) message: String,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, message: impl Into<String>) -> Problem {
        Problem { status, message: message.into() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Problem {
        Problem::new(StatusCode::BAD_REQUEST, message)
    }

    pub(crate) fn forbidden(message: impl Into<String>) -> Problem {
        Problem::new(StatusCode::FORBIDDEN, message)
    }

    pub(crate) fn missing(message: impl Into<String>) -> Problem {
        Problem::new(StatusCode::NOT_FOUND, message)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Problem {
        let denials = [
            ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
            ErrorCode::GROUP_AUTHORIZATION_FAILED,
            ErrorCode::TOPIC_AUTHORIZATION_FAILED,
        ];
        let status = match error.kind() {
            ErrorKind::Authentication => StatusCode::UNAUTHORIZED,
            _ if error.code().is_some_and(|code| denials.contains(&code)) => {
                return Problem::forbidden(format!("your ACLs do not allow this: {error}"));
            }
            _ if is_missing(&error) => StatusCode::NOT_FOUND,
            ErrorKind::Timeout => StatusCode::GATEWAY_TIMEOUT,
            ErrorKind::Network | ErrorKind::Protocol => StatusCode::BAD_GATEWAY,
            _ => StatusCode::BAD_REQUEST,
        };
        Problem::new(status, error.to_string())
    }
}

impl From<SendError> for Problem {
    fn from(error: SendError) -> Problem {
        let is_unsure = error.may_be_written();
        let mut problem = Problem::from(Error::from(error));
        if is_unsure {
            problem.message += ". It may have been written even so: look before you send it again";
        }
        problem
    }
}
