//! Drives the real program to test its shell and its control of processes.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const LITRUN: &str = env!("CARGO_BIN_EXE_litrun");
const BASH: &str = "shell = 'bash'";

/// A suite of one test. In its lines, `%{dir}` is the suite's folder.
struct Script(TempDir);

impl Script {
    fn new(settings: &str, lines: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let config = format!("version = 1\n{settings}\n");
        let lines = lines.iter().map(|line| format!("RUN: {line}\n"));
        let test = lines.collect::<String>().replace("%{dir}", "%S");
        fs::write(folder.path().join("litrun.toml"), config).unwrap();
        fs::write(folder.path().join("a.test"), test).unwrap();
        Self(folder)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, flags: &[&str]) -> Command {
        let mut command = Command::new(LITRUN);
        command.env("XDG_CACHE_HOME", self.path(".cache"));
        command.arg("-a").args(flags).arg(self.0.path());
        command
    }

    /// Returns the log, having checked the verdict.
    #[track_caller]
    fn expect(&self, flags: &[&str], verdict: &str) -> String {
        let log = text_of(&self.command(flags).output().unwrap());
        let start = format!("{verdict}: ");
        assert!(log.lines().any(|line| line.starts_with(&start)), "{log}");
        log
    }

    /// The processes that wrote their ids to the file `pids`.
    fn pids(&self) -> Vec<String> {
        let pids = fs::read_to_string(self.path("pids")).unwrap_or_default();
        pids.lines().map(str::to_owned).collect()
    }

    #[track_caller]
    fn assert_all_ended(&self, count: usize) {
        assert_eq!(self.pids().len(), count);
        for pid in self.pids() {
            assert!(
                !Path::new("/proc").join(&pid).exists(),
                "{pid} is still there"
            );
        }
    }
}

fn text_of(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr[..]].concat()).into_owned()
}

/// Starts three sleepers: one deaf to TERM, one in a session of its own, and one that is also
/// without its parent.
const SLEEPERS: &str = r#"sh -c 'echo so-far | tr a-z A-Z; trap "" TERM;
    (setsid sleep 300 > /dev/null 2>&1 & echo $! >> %{dir}/pids);
    setsid sleep 300 & echo $! >> %{dir}/pids; echo $$ >> %{dir}/pids; exec sleep 300'"#;

#[test]
fn the_shell_suite_passes() {
    let suite = Path::new(env!("CARGO_MANIFEST_DIR")).join("../suites/shell");
    let output = Command::new(LITRUN).arg("-v").arg(suite).output().unwrap();
    assert!(output.status.success(), "{}", text_of(&output));
}

#[test]
fn a_timeout_ends_the_whole_tree_and_keeps_the_output() {
    for (settings, rest) in [("", " | count 1"), (BASH, " $UNSET")] {
        let script = Script::new(settings, &[&(SLEEPERS.replace('\n', "") + rest)]);
        let log = script.expect(&["--timeout=2"], "TIMEOUT");
        assert!(rest.contains("count") || log.contains("SO-FAR"), "{log}");
        script.assert_all_ended(3);
    }
}

#[test]
fn in_process_tools_and_named_pipes_heed_the_deadline() {
    for line in [
        "yes | not count 1",
        "mkfifo %t.fifo && not cat %t.fifo",
        "mkfifo %t.fifo && count 0 < %t.fifo",
    ] {
        Script::new("", &["rm -f %t.fifo", line]).expect(&["--timeout=1"], "TIMEOUT");
    }
}

#[test]
fn a_signal_to_the_runner_leaves_no_child() {
    let script = Script::new("", &[&SLEEPERS.replace('\n', "")]);
    let mut runner = script.command(&[]).stdout(Stdio::null()).spawn().unwrap();
    let started = Instant::now();
    while script.pids().len() < 3 && started.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(10));
    }
    kill_process(Pid::from_child(&runner), Signal::TERM).unwrap();
    assert!(!runner.wait().unwrap().success());
    script.assert_all_ended(3);
}

