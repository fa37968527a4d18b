//! The load of the broker's rows, put on the program in `interop/bare`.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use klamm_protocol::Uuid;
use tempfile::TempDir;

use super::clients::Program;
use super::connection::{Connection, PATIENCE};
use super::lanes::{on_each, pipeline};
use super::load::FETCH_BYTES;
use super::machine::Usage;
use super::stage::Stage;
use super::stream::{Shape, Stream};
use crate::peers;

#[derive(Clone, Copy, Debug)]
pub(super) enum Mode {
    Write = 0,
    WriteAndSync = 1,
    Read = 2,
}

/// A bare server and its connections. Dropping it kills it and deletes its files.
pub(super) struct Bare {
    lanes: Vec<Lane>,
    address: SocketAddr,
    pub(super) launched: Instant,
    program: Program,
    _folder: TempDir,
}

struct Lane {
    connection: Connection,
    stream: Stream,
    number: usize,
    batches: usize,
}

fn opening(mode: Mode, number: usize, stream: &mut Stream) -> Vec<u8> {
    let request_bytes = stream.request(0).len();
    let words = [mode as usize, number, request_bytes, stream.batch_at, stream.batch_bytes()];
    words.map(|word| (word as u32).to_be_bytes()).concat()
}

impl Bare {
    pub(super) fn start(stage: &Stage, lanes: usize, shape: Shape, mode: Mode) -> Result<Bare> {
        let streams = (0..lanes).map(|_| Stream::new((Uuid([1; 16]), 0), Some((1, 0)), shape));
        let streams = streams.collect::<Result<Vec<_>>>()?;
        let folder = tempfile::tempdir_in(peers::folder("brokers")?)?;
        let launched = Instant::now();
        let mut program = Program::start(Command::new(stage.programs.bare()?).arg(folder.path()))?;
        let address = program.next_line()?.parse()?;
        let lanes = streams.into_iter().enumerate().map(|(number, mut stream)| {
            let mut connection = Connection::open(address)?;
            connection.send(&opening(mode, number, &mut stream))?;
            Ok(Lane { connection, stream, number, batches: 0 })
        });
        let lanes = lanes.collect::<Result<_>>()?;
        Ok(Bare { lanes, address, launched, program, _folder: folder })
    }

    pub(super) fn pid(&self) -> u32 {
        self.program.pid()
    }

    pub(super) fn size_bytes(&self) -> f64 {
        self.lanes.iter().map(|lane| lane.batches * lane.stream.batch_bytes()).sum::<usize>() as f64
    }

    /// Sends `requests` batches in all, and checks that each was acknowledged at its offset.
    pub(super) fn produce(&mut self, requests: usize) -> Result<Usage> {
        let (pid, each) = (self.pid(), requests / self.lanes.len());
        let (usage, replies) = on_each(pid, &mut self.lanes, |lane| lane.replay(each))?;
        for (lane, replies) in self.lanes.iter_mut().zip(replies) {
            lane.confirm(replies)?;
        }
        Ok(usage)
    }

    /// Has one batch acknowledged.
    pub(super) fn round_trip(&mut self) -> Result<()> {
        let replies = self.lanes[0].replay(1)?;
        self.lanes[0].confirm(replies)
    }

    /// Reads all the files `passes` times, and compares them with what was sent.
    pub(super) fn fetch(&mut self, passes: usize) -> Result<Usage> {
        let (pid, address) = (self.pid(), self.address);
        Ok(on_each(pid, &mut self.lanes, |lane| lane.read_all(address, passes))?.0)
    }
}

impl Lane {
    fn replay(&mut self, requests: usize) -> Result<Vec<Vec<u8>>> {
        pipeline(&mut self.connection, requests, |connection, sent| {
            let offset = (self.batches + sent) as i64 * self.stream.records_per_batch;
            connection.send(self.stream.request(offset))
        })
    }

    fn confirm(&mut self, replies: Vec<Vec<u8>>) -> Result<()> {
        for reply in replies {
            let due = self.batches as i64 * self.stream.records_per_batch;
            ensure!(
                reply.starts_with(&due.to_be_bytes()),
                "the batch for {due} got another offset"
            );
            self.batches += 1;
        }
        Ok(())
    }

    fn read_all(&mut self, address: SocketAddr, passes: usize) -> Result<()> {
        let mut socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.write_all(&opening(Mode::Read, self.number, &mut self.stream))?;
        let batch_bytes = self.stream.batch_bytes();
        let mut buffer = vec![0; FETCH_BYTES as usize / batch_bytes * batch_bytes];
        let end = self.batches * batch_bytes;
        for _ in 0..passes {
            let mut offset = 0;
            for position in (0..end).step_by(buffer.len()) {
                let length = buffer.len().min(end - position);
                let request = [u32::try_from(position)?, length as u32].map(u32::to_be_bytes);
                socket.write_all(request.as_flattened())?;
                socket.read_exact(&mut buffer[..length])?;
                offset = self.stream.check(&buffer[..length], offset)?;
            }
        }
        Ok(())
    }
}
