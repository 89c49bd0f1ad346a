//! The servers of one tool and environment.
//!
//! The first is the *root*, which waits before `main`. Once the tool is in steady use, the root
//! copies its code onto huge pages and forks the other servers, which all share that copy.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::libraries::Files;
use super::pool::lock;
use super::process::Key;
use super::server::{Copying, Refusal, Server, WarmChild};
use super::tool::Tool;
use crate::warm::{Known, Request};

/// Copying a tool's code costs about as much as it saves this many commands.
const FIRST_COPY_AT: u64 = 32;

/// Later tests may use other parts of the tool. Those are copied each time that the number of commands
/// has grown by this factor.
const NEXT_COPY_FACTOR: u64 = 8;

/// A primed server costs about as much as it saves this many commands.
const COMMANDS_BEFORE_PRIMING: u32 = 3;

/// A server forks one child at a time, so it can keep only so many commands running.
const COMMANDS_PER_SERVER: usize = 8;

/// The most servers beside the root, for one tool and for all. Each takes a little memory of its own,
/// and two of litrun's descriptors.
const MAX_HELPERS: usize = 24;
const MAX_HELPERS_IN_ALL: usize = 48;

/// The most memory that all copies of code take together.
const MAX_COPIED_BYTES: u64 = 768 << 20;

/// The most that is copied in one go, which leaves room for other tools meanwhile.
const MAX_BYTES_AT_ONCE: u64 = 256 << 20;

/// What all teams draw on.
pub(super) struct Budget {
    /// How many more bytes of code may be copied.
    code_bytes: AtomicU64,
    /// Each helper holds a clone.
    helpers: Arc<()>,
}

impl Default for Budget {
    fn default() -> Self {
        let machine = rustix::system::sysinfo();
        let memory = machine.totalram * u64::from(machine.mem_unit);
        Self {
            code_bytes: AtomicU64::new(MAX_COPIED_BYTES.min(memory / 8)),
            helpers: Arc::default(),
        }
    }
}

pub(super) struct Team {
    pub key: Key,
    tool: Arc<Tool>,
    cutoff: SystemTime,
    budget: Arc<Budget>,
    state: Mutex<State>,
}

enum State {
    NotStarted,
    Serving(Servers),
    /// The root refused to start, or a server was lost: commands then stay cold.
    Failed,
}

struct Servers {
    helpers: Vec<Helper>,
    budget: Arc<Budget>,
    root: Arc<Server>,
    files: Arc<Files>,
    commands: u64,
    /// By number of arguments: how many commands have gone without a primed server, or `None` when
    /// the tool cannot be primed for that number.
    unprimed: BTreeMap<usize, Option<u32>>,
    next_copy_at: u64,
    /// While the root is at it, its helpers take all commands.
    copying: Option<(Copying, Share)>,
    copies: Vec<Share>,
}

struct Helper {
    /// The number of arguments that it is primed for, or `None` for a twin of the root.
    arguments: Option<usize>,
    server: Arc<Server>,
    _place: Arc<()>,
}

/// A part of the budget, which goes back when it is dropped.
struct Share {
    bytes: u64,
    budget: Arc<Budget>,
}

