//! Cutting a stream of bytes into frames.

use std::cell::Cell;
use std::io;
use std::pin::pin;
use std::task::{Context, Poll};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt};

/// A buffer's usual size: enough to take in a run of pipelined requests in one call.
const CHUNK_BYTES: usize = 128 << 10;
/// A buffer grows only once it is full, so an announced size takes no memory. It goes straight to
/// the frame's size once that is within this factor. Until then it doubles: room that a stalled
/// frame never fills would still keep the allocator from using those pages for others.
const GROWTH: usize = 16;
/// A connection that pauses with no more than this gives its buffer back.
const RESIDUE_BYTES: usize = 4 << 10;
const PREFIX_BYTES: usize = 4;

thread_local! {
    /// Lent to whichever connection reads next, so that an idle one holds no buffer.
    static SPARE: Cell<Option<BytesMut>> = const { Cell::new(None) };
}

/// Why a stream is not Kafka's frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("the peer speaks HTTP, not Kafka's protocol")]
    Http,
    #[error("the peer speaks TLS, and this end does not")]
    Tls,
    #[error("the peer announced a frame of {size} bytes, and the limit is {limit}")]
    Size { size: i32, limit: usize },
}

/// The size of the content that a frame's length prefix announces.
pub fn content_size(prefix: [u8; PREFIX_BYTES], limit_bytes: usize) -> Result<usize, FrameError> {
    let size = i32::from_be_bytes(prefix);
    match (usize::try_from(size), &prefix) {
        (Ok(size), _) if size <= limit_bytes => Ok(size),
        (_, b"GET " | b"POST" | b"PUT " | b"HEAD" | b"HTTP" | b"PRI " | b"OPTI") => {
            Err(FrameError::Http)
        }
        (_, [0x15 | 0x16, 0x03, ..]) => Err(FrameError::Tls),
        _ => Err(FrameError::Size { size, limit: limit_bytes }),
    }
}

/// The bytes that have arrived on a connection and have not been taken as frames.
#[derive(Debug)]
pub struct FrameBuffer {
    bytes: BytesMut,
    limit_bytes: usize,
    trusted_bytes: usize,
    /// Whether it has read since `bytes` was last cut down to what it holds.
    has_read: bool,
}

impl FrameBuffer {
    /// A buffer for frames whose content is at most `limit_bytes`.
    pub fn new(limit_bytes: usize) -> FrameBuffer {
        FrameBuffer { bytes: BytesMut::new(), limit_bytes, trusted_bytes: 0, has_read: false }
    }

