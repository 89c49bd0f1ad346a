//! Tests of the shortcuts, with the real `llc` and ptxas. A shortcut leaves no trace but in the
//! transcript, so these call the shell directly.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::{ColdReason, Ending, IdleCores, Line, Setting, Transcript, WarmMode};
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
        // A run that has read a file as new as itself is not shared.
        std::thread::sleep(litrun_config::Stamp::CLOCK_TICK);
    }

    fn write_input(&self, extra: &str) {
        let text = format!("; CHECK: .func last\n{extra}\ndefine void @last() {{ ret void }}\n");
        self.write("a.ll", &text);
    }

    fn setting(&self) -> Setting<'_> {
        let folder = self.folder.path();
        Setting {
            warm: WarmMode::KnownTools,
            ..Setting::new(&self.control, folder, &self.environment, folder)
        }
    }

    fn run(&self, lines: &[&str]) -> Transcript {
        run(lines, self.setting())
    }
}

fn run(lines: &[&str], setting: Setting<'_>) -> Transcript {
    let ptxas = std::env::var("LLVM_PTXAS_EXECUTABLE").unwrap_or("ptxas".into());
    let checker = format!("FileCheck {}/", setting.working_dir.display());
    let line = |(index, text): (usize, &&str)| Line {
        label: format!("line {index}"),
        text: (text.replace("PTXAS", &ptxas)).replace("FileCheck ", &checker),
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
            warm: WarmMode::Off(ColdReason::TurnedOff),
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
    let with_effect = |line: &str| line.replace("llc", "llc -pass-remarks-output=remarks");
    let other_environment = format!("env TZ=UTC {ASSEMBLED}");
    for lines in [
        &[CHECKED, CHECKED][..],
        &[ASSEMBLED, ASSEMBLED],
        &[CHECKED, &other_flags],
        &[CHECKED, &other_environment],
        &[CHECKED, "echo >> a.ll", ASSEMBLED],
        &[CHECKED, "export TZ=UTC", ASSEMBLED],
        &[CHECKED, "sh -c 'echo >> a.ll'", ASSEMBLED],
        &[&with_effect(CHECKED), &with_effect(ASSEMBLED)],
    ] {
        assert_eq!(shared_runs(&bench.run(lines)), [], "{lines:?}");
    }
    let off = Setting {
        warm: WarmMode::Off(ColdReason::TurnedOff),
        ..bench.setting()
    };
    assert_eq!(shared_runs(&run(&[CHECKED, ASSEMBLED], off)), []);
}

#[test]
fn a_run_is_shared_whatever_its_flags_unless_a_file_that_it_read_has_changed() {
    let bench = Bench::new();
    // llc opens this file itself, and no word of the line names it.
    bench.write("more", "-enable-misched=false");
    bench.write("flags", "@more");
    let [checked, assembled] = [CHECKED, ASSEMBLED].map(|it| it.replace("llc", "llc @flags"));
    for (between, shared) in [("cp more other", &[(2, 0)][..]), ("cp other more", &[])] {
        // The first commands are cold, and the later ones warm.
        for _ in 0..3 {
            bench.write("other", "-enable-misched=false");
            let transcript = bench.run(&[&checked, between, &assembled]);
            assert_eq!(shared_runs(&transcript), shared, "{between}");
        }
    }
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

/// A program that is built from C, and may use `spin()`, which takes a while and makes no system call.
fn compile(bench: &Bench, name: &str, body: &str) {
    let prelude = "#include <signal.h>\n#include <sys/syscall.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <time.h>\n#include <unistd.h>
        static void spin(void) { for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;); }";
    bench.write(
        "tool.c",
        &format!("{prelude}\nint main(int count, char **args) {{ {body} }}"),
    );
    let line = format!("mkdir -p bin && cc -w tool.c -o bin/{name}");
    assert_eq!(bench.run(&[&line]).ending, Ending::Exited(0));
}

fn side_by_side(bench: &Bench, lines: &[&str]) -> Transcript {
    let cores = idle_cores();
    let idle_cores = Some(&cores);
    run(
        lines,
        Setting {
            idle_cores,
            ..bench.setting()
        },
    )
}

#[test]
fn lines_of_any_program_overlap_if_it_only_reads() {
    let bench = Bench::new();
    compile(&bench, "reader", "spin(); return !fopen(args[1], \"r\");");
    let transcript = side_by_side(&bench, &["reader a.ll", "reader wrong"]);
    assert_eq!(transcript.ending, Ending::Exited(0));
    let [first, second] = [0, 1].map(|line| &transcript.lines[line].commands[0]);
    assert!(second.started < first.started + first.usage.wall);
}

#[test]
fn a_later_line_sees_each_kind_of_side_effect_of_an_earlier_one() {
    let bench = Bench::new();
    // Only the kernel can tell that a program of this name does more than print.
    let effects = r#"spin(); switch (*args[1]) {
        case 'w': return fputs("no such text", fopen("made", "w")) < 0;
        case 'r': return rename("wrong.copy", "made");
        case 'l': return symlink("wrong", "made");
        case 'f': if (!syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) return symlink("wrong", "made"); }"#;
    compile(&bench, "cut", effects);
    for effect in [
        "cut write",
        "cut rename",
        "cut link",
        "cut fork",
        "cut none && sh -c 'cp wrong made'",
    ] {
        let lines = [
            "rm -f made && cp wrong wrong.copy",
            effect,
            "FileCheck wrong < made",
            "count 0 < /dev/null",
        ];
        let transcript = side_by_side(&bench, &lines);
        assert_eq!(transcript.ending, Ending::Exited(0), "{effect}");
        assert_eq!(indexes(&transcript), [0, 1, 2, 3], "{effect}");
    }
}

