//! `--watch`, driven through real changes to files.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use crate::sandbox::{LIT_CFG, Sandbox};

struct Watching {
    child: Child,
    lines: Receiver<String>,
}

impl Watching {
    fn start(suite: &Sandbox, arguments: &str) -> Self {
        let mut child = suite
            .command(arguments)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            output
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self { child, lines }
    }

    /// The result lines of the next round, as `CODE path`.
    fn round(&self) -> Vec<String> {
        let next = || {
            self.lines
                .recv_timeout(Duration::from_secs(60))
                .expect("a round ends")
        };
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
    assert!(
        watching
            .lines
            .recv_timeout(Duration::from_millis(500))
            .is_err()
    );
    tool.write_all(b"exit 1\n").unwrap();
    drop(tool);
    assert_eq!(watching.round(), ["FAIL a.test"]);
}
