//! Whole frames to and from a stream.

use std::future::poll_fn;
use std::io;

use bytes::{Buf, Bytes};
use klamm_net::FrameBuffer;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

pub(crate) struct Frames<R> {
    stream: R,
    buffer: FrameBuffer,
}

impl<R: AsyncRead + Unpin> Frames<R> {
    pub(crate) fn new(stream: R, limit_bytes: usize) -> Frames<R> {
        Frames { stream, buffer: FrameBuffer::new(limit_bytes) }
    }

    /// The next frame's content; none once the stream has ended or is not frames.
    pub(crate) async fn next(&mut self) -> Option<Bytes> {
        loop {
            match self.buffer.take_frame() {
                Ok(Some(frame)) => return Some(frame),
                Ok(None) => self.fill().await?,
                Err(why) => {
                    tracing::warn!("a test broker closed a connection: {why}");
                    return None;
                }
            }
        }
    }

    /// Returns only if the stream ends with nothing left to take. Safe to cancel.
    pub(super) async fn until_closed(&mut self) {
        if !self.buffer.is_empty() || self.fill().await.is_some() {
            std::future::pending().await
        }
    }

    async fn fill(&mut self) -> Option<()> {
        let read = poll_fn(|cx| self.buffer.poll_fill(cx, &mut self.stream, usize::MAX)).await;
        matches!(read, Ok(1..)).then_some(())
    }
}

pub(super) async fn write_frame(
    stream: &mut (impl AsyncWrite + Unpin),
    content: Bytes,
) -> io::Result<()> {
    let prefix = (content.len() as u32).to_be_bytes();
    stream.write_all_buf(&mut Buf::chain(&prefix[..], content)).await
}
