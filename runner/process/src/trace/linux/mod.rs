//! Tracers on x86-64 Linux, from 5.9 on.

mod filter;
mod guard;
mod serve;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak, mpsc};
use std::thread;

use rustix::fs::MemfdFlags;

use super::Observer;
use super::question::{IDENTIFY, QUESTION};
use crate::lock;
use crate::seccomp::Listener;

const AUDIT_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/audit.so"));

/// As much as a worker has.
const STACK_SIZE: usize = 8 << 20;

static SHARED: OnceLock<Shared> = OnceLock::new();
static TRACERS: Mutex<BTreeMap<u64, Weak<Tracer>>> = Mutex::new(BTreeMap::new());

struct Shared {
    _library: File,
    library_path: String,
    /// A traced thread can start only traced threads, so these are made beforehand.
    untraced: rayon::ThreadPool,
}

pub(crate) struct Tracer {
    number: u64,
    observer: Arc<dyn Observer>,
}

/// Checks that tracers work here, and returns the path of the audit library.
pub fn prepare() -> io::Result<&'static str> {
    if SHARED.get().is_none() {
        Listener::try_out()?;
        let mut library = File::from(rustix::fs::memfd_create(
            "litrun-audit",
            MemfdFlags::CLOEXEC,
        )?);
        library.write_all(AUDIT_LIBRARY)?;
        let library_path = format!("/proc/{}/fd/{}", std::process::id(), library.as_raw_fd());
        File::open(&library_path)?;
        let untraced = rayon::ThreadPoolBuilder::new().num_threads(2).build();
        let untraced = untraced.map_err(io::Error::other)?;
        untraced.install(shrink_heap_once);
        SHARED.get_or_init(|| Shared {
            _library: library,
            library_path,
            untraced,
        });
    }
    Ok(&SHARED.wait().library_path)
}

/// When glibc first shrinks a thread's heap, it opens a file while it holds a lock that an observer
/// may need.
fn shrink_heap_once() {
    std::hint::black_box(vec![vec![1_u8; 64 << 10]; 64]);
}

/// A file of zeros with room for all marks, which may grow. Code can run from it on any system.
pub fn memory_file() -> io::Result<File> {
    let file = File::from(rustix::fs::memfd_create(
        "litrun-probes",
        MemfdFlags::CLOEXEC,
    )?);
    file.set_len(super::MARKS_SIZE).map(|()| file)
}

/// Does the work under a new tracer, and fails only if there can be none.
pub fn observe<T: Send>(
    observer: Arc<dyn Observer>,
    work: impl FnOnce() -> T + Send,
) -> io::Result<T> {
    static TRACERS_MADE: AtomicU64 = AtomicU64::new(0);
    let number = TRACERS_MADE.fetch_add(1, Ordering::Relaxed) + 1;
    let steps = filter::steps(observer.protects_files());
    let tracer = Arc::new(Tracer { number, observer });
    lock(&TRACERS).insert(number, Arc::downgrade(&tracer));

    let (sender, listener) = mpsc::channel();
    // This one lasts until all that the work has started is gone, which for a server is much later.
    thread::Builder::new().spawn(move || listener.recv().map(|it| serve::serve(&it, &tracer)))?;
    thread::scope(|scope| {
        let traced = thread::Builder::new().stack_size(STACK_SIZE);
        let traced = traced.spawn_scoped(scope, move || {
            let _ = sender.send(Listener::for_this_thread(&steps)?);
            Ok(work())
        })?;
        (traced.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Does the runner's own work, such as filling a cache, where no tracer sees it.
pub fn unobserved<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    match Tracer::current() {
        Some(_) => SHARED.wait().untraced.install(work),
        None => work(),
    }
}

impl Tracer {
    /// The tracer that this thread is under.
    pub fn current() -> Option<Arc<Self>> {
        // Without this, the answer might come from the litrun whose test we are.
        SHARED.get()?;
        // SAFETY: this question takes no pointer.
        let number = unsafe { libc::syscall(libc::SYS_ioctl, -1_isize, QUESTION, IDENTIFY) };
        Self::numbered(u64::try_from(number).ok()?)
    }

    fn numbered(number: u64) -> Option<Arc<Self>> {
        lock(&TRACERS).get(&number)?.upgrade()
    }

    /// What a fork server's child says to join this tracer. It is never zero.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Starts a fork server under a tracer of its own, since it outlives the test that first needs it.
    pub fn start_server<T: Send>(
        &self,
        start: impl FnOnce() -> io::Result<T> + Send,
    ) -> io::Result<T> {
        unobserved(|| observe(self.observer.for_server()?, start)?)
    }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        lock(&TRACERS).remove(&self.number);
    }
}
