//! Decides whether a command gets a server, and keeps the servers few.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::SystemTime;

use litrun_config::Stamp;

use super::process::Key;
use super::server::WarmChild;
use super::team::{Budget, Team};
use super::tool::{self, Tool};
use crate::trace::{self, AUDIT_VARIABLE, Tracer};
use crate::warm::{Known, Request};

/// By default, a tool starts cold this many times. A server would not pay for fewer commands.
const COMMANDS_BEFORE_A_SERVER: u32 = 3;

/// Past this many tools and environments, the one unused for longest loses its servers.
const MAX_TEAMS: usize = 16;

/// A tool loses its servers when other tools have had this many commands since its last.
const IDLE_COMMANDS: u64 = 2000;

/// The most entries in a table that would otherwise grow with the number of tests.
const MAX_REMEMBERED: usize = 1024;

/// Which commands get a server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// Those of a known tool, once it has had a few.
    Known,
    /// Those of any program that is built on LLVM, from the first.
    Wide,
}

#[derive(Default)]
pub(super) struct Pool {
    state: Mutex<State>,
    budget: Arc<Budget>,
}

/// Filled in by the first worker that needs it, while others wait for this program only.
type Examination = Arc<OnceLock<Option<Arc<Tool>>>>;

#[derive(Default)]
struct State {
    /// When the first command was asked for. A file newer than this may be a test's own work.
    began: Option<SystemTime>,
    tools: HashMap<PathBuf, (Stamp, Examination)>,
    /// How many commands have asked for a server.
    commands: u64,
    /// Each with the number of its last command. The most recently used is last.
    teams: Vec<(Arc<Team>, u64)>,
    /// How often each key without a team has started cold, by its hash.
    cold_starts: HashMap<u64, u32>,
    hasher: RandomState,
}

impl Pool {
    pub fn spawn(&self, request: &Request<'_>, reach: Reach) -> Option<WarmChild> {
        let may_be_known = tool::claimed_by_name(request.program).is_some()
            && tool::keeps_to_itself(request.program, request.args);
        let mut variables = request
            .environment
            .keys()
            .filter(|it| *it != AUDIT_VARIABLE);
        if (reach == Reach::Known && !may_be_known)
            || variables.any(|it| needs_own_process(it))
            // The variable is in the key, so traced commands and others never share a server.
            || request.environment.contains_key(AUDIT_VARIABLE) != Tracer::current().is_some()
        {
            return None;
        }
        let cutoff = *lock(&self.state).began.get_or_insert_with(tool::now);
        let stamp = Stamp::of(request.program).filter(|stamp| stamp.changed < cutoff)?;
        let key = Key::of(request, may_be_known)?;
        if reach == Reach::Known && !lock(&self.state).has_earned_a_server(&key) {
            return None;
        }
        let tool = self.tool(request.program, stamp)?;
        if reach == Reach::Known && tool.known.is_none() {
            return None;
        }
        self.team(key, tool, cutoff).spawn(request)
    }

    pub fn identify(&self, program: &Path) -> Option<Known> {
        tool::claimed_by_name(program)?;
        self.tool(program, Stamp::of(program)?)?.known
    }

    pub fn shut_down(&self) {
        *lock(&self.state) = State::default();
    }

    fn tool(&self, program: &Path, stamp: Stamp) -> Option<Arc<Tool>> {
        let mut state = lock(&self.state);
        let examination = match state.tools.get(program) {
            Some((seen, examination)) if *seen == stamp => Arc::clone(examination),
            _ => {
                if state.tools.len() == MAX_REMEMBERED {
                    state.tools.clear();
                }
                let new = Examination::default();
                state.tools.insert(program.into(), (stamp, new.clone()));
                new
            }
        };
        drop(state);
        let tool =
            examination.get_or_init(|| trace::unobserved(|| Tool::examine(program).map(Arc::new)));
        tool.clone()
    }

    fn team(&self, key: Key, tool: Arc<Tool>, cutoff: SystemTime) -> Arc<Team> {
        let mut state = lock(&self.state);
        state.commands += 1;
        let now = state.commands;
        let team = match state.teams.iter().rposition(|(team, _)| team.key == key) {
            Some(index) => state.teams.remove(index).0,
            None => Arc::new(Team::new(key, tool, cutoff, Arc::clone(&self.budget))),
        };
        state.teams.push((Arc::clone(&team), now));
        let (_, last_used) = state.teams[0];
        let must_evict = state.teams.len() > MAX_TEAMS || now - last_used > IDLE_COMMANDS;
        let evicted = must_evict.then(|| state.teams.remove(0));
        // Ending a server takes a moment, for which other workers need not wait.
        drop(state);
        drop(evicted);
        team
    }
}

impl State {
    /// Counts one more command. A key that has lost its servers starts again from nothing.
    fn has_earned_a_server(&mut self, key: &Key) -> bool {
        if self.teams.iter().rev().any(|(team, _)| team.key == *key) {
            return true;
        }
        if self.cold_starts.len() == MAX_REMEMBERED {
            self.cold_starts.clear();
        }
        let count = (self.cold_starts.entry(self.hasher.hash_one(key))).or_default();
        *count = (*count + 1) % (COMMANDS_BEFORE_A_SERVER + 1);
        *count == 0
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

/// The state stays whole if a test's thread panics.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