    /// Gives a frame of up to `trusted_bytes` all its room as soon as it is announced, which saves
    /// copying it as it grows. For a client, which has few connections and chose their peers.
    pub fn trusting(self, trusted_bytes: usize) -> FrameBuffer {
        FrameBuffer { trusted_bytes, ..self }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// What has arrived, from the first frame's length prefix on.
    pub fn arrived(&self) -> &[u8] {
        &self.bytes
    }

    /// The size of the first frame, its length prefix included, once that prefix has arrived.
    pub fn frame_size(&self) -> Result<Option<usize>, FrameError> {
        let Some(prefix) = self.bytes.first_chunk::<PREFIX_BYTES>() else { return Ok(None) };
        Ok(Some(PREFIX_BYTES + content_size(*prefix, self.limit_bytes)?))
    }

    /// How many more bytes will complete the first frame, or at least its prefix.
    pub fn missing_bytes(&self) -> usize {
        self.frame_size().ok().flatten().unwrap_or(PREFIX_BYTES).saturating_sub(self.len())
    }

    /// Takes the content of the first frame, if all of it has arrived.
    pub fn take_frame(&mut self) -> Result<Option<Bytes>, FrameError> {
        let Some(size) = self.frame_size()?.filter(|&size| size <= self.len()) else {
            return Ok(None);
        };
        self.bytes.advance(PREFIX_BYTES);
        Ok(Some(self.bytes.split_to(size - PREFIX_BYTES).freeze()))
    }

    /// Reads at most `max_bytes`, which must not be 0. Gives 0 at the end of the stream.
    /// Unless the buffer is small, call it only once [`take_frame`](Self::take_frame) gives `None`.
    pub fn poll_fill(
        &mut self,
        cx: &mut Context<'_>,
        socket: &mut (impl AsyncRead + Unpin),
        max_bytes: usize,
    ) -> Poll<io::Result<usize>> {
        self.make_room();
        self.has_read = true;
        let read = pin!(socket.read_buf(&mut (&mut self.bytes).limit(max_bytes))).poll(cx);
        if read.is_pending() && self.len() <= RESIDUE_BYTES {
            self.give_back();
        }
        read
    }

    /// Lets go of the memory of frames that were taken. For a connection that stops reading.
    /// What is left is copied, but only once for each read.
    pub fn rest(&mut self) {
        if self.has_read && self.len() <= CHUNK_BYTES {
            self.give_back();
        }
    }

    fn give_back(&mut self) {
        let residue = BytesMut::from(&self.bytes[..]);
        let mut idle = std::mem::replace(&mut self.bytes, residue);
        self.has_read = false;
        idle.clear();
        if idle.try_reclaim(CHUNK_BYTES) && idle.capacity() <= GROWTH * CHUNK_BYTES {
            SPARE.set(Some(idle));
        }
    }

    fn make_room(&mut self) {
        let len = self.len();
        let (needed, capacity) = (len + self.missing_bytes(), self.bytes.capacity());
        let is_trusted = needed <= self.trusted_bytes;
        if len > 0 && len < capacity && !(is_trusted && needed > capacity) {
            return;
        }
        let is_near = needed <= GROWTH * len;
        let wanted = if is_trusted || is_near { needed } else { 2 * len }.max(CHUNK_BYTES);
        if !self.bytes.try_reclaim(wanted - len) {
            let spare = SPARE.take().filter(|spare| spare.capacity() >= wanted);
            let mut larger = spare.unwrap_or_else(|| BytesMut::with_capacity(wanted));
            larger.extend_from_slice(&self.bytes);
            self.bytes = larger;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use super::*;

    fn fill(buffer: &mut FrameBuffer, input: &mut &[u8], max_bytes: usize) {
        let read = buffer.poll_fill(&mut Context::from_waker(Waker::noop()), input, max_bytes);
        assert!(matches!(read, Poll::Ready(Ok(1..))));
    }

    #[test]
    fn frames_come_out_whole_however_the_bytes_arrive() {
        let contents: Vec<Vec<u8>> =
            [0, 1, 300, 200_000, 5, 3_000_000, 70].map(|len| vec![len as u8; len]).into();
        let stream: Vec<u8> = contents
            .iter()
            .flat_map(|c| [&(c.len() as u32).to_be_bytes(), &c[..]].concat())
            .collect();
        for (step, trusted) in [(7, 0), (4096, 0), (100_001, 0), (usize::MAX, 0), (4096, 1 << 20)] {
            let (mut buffer, mut input) =
                (FrameBuffer::new(3_000_000).trusting(trusted), &stream[..]);
            let mut frames = Vec::new();
            while !input.is_empty() {
                fill(&mut buffer, &mut input, step);
                frames.extend(std::iter::from_fn(|| buffer.take_frame().unwrap()));
            }
            assert!(frames == contents, "step {step}");
        }
    }

    #[test]
    fn a_buffer_at_rest_keeps_no_frame_that_was_taken() {
        let (mut buffer, mut input) = (FrameBuffer::new(9), &[0, 0, 0, 1, 7, 0, 0][..]);
        fill(&mut buffer, &mut input, usize::MAX);
        let frame = buffer.take_frame().unwrap().unwrap();
        assert!(!frame.is_unique());
        buffer.rest();
        assert!(frame.is_unique() && buffer.arrived() == [0, 0]);
    }

    #[test]
    fn requests_that_wait_are_not_copied_again_at_each_rest() {
        let (mut buffer, mut input) = (FrameBuffer::new(9), &[0, 0, 0, 1, 7, 0, 0][..]);
        fill(&mut buffer, &mut input, usize::MAX);
        buffer.rest();
        buffer.take_frame().unwrap().unwrap();
        let before = buffer.arrived().as_ptr();
        buffer.rest();
        assert_eq!(buffer.arrived().as_ptr(), before);
    }

    #[test]
    fn an_announced_size_takes_no_memory() {
        let (mut buffer, mut input) = (FrameBuffer::new(100 << 20), &[6, 0, 0, 0, 1, 2][..]);
        fill(&mut buffer, &mut input, 5);
        fill(&mut buffer, &mut input, 5);
        assert_eq!(buffer.take_frame(), Ok(None));
        assert!(buffer.bytes.capacity() <= CHUNK_BYTES);
    }

    #[test]
    fn other_protocols_and_bad_sizes_are_named() {
        for (mut input, expected) in [
            (&b"GET / HTTP/1.1"[..], FrameError::Http),
            (b"\x16\x03\x01\x02\x00", FrameError::Tls),
            (b"\xff\xff\xff\xff", FrameError::Size { size: -1, limit: 10 }),
            (b"\0\0\0\x0b", FrameError::Size { size: 11, limit: 10 }),
        ] {
            let mut buffer = FrameBuffer::new(10);
            fill(&mut buffer, &mut input, usize::MAX);
            assert_eq!(buffer.take_frame(), Err(expected));
        }
    }
}
