//! The least that a broker must do: socket to CRC to file, and file to socket.
//!
//! `bench-bare FOLDER` prints its address, and gives each connection a thread. A connection opens
//! with five big-endian `u32`: its mode, its file's number, and for writing the size of each
//! request, where the batch starts in it, and the batch's size.

use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};

const WRITE: usize = 0;
const WRITE_AND_SYNC: usize = 1;
const READ: usize = 2;

/// Where fields stand in a batch.
const CRC_AT: usize = 17;
const LAST_OFFSET_DELTA_AT: usize = 23;

/// As long as Kafka's reply to a produce request for one partition.
const REPLY_BYTES: usize = 62;
const READ_AHEAD_BYTES: usize = 128 << 10;

fn main() -> io::Result<()> {
    let folder = std::env::args_os().nth(1).map(PathBuf::from);
    let folder = folder.ok_or_else(|| io::Error::other("usage: bench-bare FOLDER"))?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?);
    loop {
        let (socket, folder) = (listener.accept()?.0, folder.clone());
        std::thread::spawn(move || {
            serve(socket, &folder).inspect_err(|error| eprintln!("bench-bare: {error}"))
        });
    }
}

fn serve(mut socket: TcpStream, folder: &Path) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut opening = [0; 20];
    socket.read_exact(&mut opening)?;
    let [mode, number, request_bytes, batch_at, batch_bytes] =
        [0, 4, 8, 12, 16].map(|at| word(&opening, at) as usize);
    let path = folder.join(format!("{number}.log"));
    match mode {
        WRITE | WRITE_AND_SYNC => {
            let (batch, syncs) = (batch_at..batch_at + batch_bytes, mode == WRITE_AND_SYNC);
            store(socket, File::create(path)?, request_bytes, batch, syncs)
        }
        READ => send(socket, &File::open(path)?),
        _ => Err(io::Error::other(format!("no such mode: {mode}"))),
    }
}

/// Small requests that arrive together share a write to the file, and one to the socket.
fn store(
    mut socket: TcpStream,
    mut file: File,
    request_bytes: usize,
    batch: std::ops::Range<usize>,
    syncs: bool,
) -> io::Result<()> {
    let mut buffer = vec![0; request_bytes * (READ_AHEAD_BYTES / request_bytes).max(1)];
    let (mut filled, mut offset, mut replies) = (0, 0u64, Vec::new());
    loop {
        match socket.read(&mut buffer[filled..])? {
            0 => return Ok(()),
            count => filled += count,
        }
        let whole = filled - filled % request_bytes;
        if whole == 0 {
            continue;
        }
        replies.clear();
        let mut batches = Vec::new();
        for request in buffer[..whole].chunks_exact_mut(request_bytes) {
            let batch = &mut request[batch.clone()];
            if crc_fast::crc32_iscsi(&batch[CRC_AT + 4..]) != word(batch, CRC_AT) {
                return Err(io::Error::other("a batch has a wrong CRC"));
            }
            batch[..8].copy_from_slice(&offset.to_be_bytes());
            replies.extend((REPLY_BYTES as u32).to_be_bytes());
            replies.extend(offset.to_be_bytes());
            replies.extend([0; REPLY_BYTES - 8]);
            offset += u64::from(word(batch, LAST_OFFSET_DELTA_AT)) + 1;
            batches.push(IoSlice::new(batch));
        }
        let mut rest = &mut batches[..];
        while !rest.is_empty() {
            let written = file.write_vectored(rest)?;
            IoSlice::advance_slices(&mut rest, written);
        }
        if syncs {
            file.sync_data()?;
        }
        socket.write_all(&replies)?;
        buffer.copy_within(whole..filled, 0);
        filled -= whole;
    }
}

/// Answers each position and length with those bytes of the file, and nothing else.
#[cfg(target_os = "linux")]
fn send(mut socket: TcpStream, file: &File) -> io::Result<()> {
    let mut request = [0; 8];
    while socket.read_exact(&mut request).is_ok() {
        let mut position = u64::from(word(&request, 0));
        let mut rest = word(&request, 4) as usize;
        while rest > 0 {
            match rustix::fs::sendfile(&socket, file, Some(&mut position), rest)? {
                0 => return Err(io::Error::other("the file is shorter than was asked for")),
                sent => rest -= sent,
            }
        }
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn send(_: TcpStream, _: &File) -> io::Result<()> {
    Err(io::Error::other("reading needs Linux's sendfile"))
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}
