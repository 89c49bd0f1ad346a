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

const READS_A_FREED_BLOCK: &str = "#include <stdlib.h>
int main(int count, char **args) {
  size_t size = atoi(args[2]);
  char *blocks[2];
  for (int i = 0; i < 2; i++)
    blocks[i] = *args[1] == 'm' ? malloc(size) : *args[1] == 'c' ? calloc(size / 8, 8)
              : *args[1] == 'r' ? realloc(malloc(1), size) : aligned_alloc(8, size);
  free(blocks[0]);
  free(blocks[1]);
  return *(volatile char *)&blocks[1][size / 2] * 0;
}";

#[test]
fn a_use_of_a_large_block_that_was_freed_crashes_as_it_does_cold() {
    let folder = Sandbox::suite(&[
        ("bin/main.c", READS_A_FREED_BLOCK),
        ("small.test", "RUN: stale-opt malloc 1024"),
    ]);
    for function in ["aligned", "calloc", "malloc", "realloc"] {
        folder.write(
            &format!("{function}.test"),
            format!("RUN: stale-opt {function} 1048576"),
        );
    }
    build_and_run(&folder, "cc main.c -o stale-opt").gives(&[
        "FAIL aligned.test",
        "FAIL calloc.test",
        "FAIL malloc.test",
        "FAIL realloc.test",
        "PASS small.test",
    ]);
    assert!(folder.read("report.json").contains("\"warm\": true"));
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
