//! Decides whether a command may be warm, and keeps the tools that have servers few.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::SystemTime;

use super::group::{Group, Resources};
use super::process::Key;
use super::server::WarmChild;
use crate::executable::{Origin, has_known_name};
use crate::snapshot::file_time_now;
use crate::trace::{AUDIT_VARIABLE, Tracer, unobserved};
use crate::warm::Request;
use crate::{ColdReason, Executable, WarmMode, lock};

/// By default, a tool starts cold this many times. A server would not pay for fewer commands.
const COMMANDS_BEFORE_A_SERVER: u32 = 3;

/// Past this many tools and environments, the one unused for longest loses its servers.
const MAX_GROUPS: usize = 32;

/// A tool loses its servers when other tools have had this many commands since its last.
const IDLE_COMMANDS: u64 = 2000;

/// The most entries in a table that would otherwise grow with the number of tests.
const MAX_REMEMBERED: usize = 1024;

/// Where they are not, a test may count on two runs having the same addresses.
static ADDRESSES_ARE_RANDOM: LazyLock<bool> = LazyLock::new(|| {
    let number =
        |path: &str| i32::from_str_radix(std::fs::read_to_string(path).ok()?.trim(), 16).ok();
    unobserved(|| {
        number("/proc/sys/kernel/randomize_va_space") != Some(0)
            && number("/proc/self/personality").is_none_or(|it| it & libc::ADDR_NO_RANDOMIZE == 0)
    })
});

#[derive(Default)]
pub(super) struct Pool {
    state: Mutex<PoolState>,
    resources: Resources,
}

#[derive(Default)]
struct PoolState {
    /// When the first command was asked for. A file newer than this may be a test's own work.
    began: Option<SystemTime>,
    /// How many commands have asked for a server.
    commands: u64,
    /// Each with the number of its last command. The most recently used is last.
    groups: Vec<(Arc<Group>, u64)>,
    /// How often each key without a group has started cold, by its hash.
    cold_starts: HashMap<u64, u32>,
    hasher: RandomState,
}

impl Pool {
    pub fn spawn(&self, request: &Request<'_>) -> Result<WarmChild, ColdReason> {
        let launch = request.launch;
        let only_known = match launch.warm {
            WarmMode::Off(reason) => return Err(reason),
            mode => mode == WarmMode::KnownTools,
        };
        let refuse_if = |condition, reason| if condition { Err(reason) } else { Ok(()) };
        refuse_if(
            only_known && !has_known_name(&launch.program),
            ColdReason::NotKnown,
        )?;
        refuse_if(!*ADDRESSES_ARE_RANDOM, ColdReason::FixedAddresses)?;
        refuse_if(launch.has_own_limits(), ColdReason::OwnLimits)?;
        // The variable is in the key, so traced commands and others never share a server.
        let is_traced = Tracer::current().is_some();
        let is_steered =
            |name: &String| needs_own_process(name) && !(is_traced && name == AUDIT_VARIABLE);
        let lacks_probes = is_traced && !launch.environment.contains_key(AUDIT_VARIABLE);
        refuse_if(
            lacks_probes || launch.environment.keys().any(is_steered),
            ColdReason::Environment,
        )?;

        let began = *lock(&self.state).began.get_or_insert_with(file_time_now);
        let metadata = launch.program.metadata().map_err(|_| ColdReason::Changed)?;
        let executable = Executable::at(&launch.program, metadata);
        refuse_if(executable.stamp().changed >= began, ColdReason::Changed)?;
        let key = Key::of(launch);
        let is_early = only_known && !lock(&self.state).has_earned_a_server(&key);
        refuse_if(is_early, ColdReason::TooFewCommands)?;
        let origin = executable.origin()?;
        refuse_if(only_known && origin != Origin::Known, ColdReason::NotKnown)?;
        self.group(key, origin, began).spawn(request)
    }

    pub fn expect_tests(&self, count: usize) {
        (self.resources.schedule.tests).store(count as u64, Relaxed);
    }

    pub fn shut_down(&self) {
        *lock(&self.state) = PoolState::default();
    }

    fn group(&self, key: Key, origin: Origin, began: SystemTime) -> Arc<Group> {
        let mut state = lock(&self.state);
        state.commands += 1;
        let now = state.commands;
        let group = match state.groups.iter().rposition(|(group, _)| group.key == key) {
            Some(index) => state.groups.remove(index).0,
            None => Arc::new(Group::new(key, origin, began, self.resources.clone())),
        };
        state.groups.push((Arc::clone(&group), now));
        let (_, last_used) = state.groups[0];
        let must_evict = state.groups.len() > MAX_GROUPS || now - last_used > IDLE_COMMANDS;
        let evicted = must_evict.then(|| state.groups.remove(0));
        if let Some((lost, _)) = &evicted {
            // It starts again from nothing.
            let hash = state.hasher.hash_one(&lost.key);
            state.cold_starts.remove(&hash);
        }
        // Ending a server takes a moment, for which other workers need not wait.
        drop(state);
        drop(evicted);
        group
    }
}

impl PoolState {
    /// Counts one more command.
    fn has_earned_a_server(&mut self, key: &Key) -> bool {
        if self.groups.iter().rev().any(|(group, _)| group.key == *key) {
            return true;
        }
        if self.cold_starts.len() == MAX_REMEMBERED {
            self.cold_starts.clear();
        }
        let count = (self.cold_starts.entry(self.hasher.hash_one(key))).or_default();
        *count = count.saturating_add(1);
        *count > COMMANDS_BEFORE_A_SERVER
    }
}

/// Whether a variable steers what a server settles for all its children: the loader, the allocator,
/// or the file that a profile goes to.
fn needs_own_process(variable: &str) -> bool {
    (variable.starts_with("LD_") && variable != "LD_LIBRARY_PATH")
        || variable.starts_with("MALLOC_")
        || variable == "GLIBC_TUNABLES"
        || variable == "LLVM_PROFILE_FILE"
}
