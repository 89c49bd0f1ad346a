//! Tests of the shortcuts, with the real `llc` and ptxas. A shortcut leaves no trace but in the
//! transcript, so these call the shell directly.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{Ending, IdleCores, Line, Setting, Transcript, WarmMode};
use crate::commands::Dialect;
use litrun_process::Control;

const CHECKED: &str = "llc -mtriple=nvptx64 -mcpu=sm_80 < a.ll | FileCheck a.ll";
const ASSEMBLED: &str = "llc -mtriple=nvptx64 -mcpu=sm_80 < a.ll | PTXAS -arch=sm_80 -c -";
const MISMATCHED: &str = "llc -mtriple=nvptx64 -mcpu=sm_80 < a.ll | FileCheck wrong";

/// A folder with an input `a.ll`, and the environment to run in.
struct Bench {
    folder: tempfile::TempDir,
    environment: BTreeMap<String, String>,
    control: Control,
}

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        // With a `PATH` of its own, it also has warm servers of its own.
        let path = format!(
            "{}/bin:{}",
            folder.path().display(),
            std::env::var("PATH").unwrap()
        );
        let bench = Self {
            folder,
            environment: BTreeMap::from([("PATH".into(), path)]),
            control: Control::detached(),
        };
        bench.write_input("");
        bench.write("wrong", "CHECK: no such text");
        bench
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn write_input(&self, extra: &str) {
        let text = format!("; CHECK: .func last\n{extra}\ndefine void @last() {{ ret void }}\n");
        self.write("a.ll", &text);
    }

    fn setting(&self) -> Setting<'_> {
        let folder = self.folder.path();
        Setting {
            warm: WarmMode::Safe,
            ..Setting::new(&self.control, folder, &self.environment, folder)
        }
    }

    fn run(&self, lines: &[&str]) -> Transcript {
        run(lines, self.setting())
    }
}

fn run(lines: &[&str], setting: Setting<'_>) -> Transcript {
    let ptxas = std::env::var("LLVM_PTXAS_EXECUTABLE").unwrap_or("ptxas".into());
    let line = |(index, text): (usize, &&str)| Line {
        label: format!("line {index}"),
        text: text.replace("PTXAS", &ptxas),
    };
    super::run(&Vec::from_iter(lines.iter().enumerate().map(line)), setting).unwrap()
}

/// Each line that took over another's run, and that other line.
#[track_caller]
fn shared_runs(transcript: &Transcript) -> Vec<(usize, usize)> {
    assert_eq!(transcript.ending, Ending::Exited(0), "{transcript:#?}");
    let lines = transcript.lines.iter();
    lines
        .filter_map(|line| Some((line.index, line.commands[0].shared_with?)))
        .collect()
}

fn indexes(transcript: &Transcript) -> Vec<usize> {
    transcript.lines.iter().map(|line| line.index).collect()
}

fn idle_cores() -> IdleCores {
    let cores = IdleCores::default();
    (0..3).for_each(|_| cores.add_one());
    cores
}

#[test]
fn filecheck_and_ptxas_share_one_run_in_either_order() {
    let (bench, cores) = (Bench::new(), idle_cores());
    // Several times what a pipe holds.
    bench.write_input(&format!(
        "@text = constant [60000 x i8] c\"{}\"",
        "x".repeat(60_000)
    ));
    let object = bench.folder.path().join("elf.o");
    run(
        &[ASSEMBLED],
        Setting {
            warm: WarmMode::Off,
            ..bench.setting()
        },
    );
    let expected = fs::read(&object).unwrap();
    for (dialect, idle_cores) in [(Dialect::Lit, None), (Dialect::Bash, Some(&cores))] {
        let setting = Setting {
            dialect,
            idle_cores,
            ..bench.setting()
        };
        for (lines, shared) in [
            (&[CHECKED, CHECKED, ASSEMBLED][..], (2, 0)),
            (&[ASSEMBLED, CHECKED, CHECKED], (1, 0)),
        ] {
            fs::remove_file(&object).unwrap();
            assert_eq!(shared_runs(&run(lines, setting)), [shared]);
            assert!(fs::read(&object).unwrap() == expected);
        }
    }
}

#[test]
fn no_other_repeat_is_shared() {
    let bench = Bench::new();
    let other_flags = ASSEMBLED.replace("llc", "llc -O0");
    let other_environment = format!("env TZ=UTC {ASSEMBLED}");
    for lines in [
        &[CHECKED, CHECKED][..],
        &[ASSEMBLED, ASSEMBLED],
        &[CHECKED, &other_flags],
        &[CHECKED, &other_environment],
        &[CHECKED, "echo >> a.ll", ASSEMBLED],
        &[CHECKED, "export TZ=UTC", ASSEMBLED],
        &[CHECKED, "sh -c true", ASSEMBLED],
    ] {
        assert_eq!(shared_runs(&bench.run(lines)), [], "{lines:?}");
    }
    let off = Setting {
        warm: WarmMode::Off,
        ..bench.setting()
    };
    assert_eq!(shared_runs(&run(&[CHECKED, ASSEMBLED], off)), []);
}

#[test]
fn a_script_with_a_known_name_gets_no_shortcut() {
    let bench = Bench::new();
    bench.write("bin/grep", "#!/bin/sh\necho broken > a.ll\n");
    let transcript = bench.run(&[CHECKED, "grep x wrong", ASSEMBLED]);
    assert_eq!(transcript.failed_lines, [2]);

    let (bench, cores) = (Bench::new(), idle_cores());
    bench.write(
        "bin/llc",
        "#!/bin/sh\nsleep 0.2; echo no such text > made\n",
    );
    bench.write("made", "old");
    let setting = Setting {
        idle_cores: Some(&cores),
        ..bench.setting()
    };
    let transcript = run(&["llc < a.ll", "FileCheck wrong < made"], setting);
    assert_eq!(transcript.ending, Ending::Exited(0));
}

