//! Which tools are known, and that they behave warm as they do cold.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::sync::Barrier;
use std::thread;

use super::constructors::compiled;
use super::{Fixture, await_end, copy, eventually, let_files_age};
use crate::executable::Origin;
use crate::procfs::Stat;
use crate::{Executable, Status, WarmMode};

const SOURCE: &str = "define i32 @f(i32 %x) {\n  %y = mul i32 %x, 7\n  ret i32 %y\n}\n";

impl Fixture {
    fn by_default(self) -> Self {
        let mode = WarmMode::KnownTools;
        Self { mode, ..self }
    }

    fn is_known(&self) -> bool {
        let metadata = self.program.metadata().unwrap();
        Executable::at(&self.program, metadata).origin() == Ok(Origin::Known)
    }

    /// Which of five equal commands start warm.
    fn starts(&self, args: &[&str]) -> [bool; 5] {
        [(); 5].map(|()| self.start(args, "").is_some())
    }

    /// Runs commands until the server has been asked to copy its code, and has gone back to sleep.
    fn use_steadily(&self, args: &[&str]) {
        (0..32).for_each(|_| drop(self.warm(args, SOURCE).unwrap()));
        let (child, _) = self.start(args, SOURCE).unwrap();
        let server = Stat::of(child.pid()).unwrap().parent().unwrap();
        child.wait().unwrap();
        let stat = || fs::read_to_string(format!("/proc/{server}/stat")).unwrap();
        eventually(|| stat().contains(") S ").then_some(()));
    }
}

#[test]
fn a_known_tool_gets_a_server_from_its_fourth_command_whatever_its_flags() {
    let llc = Fixture::llvm("llc").by_default();
    assert_eq!(llc.starts(&[]), [false, false, false, true, true]);
    assert_eq!(
        llc.starts(&["-a-flag-of-some-fork", "-o", "a.s"]),
        [true; 5]
    );
}

#[test]
fn a_plugin_may_count_on_a_function_never_being_looked_up() {
    let source = "void missing(void); void unused(void) { missing(); }";
    let plugin = compiled("plugin.so", source, &["-shared", "-fPIC", "-Wl,-z,lazy"]);
    let flag = format!("-load={}", plugin.program.display());
    let opt = Fixture::llvm("opt");
    let (status, _, output) = opt.warm(&[&flag, "-S"], SOURCE).unwrap();
    assert_eq!((status, output), opt.cold(&[&flag, "-S"], SOURCE));
}

#[test]
fn tools_are_known_by_their_contents() {
    for name in ["llc", "ptxas", "ld.lld"] {
        let impostor = compiled(name, "int main() { return 0; }", &[]).by_default();
        assert!(!impostor.is_known());
        assert_eq!(impostor.starts(&[]), [false; 5]);
    }
    for tool in [
        "llc",
        "opt",
        "llvm-mc",
        "llvm-link",
        "llvm-extract",
        "llvm-objdump",
    ] {
        assert!(
            Fixture::llvm(tool).by_default().starts(&["--version"])[4],
            "{tool}"
        );
    }
    for tool in ["clang-19", "ld.lld-19"] {
        let fixture = Fixture::new(which::which(tool).unwrap()).by_default();
        assert!(fixture.starts(&["--version"])[4], "{tool}");
    }
    assert!(!Fixture::llvm("lli").is_known());
}

#[test]
fn a_replaced_tool_is_examined_again() {
    let tool = Fixture::new("llc-new");
    symlink(Fixture::llvm("llc").program, &tool.program).unwrap();
    assert!(tool.is_known());
    fs::remove_file(&tool.program).unwrap();
    copy("/bin/sh", &tool.program);
    let_files_age();
    assert!(!tool.is_known());
}

#[test]
fn a_tool_in_steady_use_is_the_same_as_a_cold_one() {
    let opt = Fixture::llvm("opt");
    opt.use_steadily(&["-S", "-O1"]);
    for (args, input) in [
        (["-S", "-passes=instcombine"], SOURCE),
        (["-S", "-passes=instcombine"], "not IR"),
        (["-S", "-no-such-flag"], ""),
        (["-S", "--help-hidden"], ""),
        (["-S", "--version"], ""),
        // This is printed by a destructor.
        (["-S", "-print-debug-counter"], SOURCE),
    ] {
        let (status, _, output) = opt.warm(&args, input).unwrap();
        assert_ne!(output, "");
        assert_eq!((status, output), opt.cold(&args, input), "{args:?}");
    }
}

#[test]
fn a_warm_tool_reports_its_own_crash_with_no_frame_of_ours() {
    let mut llc = Fixture::llvm("llc");
    llc.set("LLVM_DISABLE_SYMBOLIZATION", "1");
    let unselectable = "declare i32 @llvm.amdgcn.workitem.id.x()
        define i32 @f() { %x = call i32 @llvm.amdgcn.workitem.id.x() ret i32 %x }";
    let (status, _, output) = llc.warm(&["-mtriple=nvptx64"], unselectable).unwrap();
    assert_eq!(status, llc.cold(&["-mtriple=nvptx64"], unselectable).0);
    assert!(
        output.contains("Program arguments: tool -mtriple=nvptx64"),
        "{output}"
    );
    assert!(
        output.lines().last().unwrap().contains("__libc_start_main"),
        "{output}"
    );
}

#[test]
fn a_command_that_starts_while_the_server_copies_sees_nothing_of_it() {
    let tool = compiled(
        "llvm-table",
        r#"#include <fcntl.h>
        #include <stdio.h>
        const volatile char *volatile seen;
        static const char table[96 << 20] = {[0] = 1, [20 << 20] = 2, [50 << 20] = 4, [95 << 20] = 8};
        int main(void) {
          int sum = 0, open = 0;
          seen = table;
          for (int at = 0; at < sizeof table; at += 1 << 18) sum += seen[at];
          for (int fd = 3; fd < 64; fd++) open += fcntl(fd, F_GETFD) >= 0;
          printf("%d %d", sum, open);
        }"#,
        &[],
    );
    let (_, cold) = tool.cold(&[], "");
    assert!(cold.starts_with("15 "), "{cold}");
    (0..64).for_each(|_| assert_eq!(tool.warm(&[], "").unwrap().2, cold));
}

#[test]
fn the_copy_of_the_code_is_not_counted_as_a_commands_memory() {
    let llc = Fixture::llvm("llc");
    let peak = || {
        let (status, usage, _) = llc.warm(&["-mtriple=nvptx64"], SOURCE).unwrap();
        assert_eq!(status, Status::Exited(0));
        usage.peak_memory.unwrap()
    };
    let before = peak();
    llc.use_steadily(&["-mtriple=nvptx64"]);
    assert!(
        peak().abs_diff(before) < before / 2,
        "{before} and {}",
        peak()
    );
}

#[test]
fn many_workers_share_a_few_servers_which_end_together() {
    let llc = &Fixture::llvm("llc");
    llc.warm(&["--version"], "").unwrap();
    let all_started = &Barrier::new(30);
    let start = || {
        let started = llc.start(&["--version"], "");
        all_started.wait();
        let (child, _) = started.unwrap();
        let server = Stat::of(child.pid()).unwrap().parent().unwrap();
        assert_eq!(child.wait().unwrap().0, Status::Exited(0));
        server
    };
    let servers: BTreeSet<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..30).map(|_| scope.spawn(start)).collect();
        workers.into_iter().map(|it| it.join().unwrap()).collect()
    });
    assert!((2..=8).contains(&servers.len()), "{servers:?}");
    llc.pool.shut_down();
    servers.into_iter().for_each(await_end);
}
