use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::{OffsetStore, Offsets, StoreFuture, format, select};
use crate::{Error, ErrorKind, TopicPartition};

const MAX_FILE_BYTES: u64 = 64 << 20;
/// Calls beyond this many wait for their place in the queue.
const MAX_QUEUED_CALLS: usize = 16;

/// Offsets in a text file of at most 64 MiB. Clones share it.
///
/// A save writes `NAME.new`, syncs it and renames it, so after a crash the file holds all of that
/// save or none. A lock on `NAME.lock` keeps other stores out, in this process or another, until
/// the last clone is dropped. The disk is used from a thread of the store's own.
///
/// ```text
/// klamm-offsets 1
/// orders 0 1500
/// orders 1 1377 epoch=4 metadata=batch%2017
/// end 6d49497f
/// ```
///
/// The first line has the format's version. Then each has a topic, a partition and the next offset
/// to read. Metadata is escaped as in a URL. The last line has a checksum: remove that word if you
/// edit the file, and do so only while no store has it open.
#[derive(Clone, Debug)]
pub struct FileStore {
    file: Arc<OffsetFile>,
    worker: Worker,
}

impl FileStore {
    /// Opens the file, or creates it, and its directory, if there is none.
    ///
    /// Fails if another store has it, if a newer Klamm wrote it, or if it is damaged or empty.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the file may still be created, and be locked for a moment.
    pub async fn open(path: impl AsRef<Path>) -> Result<FileStore, Error> {
        let path = path.as_ref().to_owned();
        let what = format!("cannot open the offset file {path:?}");
        let opened = async {
            let worker = Worker::start()?;
            let file = Arc::new(worker.run(move || OffsetFile::open(&path)).await?);
            Ok(FileStore { file, worker })
        };
        opened.await.map_err(|why| failure(&what, why))
    }
}

impl OffsetStore for FileStore {
    fn load<'a>(&'a self, partitions: &'a [TopicPartition]) -> StoreFuture<'a, Offsets> {
        // In the queue too, so that it sees every save that came before, even a cancelled one.
        let (file, partitions) = (self.file.clone(), partitions.to_vec());
        let load = move || Ok(select(&file.saved.lock(), &partitions));
        Box::pin(async move { Ok(self.worker.run(load).await?) })
    }

    fn save<'a>(&'a self, offsets: &'a Offsets) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            let (file, offsets) = (self.file.clone(), offsets.clone());
            self.worker.run(move || file.save(offsets)).await.map_err(|why| {
                failure(&format!("cannot save offsets in {:?}", self.file.path), why).into()
            })
        })
    }
}

fn failure(what: &str, why: io::Error) -> Error {
    Error::new(ErrorKind::Application, format!("{what}: {why}"))
}

/// A thread that runs calls in the order in which they came. It ends with its last handle.
#[derive(Clone, Debug)]
struct Worker(mpsc::Sender<Box<dyn FnOnce() + Send>>);

impl Worker {
    fn start() -> io::Result<Worker> {
        let (sender, mut calls) = mpsc::channel::<Box<dyn FnOnce() + Send>>(MAX_QUEUED_CALLS);
        std::thread::Builder::new().name("klamm-offsets".into()).spawn(move || {
            while let Some(call) = calls.blocking_recv() {
                call();
            }
        })?;
        Ok(Worker(sender))
    }

    /// What `call` holds is dropped before its result is given, so the lock is not kept past it.
    async fn run<T: Send + 'static>(
        &self,
        call: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let ended = || io::Error::other("the store's thread has ended");
        let (done, result) = oneshot::channel();
        self.0.send(Box::new(move || drop(done.send(call())))).await.map_err(|_| ended())?;
        result.await.map_err(|_| ended())?
    }
}

/// The locked file and what it holds. Every method blocks.
#[derive(Debug)]
struct OffsetFile {
    path: PathBuf,
    lock: File,
    saved: Mutex<Offsets>,
}

impl OffsetFile {
    fn open(path: &Path) -> io::Result<OffsetFile> {
        let path = resolve(path)?;
        let lock = File::options()
            .create(true)
            .append(true)
            .read(true)
            .open(path.with_added_extension("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another store has it open"),
            TryLockError::Error(error) => error,
        })?;
        let file = OffsetFile { path, lock, saved: Mutex::default() };
        match File::open(&file.path) {
            Ok(existing) => {
                check_size(existing.metadata()?.len())?;
                let mut bytes = Vec::new();
                existing.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
                *file.saved.lock() = format::parse(&bytes).map_err(io::Error::other)?;
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => file.save(Offsets::new())?,
            Err(error) => return Err(error),
        }
        Ok(file)
    }

    fn save(&self, offsets: Offsets) -> io::Result<()> {
        let mut all = self.saved.lock().clone();
        for (partition, offset) in offsets {
            format::check(&partition, &offset).map_err(io::Error::other)?;
            all.insert(partition, offset);
        }
        let text = format::render(&all);
        check_size(text.len() as u64)?;

        let draft_path = self.path.with_added_extension("new");
        let mut draft = File::create(&draft_path)?;
        if let Ok(old) = fs::metadata(&self.path) {
            // Not every file system has permissions to keep.
            let _ = draft.set_permissions(old.permissions());
        }
        draft.write_all(text.as_bytes())?;
        draft.sync_all()?;
        drop(draft);
        fs::rename(&draft_path, &self.path)?;
        *self.saved.lock() = all;
        sync_parent(&self.path)
    }
}

impl Drop for OffsetFile {
    /// Closing is not enough while a child process that is being started shares the descriptor.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

/// Follows links, so that every name of a file has the same lock and a save replaces no link.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    match fs::canonicalize(path) {
        Ok(real) if real.is_file() => Ok(real),
        Ok(_) => Err(io::Error::other("it is not a regular file")),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        Err(_) if path.is_symlink() => Err(io::Error::other("it is a link that leads nowhere")),
        Err(_) => {
            let path = std::path::absolute(path)?;
            let missing: Vec<_> = path.ancestors().skip(1).take_while(|d| !d.exists()).collect();
            missing.first().map_or(Ok(()), fs::create_dir_all)?;
            missing.into_iter().try_for_each(sync_parent)?;
            Ok(path)
        }
    }
}

/// Windows cannot open a directory to sync it.
fn sync_parent(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(parent) if cfg!(unix) => File::open(parent)?.sync_all(),
        _ => Ok(()),
    }
}

fn check_size(bytes: u64) -> io::Result<()> {
    if bytes > MAX_FILE_BYTES {
        let why = format!("{bytes} bytes are more than the limit of {MAX_FILE_BYTES}");
        return Err(io::Error::other(why));
    }
    Ok(())
}
