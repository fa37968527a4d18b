//! A plain blocking socket to a broker. Requests go at their newest version.

use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::{Bytes, BytesMut};
use klamm_protocol::{Request, RequestHeader, decode_response};

const MAX_REPLY_BYTES: usize = 16 << 20;

/// How long a broker may take over anything before the run fails.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);

pub(crate) struct Connection {
    socket: BufReader<TcpStream>,
    /// The last reply to [`call`](Self::call), whose memory the next one takes over.
    reply: Bytes,
}

impl Connection {
    pub(crate) fn open(address: SocketAddr) -> Result<Connection> {
        let socket =
            TcpStream::connect(address).with_context(|| format!("connecting to {address}"))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        Ok(Connection { socket: BufReader::new(socket), reply: Bytes::new() })
    }

    pub(crate) fn call<R: Request>(&mut self, request: &R) -> Result<R::Response> {
        self.send(&encode(request))?;
        let size = self.next_size()?;
        let mut reply = std::mem::take(&mut self.reply).try_into_mut().unwrap_or_default();
        reply.resize(size, 0);
        self.socket.read_exact(&mut reply).context("reading a reply")?;
        self.reply = reply.freeze();
        decode::<R>(&self.reply)
    }

    pub(crate) fn send(&mut self, frame: &[u8]) -> Result<()> {
        self.socket.get_mut().write_all(frame).context("sending a request")
    }

    /// The next reply, to be decoded later.
    pub(crate) fn receive(&mut self) -> Result<Vec<u8>> {
        let mut reply = vec![0; self.next_size()?];
        self.socket.read_exact(&mut reply).context("reading a reply")?;
        Ok(reply)
    }

    fn next_size(&mut self) -> Result<usize> {
        let mut size = [0; 4];
        self.socket.read_exact(&mut size).context("waiting for a reply")?;
        let size = u32::from_be_bytes(size) as usize;
        ensure!(size <= MAX_REPLY_BYTES, "a reply of {size} bytes is more than was asked for");
        Ok(size)
    }
}

pub(crate) fn encode<R: Request>(request: &R) -> BytesMut {
    let (version, client_id) = (*R::VERSIONS.end(), Some("bench".to_owned()));
    let mut frame = BytesMut::new();
    RequestHeader { key: R::KEY, version, correlation_id: 0, client_id }
        .encode_request(request, &mut frame);
    frame
}

pub(crate) fn decode<R: Request>(reply: &Bytes) -> Result<R::Response> {
    let decoded = decode_response::<R>(reply, *R::VERSIONS.end());
    Ok(decoded.with_context(|| format!("decoding the reply to {:?}", R::KEY))?.1)
}
