//! What `/proc` says of a process. On a system without it, there are none to be found.
//!
//! The `procfs` crate would parse all 52 fields of every process, for the few that are needed.

use std::fs;

use bstr::ByteSlice;

/// One reading of `/proc/PID/stat`.
pub(crate) struct Stat {
    pub pid: i32,
    pub name: String,
    /// The fields from the third on.
    rest: String,
}

impl Stat {
    pub fn of(pid: i32) -> Option<Self> {
        Self::parse(pid, &fs::read(format!("/proc/{pid}/stat")).ok()?)
    }

    /// The name is in brackets, and may itself hold brackets and spaces.
    fn parse(pid: i32, text: &[u8]) -> Option<Self> {
        let (name, rest) = text.split_once_str("(")?.1.rsplit_once_str(") ")?;
        Some(Self {
            pid,
            name: name.to_str_lossy().into_owned(),
            rest: rest.to_str().ok()?.to_owned(),
        })
    }

    /// A field by its number in proc_pid_stat(5), if it is there and not negative.
    pub fn field(&self, number: usize) -> Option<u64> {
        let mut fields = self.rest.split_ascii_whitespace();
        fields.nth(number.checked_sub(3)?)?.parse().ok()
    }

    pub fn parent(&self) -> Option<i32> {
        self.field(4)?.try_into().ok()
    }

    pub fn group(&self) -> Option<i32> {
        self.field(5)?.try_into().ok()
    }

    /// With the pid, this tells a process from any later one.
    pub fn identity(&self) -> (i32, Option<u64>) {
        (self.pid, self.field(22))
    }

    /// Its own and those of the children that it has waited for.
    pub fn cpu_ticks(&self) -> u64 {
        (14..=17).filter_map(|number| self.field(number)).sum()
    }

    pub fn resident_pages(&self) -> u64 {
        self.field(24).unwrap_or(0)
    }

    pub fn is_own_child(&self) -> bool {
        self.parent() == Some(std::process::id() as i32)
    }

    /// A process whose first thread has ended shows as a zombie while its other threads run.
    pub fn has_ended(&self) -> bool {
        self.rest.starts_with('Z') && self.field(20) == Some(1)
    }
}

/// Every process, zombies included.
pub(crate) fn processes() -> impl Iterator<Item = Stat> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Stat::of(entry.file_name().to_str()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_pass_for_fields() {
        let stat = Stat::parse(7, b"7 (a) Z 1 (\xff) S 5 6 6 0 -1\n").unwrap();
        assert_eq!(stat.name, "a) Z 1 (\u{fffd}");
        assert_eq!((stat.parent(), stat.group()), (Some(5), Some(6)));
        assert_eq!([2, 8, 9].map(|number| stat.field(number)), [None; 3]);
    }
}
