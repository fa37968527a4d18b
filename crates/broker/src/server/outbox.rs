//! The writing half of a connection.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use klamm_log::Slice;
use klamm_log::disk::DiskFile;
use klamm_net::Socket;
use klamm_protocol::RequestHeader;
use klamm_protocol::wire::{Message, Records};
use tokio::io::AsyncWrite;

use super::shelf::{Shelf, Ticket};

/// Replies up to this size are joined, so that they leave in one call.
const JOIN_BYTES: usize = 16 << 10;
/// How much of a file is copied at a time where the socket cannot send files.
const COPY_BYTES: usize = 64 << 10;
/// Up to this size, copying records into the reply is cheaper than a system call of their own.
const COPY_SLICE_BYTES: usize = 16 << 10;
/// The most that one reply holds in memory that way.
const COPY_REPLY_BYTES: usize = 1 << 20;
/// From this size on, a reply in several parts is sent in full packets. Otherwise each
/// acknowledgement that arrives meanwhile sends off a scrap.
const CORK_BYTES: usize = 128 << 10;
/// A reply that takes more memory than this counts against the limit on unsent ones.
const LARGE_REPLY_BYTES: usize = 32 << 10;
/// Keeps a reply's length within the 31 bits of its frame, whatever the settings say.
pub(crate) const MAX_REPLY_RECORD_BYTES: usize = 1 << 30;

/// The large replies that a node's peers are slow to take.
pub(crate) type Unsent = Shelf<VecDeque<Part>>;

/// The records of a response that are to be sent straight from their files.
#[derive(Debug, Default)]
pub(crate) struct Splices {
    slices: Vec<Slice>,
    /// What may still be copied.
    room_bytes: usize,
}

impl Splices {
    /// While memory is short nothing is copied, which keeps the reply out of the way of that limit.
    pub(crate) fn new(unsent: &Unsent) -> Splices {
        let room_bytes = if unsent.is_crowded() { 0 } else { COPY_REPLY_BYTES };
        Splices { slices: Vec::new(), room_bytes }
    }

    /// What stands for `slice` in the response, which must hold them in the order of these calls.
    pub(crate) fn add(&mut self, slice: Slice) -> Records {
        let len = slice.len();
        if len > COPY_SLICE_BYTES.min(self.room_bytes) {
            self.slices.push(slice);
            return Records::Elsewhere(len);
        }
        self.room_bytes -= len;
        // If the segment has just been deleted or replaced, the next fetch finds out.
        Records::Bytes(slice.read_to_vec().unwrap_or_default().into())
    }
}

/// An encoded response, whose records may still be in their files.
#[derive(Debug)]
pub(crate) struct Reply {
    bytes: BytesMut,
    /// Each slice, with the place in `bytes` at which it belongs.
    slices: Vec<(usize, Slice)>,
}

impl Reply {
    pub(crate) fn new(header: &RequestHeader, response: &impl Message) -> Reply {
        Reply::with_splices(header, response, Splices::default())
    }

    pub(crate) fn with_splices(
        header: &RequestHeader,
        response: &impl Message,
        Splices { slices, .. }: Splices,
    ) -> Reply {
        let mut bytes = BytesMut::with_capacity(256);
        let gaps = header.encode_response(response, &mut bytes);
        assert_eq!(gaps.len(), slices.len(), "each gap in a reply has its slice");
        Reply { bytes, slices: gaps.into_iter().zip(slices).collect() }
    }

    pub(super) fn from_frame(bytes: BytesMut) -> Reply {
        Reply { bytes, slices: Vec::new() }
    }

    /// For a reply without records.
    pub(super) fn into_frame(self) -> BytesMut {
        self.bytes
    }

    /// The bytes that it holds in memory.
    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// The bytes that it takes on the wire.
    pub(crate) fn size(&self) -> usize {
        self.len() + self.slices.iter().map(|(_, slice)| slice.len()).sum::<usize>()
    }
}

