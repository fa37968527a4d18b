//! The thread that prepares an application, keeps its global tables, and owns its workers.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;

use klamm_client::{Client, Error, ErrorKind};
use tokio::sync::{oneshot, watch};

use super::Streams;
use super::builder::Settings;
use super::directory::Directory;
use super::globals::Globals;
use super::handle::Stopper;
use super::layout::Layout;
use super::sentry;
use super::shared::{CLOSE_TIMEOUT, Control, Shared, wall_clock};
use super::worker::Worker;
use crate::topology::Blueprint;

pub(super) fn panicked() -> Error {
    Error::new(ErrorKind::Application, "one of the topology's threads has panicked")
}

fn no_thread(cause: std::io::Error) -> Error {
    Error::new(ErrorKind::Application, format!("a thread cannot be started: {cause}"))
}

pub(super) async fn start(
    client: Client,
    blueprint: Arc<Blueprint>,
    settings: Settings,
) -> Result<Streams, Error> {
    let stopper = Stopper(Arc::default());
    let ((tell_started, started), (tell_ended, outcome)) =
        (oneshot::channel(), watch::channel(None));
    let (control, its_blueprint) = (stopper.0.clone(), blueprint.clone());
    let supervise = move || match prepare(client, its_blueprint, settings, control) {
        Err(error) => drop(tell_started.send(Err(error))),
        Ok(shared) => {
            drop(tell_started.send(Ok(shared.layout.clone())));
            let shared = Arc::new(shared);
            let outcome = run(&shared);
            shared.control.catalogue.write().clear();
            let synced = shared.directory.disk.as_ref().map_or(Ok(()), |disk| disk.sync());
            drop(shared);
            tell_ended.send_replace(Some(outcome.and(synced)));
        }
    };
    thread::Builder::new().name("klamm-streams".into()).spawn(supervise).map_err(no_thread)?;
    let layout = started.await.map_err(|_| panicked())??;
    Ok(Streams { stopper, blueprint, layout, outcome })
}

fn prepare(
    client: Client,
    blueprint: Arc<Blueprint>,
    settings: Settings,
    control: Arc<Control>,
) -> Result<Shared, Error> {
    let layout = Arc::new(Layout::prepare(&client.admin(), &blueprint, &settings, &control)?);
    let (root, stores) =
        (settings.state_dir.join(&blueprint.application_id), &blueprint.graph.stores);
    let directory = Directory::open(&root, stores.iter().any(|it| it.is_on_disk), wall_clock())?;
    let mut globals = BTreeMap::new();
    for (id, spec) in stores.iter().enumerate().filter(|(_, spec)| spec.is_global) {
        globals.insert(id, directory.shelf(spec, 0)?);
    }
    Ok(Shared { client, blueprint, layout, settings, control, globals, directory })
}

/// However one thread's work ends, the others are told to stop.
fn guarded(shared: &Shared, work: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
    let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(panicked()));
    if let Err(error) = &outcome {
        tracing::error!("the application stops: {error}");
        shared.control.stop(CLOSE_TIMEOUT);
    }
    outcome
}

fn run(shared: &Arc<Shared>) -> Result<(), Error> {
    let mut threads = Vec::new();
    let own = guarded(shared, || {
        // It is the first, so that its error is given before those that follow from it.
        let (its, builder) = (shared.clone(), thread::Builder::new().name("klamm-sentry".into()));
        threads
            .push(builder.spawn(move || guarded(&its, || sentry::watch(&its))).map_err(no_thread)?);
        let mut globals = Globals::new(shared)?;
        globals.follow(true)?;
        let has_tasks = shared.blueprint.parts.iter().any(|part| !part.is_global);
        for index in (0..shared.settings.threads).filter(|_| has_tasks) {
            let (shared, name) = (shared.clone(), format!("klamm-stream-{index}"));
            let work = move || guarded(&shared, || Worker::new(shared.clone(), index)?.run());
            threads.push(thread::Builder::new().name(name).spawn(work).map_err(no_thread)?);
        }
        globals.follow(false)
    });
    let outcomes =
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(|_| Err(panicked())));
    // A timeout may only be what came of being told to stop.
    let errors = outcomes.chain([own]).filter_map(Result::err);
    errors.min_by_key(|error| error.kind() == ErrorKind::Timeout).map_or(Ok(()), Err)
}
