//! Starts the real program as a shell starts a job, and sends it the terminal's signals.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::sandbox::{LIT_CFG, Ran, Sandbox};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

const LITRUN: &str = env!("CARGO_BIN_EXE_litrun");

/// Records its own id and that of a child, and ends the child when a line comes on the pipe `go`.
const WAITER: &str = r#"#!/bin/sh
cd "$(dirname "$0")"
mkfifo go
sleep 300 &
echo $$ $! > pids.new && mv pids.new pids
read line < go
kill $!
"#;

fn waiting_suite(config: &str, line: &str) -> Sandbox {
    let config = format!("{LIT_CFG}import os, subprocess\n{config}\n");
    let test = format!("RUN: {line}\n");
    Sandbox::bare(&[("lit.cfg", &config), ("a.test", &test), ("waiter", WAITER)])
}

const CALL_WAITER: &str = "subprocess.call([os.path.join(os.path.dirname(__file__), 'waiter')])";

/// `litrun`, started by a line of `sh` in which it is `"$@"`.
fn through_shell(sandbox: &Sandbox, line: &str, arguments: &str) -> Command {
    let litrun = sandbox.command(arguments);
    let mut command = Command::new("sh");
    command.args(["-c", line, "sh", LITRUN]);
    command.args(litrun.get_args()).stdin(Stdio::null());
    for (name, value) in litrun.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.current_dir(sandbox.path(""));
    command
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed().as_secs() < 60, "never true: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The letter for a process's state. One that is gone counts as a zombie.
fn state_of(pid: &str) -> char {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let state = status.split_once("State:\t");
    state.and_then(|it| it.1.chars().next()).unwrap_or('Z')
}

/// A running `litrun` that leads a process group.
struct Job<'a> {
    sandbox: &'a Sandbox,
    litrun: Child,
}

impl<'a> Job<'a> {
    fn start(sandbox: &'a Sandbox, set_up: &str, arguments: &str) -> Self {
        let line = format!("{set_up}\nexec \"$@\"");
        let mut command = through_shell(sandbox, &line, arguments);
        let litrun = command.process_group(0).stdout(Stdio::piped()).spawn();
        let litrun = litrun.unwrap();
        Self { sandbox, litrun }
    }

    /// Starts the job and waits for its waiter.
    fn waiting(sandbox: &'a Sandbox, set_up: &str, arguments: &str) -> Self {
        let job = Self::start(sandbox, set_up, arguments);
        eventually("the waiter runs", || sandbox.path("pids").exists());
        job
    }

    fn signal_group(&self, signal: Signal) {
        kill_process_group(Pid::from_child(&self.litrun), signal).unwrap();
    }

    #[track_caller]
    fn await_waiter_state(&self, state: char) {
        for pid in self.sandbox.read("pids").split_whitespace() {
            eventually(&format!("{pid} is {state}"), || state_of(pid) == state);
        }
    }

    fn pause(&self) {
        self.signal_group(Signal::TSTP);
        let pid = self.litrun.id().to_string();
        eventually("litrun has stopped", || state_of(&pid) == 'T');
    }

    fn release_waiter(&self) {
        fs::write(self.sandbox.path("go"), "\n").unwrap();
    }

    #[track_caller]
    fn status(&mut self) -> ExitStatus {
        eventually("litrun ends", || self.litrun.try_wait().unwrap().is_some());
        self.litrun.wait().unwrap()
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        let _ = self.litrun.kill();
        let _ = self.litrun.wait();
    }
}

/// A waiter as a test's command, under bash, in a nested run, and as a config's program.
fn waiters() -> [Sandbox; 4] {
    let nested = waiting_suite("config.excludes = ['inner']", &format!("{LITRUN} %S/inner"));
    nested.write("inner/lit.cfg", LIT_CFG.replace("'.test'", "'.inner'"));
    nested.write("inner/a.inner", "RUN: %S/../waiter");
    let bash = "config.test_format = lit.formats.ShTest(True)";
    [
        waiting_suite("", "%S/waiter"),
        waiting_suite(bash, "%S/waiter $UNSET"),
        nested,
        waiting_suite(CALL_WAITER, "true"),
    ]
}

