//! `--watch`, driven through real changes to files.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use crate::sandbox::{LIT_CFG, Sandbox};

const PATIENCE: Duration = Duration::from_secs(60);

struct Watching {
    child: Child,
    lines: Receiver<String>,
}

impl Watching {
    fn start(suite: &Sandbox, arguments: &str) -> Self {
        Self::of(&mut suite.command(arguments))
    }

    fn of(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            output
                .lines()
                .map_while(Result::ok)
                .inspect(|line| println!("{line}"))
                .try_for_each(|line| sender.send(line))
        });
        Self { child, lines }
    }

    /// The next line that holds `text`.
    fn line_with(&self, text: &str) -> String {
        let next = || self.lines.recv_timeout(PATIENCE).expect(text);
        let found = std::iter::repeat_with(next).find(|line| line.contains(text));
        found.unwrap().trim().to_owned()
    }

    /// A loaded machine may split one change over several rounds.
    fn until_round_with(&self, result: &str) {
        while !self.round().iter().any(|each| each == result) {}
    }

    fn is_silent(&self) -> bool {
        self.lines.recv_timeout(Duration::from_millis(700)).is_err()
    }

    fn press(&mut self, keys: &str) {
        let keyboard = self.child.stdin.as_mut().unwrap();
        keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// The result lines of the next round, as `CODE path`.
    fn round(&self) -> Vec<String> {
        let next = || self.lines.recv_timeout(PATIENCE).expect("a round ends");
        let lines =
            std::iter::repeat_with(next).take_while(|line| !line.contains("Watching for changes"));
        lines
            .filter_map(|line| {
                Some(
                    line.split_once(" (")?
                        .0
                        .split_once(": S ::")
                        .map(<[&str; 2]>::from)?
                        .concat(),
                )
            })
            .collect()
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn reruns_what_a_change_affects() {
    let tools = Sandbox::bare(&[("tool", "#!/bin/sh\n")]);
    let suite = Sandbox::suite(&[
        ("a.test", "RUN: tool"),
        ("b.test", "RUN: grep yes %S/Inputs/in"),
        ("Inputs/in", "yes"),
    ]);
    let watching = Watching::start(
        &suite,
        &format!(
            "--watch -j1 --order=lexical --path {} .",
            tools.path("").display()
        ),
    );
    assert_eq!(watching.round(), ["PASS a.test", "PASS b.test"]);

    suite.write("Inputs/in", "no");
    assert_eq!(watching.round(), ["FAIL b.test"]);

    suite.write("lit.cfg", "broken(");
    assert_eq!(watching.round(), [""; 0]);
    suite.write("lit.cfg", LIT_CFG);
    assert_eq!(watching.round(), ["FAIL b.test", "PASS a.test"]);

    // As an editor saves.
    for name in ["b.test", "new.test"] {
        suite.write(".draft", "RUN: true");
        fs::rename(suite.path(".draft"), suite.path(name)).unwrap();
        assert_eq!(watching.round(), [format!("PASS {name}")]);
    }

    // As a linker writes: the first part alone would pass.
    fs::remove_file(tools.path("tool")).unwrap();
    let mut tool = fs::File::options()
        .write(true)
        .create_new(true)
        .mode(0o755)
        .open(tools.path("tool"))
        .unwrap();
    tool.write_all(b"#!/bin/sh\n").unwrap();
    assert!(watching.is_silent());
    tool.write_all(b"exit 1\n").unwrap();
    drop(tool);
    assert_eq!(watching.round(), ["FAIL a.test"]);
}

#[test]
fn survives_whatever_happens_to_its_folders() {
    let suite = Sandbox::suite(&[("top/sub/a.test", "RUN: true")]);
    let watching = Watching::start(&suite, "--watch top/sub");
    assert_eq!(watching.round(), ["PASS top/sub/a.test"]);
    let edit = |name: &str| {
        for (command, code) in [("false", "FAIL"), ("true", "PASS")] {
            suite.write(name, format!("RUN: {command}"));
            watching.until_round_with(&format!("{code} {name}"));
        }
    };
    let rename = |from: &str, to: &str| fs::rename(suite.path(from), suite.path(to)).unwrap();

    for folder in ["top/sub", "top"] {
        fs::remove_dir_all(suite.path(folder)).unwrap();
        assert_eq!(watching.round(), [""; 0]);
        edit("top/sub/a.test");
    }

    suite.write("aside/deep/b.test", "RUN: true");
    rename("aside", "top/sub/new");
    watching.until_round_with("PASS top/sub/new/deep/b.test");
    edit("top/sub/new/deep/b.test");

    rename("top/sub/new", "top/sub/renamed");
    watching.until_round_with("PASS top/sub/renamed/deep/b.test");
    edit("top/sub/renamed/deep/b.test");

    suite.write("other/sub/a.test", "RUN: not true");
    rename("top", "old");
    rename("other", "top");
    watching.until_round_with("FAIL top/sub/a.test");
    edit("top/sub/a.test");
}

#[test]
fn survives_the_loss_of_its_working_folder() {
    let suite = Sandbox::suite(&[("sub/a.test", "RUN: true")]);
    let watching = Watching::of(suite.command("--watch .").current_dir(suite.path("sub")));
    assert_eq!(watching.round(), ["PASS sub/a.test"]);
    fs::remove_dir_all(suite.path("sub")).unwrap();
    suite.write("sub/a.test", "RUN: false");
    watching.until_round_with("FAIL sub/a.test");
}

#[test]
fn follows_a_tool_through_a_clean_rebuild() {
    let suite = Sandbox::suite(&[("t/a.test", "RUN: tool"), ("build/bin/other", "")]);
    let bin = suite.path("build/bin");
    let watching = Watching::start(&suite, &format!("--watch --path {} t", bin.display()));
    assert_eq!(watching.round(), ["FAIL t/a.test"]);
    for (status, code) in [(0, "PASS"), (1, "FAIL"), (0, "PASS")] {
        fs::remove_dir_all(suite.path("build")).unwrap();
        suite.write("build/bin/tool", format!("#!/bin/sh\nexit {status}\n"));
        watching.until_round_with(&format!("{code} t/a.test"));
    }
}

#[test]
fn a_change_stops_the_run_and_finished_verdicts_stand() {
    let suite = Sandbox::suite(&[
        ("a.test", "RUN: true"),
        ("b.test", "RUN: sh %S/Inputs/slow.sh"),
        ("c.test", "RUN: true"),
        ("Inputs/slow.sh", "sleep 1000"),
    ]);
    let watching = Watching::start(&suite, "--watch -j1 --order=lexical .");
    watching.line_with("PASS: S :: a.test");
    suite.write("Inputs/slow.sh", "true");
    assert_eq!(watching.round(), ["PASS b.test", "PASS c.test"]);
}

#[test]
fn what_tests_write_starts_no_run() {
    let script = "echo $$ >> $1/log; echo same > $1/kept; mkdir -p $1/made; echo $$ > $1/made/x";
    let suite = Sandbox::suite(&[
        ("a.test", "RUN: sh %S/write.sh %S/Inputs"),
        (
            "b.test",
            "RUN: echo more >> %S/shared\nRUN: cat %S/shared\nRUN: touch %s %t.test",
        ),
        ("write.sh", script),
        ("shared", ""),
        ("Inputs/kept", "same\n"),
    ]);
    let watching = Watching::start(&suite, "--watch -j1 --order=lexical .");
    assert_eq!(watching.round(), ["PASS a.test", "PASS b.test"]);
    assert!(watching.is_silent());

    // The same files, from the user.
    for (name, result) in [("Inputs/log", "PASS a.test"), ("shared", "PASS b.test")] {
        suite.write(name, "");
        while watching.round() != [result] {}
        assert!(watching.is_silent());
    }
}

#[test]
fn keys_rerun_and_quit_and_the_terminal_is_put_back() {
    let suite = Sandbox::suite(&[("a.test", "RUN: true"), ("b.test", "RUN: false")]);
    let modes = "echo modes $(stty -g)";
    let watch = format!(
        "'{}' --watch -j1 --order=lexical --no-failure-view .",
        env!("CARGO_BIN_EXE_litrun")
    );
    let steps = [
        "set -m; trap : INT",
        modes,
        &watch,
        modes,
        "fg",
        modes,
        &watch,
        modes,
    ];
    suite.write("session.sh", steps.join("\n"));
    let mut watching = Watching::of(&mut suite.on_terminal("sh session.sh"));
    let before = watching.line_with("modes");
    assert_eq!(watching.round(), ["PASS a.test", "FAIL b.test"]);

    watching.press("f");
    assert_eq!(watching.round(), ["FAIL b.test"]);
    watching.press("\x1a");
    assert!(watching.line_with("modes").ends_with(&before));
    watching.press("r");
    assert_eq!(watching.round(), ["FAIL b.test", "PASS a.test"]);
    watching.press("q");
    assert!(watching.line_with("modes").ends_with(&before));

    watching.round();
    watching.press("\x03");
    assert!(watching.line_with("modes").ends_with(&before));
}
