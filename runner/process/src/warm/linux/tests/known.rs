//! Which tools are known, and that they behave the same from a tuned server.

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::Barrier;
use std::thread;

use super::constructors::compiled;
use super::{Fixture, Reach, await_end, copy, eventually, let_files_age};
use crate::Status;
use crate::procfs::Stat;
use crate::warm::Known;

const SOURCE: &str = "define i32 @f(i32 %x) {\n  %y = mul i32 %x, 7\n  ret i32 %y\n}\n";

impl Fixture {
    fn by_default(self) -> Self {
        let reach = Reach::Known;
        Self { reach, ..self }
    }

    fn identity(&self) -> Option<Known> {
        self.pool.identify(&self.program)
    }

    /// Which of five equal commands start warm.
    fn starts(&self, args: &[&str]) -> [bool; 5] {
        [(); 5].map(|()| self.start(args, "").is_some())
    }

    /// A primed server has the handlers that LLVM installs at the start of `main`.
    fn is_primed_for(&self, args: &[&str]) -> bool {
        let (child, _) = self.start(args, "").unwrap();
        let server = Stat::of(child.pid()).unwrap().parent().unwrap();
        let caught_signals = Stat::of(server).unwrap().field(34).unwrap();
        caught_signals & 1 << (libc::SIGABRT - 1) != 0
    }

    /// Runs this command until the tool's code has been copied, and a server is primed.
    fn prime(&self, args: &[&str]) {
        (0..32).for_each(|_| drop(self.warm(args, "").unwrap()));
        eventually(|| self.is_primed_for(args).then_some(()));
    }
}

#[test]
fn a_known_tool_gets_a_server_from_its_fourth_command() {
    let llc = Fixture::llvm("llc").by_default();
    assert_eq!(llc.starts(&[]), [false, false, false, true, true]);
    for plugin in ["-load", "--load=a.so", "-load-pass-plugin=a.so"] {
        assert_eq!(llc.starts(&[plugin]), [false; 5], "{plugin}");
    }
    assert_eq!(llc.starts(&["load", "-load-store-opt"]), [true; 5]);
}

#[test]
fn clang_is_known_only_as_a_compiler() {
    let clang = Fixture::new(which::which("clang-19").unwrap()).by_default();
    assert_eq!(clang.starts(&["--version"]), [false; 5]);
    assert!(clang.starts(&["-cc1", "-version"])[4]);
}

#[test]
fn a_name_alone_makes_no_tool_known() {
    for name in ["llc", "ptxas"] {
        let impostor = compiled(name, "int main() { return 0; }", &[]).by_default();
        assert_eq!(impostor.identity(), None);
        assert_eq!(impostor.starts(&[]), [false; 5]);
    }
    for tool in ["llc", "opt", "llvm-mc", "llvm-objdump"] {
        assert_eq!(Fixture::llvm(tool).identity(), Some(Known::Llvm), "{tool}");
    }
    assert_eq!(Fixture::llvm("lli").identity(), None);
}

#[test]
fn a_replaced_tool_is_examined_again() {
    let tool = Fixture::new("llc-new");
    symlink(Fixture::llvm("llc").program, &tool.program).unwrap();
    assert_eq!(tool.identity(), Some(Known::Llvm));
    fs::remove_file(&tool.program).unwrap();
    copy("/bin/sh", &tool.program);
    let_files_age();
    assert_eq!(tool.identity(), None);
}

#[test]
fn a_primed_tool_is_the_same_as_a_cold_one() {
    let opt = Fixture::llvm("opt");
    opt.prime(&["-S", "-O1"]);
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
fn a_primed_tool_reports_its_own_crash() {
    let mut llc = Fixture::llvm("llc");
    llc.set("LLVM_DISABLE_SYMBOLIZATION", "1");
    llc.prime(&["-O1", "--version"]);
    // It waits for a writer, and the test for it to open the file.
    let fifo = llc.folder.path().join("fifo");
    rustix::fs::mkfifoat(rustix::fs::CWD, &fifo, 0o600.into()).unwrap();
    let (child, output) = llc.start(&["-O1", "fifo"], "").unwrap();
    let _writer = fs::File::create(fifo).unwrap();
    crate::family::send(child.pid(), libc::SIGSEGV);
    drop(_writer);
    child.wait().unwrap();
    assert!(super::text_of(output).contains("Program arguments: tool -O1 fifo"));
}

#[test]
fn a_tool_that_does_not_look_at_its_arguments_first_is_not_primed() {
    // With none but its name, llc goes straight on to read its input.
    let llc = Fixture::llvm("llc");
    llc.prime(&["--version"]);
    assert!((0..5).all(|_| !llc.is_primed_for(&[])));
    let (status, _, output) = llc.warm(&[], SOURCE).unwrap();
    assert_eq!((status, output), llc.cold(&[], SOURCE));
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
    llc.prime(&["-mtriple=nvptx64"]);
    assert!(peak() < 2 * before);
}

#[test]
fn many_workers_share_a_few_servers_which_end_together() {
    let llc = &Fixture::llvm("llc");
    let all_started = &Barrier::new(40);
    let start = |worker: usize| {
        let args = vec!["--version"; 1 + worker % 4];
        let started = llc.start(&args, "");
        all_started.wait();
        let (child, _) = started.unwrap();
        let server = Stat::of(child.pid()).unwrap().parent().unwrap();
        assert_eq!(child.wait().unwrap().0, Status::Exited(0));
        server
    };
    let servers: std::collections::BTreeSet<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..40).map(|it| scope.spawn(move || start(it))).collect();
        workers.into_iter().map(|it| it.join().unwrap()).collect()
    });
    assert!((2..=12).contains(&servers.len()), "{servers:?}");
    llc.pool.shut_down();
    servers.into_iter().for_each(await_end);
}
