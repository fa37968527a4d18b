use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::JoinSet;

/// Owns tasks, so that none outlives the node. After [`Tasks::stop`] nothing more is started.
#[derive(Clone, Debug)]
pub struct Tasks {
    runtime: Handle,
    running: Arc<Mutex<Option<JoinSet<()>>>>,
}

impl Tasks {
    pub fn new(runtime: Handle) -> Tasks {
        Tasks { runtime, running: Arc::new(Mutex::new(Some(JoinSet::new()))) }
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn_on(&self.runtime, task);
    }

    pub fn spawn_on(&self, runtime: &Handle, task: impl Future<Output = ()> + Send + 'static) {
        if let Some(running) = &mut *self.running.lock() {
            while running.try_join_next().is_some() {}
            running.spawn_on(task, runtime);
        }
    }

    /// Cancels every task at once. The result waits until they are gone.
    pub fn stop(&self) -> impl Future<Output = ()> + use<> {
        let mut running = self.running.lock().take().unwrap_or_default();
        running.abort_all();
        async move { running.shutdown().await }
    }
}
