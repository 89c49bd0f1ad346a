//! Warm tools, as a user meets them.
#![cfg(fork_server)]

#[allow(dead_code)]
#[path = "cli/sandbox.rs"]
mod sandbox;

use std::process::Command;

use sandbox::Sandbox;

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
        // A program that is as new as the run would start cold for that reason.
        let built = Command::new("sh")
            .args(["-c", &format!("{build} && sleep 0.1")])
            .current_dir(folder.path("bin"))
            .status();
        assert!(built.unwrap().success());
        let bin = folder.path("bin");
        let flags = format!("-j1 --order=lexical --warm-tools --path {}", bin.display());
        let ran = folder.run(&format!("{flags} ."));
        ran.exits(1).gives(&["FAIL changed.test", "PASS same.test"]);
    }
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