#[test]
fn a_leaked_child_is_reported_and_ended() {
    for start in ["sleep", "setsid sleep"] {
        let line = format!("sh -c '{start} 300 & echo $! > %{{dir}}/pids'");
        let script = Script::new("", &[&line]);
        let log = script.expect(&["--timeout=2"], "PASS");
        assert!(log.contains("ended leaked processes"), "{log}");
        script.assert_all_ended(1);
    }
}

#[test]
fn a_child_that_holds_the_output_is_waited_for() {
    let late = "sh -c '(sleep 1; touch %{dir}/late) &'";
    for flags in [&[][..], &["--timeout=60"]] {
        Script::new("", &[late, "test ! -e %{dir}/late"]).expect(flags, "FAIL");
        let last = Script::new("", &[late]);
        last.expect(flags, "PASS");
        assert!(last.path("late").exists());
    }
}

#[test]
fn a_child_that_lit_would_not_wait_for_holds_up_no_line() {
    // It ends only when the next line has run.
    let child = "(until test -e %{dir}/go; do sleep 0.05; done; touch %{dir}/done)";
    let go = "touch %{dir}/go";
    let early_stage = format!("sh -c '{child} > /dev/null &' | count 0");
    let under_bash = format!("sh -c '{child} &'");
    for (config, line) in [("", early_stage), (BASH, under_bash)] {
        let script = Script::new(config, &[&line, go]);
        let log = script.expect(&["--timeout=60"], "PASS");
        assert!(!log.contains("kept its output open"), "{log}");
        // lit reads bash's output to its end.
        assert!(config.is_empty() || script.path("done").exists());
    }
}

#[test]
fn a_background_child_lives_until_its_test_ends() {
    let start = "sh -c 'sleep 300 > /dev/null 2>&1 & echo $! > %{dir}/pids'";
    let script = Script::new(
        "",
        &[start, "sleep 0.2", "sh -c 'kill -0 $(cat %{dir}/pids)'"],
    );
    script.expect(&[], "PASS");
    script.assert_all_ended(1);
}

