//! Refusals of requests about SCRAM users.

use klamm_protocol::ErrorCode;
use klamm_protocol::messages::alter_user_scram_credentials::*;

use super::each;

pub(super) fn alter(
    request: AlterUserScramCredentialsRequest,
    error_code: ErrorCode,
) -> AlterUserScramCredentialsResponse {
    let users = each(request.deletions, |it| it.name)
        .into_iter()
        .chain(each(request.upsertions, |it| it.name));
    let results = each(users, |user| with!(AlterUserScramCredentialsResult { user, error_code }));
    with!(AlterUserScramCredentialsResponse { results })
}
