//! What running commands have cost so far, and what only the kernel's counters can tell.

use std::fs::{self, File};
use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::{Usage, family};

static MEASURES_MEMORY_CLOSELY: AtomicBool = AtomicBool::new(false);

/// From now on, spends a little on each command so that fewer have an unknown peak.
pub(crate) fn measure_memory_closely() {
    MEASURES_MEMORY_CLOSELY.store(true, Relaxed);
}

/// Whether a child's peak is its own, and not the runner's, which it starts from.
pub(super) fn is_own_peak(bytes: u64) -> bool {
    // This figure also holds the peak of whatever started the runner, which children do not get.
    bytes > inherited_peak() || (MEASURES_MEMORY_CLOSELY.load(Relaxed) && bytes > own_peak_memory())
}

fn inherited_peak() -> u64 {
    // SAFETY: all zeroes is a valid `rusage`.
    let mut own: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: the pointer is to a local of the right type.
    unsafe { libc::getrusage(libc::RUSAGE_SELF, &mut own) };
    own.ru_maxrss as u64 * 1024
}

/// The runner's peak resident memory in bytes.
pub(crate) fn own_peak_memory() -> u64 {
    let read = || {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let mut words = status.split_once("VmHWM:")?.1.split_whitespace();
        Some(words.next()?.parse::<u64>().ok()? * 1024)
    };
    read().unwrap_or_else(inherited_peak)
}

/// The CPU time of these process groups, and the present memory of their largest member.
pub(crate) fn usage_of_groups(groups: &[i32]) -> Usage {
    let members = family::living_processes().filter(|it| groups.contains(&it.group));
    let (ticks, pages) = members.fold((0, 0), |(ticks, pages), member| {
        (ticks + member.cpu_ticks, member.resident_pages.max(pages))
    });
    Usage {
        cpu: Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second() as u32,
        peak_memory: Some(pages * rustix::param::page_size() as u64),
        ..Usage::default()
    }
}

/// Counts events in the programs that this thread starts from now on, and in their children.
pub(crate) struct Counter(File);

impl Counter {
    /// `None` where the machine has no such counter, or does not allow its use.
    pub fn of_instructions() -> Option<Self> {
        // PERF_TYPE_HARDWARE and PERF_COUNT_HW_INSTRUCTIONS.
        Self::open(0, 1)
    }

    #[cfg(all(target_os = "linux", target_endian = "little"))]
    fn open(kind: u32, event: u64) -> Option<Self> {
        use std::os::fd::FromRawFd;

        /// The first version of `perf_event_attr`, which every kernel accepts.
        #[repr(C)]
        struct Attributes {
            kind: u32,
            size: u32,
            event: u64,
            sampling: [u64; 2],
            read_format: u64,
            flags: u64,
            unused: [u64; 2],
        }
        const TIME_ENABLED_AND_RUNNING: u64 = 0b11;
        const DISABLED: u64 = 1;
        const INHERIT: u64 = 1 << 1;
        const USER_MODE_ONLY: u64 = 0b11 << 5;
        const ENABLE_ON_EXEC: u64 = 1 << 12;
        const CLOSE_ON_EXEC: libc::c_ulong = 1 << 3;

        // The counter stays off in this thread, which never calls `exec`.
        let attributes = Attributes {
            kind,
            size: size_of::<Attributes>() as u32,
            event,
            sampling: [0; 2],
            read_format: TIME_ENABLED_AND_RUNNING,
            flags: DISABLED | INHERIT | USER_MODE_ONLY | ENABLE_ON_EXEC,
            unused: [0; 2],
        };
        let (this_thread, any_cpu, no_group) = (0, -1, -1);
        // SAFETY: the pointer is to a local with the layout and the size that the kernel is told.
        let descriptor = unsafe {
            libc::syscall(
                libc::SYS_perf_event_open,
                &raw const attributes,
                this_thread,
                any_cpu,
                no_group,
                CLOSE_ON_EXEC,
            )
        };
        // SAFETY: the descriptor is new, and nothing else owns it.
        (descriptor >= 0).then(|| Self(unsafe { File::from_raw_fd(descriptor as i32) }))
    }

    #[cfg(not(all(target_os = "linux", target_endian = "little")))]
    fn open(_kind: u32, _event: u64) -> Option<Self> {
        None
    }

    /// `None` if nothing was counted.
    pub fn read(mut self) -> Option<u64> {
        let mut fields = [[0; 8]; 3];
        self.0.read_exact(fields.as_flattened_mut()).ok()?;
        let [count, enabled, running] = fields.map(|bytes| u128::from(u64::from_ne_bytes(bytes)));
        // Counters take turns when the processor has too few, and are then scaled up.
        let scaled = (count * enabled).checked_div(running)?;
        u64::try_from(scaled).ok().filter(|count| *count > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Uses the count of page faults, which needs no hardware.
    #[test]
    fn a_counter_sees_children_and_not_the_runner() {
        let count = |runs: usize| {
            let counter = Counter::open(1, 2)?;
            std::hint::black_box(vec![1_u8; 64 << 20]);
            for _ in 0..runs {
                std::process::Command::new("true").status().unwrap();
            }
            Some(counter.read())
        };
        let Some(idle) = count(0) else {
            return eprintln!("not tested: this machine does not allow perf_event_open");
        };
        assert_eq!(idle, None);
        assert!(count(8).unwrap().unwrap() > 4 * count(1).unwrap().unwrap());
    }
}
