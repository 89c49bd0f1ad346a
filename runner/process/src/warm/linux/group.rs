//! The servers of one tool and environment. Each is started afresh, and so has its own addresses.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use super::code_budget::{Allowance, CodeBudget};
use super::copy_schedule::{CopySchedule, FIRST_COPY_AT};
use super::libraries;
use super::process::Key;
use super::server::{Refusal, Server, WarmChild};
use crate::executable::Origin;
use crate::warm::{Request, Uses};
use crate::{ColdReason, Snapshot, lock, trace};

/// A further server starts once this many commands have found none that they may use.
const MISSES_FOR_A_SERVER: u32 = 3;

/// Only this many of a script's misses count. It cannot use a new server more than once.
const MISSES_PER_SCRIPT: u32 = 6;

const MAX_SERVERS: usize = 16;

/// A server forks one child at a time, so it can keep only so many commands running.
const COMMANDS_AT_ONCE: usize = 8;

/// A server is replaced, so that code and static data move too, once its commands have used this many
/// times what its set-up took. A set-up up to `CHEAP_SET_UP` counts as free.
const WORK_PER_SET_UP: u32 = 50;
const CHEAP_SET_UP: Duration = Duration::from_millis(10);

/// What all groups draw on.
#[derive(Clone, Default)]
pub(super) struct Resources {
    code: CodeBudget,
    pub schedule: Arc<CopySchedule>,
    /// Each server holds a clone.
    places: Arc<()>,
}

impl Resources {
    /// A server takes three descriptors, and all together may have a quarter of them.
    fn has_place(&self) -> bool {
        let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
        let most = limit.current.unwrap_or(u64::MAX) / 12;
        Arc::strong_count(&self.places) as u64 <= most.min(128)
    }
}

pub(super) struct Group {
    pub key: Key,
    origin: Origin,
    run_began: SystemTime,
    resources: Resources,
    files: OnceLock<Result<Snapshot, ColdReason>>,
    state: Mutex<GroupState>,
    start_has_ended: Condvar,
}

#[derive(Default)]
struct GroupState {
    /// The first that a command may use takes it, so that few need a copy of the code.
    members: Vec<Arc<Member>>,
    misses: u32,
    is_starting: bool,
    /// A server refused to start, or was lost. Commands then stay cold.
    failure: Option<ColdReason>,
}

struct Member {
    number: u64,
    server: Arc<Server>,
    commands: AtomicU64,
    /// How many commands all servers had had when it started.
    commands_before: u64,
    is_copying: AtomicBool,
    copies: Mutex<Vec<Allowance>>,
    _place: Arc<()>,
}

impl Group {
    pub fn new(key: Key, origin: Origin, run_began: SystemTime, resources: Resources) -> Self {
        Self {
            key,
            origin,
            run_began,
            resources,
            files: OnceLock::new(),
            state: Mutex::default(),
            start_has_ended: Condvar::new(),
        }
    }

    pub fn spawn(&self, request: &Request<'_>) -> Result<WarmChild, ColdReason> {
        let launch = request.launch;
        let files = self.files(launch.working_dir)?;
        if !files.still_holds(launch.working_dir) {
            return Err(ColdReason::Changed);
        }
        let member = self.choose(request)?;
        self.tend_copy(&member);
        if !member.server.reads.still_holds(launch.working_dir) {
            return Err(ColdReason::Changed);
        }
        if let Some(watcher) = &launch.watcher {
            watcher.add_reads(files);
            watcher.add_reads(&member.server.reads);
        }
        Arc::clone(&member.server)
            .fork(request)
            .map_err(|refusal| match refusal {
                Refusal::TooLong => ColdReason::TooLong,
                Refusal::ThisCommand => ColdReason::ServerFault,
                Refusal::ServerLost => lock(&self.state).fail(ColdReason::ServerFault),
            })
    }

    fn files(&self, working_dir: &Path) -> Result<&Snapshot, ColdReason> {
        let find = || {
            let files = libraries::searched_for(&self.key, working_dir)?;
            // A newer one may be a test's own work, and could change again with the same stamp.
            (files.is_older_than(self.run_began).then_some(files)).ok_or(ColdReason::Changed)
        };
        let files = self.files.get_or_init(|| trace::unobserved(find));
        files.as_ref().map_err(|reason| *reason)
    }