#[test]
fn ctrl_z_pauses_every_child_until_the_job_continues() {
    for sandbox in waiters() {
        let mut job = Job::waiting(&sandbox, "", ".");
        for _ in 0..2 {
            job.pause();
            job.await_waiter_state('T');
            job.signal_group(Signal::CONT);
            job.await_waiter_state('S');
        }
        job.release_waiter();
        assert!(job.status().success());
    }
}

/// Time limits are read from the same clock as a test's reported time.
#[test]
fn a_pause_does_not_count_toward_a_tests_time() {
    let sandbox = waiting_suite("", "%S/waiter");
    let started = Instant::now();
    let mut job = Job::waiting(&sandbox, "", "-o report.json .");
    job.pause();
    // Longer than all that litrun does around the test, so that counting it would show.
    let pause = started.elapsed() + Duration::from_millis(300);
    std::thread::sleep(pause);
    job.signal_group(Signal::CONT);
    job.await_waiter_state('S');
    job.release_waiter();
    assert!(job.status().success());
    let awake = (started.elapsed() - pause).as_secs_f64();
    let report: serde_json::Value = serde_json::from_str(&sandbox.read("report.json")).unwrap();
    let counted = report["tests"][0]["elapsed"].as_f64().unwrap();
    assert!(counted <= awake, "{counted} s of {awake} s");
}

/// Now and then the signal catches a child between its fork and its `exec`.
#[test]
fn a_pause_may_come_while_children_are_starting() {
    let sandbox = waiting_suite("", "true");
    let lines = "RUN: /bin/true\n".repeat(20_000);
    sandbox.write("a.test", format!("RUN: touch %S/started\n{lines}"));
    let mut job = Job::start(&sandbox, "", ".");
    eventually("the test runs", || sandbox.path("started").exists());
    for _ in 0..60 {
        job.pause();
        job.signal_group(Signal::CONT);
        std::thread::sleep(Duration::from_millis(3));
    }
    job.signal_group(Signal::TERM);
    assert_eq!(job.status().code(), Some(143));
}

#[test]
fn no_child_outlives_a_signal_to_the_job() {
    use Signal as S;
    for signal in [S::INT, S::TERM, S::HUP, S::QUIT, S::KILL] {
        for sandbox in waiters() {
            let mut job = Job::waiting(&sandbox, "", ".");
            job.signal_group(signal);
            let status = job.status();
            match signal {
                S::KILL => assert_eq!(status.signal(), Some(signal.as_raw())),
                _ => assert_eq!(status.code(), Some(128 + signal.as_raw())),
            }
            job.await_waiter_state('Z');
        }
    }
}

#[test]
fn sigkill_reaches_what_an_earlier_line_left_running() {
    let sandbox = waiting_suite("", "sh -c '%S/waiter > /dev/null 2>&1 &'\nRUN: sleep 300");
    let job = Job::waiting(&sandbox, "", ".");
    job.signal_group(Signal::KILL);
    job.await_waiter_state('Z');
}

#[test]
fn a_paused_job_can_be_ended() {
    let sandbox = waiting_suite("", "%S/waiter");
    let mut job = Job::waiting(&sandbox, "", ".");
    job.pause();
    // As the shell's `kill %1` does it.
    job.signal_group(Signal::TERM);
    job.signal_group(Signal::CONT);
    assert_eq!(job.status().code(), Some(143));
    job.await_waiter_state('Z');
}

#[test]
fn a_signal_that_the_caller_ignores_stays_ignored() {
    let sandbox = waiting_suite("", "%S/waiter");
    let mut job = Job::waiting(&sandbox, "trap '' HUP INT QUIT TSTP", ".");
    for signal in [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TSTP] {
        job.signal_group(signal);
    }
    job.release_waiter();
    assert!(job.status().success());
}

