//! What Linux says about a process, a folder and the machine.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::rows::Group;
use crate::peers;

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

pub(super) fn resident_bytes(pid: u32) -> Result<f64> {
    kilobyte_field(&format!("/proc/{pid}/status"), "VmRSS")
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
pub(super) fn describe(group: Group) -> Result<Vec<(&'static str, String)>> {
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
        ("File system", line(Command::new("df").arg("--output=fstype").arg(data), 1)?),
        ("Rust", line(Command::new("rustc").arg("--version"), 0)?),
        ("Java", line(Command::new("java").arg("--version"), 0)?),
    ];
    if group == Group::Client {
        let mut go = Command::new("go");
        go.args(["env", "GOVERSION"]).current_dir(crate::root().join("interop/go"));
        parts.push(("Go", line(&mut go, 0)?));
    }
    Ok(parts)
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
