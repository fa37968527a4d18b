//! Reading single frames, and not a byte past them, so that the socket can be handed on.

use std::io;

use bytes::Bytes;
use klamm_net::{FrameError, Socket, content_size};
use tokio::io::AsyncReadExt;

pub(crate) async fn read_size(
    socket: &mut Box<dyn Socket>,
    limit_bytes: usize,
) -> io::Result<Result<usize, FrameError>> {
    let mut prefix = [0; 4];
    socket.read_exact(&mut prefix).await?;
    Ok(content_size(prefix, limit_bytes))
}

/// Takes memory only as the bytes arrive, and tells `arrived` of each part's length.
pub(crate) async fn read_content(
    socket: &mut Box<dyn Socket>,
    size: usize,
    arrived: impl Fn(usize),
) -> io::Result<Bytes> {
    let (mut content, mut rest) = (Vec::new(), socket.take(size as u64));
    while content.len() < size {
        match rest.read_buf(&mut content).await? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            bytes => arrived(bytes),
        }
    }
    Ok(content.into())
}