#[derive(Debug)]
pub(crate) enum Part {
    Bytes(BytesMut),
    /// The file is opened when its turn comes, so a connection holds at most one.
    File {
        slice: Slice,
        file: Option<Arc<dyn DiskFile>>,
        sent_bytes: usize,
    },
}

/// Replies that the socket has not yet taken.
pub(super) struct Outbox {
    parts: VecDeque<Part>,
    unsent_bytes: usize,
    /// For each large reply, how much must still be sent to be rid of it, and its memory.
    large: VecDeque<(usize, usize)>,
    shelf: Arc<Unsent>,
    /// Held since the socket last took nothing, and given up when it takes something.
    ticket: Option<Ticket>,
    /// Whether `parts` are on the shelf.
    is_suspended: bool,
    is_corked: bool,
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.resume();
    }
}

impl Outbox {
    pub(super) fn new(shelf: Arc<Unsent>) -> Outbox {
        let (parts, large, is_suspended, is_corked) = Default::default();
        Outbox { parts, unsent_bytes: 0, large, shelf, ticket: None, is_suspended, is_corked }
    }

    /// Says that the socket takes no more for now. Large replies go on the shelf.
    pub(super) fn suspend(&mut self, cx: &Context<'_>) {
        if let bytes @ 1.. = self.large.iter().map(|(_, bytes)| bytes).sum() {
            let ticket = *self.ticket.get_or_insert_with(|| self.shelf.ticket());
            self.shelf.put(ticket, std::mem::take(&mut self.parts), bytes, cx.waker());
            self.is_suspended = true;
        }
    }

    /// Takes back what is on the shelf. False if that has been dropped, and nothing more can be sent.
    #[inline]
    pub(super) fn resume(&mut self) -> bool {
        if self.is_suspended {
            let Some(parts) = self.ticket.and_then(|it| self.shelf.take(it)) else { return false };
            let later = std::mem::replace(&mut self.parts, parts);
            self.parts.extend(later);
            self.is_suspended = false;
        }
        true
    }

    pub(super) fn unsent_bytes(&self) -> usize {
        self.unsent_bytes
    }

    pub(super) fn push(&mut self, Reply { mut bytes, slices }: Reply) {
        let memory_bytes = bytes.len() + slices.len() * 2 * size_of::<Part>();
        self.unsent_bytes += bytes.len();
        let mut pushed_bytes = 0;
        for (at, slice) in slices {
            self.push_bytes(bytes.split_to(at - pushed_bytes));
            pushed_bytes = at;
            self.unsent_bytes += slice.len();
            self.parts.push_back(Part::File { slice, file: None, sent_bytes: 0 });
        }
        self.push_bytes(bytes);
        if memory_bytes > LARGE_REPLY_BYTES {
            self.large.push_back((self.unsent_bytes, memory_bytes));
        }
    }

    fn push_bytes(&mut self, bytes: BytesMut) {
        match self.parts.back_mut() {
            _ if bytes.is_empty() => {}
            Some(Part::Bytes(last)) if last.len() + bytes.len() <= JOIN_BYTES => {
                last.extend_from_slice(&bytes);
            }
            _ => self.parts.push_back(Part::Bytes(bytes)),
        }
    }

