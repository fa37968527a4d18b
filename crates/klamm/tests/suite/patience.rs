//! Telling a test that hangs from one that is slow. The tests of the docs use it too.

use std::panic::Location;
use std::time::Duration;

/// How long a test waits for anything before it counts as hung.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Awaits a future, and fails the test if it hangs. Needs Tokio.
#[track_caller]
pub(crate) fn soon<T>(future: impl IntoFuture<Output = T>) -> impl Future<Output = T> {
    let caller = Location::caller();
    async move {
        let outcome = tokio::time::timeout(PATIENCE, future).await;
        outcome.unwrap_or_else(|_| panic!("still waiting at {caller} after {PATIENCE:?}"))
    }
}
