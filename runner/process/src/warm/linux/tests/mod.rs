//! Real programs under a real server. A link named like an LLVM tool gets one, so `sh` can report
//! what a child sees.

mod addresses;
mod constructors;
mod known;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::pool::Pool;
use super::{Request, WarmChild};
use crate::snapshot::file_time_now;
use crate::{ColdReason, Launch, Status, Usage, UsedServers, WarmMode};

struct Fixture {
    pool: Pool,
    mode: WarmMode,
    /// The script that all commands are part of, which may compare their outputs. With none, each
    /// command is a script of its own.
    script: Option<Arc<UsedServers>>,
    folder: tempfile::TempDir,
    program: PathBuf,
    environment: BTreeMap<String, String>,
}

impl Fixture {
    fn new(program: impl Into<PathBuf>) -> Self {
        let folder = tempfile::Builder::new()
            .prefix("warm é ")
            .tempdir()
            .unwrap();
        Self {
            pool: Pool::default(),
            mode: WarmMode::AllTools,
            script: None,
            program: folder.path().join(program.into()),
            folder,
            environment: [("PATH".into(), std::env::var("PATH").unwrap())].into(),
        }
    }

    fn shell() -> Self {
        let fixture = Self::new("llvm-sh");
        symlink("/bin/sh", &fixture.program).unwrap();
        fixture
    }

    fn llvm(tool: &str) -> Self {
        let toolchain = litrun_config::Toolchain::find(&litrun_config::Options {
            environment: std::env::vars().collect(),
            ..Default::default()
        });
        Self::new(
            toolchain
                .llvm
                .expect("LLVM is installed")
                .bin_dir
                .join(tool),
        )
    }

    fn set(&mut self, name: &str, value: &str) {
        self.environment.insert(name.into(), value.into());
    }

    fn try_start(&self, args: &[&str], input: &str) -> Result<(WarmChild, File), ColdReason> {
        let args: Vec<OsString> = ["tool"].iter().chain(args).map(Into::into).collect();
        let (input, output) = (file_with(input), file_with(""));
        let environment = Cow::Borrowed(&self.environment);
        let launch = Launch {
            warm: self.mode,
            used_servers: self.script.clone().unwrap_or_default(),
            ..Launch::new(self.program.clone(), args, environment, self.folder.path())
        };
        let request = Request {
            launch: &launch,
            stdio: [input.as_fd(), output.as_fd(), output.as_fd()],
            watcher_socket: None,
        };
        Ok((self.pool.spawn(&request)?, output))
    }

    fn start(&self, args: &[&str], input: &str) -> Option<(WarmChild, File)> {
        self.try_start(args, input).ok()
    }

    fn cold_reason(&self) -> Option<ColdReason> {
        self.try_start(&["-c", ":"], "").err()
    }

    fn warm(&self, args: &[&str], input: &str) -> Option<(Status, Usage, String)> {
        let (child, output) = self.start(args, input)?;
        let (status, usage) = child.wait().unwrap();
        Some((status, usage, text_of(output)))
    }

    fn cold(&self, args: &[&str], input: &str) -> (Status, String) {
        let output = file_with("");
        let status = Command::new(&self.program)
            .arg0("tool")
            .args(args)
            .env_clear()
            .envs(&self.environment)
            .current_dir(self.folder.path())
            .process_group(0)
            .stdin(file_with(input))
            .stdout(output.try_clone().unwrap())
            .stderr(output.try_clone().unwrap())
            .status()
            .unwrap();
        let signalled = || Status::Signalled(status.signal().unwrap());
        let status = status.code().map_or_else(signalled, Status::Exited);
        (status, text_of(output))
    }

    fn script(&self, script: &str) -> Option<String> {
        self.warm(&["-c", script], "").map(|(_, _, output)| output)
    }

    fn server(&self) -> i32 {
        self.script("echo $PPID").unwrap().trim().parse().unwrap()
    }

    /// A running shell, and the process id of a child that it waits for.
    fn start_family(&self) -> (WarmChild, i32) {
        let script = "sleep 600 & echo $! >pid.new; mv pid.new pid; wait";
        let (child, _) = self.start(&["-c", script], "").unwrap();
        let pid = eventually(|| fs::read_to_string(self.folder.path().join("pid")).ok());
        (child, pid.trim().parse().unwrap())
    }
}

