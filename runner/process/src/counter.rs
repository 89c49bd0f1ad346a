//! The kernel's count of the instructions that commands execute.

use std::fs::File;
use std::io::Read;

/// A `type` and `config` of perf_event_open(2).
type PerfEvent = (u32, u64);

const INSTRUCTIONS: PerfEvent = (0, 1);
const NOTHING: PerfEvent = (1, 9);

// Bits of `perf_event_attr`'s flags.
const DISABLED: u64 = 1;
const INHERIT: u64 = 1 << 1;
const USER_MODE_ONLY: u64 = 0b11 << 5;
const ENABLE_ON_EXEC: u64 = 1 << 12;

/// Counts events in the programs that this thread starts from now on, and in their children.
pub struct Counter {
    counted: File,
    /// The kernel may swap the counters of a thread and a child that inherited them all. Ours would
    /// then end with that child, and miss later ones. One that is not inherited rules that out.
    _anchor: File,
}

impl Counter {
    /// `None` where the machine has no such counter, or does not allow its use.
    pub fn of_instructions() -> Option<Self> {
        Self::of(INSTRUCTIONS)
    }

    fn of(event: PerfEvent) -> Option<Self> {
        Some(Self {
            // It stays off in this thread, which never calls `exec`.
            counted: open(event, DISABLED | USER_MODE_ONLY | INHERIT | ENABLE_ON_EXEC)?,
            _anchor: open(NOTHING, DISABLED | USER_MODE_ONLY)?,
        })
    }

    /// `None` if nothing was counted.
    pub fn read(mut self) -> Option<u64> {
        let mut fields = [[0; 8]; 3];
        self.counted.read_exact(fields.as_flattened_mut()).ok()?;
        let [count, enabled, running] = fields.map(|bytes| u128::from(u64::from_ne_bytes(bytes)));
        // Counters take turns when the processor has too few, and are then scaled up.
        let scaled = (count * enabled).checked_div(running)?;
        u64::try_from(scaled).ok().filter(|count| *count > 0)
    }
}

#[cfg(all(target_os = "linux", target_endian = "little"))]
fn open((kind, config): PerfEvent, flags: u64) -> Option<File> {
    use std::os::fd::FromRawFd;

    /// The first version of `perf_event_attr`, which every kernel accepts.
    #[repr(C)]
    struct Attributes {
        kind: u32,
        size: u32,
        config: u64,
        sampling: [u64; 2],
        read_format: u64,
        flags: u64,
        unused: [u64; 2],
    }
    const TIME_ENABLED_AND_RUNNING: u64 = 0b11;
    const CLOSE_ON_EXEC: libc::c_ulong = 1 << 3;

    let attributes = Attributes {
        kind,
        size: size_of::<Attributes>() as u32,
        config,
        sampling: [0; 2],
        read_format: TIME_ENABLED_AND_RUNNING,
        flags,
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
    (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor as i32) })
}

#[cfg(not(all(target_os = "linux", target_endian = "little")))]
fn open(_event: PerfEvent, _flags: u64) -> Option<File> {
    None
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    /// Uses the count of page faults, which needs no hardware.
    #[test]
    fn a_counter_sees_children_and_not_the_runner() {
        let count = |runs: usize| {
            let counter = Counter::of((1, 2))?;
            std::hint::black_box(vec![1_u8; 64 << 20]);
            for _ in 0..runs {
                std::process::Command::new("true").status().unwrap();
            }
            Some(counter.read())
        };
        match count(0) {
            Some(idle) => {
                assert_eq!(idle, None);
                assert!(count(8).unwrap().unwrap() > 4 * count(1).unwrap().unwrap());
            }
            // Only a machine that forbids counters is an excuse. A fault of ours gives another error.
            None => {
                let error = std::io::Error::last_os_error();
                let refusals = [libc::EACCES, libc::EPERM, libc::ENOSYS].map(Some);
                assert!(refusals.contains(&error.raw_os_error()), "{error}");
            }
        }
    }
}
