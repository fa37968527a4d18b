//! What Linux says about a process, a folder and the machine.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::peers;

const MIB: f64 = (1 << 20) as f64;

/// How long some work took, and the CPU time, user and system, that one process spent meanwhile.
#[derive(Clone, Copy, Debug)]
pub(super) struct Usage {
    pub(super) seconds: f64,
    pub(super) cpu_seconds: f64,
}

pub(super) fn measure<T>(pid: u32, work: impl FnOnce() -> Result<T>) -> Result<(Usage, T)> {
    let (before, started) = (cpu_time(pid)?, Instant::now());
    let result = work()?;
    let seconds = started.elapsed().as_secs_f64();
    let cpu_seconds = (cpu_time(pid)? - before).as_secs_f64();
    Ok((Usage { seconds, cpu_seconds }, result))
}

/// Of all a process's threads, those that have ended too. `/proc` would give only whole ticks.
#[cfg(target_os = "linux")]
fn cpu_time(pid: u32) -> Result<Duration> {
    let clock = nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(pid.try_into()?));
    Ok(clock.and_then(|clock| clock.now()).context("reading CPU time")?.into())
}

#[cfg(not(target_os = "linux"))]
fn cpu_time(_: u32) -> Result<Duration> {
    anyhow::bail!("reading another process's CPU time needs Linux")
}

/// Fills this much of the page cache and frees it again. A virtual machine gives memory that has been
/// free for a moment back to its host, and writing to that is several times slower, so whichever
/// side came after a pause would lose.
pub(super) fn touch_page_cache(bytes: usize) -> Result<()> {
    let (mut file, chunk) = (tempfile::tempfile_in(peers::folder("brokers")?)?, vec![1; 4 << 20]);
    (0..bytes.div_ceil(chunk.len())).try_for_each(|_| Ok(file.write_all(&chunk)?))
}

/// The resident set, without mapped files.
pub(super) fn anonymous_mib(pid: u32) -> Result<f64> {
    let part = |name: &str| kilobyte_field(&format!("/proc/{pid}/status"), name);
    Ok((part("RssAnon")? + part("RssShmem")?) / MIB)
}

/// The most of [`anonymous_mib`] that is seen during `work`. Linux keeps no such peak.
pub(super) fn peak_anonymous_mib<T>(
    pid: u32,
    work: impl FnOnce() -> Result<T>,
) -> Result<(f64, T)> {
    let (running, ended) = channel::<()>();
    let watcher = std::thread::spawn(move || -> Result<f64> {
        let mut peak = anonymous_mib(pid)?;
        while ended.recv_timeout(Duration::from_millis(25)) == Err(RecvTimeoutError::Timeout) {
            peak = peak.max(anonymous_mib(pid)?);
        }
        Ok(peak)
    });
    let result = work();
    drop(running);
    let peak = watcher.join().expect("the watcher does not panic");
    let result = result?;
    Ok((peak?, result))
}

pub(super) fn descriptors(pid: u32) -> Result<usize> {
    Ok(std::fs::read_dir(format!("/proc/{pid}/fd"))?.count())
}

pub(super) fn mappings(pid: u32) -> Result<usize> {
    Ok(read(&format!("/proc/{pid}/maps"))?.lines().count())
}

/// How much a process has had read from the disk, not from the page cache.
pub(super) fn disk_reads_bytes(pid: u32) -> Result<f64> {
    Ok(field(&format!("/proc/{pid}/io"), "read_bytes")?.parse()?)
}

/// Lets this process and its children have that many descriptors and mappings, or says why not.
pub(super) fn make_room(descriptors: u64, mappings: u64) -> Result<()> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let allows = |limit: Option<u64>| limit.is_none_or(|limit| limit >= descriptors);
    ensure!(allows(maximum), "this row needs `ulimit -Hn` to be {descriptors} or more");
    if !allows(current) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(descriptors), maximum })?;
    }
    let most: u64 = read("/proc/sys/vm/max_map_count")?.trim().parse()?;
    ensure!(most >= mappings, "this row needs `vm.max_map_count` to be {mappings} or more");
    Ok(())
}

/// Syncs a folder's files, and has the page cache let go of them.
#[cfg(target_os = "linux")]
pub(super) fn evict(folder: &Path) -> Result<()> {
    for entry in folder.read_dir()? {
        let file = std::fs::File::open(entry?.path())?;
        file.sync_all()?;
        rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed)?;
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn evict(_: &Path) -> Result<()> {
    anyhow::bail!("evicting files from the page cache needs Linux")
}

pub(super) fn peak_resident_bytes(pid: u32) -> Result<f64> {
    kilobyte_field(&format!("/proc/{pid}/status"), "VmHWM")
}

/// The room that a folder's files take. One that vanishes meanwhile takes none.
pub(super) fn stored_bytes(folder: &Path) -> u64 {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let sizes = entries.map(|entry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => stored_bytes(&entry.path()),
        Ok(metadata) => metadata.blocks() * 512,
        Err(_) => 0,
    });
    sizes.sum()
}

/// The hardware and software of this run, as names and values.
pub(super) fn describe(with_go: bool) -> Result<Vec<(String, String)>> {
    let line = |command: &mut Command, index: usize| -> Result<String> {
        let output = peers::run(command)?;
        let line =
            output.lines().nth(index).with_context(|| format!("{command:?} said too little"))?;
        Ok(line.trim().to_owned())
    };
    // Not every architecture names its processor.
    let model = field("/proc/cpuinfo", "model name").unwrap_or_else(|_| "unnamed".to_owned());
    let (arch, cores) = (std::env::consts::ARCH, std::thread::available_parallelism()?);
    let memory = kilobyte_field("/proc/meminfo", "MemTotal")? / f64::from(1 << 30);
    let kernel = read("/proc/sys/kernel/osrelease")?;
    let kernel = kernel.trim().split(['-', '+']).next().unwrap_or_default();
    let data = peers::folder("brokers")?;
    let mut parts = vec![
        ("Processor", format!("{model} ({arch}), {cores} cores shared by broker and load")),
        ("Memory", format!("{memory:.0} GiB")),
        ("System", format!("Linux {kernel}")),
        (
            "Congestion control",
            read("/proc/sys/net/ipv4/tcp_congestion_control")?.trim().to_owned(),
        ),
        ("File system", line(Command::new("df").arg("--output=fstype").arg(data), 1)?),
        ("Rust", line(Command::new("rustc").arg("--version"), 0)?),
        ("Java", line(Command::new("java").arg("--version"), 0)?),
    ];
    if with_go {
        let mut go = Command::new("go");
        go.args(["env", "GOVERSION"]).current_dir(crate::root().join("interop/go"));
        parts.push(("Go", line(&mut go, 0)?));
    }
    Ok(parts.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

fn read(path: &str) -> Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("reading {path}"))
}

fn field(path: &str, name: &str) -> Result<String> {
    let text = read(path)?;
    let found = text.lines().filter_map(|line| line.split_once(':')).find(|f| f.0.trim() == name);
    Ok(found.with_context(|| format!("{path} has no {name}"))?.1.trim().to_owned())
}

fn kilobyte_field(path: &str, name: &str) -> Result<f64> {
    Ok(field(path, name)?.trim_end_matches(" kB").parse::<f64>()? * 1024.0)
}