fn file_with(text: &str) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file.rewind().unwrap();
    file
}

fn text_of(mut file: File) -> String {
    let mut text = String::new();
    file.rewind().unwrap();
    file.read_to_string(&mut text).unwrap();
    text
}

fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    for _ in 0..6000 {
        if let Some(result) = attempt() {
            return result;
        }
        thread::sleep(Duration::from_millis(5));
    }
    panic!("it did not happen in 30 seconds")
}

fn await_end(pid: i32) {
    let is_running =
        || fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|it| !it.contains(") Z "));
    eventually(|| (!is_running()).then_some(()));
}

/// Makes the files written so far older than a run that begins next.
fn let_files_age() {
    let written = file_time_now();
    thread::sleep(Duration::from_millis(20));
    eventually(|| (file_time_now() > written).then_some(()));
}

/// Copies in another process, since a child forked meanwhile by another test would keep the copy busy.
fn copy(from: impl AsRef<Path>, to: &Path) {
    assert!(
        Command::new("cp")
            .arg(from.as_ref())
            .arg(to)
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn a_child_sees_what_a_cold_command_sees() {
    let mut shell = Fixture::shell();
    shell.set("SPACED", "a b\né=");
    for (number, script) in [
        r#"printf '[%s]' "$0" "$@""#,
        "env | sort",
        "pwd; cat",
        "umask; ulimit -a",
        "ls /proc/$$/fd",
        "grep -E '^Sig(Blk|Ign)' /proc/self/status",
        "cat /proc/$$/comm; readlink /proc/$$/exe",
        "grep -c -a LD_PRELOAD /proc/$$/environ; grep -c litrun-preload /proc/self/maps",
        r#"set -- $(cat /proc/$$/stat); test "$1" = "$5" && echo leads its group"#,
    ]
    .into_iter()
    .enumerate()
    {
        shell.set("LIT_CURRENT_TESTCASE", &number.to_string());
        let args = ["-c", script, "zero", "", "two words", "é"];
        let (_, _, warm) = shell.warm(&args, "input").unwrap();
        assert_eq!(warm, shell.cold(&args, "input").1, "{script}");
        assert_ne!(warm, "", "{script}");
    }
}

#[test]
fn proc_shows_the_childs_own_command_line() {
    // Present when the kernel lets a process move its command line.
    let can_change = Path::new("/proc/sys/kernel/ns_last_pid").exists();
    let shown = Fixture::shell().script("cat /proc/$$/cmdline; :").unwrap();
    let own = "tool\0-c\0cat /proc/$$/cmdline; :\0";
    assert_eq!(shown, if can_change { own } else { "tool\0--version\0" });
}

#[test]
fn statuses_and_signals_come_through() {
    let shell = Fixture::shell();
    for (script, expected) in [
        (":", Status::Exited(0)),
        ("exit 255", Status::Exited(255)),
        ("kill -TERM $$", Status::Signalled(libc::SIGTERM)),
        ("kill -PIPE $$", Status::Signalled(libc::SIGPIPE)),
    ] {
        assert_eq!(shell.warm(&["-c", script], "").unwrap().0, expected);
    }
}

#[test]
fn usage_is_that_of_one_command() {
    let shell = Fixture::shell();
    let usage = |script| shell.warm(&["-c", script], "").unwrap().1;
    let large = usage("dd if=/dev/zero of=/dev/null bs=64M count=1; :");
    let small = usage(":");
    assert!(large.cpu > Duration::ZERO);
    assert!(large.peak_memory.unwrap() >= 64 << 20);
    assert!(small.peak_memory.unwrap() < 32 << 20);
}

#[test]
fn only_commands_with_one_environment_share_a_server() {
    let mut shell = Fixture::shell();
    shell.set("LIT_CURRENT_TESTCASE", "suite :: first");
    let first = shell.server();
    shell.set("LIT_CURRENT_TESTCASE", "suite :: test");
    assert_eq!(shell.server(), first);
    for value in 0..40 {
        shell.set("LD_LIBRARY_PATH", &format!("/nowhere/{value}"));
        assert_ne!(shell.server(), first);
    }
    await_end(first);
}

#[test]
fn many_threads_each_get_their_own_answer() {
    let shell = &Fixture::shell();
    thread::scope(|scope| {
        for worker in 0..32 {
            scope.spawn(move || {
                for round in 0..8 {
                    let text = format!("{worker}.{round}\n");
                    assert_eq!(shell.script(&format!("echo {text}")), Some(text));
                }
            });
        }
    });
}

#[test]
fn killing_the_group_ends_the_whole_command() {
    let shell = Fixture::shell();
    let (child, grandchild) = shell.start_family();
    kill_process_group(Pid::from_raw(child.pid()).unwrap(), Signal::KILL).unwrap();
    assert_eq!(child.wait().unwrap().0, Status::Signalled(libc::SIGKILL));
    await_end(grandchild);
}

#[test]
fn nothing_outlives_its_socket() {
    let shell = Fixture::shell();
    let server = shell.server();
    let (child, grandchild) = shell.start_family();
    let pid = child.pid();
    drop(child);
    await_end(pid);
    await_end(grandchild);
    shell.pool.shut_down();
    assert!(!Path::new(&format!("/proc/{server}")).exists());
    assert_ne!(shell.server(), server);
}

#[test]
fn a_lost_server_is_an_error_and_later_commands_go_cold() {
    let shell = Fixture::shell();
    let server = shell.server();
    let (child, _) = shell.start(&["-c", "exec sleep 600"], "").unwrap();
    let pid = child.pid();
    kill_process(Pid::from_raw(server).unwrap(), Signal::KILL).unwrap();
    assert!(child.wait().is_err());
    await_end(pid);
    assert_eq!(shell.script(":"), None);
}

#[test]
fn odd_commands_go_cold() {
    for variable in [
        "LD_PRELOAD",
        "LD_BIND_NOW",
        "GLIBC_TUNABLES",
        "MALLOC_PERTURB_",
    ] {
        let mut shell = Fixture::shell();
        shell.set(variable, "");
        assert_eq!(
            shell.cold_reason(),
            Some(ColdReason::Environment),
            "{variable}"
        );
    }
    let shell = Fixture::shell();
    assert_eq!(shell.script(&" ".repeat(200_000)), None);
    assert_eq!(shell.script("echo \0"), None);
    assert!(shell.start(&["a"; 5000], "").is_some());
}

#[test]
fn unsuitable_programs_go_cold() {
    assert_eq!(Fixture::new("/bin/sh").script(":"), None);
    assert_eq!(Fixture::new("llvm-missing").script(":"), None);

    let with_mode = |content: &Path, mode| {
        let fixture = Fixture::new("llvm-copy");
        copy(content, &fixture.program);
        fs::set_permissions(&fixture.program, fs::Permissions::from_mode(mode)).unwrap();
        let_files_age();
        fixture.script("echo ran")
    };
    let script = tempfile::NamedTempFile::new().unwrap();
    fs::write(&script, "#!/bin/sh\n").unwrap();
    assert_eq!(with_mode(Path::new("/bin/sh"), 0o700).unwrap(), "ran\n");
    assert_eq!(with_mode(Path::new("/bin/sh"), 0o4700), None);
    assert_eq!(with_mode(Path::new("/bin/sh"), 0o600), None);
    assert_eq!(with_mode(script.path(), 0o700), None);
}

#[test]
fn a_program_built_or_rebuilt_during_the_run_goes_cold() {
    let mut fixture = Fixture::new("llvm-old");
    copy("/bin/sh", &fixture.program);
    let_files_age();
    assert!(fixture.script(":").is_some());
    fs::remove_file(&fixture.program).unwrap();
    copy("/bin/sh", &fixture.program);
    assert_eq!(fixture.script(":"), None);

    fixture.program.set_file_name("llvm-new");
    copy("/bin/sh", &fixture.program);
    let_files_age();
    assert_eq!(fixture.script(":"), None);
}

#[test]
fn a_library_that_would_now_be_loaded_instead_sends_commands_cold() {
    for folder in ["lib", "lib/glibc-hwcaps/x86-64-v2"] {
        let mut shell = Fixture::shell();
        shell.set("LD_LIBRARY_PATH", "lib");
        fs::create_dir(shell.folder.path().join("lib")).unwrap();
        assert_eq!(shell.cold_reason(), None);
        let folder = shell.folder.path().join(folder);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("libc.so.6"), "").unwrap();
        assert_eq!(shell.cold_reason(), Some(ColdReason::Changed));
    }
}
