//! The memory that all servers' copies of code may take together.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const MAX_BYTES: u64 = 768 << 20;

/// The most that is copied in one go, which leaves room for other tools meanwhile.
const MAX_BYTES_AT_ONCE: u64 = 256 << 20;

/// How many more bytes may be copied. Clones are the same budget.
#[derive(Clone)]
pub(super) struct CodeBudget(Arc<AtomicU64>);

/// A part of the budget, which goes back when it is dropped.
pub(super) struct Allowance {
    pub bytes: u64,
    budget: CodeBudget,
}

impl Default for CodeBudget {
    fn default() -> Self {
        let machine = rustix::system::sysinfo();
        let memory = machine.totalram * u64::from(machine.mem_unit);
        Self(Arc::new(MAX_BYTES.min(memory / 8).into()))
    }
}

impl CodeBudget {
    pub fn take(&self) -> Allowance {
        let rest = |left: u64| Some(left.saturating_sub(MAX_BYTES_AT_ONCE));
        let (Ok(left) | Err(left)) = self.0.fetch_update(Relaxed, Relaxed, rest);
        Allowance {
            bytes: left.min(MAX_BYTES_AT_ONCE),
            budget: self.clone(),
        }
    }
}

impl Allowance {
    pub fn shrink_to(&mut self, bytes: u64) {
        let spare = self.bytes.saturating_sub(bytes);
        self.bytes -= spare;
        self.budget.0.fetch_add(spare, Relaxed);
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
