//! What running commands have cost so far, and whose a peak of memory is.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::{Usage, procfs};

static MEASURES_MEMORY_CLOSELY: AtomicBool = AtomicBool::new(false);

/// From now on, spends a little on each command so that fewer have an unknown peak.
pub fn measure_memory_closely() {
    MEASURES_MEMORY_CLOSELY.store(true, Relaxed);
}

/// Whether a child's peak is its own, and not the runner's, which it starts from.
pub(crate) fn is_own_peak(bytes: u64) -> bool {
    // This figure also holds the peak of whatever started the runner, which children do not get.
    bytes > inherited_peak() || (MEASURES_MEMORY_CLOSELY.load(Relaxed) && bytes > own_peak_memory())
}

fn inherited_peak() -> u64 {
    // SAFETY: all zeroes is a valid `rusage`.
    let mut own: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to a local of the right type.
    unsafe { libc::getrusage(libc::RUSAGE_SELF, &mut own) };
    peak_bytes(&own)
}

/// getrusage(2) counts in bytes on macOS, and in KiB elsewhere.
pub(crate) fn peak_bytes(usage: &libc::rusage) -> u64 {
    let unit = if cfg!(target_vendor = "apple") {
        1
    } else {
        1024
    };
    usage.ru_maxrss as u64 * unit
}

/// The runner's peak resident memory in bytes.
pub fn own_peak_memory() -> u64 {
    let read = || {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let mut words = status.split_once("VmHWM:")?.1.split_whitespace();
        Some(words.next()?.parse::<u64>().ok()? * 1024)
    };
    read().unwrap_or_else(inherited_peak)
}

/// The CPU time of these process groups, and the present memory of their largest member.
pub fn usage_of_groups(groups: &[i32]) -> Usage {
    let members =
        procfs::processes().filter(|it| it.group().is_some_and(|id| groups.contains(&id)));
    let (ticks, pages) = members.fold((0, 0), |(ticks, pages), member| {
        (
            ticks + member.cpu_ticks(),
            member.resident_pages().max(pages),
        )
    });
    Usage {
        cpu: Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second() as u32,
        peak_memory: Some(pages * rustix::param::page_size() as u64),
        ..Usage::default()
    }
}
