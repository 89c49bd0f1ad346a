//! What Python and its children do from the start of a run to its end.

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::formats::SCRIPTED;
use super::{command, run, suite};
use crate::sandbox::Sandbox;

const TIDIES_UP: &str =
    "import atexit\natexit.register(lambda: open('tidied', 'a').write('once'))\n";
/// Starts a child that ignores TERM, notes its number in the file `child`, and waits for it.
const HANGS: &str = "import subprocess
subprocess.run(['sh', '-c', 'trap \"\" TERM INT; echo $$ > part; mv part child; exec sleep 900'])
";

fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "{what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn assert_child_ends(sandbox: &Sandbox) {
    let stat = format!("/proc/{}/stat", sandbox.read("child").trim());
    let is_alive = || std::fs::read_to_string(&stat).is_ok_and(|stat| !stat.contains(") Z "));
    eventually("the child lives on", || !is_alive());
}

/// Signals litrun once the config's or test's child is there.
fn signal_when_hung(sandbox: &Sandbox, signal: Signal) -> Child {
    let mut litrun = command(sandbox, ".");
    let litrun = litrun
        .stdout(Stdio::null())
        .stderr(std::fs::File::create(sandbox.path("said")).unwrap())
        .spawn()
        .unwrap();
    eventually("no child was started", || sandbox.path("child").exists());
    kill_process(Pid::from_child(&litrun), signal).unwrap();
    litrun
}

#[test]
fn a_server_lasts_for_the_run_and_handlers_run_after_it() {
    let config = "import atexit, socket, threading
server = socket.socket(socket.AF_UNIX)
server.bind('server')
server.listen()
def serve():
    while True:
        server.accept()[0].sendall(b'answer')
threading.Thread(target=serve, daemon=True).start()
atexit.register(os.remove, 'server')
atexit.register(print, 'goodbye')
config.substitutions.append(('%python', sys.executable))
";
    let client = "import socket\nclient = socket.socket(socket.AF_UNIX)\nclient.connect('server')\nprint(client.recv(6))\n";
    let asks = "RUN: %python %S/client.py | grep answer\n";
    let sandbox = suite(
        config,
        &[("client.py", client), ("a.test", asks), ("b.test", asks)],
    );
    run(&sandbox, ".")
        .exits(0)
        .prints("CHECK: Passed: 2\nCHECK: goodbye");
    assert!(!sandbox.path("server").exists());
}

#[test]
fn what_the_evaluator_began_is_not_in_pythons_way() {
    let config = "import subprocess
os.mkdir('made')
server = subprocess.Popen(['sleep', '900'])
os.system(f'echo {server.pid} >> servers')
if True: import atexit
atexit.register(os.rmdir, 'made')
";
    let first_is_gone = "RUN: sh -c '! grep -q \") [RS] \" /proc/$(head -1 servers)/stat'\n";
    let sandbox = suite(config, &[("servers", ""), ("a.test", first_is_gone)]);
    run(&sandbox, ".").exits(0).gives(&["PASS a.test"]);
    assert_eq!(sandbox.read("servers").lines().count(), 2);
    assert!(!sandbox.path("made").exists());
}

#[test]
fn workers_run_no_handler_and_leave_no_child() {
    let leaves = "import subprocess
open('child', 'w').write(str(subprocess.Popen(['sleep', '900']).pid))
return PASS, ''";
    let sandbox = suite(&format!("{TIDIES_UP}{SCRIPTED}"), &[("a.test", leaves)]);
    run(&sandbox, ".").exits(0);
    assert_eq!(sandbox.read("tidied"), "once");
    assert_child_ends(&sandbox);
}

#[test]
fn the_time_limit_ends_a_format_that_ignores_it() {
    let sandbox = suite(SCRIPTED, &[("a.test", "time.sleep(900)")]);
    run(&sandbox, "--timeout 1 --xfail a.test .")
        .exits(1)
        .gives(&["TIMEOUT a.test"]);
    let subclass = "class Own(lit.formats.ShTest):
    def execute(self, *arguments):
        return super().execute(*arguments)
config.test_format = Own()
config.maxIndividualTestTime = 1
";
    let sandbox = suite(subclass, &[("a.test", "RUN: sh -c 'sleep 900; false'\n")]);
    run(&sandbox, ".").exits(1).gives(&["TIMEOUT a.test"]);
}

