//! What the cluster knows of its SCRAM users' passwords.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use klamm_protocol::wire::{DecodeError, Reader, Wire, Writer};

use super::record::ScramRecord;

/// A key that is made from a password, which could be guessed from it. `Debug` does not show it.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ScramKey(pub Vec<u8>);

impl Wire for ScramKey {
    fn read(reader: &mut Reader<'_>) -> Result<ScramKey, DecodeError> {
        Ok(ScramKey(Bytes::read(reader)?.to_vec()))
    }

    fn write(&self, writer: &mut Writer<'_>) {
        Bytes::copy_from_slice(&self.0).write(writer);
    }
}

impl fmt::Debug for ScramKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

/// Each user's credential for each mechanism.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ScramUsers(BTreeMap<(Arc<str>, i8), Arc<ScramRecord>>);

impl ScramUsers {
    pub fn get(&self, user: &str, mechanism: i8) -> Option<&ScramRecord> {
        self.0.get(&(user.into(), mechanism)).map(Arc::as_ref)
    }

    /// In the order of the users' names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &ScramRecord> {
        self.0.values().map(Arc::as_ref)
    }

    pub(super) fn set(&mut self, record: ScramRecord) {
        self.0.insert((record.user.as_str().into(), record.mechanism), Arc::new(record));
    }

    pub(super) fn remove(&mut self, user: &str, mechanism: i8) {
        self.0.remove(&(user.into(), mechanism));
    }
}
