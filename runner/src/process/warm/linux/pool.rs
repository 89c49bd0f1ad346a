//! Finds or starts the server for a command, and keeps the number of servers small.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::server::{Refusal, Server, WarmChild};
use super::tool::{self, Moment, Tool};
use crate::process::warm::Request;

/// Set afresh for each test, and of no interest to a constructor.
const PER_TEST_VARIABLE: &str = "LIT_CURRENT_TESTCASE";

/// Past this many tools and environments, the one unused for longest loses its servers.
const MAX_KEYS: usize = 16;

/// A server forks one child at a time, so it can keep only so many cores busy.
const CORES_PER_SERVER: usize = 8;

/// All that a tool can have seen before `main`. Commands that agree on it may share a server.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Key {
    pub program: PathBuf,
    /// The first argument, which glibc keeps as `program_invocation_name`.
    pub name: OsString,
    pub environment: BTreeMap<String, String>,
}

#[derive(Default)]
pub(super) struct Pool(Mutex<State>);

#[derive(Default)]
struct State {
    /// When the first command was asked for. A file newer than this may be a test's own work.
    began: Option<Moment>,
    tools: HashMap<PathBuf, Option<Arc<Tool>>>,
    /// The most recently used is last.
    teams: Vec<Arc<Team>>,
}

/// The servers for one key.
struct Team {
    key: Key,
    tool: Arc<Tool>,
    cutoff: Moment,
    /// `None` once a server has refused to start or been lost: commands then stay cold.
    servers: Mutex<Option<Vec<Arc<Server>>>>,
}

impl Pool {
    pub fn spawn(&self, request: &Request<'_>) -> Option<WarmChild> {
        let team = self.team(request)?;
        match team.least_busy(request)?.fork(request) {
            Ok(child) => Some(child),
            Err(Refusal::ThisCommand) => None,
            Err(Refusal::ServerLost) => {
                lock(&team.servers).take();
                None
            }
        }
    }

    pub fn shut_down(&self) {
        *lock(&self.0) = State::default();
    }

    fn team(&self, request: &Request<'_>) -> Option<Arc<Team>> {
        let mut state = lock(&self.0);
        let cutoff = *state.began.get_or_insert_with(tool::now);
        let tool = match state.tools.get(request.program) {
            Some(known) => known.clone()?,
            // Not remembered, since every test may build a program of its own.
            None if tool::stamp(request.program)?.changed >= cutoff => return None,
            None => {
                let tool = Tool::examine(request.program).map(Arc::new);
                state.tools.insert(request.program.into(), tool.clone());
                tool?
            }
        };
        if request
            .environment
            .keys()
            .any(|name| needs_own_process(name))
        {
            return None;
        }

        let name = request.args.first()?;
        let shared = || (request.environment.iter()).filter(|(name, _)| *name != PER_TEST_VARIABLE);
        let found = state.teams.iter().rposition(|team| {
            let key = &team.key;
            key.program == request.program && key.name == *name && shared().eq(&key.environment)
        });
        let team = match found {
            Some(index) => state.teams.remove(index),
            None => Arc::new(Team {
                key: Key {
                    program: request.program.into(),
                    name: name.clone(),
                    environment: shared()
                        .map(|(name, value)| (name.clone(), value.clone()))
                        .collect(),
                },
                tool,
                cutoff,
                servers: Mutex::new(Some(Vec::new())),
            }),
        };
        state.teams.push(Arc::clone(&team));
        let evicted = (state.teams.len() > MAX_KEYS).then(|| state.teams.remove(0));
        // Ending a server takes a moment, for which other workers need not wait.
        drop(state);
        drop(evicted);
        Some(team)
    }
}

impl Team {
    /// Workers that ask while a server starts wait for it, which is quicker than starting cold.
    fn least_busy(&self, request: &Request<'_>) -> Option<Arc<Server>> {
        let mut guard = lock(&self.servers);
        let servers = guard.as_mut()?;
        // Each running command holds its server.
        if let Some(server) = servers
            .iter()
            .min_by_key(|server| Arc::strong_count(server))
            && (Arc::strong_count(server) <= CORES_PER_SERVER || servers.len() >= max_servers())
        {
            return Some(Arc::clone(server));
        }
        let started = Server::start(&self.key, &self.tool, request.working_dir, self.cutoff);
        let Some(server) = started.map(Arc::new) else {
            *guard = None;
            return None;
        };
        servers.push(Arc::clone(&server));
        Some(server)
    }
}

fn max_servers() -> usize {
    std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(CORES_PER_SERVER))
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
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
