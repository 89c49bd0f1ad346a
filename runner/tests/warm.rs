//! Warm tools, as a user meets them.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::process::Command;

use crate::sandbox::{Ran, Sandbox};

const READS_A_FILE: &str = r#"
#include <stdio.h>
static char mode[32] = "none";
__attribute__((constructor)) static void start(void) {
  FILE *file = fopen("mode.txt", "r");
  if (!file) return;
  if (!fgets(mode, sizeof mode, file)) mode[0] = 0;
  fclose(file);
}
"#;

const MAIN: &str = "#include <stdio.h>
const char *read_mode(void);
int main(void) { return puts(read_mode()) < 0; }
";

const SAME: &str = "RUN: rm -rf %t && mkdir %t && cd %t
RUN: echo old > mode.txt
RUN: mode-opt | FileCheck %s
RUN: mode-opt | FileCheck %s
CHECK: old
";

/// Runs `build` in the folder `bin`, and then the suite, with the tools there warm.
fn build_and_run(folder: &Sandbox, build: &str) -> Ran {
    let bin = folder.path("bin");
    // A program that is as new as the run would start cold for that reason.
    let script = format!("{build} && sleep 0.1");
    Ran::of(Command::new("sh").args(["-c", &script]).current_dir(&bin)).exits(0);
    let flags = "-j1 --order=lexical --warm-tools -o report.json";
    folder.run(&format!("{flags} --path {} .", bin.display()))
}

#[test]
fn a_constructor_that_reads_a_file_reads_it_for_each_command() {
    let changed = format!("{SAME}RUN: echo new > mode.txt\nRUN: mode-opt | FileCheck %s\n");
    let constructor = format!("{READS_A_FILE}const char *read_mode(void) {{ return mode; }}");
    let in_program = "cc main.c mode.c -o mode-opt";
    let in_library = "cc -shared -fPIC mode.c -o libmode.so &&
        cc main.c -L. -lmode '-Wl,-rpath,$ORIGIN' -o mode-opt";
    for build in [in_program, in_library] {
        let folder = Sandbox::suite(&[
            ("changed.test", &changed),
            ("same.test", SAME),
            ("bin/mode.c", &constructor),
            ("bin/main.c", MAIN),
        ]);
        let ran = build_and_run(&folder, build);
        ran.exits(1).gives(&["FAIL changed.test", "PASS same.test"]);
    }
}

/// Kills its parent if that is a server, which has the tool's own name.
const KILLS_ITS_SERVER: &str = r#"
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int main(void) {
  char path[64], name[64] = "";
  sprintf(path, "/proc/%d/comm", getppid());
  if (fgets(name, sizeof name, fopen(path, "r")) && !strcmp(name, "killer-opt\n"))
    kill(getppid(), SIGKILL), pause();
}"#;

#[test]
fn nothing_makes_a_pass_of_a_server_that_dies_under_a_command() {
    for test in [
        "RUN: not killer-opt",
        "RUN: not --crash killer-opt",
        "RUN: killer-opt || true",
        "XFAIL: *\nRUN: killer-opt",
    ] {
        let folder = Sandbox::suite(&[("bin/main.c", KILLS_ITS_SERVER), ("a.test", test)]);
        build_and_run(&folder, "cc main.c -o killer-opt").gives(&["UNRESOLVED a.test"]);
    }
}

#[test]
fn debug_says_why_each_tool_ran_cold() {
    let llc = "RUN: llc < /dev/null | count 0 || true\n".repeat(5);
    let test = format!("{llc}RUN: env MALLOC_PERTURB_=1 opt < /dev/null -S\nRUN: sort %s");
    let folder = Sandbox::suite(&[("a.test", &test)]);
    let reasons = |flags: &str| {
        folder
            .run(&format!("-j1 {flags} a.test"))
            .exits(0)
            .stderr
            .clone()
    };
    let shown = reasons("--debug");
    for expected in [
        "llc ran cold 3 times, because it had too few commands",
        "opt ran cold 1 time, because a variable such as",
        "sort ran cold 1 time, because it is not one of LLVM's own tools",
    ] {
        assert!(shown.contains(expected), "{shown}");
    }
    assert!(
        reasons("--debug --no-warm-tools")
            .contains("llc ran cold 5 times, because warm tools are turned off")
    );
    assert!(!reasons("").contains("ran cold"));
}

#[test]
fn a_tool_keeps_the_allocator_of_its_library() {
    let allocator = "static char room[1 << 20], *next = room;
        void *malloc(unsigned long size) { return (next += (size + 15) & -16) - ((size + 15) & -16); }
        void free(void *block) {}
        int owns(char *block) { return room <= block && block < next; }";
    let main =
        "void *malloc(unsigned long); int owns(char *); int main() { return !owns(malloc(1)); }";
    let folder = Sandbox::suite(&[
        ("bin/own.c", allocator),
        ("bin/main.c", main),
        ("a.test", "RUN: own-opt"),
    ]);
    let build = "cc -shared -fPIC own.c -o libown.so &&
        cc main.c -L. -lown '-Wl,-rpath,$ORIGIN' -o own-opt";
    build_and_run(&folder, build).gives(&["PASS a.test"]);
}

#[test]
fn llc_runs_again_if_ptxas_has_overwritten_its_input() {
    let test = "; RUN: mkdir %t && cd %t && cp %s elf.o && ln -s elf.o in
                ; RUN: llc -mtriple=nvptx64 -mcpu=sm_75 < in | %ptxas -arch=sm_75 -c -
                ; RUN: llc -mtriple=nvptx64 -mcpu=sm_75 < in | FileCheck %s
                ; CHECK: foo
                define void @foo() { ret void }";
    let ran = Sandbox::bare(&[("a.ll", test)]).run("-v a.ll");
    ran.gives(&["FAIL a.ll"]).prints("CHECK: RUN: at line 3");
}