/// Runs 129 copies of a test on 64 workers after `ulimit`, and returns the log of the passing run.
fn pass_on_many_workers(ulimit: &str, lines: &[&str]) -> String {
    let script = Script::new("", lines);
    for copy in 0..128 {
        fs::copy(script.path("a.test"), script.path(&format!("{copy}.test"))).unwrap();
    }
    let mut shell = Command::new("sh");
    let line = format!(r#"ulimit {ulimit} && exec "$0" -sv -j64 "$1""#);
    shell.args(["-c", &line, LITRUN]);
    shell.env("XDG_CACHE_HOME", script.path(".cache"));
    let output = shell.arg(script.0.path()).output().unwrap();
    assert!(output.status.success(), "{}", text_of(&output));
    text_of(&output)
}

const WRITE_AND_RUN_A_SCRIPT: [&str; 2] = [
    "echo '#!/bin/sh' > %t && echo 'sleep 0.1; echo a' >> %t && chmod +x %t",
    "%t | tr a b | count 1",
];

#[test]
fn many_workers_write_and_run_scripts_under_a_low_soft_limit() {
    pass_on_many_workers("-Sn 32", &WRITE_AND_RUN_A_SCRIPT);
}

#[test]
fn the_soft_limit_is_raised_before_the_first_command() {
    pass_on_many_workers("-Sn 256", &["sh -c 'test $(ulimit -Sn) -gt 256'"]);
}

#[test]
fn a_low_hard_limit_means_fewer_workers() {
    let log = pass_on_many_workers("-n 256", &WRITE_AND_RUN_A_SCRIPT);
    assert!(log.contains("allows only 9 worker(s)"), "{log}");
    assert!(log.contains("129 tests, 9 workers"), "{log}");
}

#[test]
fn a_long_log_keeps_its_head_and_tail() {
    let log = Script::new("", &["seq 1000000"]).expect(&["-Doutput_limit=1000000"], "PASS");
    assert!(log.len() < 1_000_000 && log.contains("litrun cut"));
    assert!(log.contains(" 2\n") && log.contains(" 999999\n"));
}

#[test]
fn nothing_hides_a_refusal() {
    for line in [
        "not true < missing || true",
        "not echo a > /dev/full || true",
        "true & true || true",
    ] {
        Script::new("", &[line]).expect(&[], "UNRESOLVED");
    }
}

#[test]
fn a_failing_line_that_is_written_for_bash_gets_a_hint() {
    let log = Script::new("", &["true", "NAME=value true"]).expect(&[], "FAIL");
    assert!(log.contains("hint: ") && log.contains("env"), "{log}");
    for (settings, line) in [("", "false"), (BASH, "NAME=value false")] {
        let log = Script::new(settings, &["echo $A", line]).expect(&[], "FAIL");
        assert!(!log.contains("hint: "), "{log}");
    }
}

#[test]
fn a_line_that_writes_under_another_name_keeps_its_turn() {
    // For two modules, `llvm-dis -o -` writes the files `-.0` and `-.1`.
    let lines = [
        "rm -rf %t && mkdir %t && cd %t && llvm-as %{dir}/input -o one.bc",
        "llvm-cat -b one.bc one.bc -o two.bc && echo before > ./-.0",
        "llvm-dis two.bc -o -",
        "grep -c @after < ./-.0",
    ];
    let script = Script::new("extends = 'llvm'\nsuffixes = ['.test']", &lines);
    let globals = (0..5000).map(|number| format!("@after{number} = global i32 0\n"));
    fs::write(script.path("input"), globals.collect::<String>()).unwrap();
    script.expect(&["-j4"], "PASS");
}

#[test]
fn bash_says_which_line_failed() {
    let script = Script::new(BASH, &["A=7", "echo $((A * 6))", "exit $A", "echo never"]);
    let log = script.expect(&[], "FAIL");
    let (passed, failed) = log.split_once("at line 3").expect(&log);
    assert!(
        passed.contains("42") && failed.contains("status: 7"),
        "{log}"
    );
    assert!(
        !log.contains("at line 4") && !log.contains("@litrun"),
        "{log}"
    );

    let log = Script::new(BASH, &["true", "fi", "true"]).expect(&[], "FAIL");
    assert!(
        log.contains("at line 2") && log.contains("syntax error"),
        "{log}"
    );
}

#[test]
fn a_link_makes_litrun_each_of_the_tools() {
    let folder = TempDir::new().unwrap();
    for name in ["FileCheck", "FileCheck-19", "not", "count", "split-file"] {
        symlink(LITRUN, folder.path().join(name)).unwrap();
    }
    let table = [
        (
            "printf ';--- c\\nCHECK: a\\n' | split-file - d && echo a | FileCheck d/c",
            0,
        ),
        ("echo b | FileCheck-19 d/c", 1),
        ("echo b | not FileCheck d/c", 0),
        ("echo a | count 1", 0),
        ("echo a | count 2", 1),
        ("not false", 0),
        ("not missing-tool", 1),
        ("not sh -c 'kill -KILL $$'", 1),
        ("not --crash sh -c 'kill -KILL $$'", 0),
        ("not --crash false", 1),
        ("not --crash missing-tool", 1),
        ("not --crash ./missing-tool", 0),
        ("not not --crash sh -c 'exit 127'", 1),
    ];
    for (line, code) in table {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("PATH=$PWD:$PATH; {line}")]);
        let output = shell.current_dir(&folder).output().unwrap();
        assert_eq!(
            output.status.code(),
            Some(code),
            "{line}: {}",
            text_of(&output)
        );
    }
}

#[test]
fn lines_side_by_side_are_reported_as_if_in_turn() {
    let good = "llc -mtriple=nvptx64 < /dev/null | grep -c target";
    let bad = "llc -mtriple=nvptx64 < /dev/null | count 0";
    let lines = [good, good, good, bad, good, bad, "touch %{dir}/ran"];
    let script = Script::new("extends = 'llvm'\nsuffixes = ['.test']", &lines);
    let commands = |jobs| {
        let log = script.expect(&[jobs], "FAIL");
        let traced = log.lines().filter(|line| line.starts_with("# "));
        traced.map(str::to_owned).collect::<Vec<_>>()
    };
    let in_turn = commands("-j1");
    assert_eq!(
        in_turn
            .iter()
            .filter(|it| it.contains("RUN: at line"))
            .count(),
        4
    );
    assert_eq!(commands("-j4"), in_turn);
    assert!(!script.path("ran").exists());
}
