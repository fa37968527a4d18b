//! How the journal's bytes are framed, and how a torn tail is told from damage.
//!
//! The file is a preamble, frames, a seal, then zeros. Each frame is synced before anything is
//! written after it. So a bad frame with a good header anywhere behind it was once whole, and one
//! without was cut short by a crash. The seal is an empty frame that vouches in this way for the
//! last one, until the next takes its place.

use std::ops::Range;
use std::path::Path;

use crc_fast::crc32_iscsi;

use super::QuorumError;

const MAGIC: &[u8; 8] = b"KLAMMETA";
const VERSION: u16 = 1;

/// The magic, the version, and a salt.
pub(super) const PREAMBLE_BYTES: usize = 18;
/// The body's length, the body's checksum, and the header's.
pub(super) const HEADER_BYTES: usize = 12;

/// A random number in each header's checksum, so that no user's text can pass for a frame.
#[derive(Clone, Copy, Debug)]
pub(super) struct Salt(pub [u8; 8]);

impl Salt {
    pub(super) fn preamble(self) -> Vec<u8> {
        [&MAGIC[..], &VERSION.to_be_bytes(), &self.0].concat()
    }

    /// The header of a frame that starts at `position`.
    pub(super) fn header(self, position: usize, body: &[u8]) -> [u8; HEADER_BYTES] {
        let len = u32::try_from(body.len()).expect("the journal's size is limited");
        let mut header = [0; HEADER_BYTES];
        header[..4].copy_from_slice(&len.to_be_bytes());
        header[4..8].copy_from_slice(&crc32_iscsi(body).to_be_bytes());
        let checksum = self.checksum(position, &header[..8]);
        header[8..].copy_from_slice(&checksum);
        header
    }

    /// Never zero, so that zeros are never a header.
    fn checksum(self, position: usize, fields: &[u8]) -> [u8; 4] {
        let mut input = [0; 24];
        input[..8].copy_from_slice(&self.0);
        input[8..16].copy_from_slice(&(position as u64).to_be_bytes());
        input[16..].copy_from_slice(fields);
        crc32_iscsi(&input).max(1).to_be_bytes()
    }

    fn header_at(self, file: &[u8], position: usize) -> Option<&[u8; HEADER_BYTES]> {
        let header: &[u8; HEADER_BYTES] = file.get(position..)?.first_chunk()?;
        (header[8..] == self.checksum(position, &header[..8])).then_some(header)
    }

    fn body_at(self, file: &[u8], position: usize) -> Option<Range<usize>> {
        let header = self.header_at(file, position)?;
        let start = position + HEADER_BYTES;
        let body = start..start.checked_add(u32::from_be_bytes(*header.first_chunk()?) as usize)?;
        (crc32_iscsi(file.get(body.clone())?).to_be_bytes() == header[4..8]).then_some(body)
    }
}

/// What a journal's bytes hold.
#[derive(Debug)]
pub(super) struct Layout {
    pub salt: Salt,
    /// Where each whole frame's body lies. There is at least one.
    pub bodies: Vec<Range<usize>>,
    /// Where the next frame goes.
    pub end: usize,
    /// Whether everything before `end` is known to be durable.
    pub sealed: bool,
    /// Whether a part of an unfinished frame lies behind `end`.
    pub torn: bool,
}

pub(super) fn scan(path: &Path, file: &[u8]) -> Result<Layout, QuorumError> {
    let damaged = |position, cause: &str| QuorumError::Damaged {
        path: path.to_owned(),
        position,
        cause: cause.to_owned(),
    };
    let preamble = file.strip_prefix(MAGIC).and_then(|rest| rest.split_first_chunk());
    let Some((&version, rest)) = preamble else {
        return Err(damaged(0, "it does not start as a metadata log does"));
    };
    match u16::from_be_bytes(version) {
        VERSION => {}
        0 => return Err(damaged(MAGIC.len(), "its format version is 0")),
        version => {
            let what = format!("format version {version}");
            return Err(QuorumError::Newer { path: path.to_owned(), what });
        }
    }
    let salt = Salt(*rest.first_chunk().ok_or_else(|| damaged(file.len(), "it ends early"))?);

    let (mut bodies, mut end) = (Vec::new(), PREAMBLE_BYTES);
    while let Some(body) = salt.body_at(file, end).filter(|body| !body.is_empty()) {
        end = body.end;
        bodies.push(body);
    }
    let used = len_without_zeros(file);
    // The first frame is synced before the file gets its name, so it cannot be torn.
    if bodies.is_empty() || (end + 1..used).any(|later| salt.header_at(file, later).is_some()) {
        return Err(damaged(end, "a frame that was once whole fails its checksum"));
    }
    let sealed = salt.body_at(file, end).is_some();
    let torn = used > end + if sealed { HEADER_BYTES } else { 0 };
    Ok(Layout { salt, bodies, end, sealed, torn })
}

fn len_without_zeros(mut file: &[u8]) -> usize {
    while let Some(rest) = file.strip_suffix(&[0; 256]) {
        file = rest;
    }
    file.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)
}
