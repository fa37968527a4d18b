//! Reading the input in blocks of bytes, whatever mark of its encoding it starts with.

use std::io::{self, Read};

use tokio::sync::mpsc;

const BLOCK_BYTES: usize = 64 << 10;
const BLOCKS_AHEAD: usize = 8;

const UTF_8: &[u8] = b"\xef\xbb\xbf";
const UTF_16_LITTLE: &[u8] = b"\xff\xfe";
const UTF_16_BIG: &[u8] = b"\xfe\xff";

#[derive(Debug)]
pub(super) struct Block {
    pub(super) text: Vec<u8>,
    /// How much of the input it came from.
    pub(super) read_bytes: usize,
}

/// Reads on a thread of its own, which nothing joins: a read from a terminal cannot be cancelled.
pub(super) fn blocks(
    mut input: impl Read + Send + 'static,
) -> io::Result<mpsc::Receiver<io::Result<Block>>> {
    let (sender, receiver) = mpsc::channel(BLOCKS_AHEAD);
    let read = move || {
        let mut decoder = Decoder::default();
        loop {
            let mut bytes = vec![0; BLOCK_BYTES];
            let block = input.read(&mut bytes).and_then(|read_bytes| {
                bytes.truncate(read_bytes);
                Ok(Block { text: decoder.decode(bytes)?, read_bytes })
            });
            let is_last = match &block {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(_) => true,
                Ok(block) => block.read_bytes == 0,
            };
            if sender.blocking_send(block).is_err() || is_last {
                return;
            }
        }
    };
    std::thread::Builder::new().name("input".into()).spawn(read)?;
    Ok(receiver)
}

#[derive(Clone, Copy, Debug, Default)]
enum Encoding {
    #[default]
    Unknown,
    /// Passed on as they are, UTF-8 or not.
    Bytes,
    /// What PowerShell's `>` writes.
    Utf16(fn([u8; 2]) -> u16),
}

#[derive(Debug, Default)]
pub(super) struct Decoder {
    encoding: Encoding,
    /// The start of a mark or of a character.
    held: Vec<u8>,
}

impl Decoder {
    /// No bytes mean that the input has ended.
    pub(super) fn decode(&mut self, bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        let has_ended = bytes.is_empty();
        if let Encoding::Bytes = self.encoding {
            return Ok(bytes);
        }
        self.held.extend(bytes);
        if let Encoding::Unknown = self.encoding {
            let marks = [
                (UTF_8, Encoding::Bytes),
                (UTF_16_LITTLE, Encoding::Utf16(u16::from_le_bytes)),
                (UTF_16_BIG, Encoding::Utf16(u16::from_be_bytes)),
            ];
            match marks.iter().find(|(mark, _)| self.held.starts_with(mark)) {
                Some((mark, encoding)) => {
                    self.held.drain(..mark.len());
                    self.encoding = *encoding;
                }
                None if !has_ended && marks.iter().any(|(m, _)| m.starts_with(&self.held)) => {
                    return Ok(Vec::new());
                }
                None => self.encoding = Encoding::Bytes,
            }
        }
        let Encoding::Utf16(unit) = self.encoding else {
            return Ok(std::mem::take(&mut self.held));
        };
        let mut units: Vec<u16> = self.held.as_chunks().0.iter().copied().map(unit).collect();
        units.pop_if(|last| (0xd800..0xdc00).contains(last));
        self.held.drain(..units.len() * 2);
        match String::from_utf16(&units) {
            Ok(text) if !has_ended || self.held.is_empty() => Ok(text.into_bytes()),
            _ => Err(io::Error::other("it starts with the mark of UTF-16, but is not UTF-16")),
        }
    }
}
