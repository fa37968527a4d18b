//! The simulated names, and which changes to them a power cut may undo.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rand::RngExt;
use rand::rngs::StdRng;

use super::content::Content;
use crate::disk::Entry;

const MAX_NAME_BYTES: usize = 255;
const ROOT: usize = 0;

pub(super) type SharedContent = Arc<Mutex<Content>>;

#[derive(Clone, Debug)]
pub(super) enum Node {
    File(SharedContent),
    Directory(usize),
}

#[derive(Clone, Debug)]
struct Link {
    /// As it was spelt when it was made.
    name: String,
    node: Node,
}

/// A directory, and a name in it as the disk compares names.
type Slot = (usize, String);

/// The slots that one operation changed, with what they held before. It is undone whole or not at all.
type Change = Vec<(Slot, Option<Link>)>;

#[derive(Debug)]
pub(super) struct Tree {
    directories: Vec<BTreeMap<String, Link>>,
    unsynced: Vec<Change>,
    ignores_case: bool,
}

impl Tree {
    pub(super) fn new() -> Self {
        Self { directories: vec![BTreeMap::new()], unsynced: Vec::new(), ignores_case: false }
    }

    pub(super) fn ignore_case(&mut self) {
        self.ignores_case = true;
        self.unsynced.clear();
        for directory in &mut self.directories {
            for link in std::mem::take(directory).into_values() {
                let clash = directory.insert(link.name.to_lowercase(), link);
                assert!(clash.is_none(), "two names differ only in case: {clash:?}");
            }
        }
    }

    fn slot_in(&self, directory: usize, name: &str) -> io::Result<Slot> {
        if name.len() > MAX_NAME_BYTES {
            return Err(ErrorKind::InvalidFilename.into());
        }
        Ok((directory, if self.ignores_case { name.to_lowercase() } else { name.to_owned() }))
    }

    fn get(&self, (directory, key): &Slot) -> Option<&Node> {
        self.directories[*directory].get(key).map(|link| &link.node)
    }

    fn descend(&self, names: &[String]) -> io::Result<usize> {
        names.iter().try_fold(ROOT, |at, name| match self.get(&self.slot_in(at, name)?) {
            Some(Node::Directory(next)) => Ok(*next),
            Some(Node::File(_)) => Err(ErrorKind::NotADirectory.into()),
            None => Err(ErrorKind::NotFound.into()),
        })
    }

    fn slot(&self, path: &Path) -> io::Result<(Slot, String)> {
        let mut names = names(path);
        let name = names.pop().ok_or(ErrorKind::IsADirectory)?;
        Ok((self.slot_in(self.descend(&names)?, &name)?, name))
    }

    fn put(&mut self, (directory, key): Slot, link: Option<Link>) -> Option<Link> {
        match link {
            Some(link) => self.directories[directory].insert(key, link),
            None => self.directories[directory].remove(&key),
        }
    }

    fn change<const N: usize>(&mut self, edits: [(Slot, Option<Link>); N]) {
        let change = edits.map(|(slot, link)| (slot.clone(), self.put(slot, link)));
        self.unsynced.push(change.into());
    }

    pub(super) fn file(&mut self, path: &Path, create: bool) -> io::Result<SharedContent> {
        let (slot, name) = self.slot(path)?;
        match self.get(&slot) {
            Some(Node::File(content)) => Ok(content.clone()),
            Some(Node::Directory(_)) => Err(ErrorKind::IsADirectory.into()),
            None if create => {
                let content = SharedContent::default();
                self.change([(slot, Some(Link { name, node: Node::File(content.clone()) }))]);
                Ok(content)
            }
            None => Err(ErrorKind::NotFound.into()),
        }
    }

    pub(super) fn create_dir(&mut self, path: &Path) -> io::Result<()> {
        let mut at = ROOT;
        let mut names = names(path).into_iter().peekable();
        while let Some(name) = names.next() {
            let slot = self.slot_in(at, &name)?;
            match self.get(&slot) {
                Some(Node::Directory(next)) => at = *next,
                Some(_) if names.peek().is_some() => return Err(ErrorKind::NotADirectory.into()),
                Some(_) => return Err(ErrorKind::AlreadyExists.into()),
                None => {
                    at = self.directories.len();
                    self.directories.push(BTreeMap::new());
                    self.change([(slot, Some(Link { name, node: Node::Directory(at) }))]);
                }
            }
        }
        Ok(())
    }