#[test]
fn a_config_cannot_catch_an_interruption() {
    let config = format!("while True:\n  try:\n    {CALL_WAITER}\n  except:\n    pass");
    let sandbox = waiting_suite(&config, "touch %S/ran");
    let mut job = Job::waiting(&sandbox, "", ".");
    kill_process(Pid::from_child(&job.litrun), Signal::TERM).unwrap();
    assert_eq!(job.status().code(), Some(143));
    job.await_waiter_state('Z');
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_signal_ends_a_run_whose_output_nobody_reads() {
    let sandbox = waiting_suite("", "%S/waiter");
    sandbox.write("b.test", "RUN: seq 100000\nRUN: seq 100000\n");
    let mut job = Job::waiting(&sandbox, "", "-a -j2 .");
    let output = job.litrun.stdout.as_ref().unwrap();
    let is_full = || rustix::io::ioctl_fionread(output).unwrap() > 4096;
    eventually("the log is being written", is_full);
    job.signal_group(Signal::TERM);
    assert_eq!(job.status().code(), Some(143));
    job.await_waiter_state('Z');
}

#[test]
fn a_file_size_limit_fails_the_test_and_not_the_run() {
    let sandbox = Sandbox::suite(&[
        ("big", &"x".repeat(300_000)),
        ("built-in.test", "RUN: cat %S/big > %t"),
        ("program.test", "RUN: not --crash cp %S/big %t"),
        ("small.test", "RUN: echo fine > %t"),
    ]);
    let line = r#"ulimit -c 0; ulimit -f 100; exec "$@""#;
    Ran::of(&mut through_shell(&sandbox, line, "-j1 --order lexical ."))
        .exits(1)
        .gives(&[
            "UNRESOLVED built-in.test",
            "PASS program.test",
            "PASS small.test",
        ]);
}

#[test]
fn programs_get_only_their_three_streams() {
    // The fourth descriptor is the folder that `ls` is listing.
    let sandbox = Sandbox::suite(&[("a.test", "RUN: ls /proc/self/fd | count 4")]);
    let line = r#"exec "$@" 7> lock 9< lock"#;
    Ran::of(&mut through_shell(&sandbox, line, "-v .")).gives(&["PASS a.test"]);
}

#[test]
fn orphans_are_reaped_whatever_a_config_leaves_unwaited() {
    let daemon = r#"#!/bin/sh
sh -c 'sleep 300 > /dev/null 2>&1 & echo $! > "$0"' "$1"
kill "$(cat "$1")"
while kill -0 "$(cat "$1")"; do sleep 0.05; done
"#;
    // The second handle is part of a cycle, so nothing ever drops it.
    let config =
        "subprocess.Popen(['true'])\nheld = [subprocess.Popen(['true'])]\nheld.append(held)";
    let sandbox = waiting_suite(config, "%S/daemon %t");
    sandbox.write("daemon", daemon);
    sandbox.run("-v --timeout=60 .").gives(&["PASS a.test"]);
}

#[test]
fn background_programs_that_have_ended_use_up_no_descriptors() {
    let config =
        "import time\nfor _ in range(150):\n  os.system('sleep 0.05 &')\n  time.sleep(0.01)";
    let sandbox = waiting_suite(config, "true");
    let line = r#"ulimit -n 256; exec "$@""#;
    Ran::of(&mut through_shell(&sandbox, line, "-v .")).gives(&["PASS a.test"]);
}

#[test]
fn a_server_that_a_config_starts_lasts_for_the_run() {
    let config = CALL_WAITER.replace("call", "Popen");
    let sandbox = waiting_suite(
        &config,
        "sh -c 'until test -e %S/pids; do sleep 0.05; done'",
    );
    sandbox.write("b.test", "RUN: sh -c 'kill -0 $(cat %S/pids)'");
    let mut job = Job::waiting(&sandbox, "", "-j1 --order lexical .");
    assert!(job.status().success());
    job.await_waiter_state('Z');
}