#[test]
fn a_line_ahead_of_its_turn_has_its_effect_once_and_only_in_its_turn() {
    let bench = Bench::new();
    compile(
        &bench,
        "slow",
        "spin(); return access(\"log\", F_OK) ? atoi(args[1]) : 1;",
    );
    compile(
        &bench,
        "note",
        "return fputs(\"once\\n\", fopen(\"log\", \"a\")) < 0;",
    );
    let log = bench.folder.path().join("log");
    let failed = side_by_side(&bench, &["slow 3", "note"]);
    assert_eq!(
        (indexes(&failed), failed.ending),
        (vec![0], Ending::Exited(3))
    );
    assert!(!log.exists());
    let passed = side_by_side(&bench, &["slow 0", "note", "note"]);
    assert_eq!(passed.ending, Ending::Exited(0));
    assert_eq!(fs::read_to_string(log).unwrap(), "once\nonce\n");
}

#[test]
fn the_first_read_of_a_new_file_keeps_its_turn_since_it_changes_the_access_time() {
    let bench = Bench::new();
    compile(&bench, "slow", "spin();");
    for reader in ["grep -c text made", "count 0 < made", "cat made"] {
        let lines = [
            "cp wrong made && touch -a -t 200001010000 made",
            "slow",
            reader,
        ];
        let transcript = side_by_side(&bench, &lines);
        let slow = &transcript.lines[1].commands[0];
        let made = bench.folder.path().join("made").metadata().unwrap();
        let since_read = made.accessed().unwrap().elapsed().unwrap();
        // A file system that keeps no access times leaves the old one.
        let is_kept = since_read.as_secs() < 1000;
        let was_early = since_read > slow.started.elapsed() - slow.usage.wall / 2;
        assert!(!(is_kept && was_early), "{reader}");
    }
}

#[test]
fn a_program_that_starts_others_is_never_put_under_a_filter() {
    let bench = Bench::new();
    let state = "sh -c 'grep -E \"^(Seccomp|NoNewPrivs)\" /proc/self/status'";
    let output = |transcript: Transcript| transcript.lines[0].commands[0].stdout.clone();
    assert_eq!(
        output(side_by_side(&bench, &[state, state])),
        output(bench.run(&[state]))
    );
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod warm {
    use super::*;

    /// Whether each line's first command ran warm.
    fn warm_lines(transcript: &Transcript) -> Vec<bool> {
        let lines = transcript.lines.iter();
        lines.map(|line| line.commands[0].warm).collect()
    }

    fn warmed_up() -> Bench {
        let bench = Bench::new();
        assert!(warm_lines(&bench.run(&[CHECKED; 8]))[7]);
        bench
    }

    #[test]
    fn a_known_tool_is_warm_on_any_line() {
        let bench = warmed_up();
        for line in [
            "llc -mtriple=nvptx64 < a.ll > a.s",
            "llc -mtriple=nvptx64 a.ll",
            "llc -mtriple=nvptx64 < a.ll | tee a.s | FileCheck a.ll",
            "not llc -a-flag-of-some-fork < a.ll",
        ] {
            let transcript = bench.run(&[line]);
            assert_eq!(transcript.ending, Ending::Exited(0), "{line}");
            assert_eq!(warm_lines(&transcript), [true], "{line}");
        }
    }

    #[test]
    fn commands_come_from_one_server_only_if_their_output_is_merely_checked() {
        let kept = "llc -mtriple=nvptx64 < a.ll > a.s";
        for (lines, is_second_warm) in [
            ([CHECKED, CHECKED], true),
            ([CHECKED, &format!("{CHECKED} && cmp a.ll a.ll")], false),
            ([kept, kept], false),
            ([kept, CHECKED], false),
            ([CHECKED, "llc a.ll -o a.s | count 0"], false),
            ([CHECKED, "llc < a.ll 2> log | count 0 || true"], false),
        ] {
            assert_eq!(
                warm_lines(&warmed_up().run(&lines)),
                [true, is_second_warm],
                "{lines:?}"
            );
        }
    }

    #[test]
    fn a_warm_failure_stands() {
        let transcript = warmed_up().run(&[CHECKED, MISMATCHED]);
        assert_eq!(transcript.failed_lines, [1]);
        assert_eq!(warm_lines(&transcript), [true, true]);
    }
}