    pub(super) fn list(&self, path: &Path) -> io::Result<Vec<Entry>> {
        let links = self.directories[self.descend(&names(path))?].values();
        let entry = |link: &Link| Entry {
            name: link.name.clone(),
            size: match &link.node {
                Node::File(content) => Some(content.lock().len() as u64),
                Node::Directory(_) => None,
            },
        };
        let mut entries: Vec<Entry> = links.map(entry).collect();
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    pub(super) fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let ((source, _), (target, name)) = (self.slot(from)?, self.slot(to)?);
        let node = self.get(&source).ok_or(ErrorKind::NotFound)?.clone();
        match (&node, self.get(&target)) {
            _ if source == target => {}
            _ if names(to).starts_with(&names(from)) => return Err(ErrorKind::InvalidInput.into()),
            (Node::File(_), Some(Node::Directory(_))) => return Err(ErrorKind::IsADirectory.into()),
            (Node::Directory(_), Some(Node::File(_))) => {
                return Err(ErrorKind::NotADirectory.into());
            }
            (_, Some(Node::Directory(other))) if !self.directories[*other].is_empty() => {
                return Err(ErrorKind::DirectoryNotEmpty.into());
            }
            _ => {}
        }
        self.change([(source, None), (target, Some(Link { name, node }))]);
        Ok(())
    }

    pub(super) fn remove_file(&mut self, path: &Path) -> io::Result<()> {
        self.file(path, false)?;
        self.change([(self.slot(path)?.0, None)]);
        Ok(())
    }

    /// Removes a directory entry by entry, as the system does, asking `go_on` before each.
    pub(super) fn remove_dir(
        &mut self,
        path: &Path,
        go_on: &mut dyn FnMut() -> bool,
    ) -> io::Result<()> {
        for entry in self.list(path)? {
            match entry.size {
                Some(_) if go_on() => self.remove_file(&path.join(entry.name))?,
                Some(_) => {}
                None => self.remove_dir(&path.join(entry.name), go_on)?,
            }
        }
        if self.list(path)?.is_empty() && go_on() {
            self.change([(self.slot(path)?.0, None)]);
        }
        Ok(())
    }

    /// Settles the changes in a directory, and the earlier ones elsewhere that they build on.
    pub(super) fn sync_dir(&mut self, path: &Path) -> io::Result<()> {
        let directory = self.descend(&names(path))?;
        let mut settled = BTreeSet::new();
        self.unsynced.reverse();
        self.unsynced.retain(|change| {
            let settle = change.iter().any(|(at, _)| at.0 == directory || settled.contains(at));
            if settle {
                settled.extend(change.iter().map(|(slot, _)| slot.clone()));
            }
            !settle
        });
        self.unsynced.reverse();
        Ok(())
    }

    /// Undoes some unsynced changes, in no order but that changes to one name keep theirs.
    pub(super) fn lose_power(&mut self, rng: &mut StdRng) {
        let chance = [0.0, 0.2, 0.5, 1.0][rng.random_range(0..4)];
        let mut undone = BTreeSet::new();
        let mut changes = std::mem::take(&mut self.unsynced);
        changes.retain(|change| {
            let undo = rng.random_bool(chance) || change.iter().any(|(at, _)| undone.contains(at));
            if undo {
                undone.extend(change.iter().map(|(slot, _)| slot.clone()));
            }
            undo
        });
        for (slot, before) in changes.into_iter().flatten().rev() {
            self.put(slot, before);
        }
        for content in self.walk().into_iter().filter_map(|(_, content)| content) {
            content.lock().lose_power(rng);
        }
    }

    /// Every path, with its content if it is a file, in a fixed order.
    pub(super) fn walk(&self) -> Vec<(PathBuf, Option<SharedContent>)> {
        let mut found = Vec::new();
        let mut waiting = vec![(PathBuf::from("/"), ROOT)];
        while let Some((parent, directory)) = waiting.pop() {
            for link in self.directories[directory].values() {
                let path = parent.join(&link.name);
                match &link.node {
                    Node::File(content) => found.push((path, Some(content.clone()))),
                    Node::Directory(next) => {
                        waiting.push((path.clone(), *next));
                        found.push((path, None));
                    }
                }
            }
        }
        found
    }
}

/// The names along a path. The working directory is the root.
pub(super) fn names(path: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => names.push(name.to_string_lossy().into_owned()),
            Component::ParentDir => drop(names.pop()),
            _ => {}
        }
    }
    names
}
