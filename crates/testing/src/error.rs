use std::fmt;

/// Why a test cluster or one of its brokers did not start or stop. Its text names the cause.
#[derive(Clone)]
pub struct ClusterError(pub(crate) String);

impl ClusterError {
    /// For `map_err`: says what could not be done, and why.
    pub(crate) fn cannot<E: fmt::Display>(what: &str) -> impl FnOnce(E) -> ClusterError {
        move |cause| ClusterError(format!("the test cluster cannot {what}: {cause}"))
    }

    pub(crate) fn no_broker(id: i32, ids: &[i32]) -> ClusterError {
        ClusterError(format!("the test cluster has no broker {id}; its ids are {ids:?}"))
    }
}

impl fmt::Display for ClusterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Readable, since this is what a test prints when it returns an error.
impl fmt::Debug for ClusterError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for ClusterError {}