impl Share {
    fn take(budget: &Arc<Budget>) -> Self {
        let rest = |left: u64| Some(left.saturating_sub(MAX_BYTES_AT_ONCE));
        let (Ok(left) | Err(left)) =
            budget
                .code_bytes
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, rest);
        Self {
            bytes: left.min(MAX_BYTES_AT_ONCE),
            budget: Arc::clone(budget),
        }
    }

    fn shrink_to(&mut self, bytes: u64) {
        let spare = self.bytes.saturating_sub(bytes);
        self.bytes -= spare;
        self.budget.code_bytes.fetch_add(spare, Ordering::Relaxed);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

impl Team {
    pub fn new(key: Key, tool: Arc<Tool>, cutoff: SystemTime, budget: Arc<Budget>) -> Self {
        Self {
            key,
            tool,
            cutoff,
            budget,
            state: Mutex::new(State::NotStarted),
        }
    }

    pub fn spawn(&self, request: &Request<'_>) -> Option<WarmChild> {
        let (server, files) = self.choose(request)?;
        if !files.are_unchanged(request.working_dir) {
            return None;
        }
        match server.fork(request) {
            Ok(child) => Some(child),
            Err(Refusal::ThisCommand) => None,
            Err(Refusal::ServerLost) => {
                *lock(&self.state) = State::Failed;
                None
            }
        }
    }

    /// Workers that ask while a server starts wait for it, which is quicker than starting cold.
    fn choose(&self, request: &Request<'_>) -> Option<(Arc<Server>, Arc<Files>)> {
        let mut state = lock(&self.state);
        if let State::NotStarted = *state {
            *state = self.start(request).map_or(State::Failed, State::Serving);
        }
        let State::Serving(servers) = &mut *state else {
            return None;
        };
        servers.commands += 1;
        servers.tend_copy();
        // A helper that was forked before the first copy would soon be replaced.
        let is_tuned = servers.commands > FIRST_COPY_AT;
        let primed = (is_tuned && self.known() == Some(Known::Llvm))
            .then(|| servers.primed_for(request.args.len()));
        let server = (primed.flatten()).unwrap_or_else(|| servers.root_or_twin());
        Some((server, Arc::clone(&servers.files)))
    }

    fn known(&self) -> Option<Known> {
        self.tool.known.filter(|_| self.key.keeps_to_itself)
    }

    fn start(&self, request: &Request<'_>) -> Option<Servers> {
        let folder = request.working_dir;
        let (root, libraries) = Server::start(&self.key, self.known().is_some(), folder)?;
        let files = Files::of(&self.key, &self.tool, libraries, folder, self.cutoff)?;
        Some(Servers {
            helpers: Vec::new(),
            budget: Arc::clone(&self.budget),
            root: Arc::new(root),
            files: Arc::new(files),
            commands: 0,
            unprimed: BTreeMap::new(),
            next_copy_at: FIRST_COPY_AT,
            copying: None,
            copies: Vec::new(),
        })
    }
}

impl Servers {
    /// Starts a copy of the code that is due, or takes note of one that is done.
    fn tend_copy(&mut self) {
        if let Some((copying, share)) = &mut self.copying {
            let Some(bytes) = copying.result() else {
                return;
            };
            share.shrink_to(bytes);
            self.copies.extend(self.copying.take().map(|it| it.1));
            if bytes > 0 {
                // They were forked too early to have it.
                self.helpers.clear();
            }
        } else if self.commands >= self.next_copy_at {
            self.next_copy_at = self.next_copy_at.saturating_mul(NEXT_COPY_FACTOR);
            let share = Share::take(&self.budget);
            if share.bytes > 0
                && (self.least_busy(None).or_else(|| self.add_helper(None))).is_some()
            {
                self.copying = self.root.copy_code(share.bytes).map(|it| (it, share));
            }
        }
    }

    fn can_add_helper(&self) -> bool {
        self.copying.is_none()
            && self.helpers.len() < MAX_HELPERS
            && Arc::strong_count(&self.budget.helpers) <= MAX_HELPERS_IN_ALL
    }

    fn primed_for(&mut self, arguments: usize) -> Option<Arc<Server>> {
        let best = self.least_busy(Some(arguments));
        if best.as_ref().is_some_and(has_room) || !self.can_add_helper() {
            return best;
        }
        let unprimed = self.unprimed.entry(arguments).or_insert(Some(0));
        *unprimed = unprimed.map(|count| count + 1);
        if unprimed.is_none_or(|count| count < COMMANDS_BEFORE_PRIMING) {
            return best;
        }
        let added = self.add_helper(Some(arguments));
        if added.is_none() {
            self.unprimed.insert(arguments, None);
        }
        added.or(best)
    }

    fn root_or_twin(&mut self) -> Arc<Server> {
        let best = (self.least_busy(None))
            .filter(|twin| self.copying.is_some() || load(twin) <= load(&self.root))
            .unwrap_or_else(|| Arc::clone(&self.root));
        if has_room(&best) || !self.can_add_helper() {
            return best;
        }
        self.add_helper(None).unwrap_or(best)
    }

    fn least_busy(&self, arguments: Option<usize>) -> Option<Arc<Server>> {
        let suited = self.helpers.iter().filter(|it| it.arguments == arguments);
        let servers = suited.map(|helper| &helper.server);
        servers.min_by_key(|server| load(server)).cloned()
    }

    fn add_helper(&mut self, arguments: Option<usize>) -> Option<Arc<Server>> {
        let helper = Arc::new(self.root.fork_helper(arguments)?);
        self.helpers.push(Helper {
            arguments,
            server: Arc::clone(&helper),
            _place: Arc::clone(&self.budget.helpers),
        });
        Some(helper)
    }
}

/// Each running command holds its server.
fn load(server: &Arc<Server>) -> usize {
    Arc::strong_count(server)
}

fn has_room(server: &Arc<Server>) -> bool {
    load(server) <= COMMANDS_PER_SERVER
}
