//! A warm command's memory moves as a cold one's does, and it runs all the code that a cold one does.

use std::collections::BTreeSet;

use super::Fixture;
use super::constructors::compiled;
use crate::{ColdReason, Status};

/// Its constructor leaves free blocks of many sizes, and a hole among the mappings.
const PRINTS_ADDRESSES: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static void *map(size_t size) { return mmap(0, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
static void *volatile blocks[4000];

__attribute__((constructor)) static void leave_holes(void) {
  for (int i = 0; i < 4000; i++) blocks[i] = malloc(8 + i % 200 * 9);
  for (int i = 0; i < 4000; i += 2) free(blocks[i]);
  void *hole = map(4 << 20);
  map(4 << 20);
  munmap(hole, 4 << 20);
}

int main(int count, char **args) {
  void *places[] = {main, &count, args[0], malloc(8), malloc(48), malloc(1000), malloc(1500),
                    malloc(1 << 20), map(4096)};
  for (int i = 0; i < sizeof places / sizeof *places; i++) printf("%p ", places[i]);
}
"#;

const PLACES: [&str; 9] = [
    "code",
    "the stack",
    "an argument",
    "8 bytes",
    "48 bytes",
    "1,000 bytes",
    "1,500 bytes",
    "a large block",
    "a mapping",
];

fn address_printer() -> Fixture {
    compiled("llvm-probe", PRINTS_ADDRESSES, &["-fPIE", "-pie"])
}

/// The address of each of the [`PLACES`] in one command, if it ran warm.
fn addresses(tool: &Fixture) -> Option<Vec<String>> {
    let (_, _, output) = tool.warm(&[], "")?;
    Some(output.split_whitespace().map(str::to_owned).collect())
}

#[test]
fn the_stack_and_every_kind_of_block_move_from_command_to_command() {
    let tool = address_printer();
    let runs = [(); 20].map(|()| addresses(&tool).expect("it runs warm"));
    let different = |place: usize| BTreeSet::from_iter(runs.iter().map(|it| &it[place])).len();
    assert_eq!(different(0), 1, "all are children of one server");
    for (place, name) in PLACES.iter().enumerate().skip(1) {
        // The heap has 65,536 places, so two commands do meet now and then.
        assert!(different(place) >= 18, "{name} does not move: {runs:?}");
    }
}

#[test]
fn commands_whose_outputs_may_be_compared_differ_in_their_code_too() {
    let mut tool = address_printer();
    let mut most_warm = 0;
    for _ in 0..8 {
        tool.script = Some(Default::default());
        let warm = Vec::from_iter((0..3).filter_map(|_| addresses(&tool)));
        let code = BTreeSet::from_iter(warm.iter().map(|it| &it[0]));
        assert_eq!(code.len(), warm.len());
        most_warm = most_warm.max(warm.len());
    }
    assert_eq!(most_warm, 3, "further servers start as tests need them");
}

#[test]
fn a_long_run_moves_the_code_as_well() {
    let tool = address_printer();
    let code = || addresses(&tool).expect("it runs warm").remove(0);
    let first = code();
    assert!((0..20_000).any(|_| code() != first));
}

#[test]
fn the_stack_ends_where_a_cold_one_does() {
    let source = r#"
        #include <stdlib.h>
        #include <sys/resource.h>
        static int descend(long left) { volatile char room[4096]; return left ? descend(left - 1) + room[0] * 0 : 0; }
        int main(int count, char **args) {
          struct rlimit limit;
          getrlimit(RLIMIT_STACK, &limit);
          limit.rlim_cur = 16 << 20;
          return setrlimit(RLIMIT_STACK, &limit) || descend(atol(args[1]) * 256);
        }"#;
    let tool = compiled("llvm-probe", source, &[]);
    let status = |mebibytes| tool.warm(&[mebibytes], "").expect("it runs warm").0;
    assert_eq!(status("15"), Status::Exited(0));
    assert_eq!(status("17"), Status::Signalled(libc::SIGSEGV));
}

#[test]
fn glibc_knows_the_new_stack_and_it_is_executable_if_the_program_asks() {
    let source = r#"
        #define _GNU_SOURCE
        #include <pthread.h>
        static int call(int (*function)(void)) { return function(); }
        int main(void) {
          pthread_attr_t attributes;
          char *start, here;
          size_t size;
          pthread_getattr_np(pthread_self(), &attributes);
          pthread_attr_getstack(&attributes, (void **)&start, &size);
          int is_outside(void) { return &here < start || &here >= start + size; }
          return call(is_outside);
        }"#;
    let tool = compiled("llvm-probe", source, &["-Wl,-z,execstack"]);
    assert_eq!(
        tool.warm(&[], "").expect("it runs warm").0,
        Status::Exited(0)
    );
}

#[test]
fn a_use_of_a_large_block_that_was_freed_crashes() {
    let source = "
        #include <stdlib.h>
        int main(int count, char **args) {
          size_t size = atoi(args[1]);
          char *block = malloc(size);
          free(block);
          return *(volatile char *)&block[size / 2] * 0;
        }";
    let tool = compiled("llvm-probe", source, &[]);
    let status = |size| tool.warm(&[size], "").expect("it runs warm").0;
    assert_eq!(status("1024"), Status::Exited(0));
    assert_eq!(status("200000"), Status::Signalled(libc::SIGSEGV));
}

#[test]
fn constructors_and_destructors_each_run_once() {
    let source = r#"
        #include <stdio.h>
        #include <stdlib.h>
        static int constructed;
        static void registered(void) { puts("registered"); }
        __attribute__((constructor)) static void first(void) { constructed++; atexit(registered); }
        __attribute__((destructor)) static void last(void) { puts("destructor"); }
        int main(void) { printf("%d\n", constructed); return 7; }"#;
    let tool = compiled("llvm-probe", source, &[]);
    let (status, _, output) = tool.warm(&[], "").expect("it runs warm");
    assert_eq!(output, "1\nregistered\ndestructor\n");
    assert_eq!((status, output), tool.cold(&[], ""));
}

#[test]
fn the_tool_calls_the_c_library_itself() {
    let source = r#"
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        int main(int count, char **args) {
          Dl_info found;
          while (*++args && dladdr(dlsym(RTLD_DEFAULT, *args), &found)) puts(found.dli_fname);
        }"#;
    let tool = compiled("llvm-probe", source, &["-ldl"]);
    let names = [
        "malloc",
        "free",
        "aligned_alloc",
        "__cxa_atexit",
        "sigaction",
    ];
    let (_, _, output) = tool.warm(&names, "").expect("it runs warm");
    assert_eq!(output.matches("/libc.so").count(), names.len(), "{output}");
}

#[test]
fn a_tool_with_its_own_allocator_goes_cold() {
    let source = "static char room[1 << 20], *next = room;
        void *malloc(unsigned long size) { return (next += size + 16 & -16) - (size + 16 & -16); }
        void free(void *block) {}
        int main() {}";
    let tool = compiled("llvm-probe", source, &[]);
    assert_eq!(tool.cold_reason(), Some(ColdReason::OwnAllocator));
}