#[test]
fn ctrl_c_ends_a_config_or_a_test_and_handlers_still_run() {
    let in_config = suite(&format!("{TIDIES_UP}{HANGS}"), &[]);
    let in_test = suite(&format!("{TIDIES_UP}{SCRIPTED}"), &[("a.test", HANGS)]);
    let caught = "try:\n    import psutil\nexcept ImportError:\n    sys.exit()\n";
    let in_second_run = suite(&format!("{caught}{TIDIES_UP}{HANGS}"), &[]);
    for sandbox in [in_config, in_second_run, in_test] {
        let status = signal_when_hung(&sandbox, Signal::INT).wait().unwrap();
        assert_eq!(status.code(), Some(130));
        let said = sandbox.read("said");
        assert!(!said.contains("warning"), "{said}");
        assert_eq!(sandbox.read("tidied"), "once");
        assert_child_ends(&sandbox);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_test_dies_with_litrun() {
    let sandbox = suite(SCRIPTED, &[("a.test", HANGS)]);
    signal_when_hung(&sandbox, Signal::KILL).wait().unwrap();
    assert_child_ends(&sandbox);
}

#[test]
fn no_test_passes_once_python_has_gone() {
    let kills_python = "os.kill(os.getppid(), 9)\nos._exit(0)";
    let sandbox = suite(
        SCRIPTED,
        &[("a.test", kills_python), ("b.test", "return PASS, ''")],
    );
    run(&sandbox, ".")
        .exits(1)
        .gives(&["UNRESOLVED a.test", "UNRESOLVED b.test"]);
}

/// Every path below the sandbox, with its text if it has any.
fn files_of(sandbox: &Sandbox) -> Vec<(std::path::PathBuf, Option<String>)> {
    let entries = walkdir::WalkDir::new(sandbox.path("data")).sort_by_file_name();
    let describe = |entry: walkdir::DirEntry| {
        let name = entry.path().strip_prefix(sandbox.path("")).unwrap();
        (name.to_owned(), std::fs::read_to_string(entry.path()).ok())
    };
    entries.into_iter().flatten().map(describe).collect()
}

#[test]
fn a_config_that_moves_to_python_leaves_the_files_that_one_run_would() {
    let files = [
        ("a.test", "RUN: :\n"),
        ("data/log", "the only copy"),
        ("data/tree/deep/leaf", "leaf"),
    ];
    let changes = [
        "open('history', 'a').write(open('log').read()); os.remove('log')",
        "os.rename('log', 'old'); open('log', 'w').write('new')",
        "shutil.copy('log', 'old'); open('log', 'w').write('new')",
        "open('log', 'a').write(' and more')",
        "os.symlink('log', 'link'); open('link', 'a').write('!')",
        "os.makedirs('a/b'); shutil.copy('tree/deep/leaf', 'a/b'); shutil.rmtree('tree')",
        "os.rename('tree', 'moved'); os.mkdir('tree'); open('moved/new', 'x').write('x')",
        "os.path.exists('log') and (shutil.copy('log', 'history'), os.system('rm log'))",
    ];
    let caught = "try:\n    import psutil\nexcept ImportError:\n    pass\n";
    for change in changes {
        let after = |gap: &str| {
            let config = format!("import shutil\nos.chdir('data')\n{change}\n{gap}");
            let sandbox = suite(&config, &files);
            run(&sandbox, "a.test").exits(0);
            files_of(&sandbox)
        };
        let once = after("");
        assert_eq!(after(super::GAP), once, "{change}");
        assert_eq!(after(caught), once, "{change}");
    }
}

#[test]
fn a_config_that_stops_half_way_for_lack_of_python_loses_no_text() {
    let start = "text = open('log').read()\nfile = open('log', 'w')\n";
    let config = format!("{start}{}file.write(text)\n", super::GAP);
    let sandbox = suite(&config, &[("a.test", "RUN: :\n"), ("log", "the only copy")]);
    run(&sandbox, "--no-python a.test").exits(2);
    assert_eq!(sandbox.read("log"), "the only copy");
}

#[test]
fn a_config_that_is_sure_to_need_python_starts_its_programs_once() {
    let config = "text = open('log').read()\nos.system('rm log')\n\
        import sqlite3\nopen('moved', 'w').write(text)\n";
    let sandbox = suite(config, &[("a.test", "RUN: :\n"), ("log", "the only copy")]);
    run(&sandbox, "a.test").exits(0);
    assert_eq!(sandbox.read("moved"), "the only copy");
}

#[test]
fn a_config_whose_changes_cannot_be_undone_does_not_run_twice() {
    let config = format!("open('large', 'a').write('x')\n{}", super::GAP);
    let sandbox = suite(&config, &[("a.test", "RUN: :\n")]);
    let large = std::fs::File::create(sandbox.path("large")).unwrap();
    large.set_len(100 << 20).unwrap();
    run(&sandbox, ".").exits(2).complains("cannot be put back");
    assert_eq!(large.metadata().unwrap().len(), (100 << 20) + 1);
}