#[test]
fn ptxas_still_judges_a_shared_run() {
    let bench = Bench::new();
    bench.write_input("module asm \"nonsense;\"");
    let transcript = bench.run(&[CHECKED, ASSEMBLED]);
    assert_eq!(transcript.failed_lines, [1]);
    assert_eq!(transcript.notes, [""; 0]);
}

#[test]
fn all_lines_goes_on_to_those_that_do_not_need_the_failed_one() {
    let (bench, cores) = (Bench::new(), idle_cores());
    let lines = [
        MISMATCHED,
        CHECKED,
        "opt wrong -o made.bc",
        "opt made.bc -o later.bc",
        "llc -mtriple=nvptx64 < later.bc | FileCheck a.ll",
        CHECKED,
        "count 9 < wrong",
    ];
    for idle_cores in [None, Some(&cores)] {
        let setting = Setting {
            idle_cores,
            ..bench.setting()
        };
        let stopped = run(&lines, setting);
        assert_eq!(
            (indexes(&stopped), &stopped.failed_lines),
            (vec![0], &vec![0])
        );
        let all = run(
            &lines,
            Setting {
                all_lines: true,
                ..setting
            },
        );
        assert_eq!(indexes(&all), [0, 1, 2, 5, 6]);
        assert_eq!(all.failed_lines, [0, 2, 6]);
        assert_eq!(all.ending, stopped.ending);
    }
}

#[test]
fn a_later_line_cannot_change_the_first_failures_verdict() {
    let bench = Bench::new();
    let setting = Setting {
        all_lines: true,
        ..bench.setting()
    };
    let transcript = run(&["count 9 < wrong", "count 0 < missing", "true"], setting);
    assert_eq!(transcript.ending, Ending::Exited(1));
    assert_eq!(indexes(&transcript), [0, 1]);
    assert!(transcript.notes[0].starts_with("line 1: missing"));
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod warm {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    use super::*;

    fn has_warm_command(transcript: &Transcript) -> bool {
        let mut commands = transcript.lines.iter().flat_map(|line| &line.commands);
        commands.any(|command| command.warm)
    }

    fn warmed_up() -> Bench {
        let bench = Bench::new();
        assert!(has_warm_command(&bench.run(&[CHECKED; 8])));
        bench
    }

    #[test]
    fn only_lines_without_side_effects_are_warm() {
        let bench = warmed_up();
        for (lines, is_warm) in [
            (&["llc -mtriple=nvptx64 < a.ll > /dev/null"][..], true),
            (&[ASSEMBLED], true),
            (&[ASSEMBLED, "cmp elf.o elf.o"], false),
            (&["llc -mtriple=nvptx64 < a.ll > a.s"], false),
            (&["llc -mtriple=nvptx64 < a.ll | diff - a.s"], false),
            (
                &["llc -mtriple=nvptx64 < a.ll | tee a.s | FileCheck a.ll"],
                false,
            ),
            (&["not llc < wrong | count 0"], false),
        ] {
            let transcript = bench.run(lines);
            assert_eq!(transcript.ending, Ending::Exited(0), "{lines:?}");
            assert_eq!(has_warm_command(&transcript), is_warm, "{lines:?}");
        }
    }

    #[test]
    fn a_true_failure_is_reported_as_it_would_be_cold() {
        let transcript = warmed_up().run(&[CHECKED, MISMATCHED]);
        assert_eq!(transcript.failed_lines, [1]);
        let warm = transcript.lines.iter().map(|line| line.commands[0].warm);
        assert_eq!(Vec::from_iter(warm), [true, false]);
        assert_eq!(transcript.notes, [""; 0]);
    }

    /// Leaves the bench's server, and so its children, unable to get more memory.
    fn cripple_server(bench: &Bench) {
        let wanted = bench.environment["PATH"].as_bytes();
        for entry in fs::read_dir("/proc").unwrap().flatten() {
            let environment = fs::read(entry.path().join("environ")).unwrap_or_default();
            if memchr::memmem::find(&environment, wanted).is_some() {
                let pid = Pid::from_raw(entry.file_name().to_str().unwrap().parse().unwrap());
                let (current, maximum) = (Some(1), Some(1));
                let _ = prlimit(pid, Resource::As, Rlimit { current, maximum });
            }
        }
    }

    #[test]
    fn the_cold_result_stands_and_a_note_names_the_difference() {
        let bench = warmed_up();
        cripple_server(&bench);
        // More than the server's heap has room for.
        bench.write_input(&"; comment\n".repeat(4_000_000));
        let checked = "llc -mtriple=nvptx64 < a.ll | grep Begin | count 1";
        for line in [
            checked,
            &format!("{checked} || count 5 < wrong"),
            &format!("{checked} ; count 0 < /dev/null"),
        ] {
            let transcript = bench.run(&["echo once >> log", line]);
            assert_eq!(transcript.ending, Ending::Exited(0), "{transcript:#?}");
            let [note] = &transcript.notes[..] else {
                panic!("{transcript:#?}");
            };
            assert!(note.starts_with("line 1: llc ") && note.contains("exited with 0 when"));
        }
        let log = fs::read_to_string(bench.folder.path().join("log")).unwrap();
        assert_eq!(log.lines().count(), 3);
    }
}