    /// Hands the socket some bytes, and says how many. The outbox must not be empty.
    pub(super) fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        socket: &mut Box<dyn Socket>,
    ) -> Poll<io::Result<usize>> {
        if !self.is_corked && self.parts.len() > 1 && self.unsent_bytes >= CORK_BYTES {
            self.is_corked = socket.set_cork(true).is_ok();
        }
        let sent = self.poll_send_part(cx, socket);
        // In a small buffer, the scrap that is held back could be what keeps it full.
        if (sent.is_pending() || self.unsent_bytes == 0) && std::mem::take(&mut self.is_corked) {
            socket.set_cork(false)?;
        }
        sent
    }

    fn poll_send_part(
        &mut self,
        cx: &mut Context<'_>,
        socket: &mut Box<dyn Socket>,
    ) -> Poll<io::Result<usize>> {
        let is_last = self.parts.len() == 1;
        let (sent, is_done) = match self.parts.front_mut().expect("there is something to send") {
            Part::Bytes(bytes) => {
                let sent = ready!(match is_last {
                    true => Pin::new(socket).poll_write(cx, bytes),
                    false => socket.poll_write_more(cx, bytes),
                })?;
                bytes.advance(sent);
                (sent, bytes.is_empty())
            }
            Part::File { slice, file, sent_bytes } => {
                let file = match file {
                    Some(file) => file,
                    None => file.insert(slice.open()?),
                };
                let position = slice.position() + *sent_bytes as u64;
                let left = slice.len() - *sent_bytes;
                let sent = match file.as_os_file() {
                    Some(file) => ready!(socket.poll_send_file(cx, file, position, left)),
                    None => Err(io::ErrorKind::Unsupported.into()),
                };
                if sent.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::Unsupported) {
                    let mut copy = BytesMut::zeroed(left.min(COPY_BYTES));
                    file.read_at(&mut copy, position)?;
                    *sent_bytes += copy.len();
                    if copy.len() == left {
                        self.parts.pop_front();
                    }
                    self.parts.push_front(Part::Bytes(copy));
                    return self.poll_send_part(cx, socket);
                }
                let sent = sent?;
                *sent_bytes += sent;
                (sent, sent == left)
            }
        };
        if sent == 0 {
            return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
        }
        if is_done {
            self.parts.pop_front();
        }
        self.unsent_bytes -= sent;
        self.ticket = None;
        self.large.retain_mut(|(left, _)| {
            *left = left.saturating_sub(sent);
            *left > 0
        });
        Poll::Ready(Ok(sent))
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use parking_lot::Mutex;
    use tokio::io::{AsyncRead, ReadBuf};

    use super::*;

    /// Notes what is done to it, and takes 100 KiB at a time.
    struct Recorder(Arc<Mutex<Vec<String>>>);

    impl Socket for Recorder {
        fn set_cork(&mut self, is_on: bool) -> io::Result<()> {
            self.0.lock().push(format!("cork {is_on}"));
            Ok(())
        }
    }

    impl AsyncRead for Recorder {
        fn poll_read(
            self: Pin<&mut Self>,
            _: &mut Context<'_>,
            _: &mut ReadBuf<'_>,
        ) -> Poll<io::Result<()>> {
            Poll::Pending
        }
    }

    impl AsyncWrite for Recorder {
        fn poll_write(
            self: Pin<&mut Self>,
            _: &mut Context<'_>,
            bytes: &[u8],
        ) -> Poll<io::Result<usize>> {
            let taken = bytes.len().min(100 << 10);
            self.0.lock().push(format!("{} KiB", taken >> 10));
            Poll::Ready(Ok(taken))
        }

        fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }

        fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
            Poll::Ready(Ok(()))
        }
    }

    #[test]
    fn only_much_in_several_parts_is_corked_and_its_end_is_not_held_back() {
        let (done, mut outbox) = (Arc::<Mutex<Vec<String>>>::default(), Outbox::new(Shelf::new(0)));
        let mut socket: Box<dyn Socket> = Box::new(Recorder(done.clone()));
        let mut send = |sizes: &[usize]| {
            sizes
                .iter()
                .for_each(|kib| outbox.push(Reply::from_frame(BytesMut::zeroed(kib << 10))));
            while outbox.unsent_bytes() > 0 {
                let sent = outbox.poll_send(&mut Context::from_waker(Waker::noop()), &mut socket);
                assert!(matches!(sent, Poll::Ready(Ok(1..))));
            }
            std::mem::take(&mut *done.lock()).join(", ")
        };
        assert_eq!(send(&[150, 1]), "cork true, 100 KiB, 50 KiB, 1 KiB, cork false");
        assert_eq!(send(&[50, 1]), "50 KiB, 1 KiB");
        assert_eq!(send(&[150]), "100 KiB, 50 KiB");
    }
}
