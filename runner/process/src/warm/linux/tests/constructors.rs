//! A program gets a server only if its constructors see nothing that differs between commands.

use std::process::Command;

use super::{Fixture, file_with, let_files_age};
use crate::{ColdReason, Status};

/// A program whose constructor does what `$PROBE` says.
const PROBE: &str = r#"
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static char **volatile saved;
static void *idle(void *nothing) { return nothing; }

__attribute__((constructor)) static void construct(int count, char **args) {
  char text[4096];
  struct stat status;
  pthread_t thread;
#define IS(deed) if (!strcmp(getenv("PROBE"), deed))
  IS("nothing") if (getenv("LD_PRELOAD") || getenv("LD_BIND_NOW")) abort();
  IS("allocate") saved = malloc(1 << 20);
  IS("thread") pthread_create(&thread, 0, idle, 0);
  IS("open") close(open("/dev/null", O_RDONLY));
  IS("read-file") { int fd = open("/etc/passwd", O_RDONLY); read(fd, text, 1); close(fd); }
  IS("keep-file") open("/etc/passwd", O_RDONLY);
  IS("relative") close(open("mode.txt", O_RDONLY));
  IS("kernel-file") close(open("/proc/self/stat", O_RDONLY));
  IS("stat-input") fstat(0, &status);
  IS("create") close(creat("made", 0600));
  IS("missing") access("missing", F_OK);
  IS("stat") stat(".", &status);
  IS("list") opendir(".");
  IS("getcwd") getcwd(text, sizeof text);
  IS("read") read(0, text, 1);
  IS("isatty") isatty(1);
  IS("pid") getpid();
  IS("clock") time(0);
  IS("random") getrandom(text, 8, 0);
  IS("umask") umask(0);
  IS("print") write(2, "!", 1);
  IS("share") mmap(0, 4096, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  IS("setenv") putenv("NEW=1");
  IS("chdir") chdir("/");
  IS("test-name") saved = (char **)strdup(getenv("LIT_CURRENT_TESTCASE"));
  IS("keep-arguments") saved = args;
  IS("read-argument") saved = (char **)strdup(args[count - 1]);
}

int main(int count, char **args) { return count; }
"#;

/// A program that is built from this C source, with the name of an LLVM tool.
pub(super) fn compiled(name: &str, source: &str, flags: &[&str]) -> Fixture {
    let fixture = Fixture::new(name);
    let built = Command::new("cc")
        .args(["-w", "-pthread", "-xc", "-", "-o"])
        .arg(&fixture.program)
        .args(flags)
        .current_dir(fixture.folder.path())
        .stdin(file_with(source))
        .status();
    assert!(built.unwrap().success());
    let_files_age();
    fixture
}

#[test]
fn a_constructor_that_looks_at_the_world_sends_commands_cold() {
    let mut probe = compiled("llvm-probe", PROBE, &[]);
    probe.set("LIT_CURRENT_TESTCASE", "suite :: test");
    let deeds = PROBE.split("IS(\"").skip(1);
    for deed in deeds.map(|rest| rest.split('"').next().unwrap()) {
        probe.set("PROBE", deed);
        let status = probe.warm(&["a", "b"], "").map(|(status, ..)| status);
        let is_harmless = ["nothing", "allocate", "read-file"].contains(&deed);
        assert_eq!(status, is_harmless.then_some(Status::Exited(3)), "{deed}");
    }
    assert!(!probe.folder.path().join("made").exists());
}

#[test]
fn a_file_that_a_constructor_reads_must_stay_as_it_was() {
    let source = r#"
        #include <stdio.h>
        #include <stdlib.h>
        static char mode[32] = "none";
        __attribute__((constructor)) static void start(void) {
          FILE *file = fopen(getenv("MODE"), "r");
          if (file) fgets(mode, sizeof mode, file), fclose(file);
        }
        int main(void) { fputs(mode, stdout); }"#;
    for at_first in [None, Some("old")] {
        let mut tool = compiled("llvm-probe", source, &[]);
        let file = tool.folder.path().join("mode.txt");
        tool.set("MODE", file.to_str().unwrap());
        at_first.inspect(|text| std::fs::write(&file, text).unwrap());
        let_files_age();
        assert_eq!(tool.warm(&[], "").unwrap().2, at_first.unwrap_or("none"));
        std::fs::write(&file, "new").unwrap();
        assert_eq!(tool.cold_reason(), Some(ColdReason::Changed));
    }
}

#[test]
fn a_child_is_free_to_do_what_a_constructor_is_not() {
    let shell = Fixture::shell();
    let script = "grep -E '^(Seccomp|NoNewPrivs)' /proc/$$/status; date +%Y";
    assert_eq!(
        shell.script(script).unwrap(),
        shell.cold(&["-c", script], "").1
    );
}

#[test]
fn an_instrumented_tool_goes_cold() {
    let plain = "int main() { return 0; }";
    let section = r#"__attribute__((section("__llvm_prf_cnts"))) int count; int main() {}"#;
    let sanitised = ["-Wl,--export-dynamic,--defsym=__asan_init=main"];
    let starts = |source, flags| {
        compiled("llvm-probe", source, flags)
            .start(&[], "")
            .is_some()
    };
    assert!(starts(plain, &[]));
    assert!(!starts(plain, &sanitised));
    assert!(!starts(plain, &["--coverage"]));
    assert!(!starts(section, &[]));
}