    /// A server that the command may use. Other workers wait for the first server to start, which is
    /// quicker than starting cold, but go on without a further one.
    fn choose(&self, request: &Request<'_>) -> Result<Arc<Member>, ColdReason> {
        let launch = request.launch;
        let mut uses = lock(&launch.used_servers.0);
        let awaits_first = |state: &mut GroupState| state.is_starting && state.members.is_empty();
        let state = self
            .start_has_ended
            .wait_while(lock(&self.state), awaits_first);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        state.failure.map_or(Ok(()), Err)?;
        let usable = || {
            state
                .members
                .iter()
                .filter(|it| uses.allows(it, launch.is_only_checked))
        };
        let free = usable().find(|it| it.has_room()).cloned();
        let busy = usable().min_by_key(|it| it.load()).cloned();
        let is_old = free.as_ref().is_some_and(|it| it.has_served_its_time());
        if free.is_none() {
            uses.misses += u32::from(busy.is_none());
            state.misses += u32::from(uses.misses <= MISSES_PER_SCRIPT);
        }
        let has_earned_one = state.members.is_empty()
            || (state.misses >= MISSES_FOR_A_SERVER
                && state.members.len() < MAX_SERVERS
                && self.resources.has_place());
        let member = if !state.is_starting && (is_old || (free.is_none() && has_earned_one)) {
            (state.is_starting, state.misses) = (true, 0);
            drop(state);
            self.start(launch.working_dir, free.filter(|_| is_old))?
        } else {
            free.or(busy).ok_or(ColdReason::NoFreeServer)?
        };
        uses.servers.push((member.number, launch.is_only_checked));
        Ok(member)
    }

    /// Starts a server, which takes the place of `old` if there is one.
    fn start(&self, folder: &Path, old: Option<Arc<Member>>) -> Result<Arc<Member>, ColdReason> {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        // Only if the files are still the same has it surely loaded those.
        let started = Server::start(&self.key, self.origin, folder).and_then(|server| {
            let is_settled = server.reads.is_older_than(self.run_began)
                && server.reads.still_holds(folder)
                && self.files(folder)?.still_holds(folder);
            is_settled.then_some(server).ok_or(ColdReason::Changed)
        });
        let mut state = lock(&self.state);
        state.is_starting = false;
        self.start_has_ended.notify_all();
        let member = Arc::new(Member {
            number: STARTED.fetch_add(1, Relaxed),
            server: Arc::new(started.map_err(|reason| state.fail(reason))?),
            commands: AtomicU64::new(0),
            commands_before: self.resources.schedule.commands.load(Relaxed),
            is_copying: AtomicBool::new(false),
            copies: Mutex::default(),
            _place: Arc::clone(&self.resources.places),
        });
        let is_old = |it: &&mut Arc<Member>| old.as_ref().is_some_and(|old| Arc::ptr_eq(it, old));
        match state.members.iter_mut().find(is_old) {
            Some(place) => *place = Arc::clone(&member),
            None => state.members.push(Arc::clone(&member)),
        }
        Ok(member)
    }

    /// Counts a command, and has the server copy its code if that is due.
    fn tend_copy(&self, member: &Arc<Member>) {
        let commands = member.commands.fetch_add(1, Relaxed) + 1;
        let schedule = &self.resources.schedule;
        schedule.commands.fetch_add(1, Relaxed);
        if !schedule.is_due(commands, member.commands_before)
            || member.is_copying.swap(true, Relaxed)
        {
            return;
        }
        let (began, mut allowance) = (Instant::now(), self.resources.code.take());
        let copied_bytes = member.server.copy_code(allowance.bytes);
        // The thread must not keep the server from ending.
        let member = Arc::downgrade(member);
        // Without the thread, the server only lives longer and copies no more.
        let _ = std::thread::Builder::new().spawn(move || {
            allowance.shrink_to(copied_bytes());
            if let Some(member) = member.upgrade() {
                lock(&member.server.times).set_up += began.elapsed();
                lock(&member.copies).push(allowance);
                member.is_copying.store(false, Relaxed);
            }
        });
    }
}

impl GroupState {
    fn fail(&mut self, reason: ColdReason) -> ColdReason {
        self.members.clear();
        *self.failure.insert(reason)
    }
}

impl Member {
    /// Each running command holds its server.
    fn load(&self) -> usize {
        Arc::strong_count(&self.server)
    }

    fn has_room(&self) -> bool {
        self.load() <= COMMANDS_AT_ONCE
    }

    fn has_served_its_time(&self) -> bool {
        let times = *lock(&self.server.times);
        self.commands.load(Relaxed) >= FIRST_COPY_AT
            && !self.is_copying.load(Relaxed)
            && times.commands >= times.set_up.saturating_sub(CHEAP_SET_UP) * WORK_PER_SET_UP
    }
}

impl Uses {
    fn allows(&self, member: &Member, is_only_checked: bool) -> bool {
        let mut earlier = self.servers.iter().filter(|it| it.0 == member.number);
        earlier.all(|&(_, was_only_checked)| was_only_checked && is_only_checked)
    }
}
