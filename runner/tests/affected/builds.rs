//! How builds are compared: what only object files show, and what is said when they are not there.

use super::{build, edit, expect, link};
use crate::sandbox::Sandbox;

/// `a.test` calls `first` and `b.test` calls `second`. Each passes if it gets zero.
const MAIN: &str = "int first(int), second(int);
int main(int count, char **words) { return (words[1][0] == 'a' ? first : second)(count); }";

const PLAIN: &str = "int first(int n) { return n - 2; }\nint second(int n) { return n / 3; }";

const BOTH: [&str; 2] = ["PASS a.test", "PASS b.test"];

fn suite_with(files: &[(&str, &str)]) -> Sandbox {
    let tests = [("a.test", "RUN: tool a"), ("b.test", "RUN: tool b")];
    Sandbox::suite(&[&tests, &[("main.c", MAIN)][..], files].concat())
}

#[test]
fn an_edit_reaches_only_the_test_that_uses_it() {
    let by_letter = "static const long score[26] = {0, 3}, bonus[300] = {1, 2};
        int second(int n) { return bonus[n] + score[n] * 0; }
        int first(int n) {
          long sum = 0;
          for (volatile int letter = 'a'; letter < 'a' + n - 1; letter++) sum += score[(long)letter - 'a'];
          return sum;
        }";
    let distances = r#"__attribute__((noinline)) const char *key(int n) {
          switch (n) { case 0: return "up"; case 1: return "\b"; case 2: return "finish"; case 3: return "home"; }
          return 0;
        }
        int first(int n) { return key(n)[0] != 'f'; }
        int second(int n) { const char *volatile text = "home"; return text[n] != 'm'; }"#;
    let names = r#"const char *volatile middle;
        int first(int n) { return "load\0store\0rotate"[n + 9] != 'r'; }
        int second(int n) { return 0; }
        void other(void) { middle = "load\0store\0rotate" + 5; }"#;
    let constants = r#"int first(int n) { return n * 1.25 != 2.5; }
        int second(int n) { return n * 3.25 != 6.5; }"#;
    // The second function only moves, and its table of jumps with it.
    let cases = "__attribute__((cold, noinline)) int rare(int n) { return n * n; }
        int first(int n) { return n - 2; }
        int second(int n) {
          switch (n) {
          case 0: return rare(n) + rare(7); case 2: return 0; case 4: return n * first(1);
          case 5: return first(n) / 3; case 7: return first(n) % 5; default: __builtin_unreachable();
          }
        }";
    let identity = "static const char one = 0, other = 0; const char *volatile chosen = &one;
        int first(int n) { return chosen != &one; }
        int second(int n) { const char *volatile kept = &other; return *kept; }";
    for (compiler, flags, source, old, new) in [
        ("gcc -O2", "", by_letter, "{0, 3}", "{1, 3}"),
        (
            "clang-19 -O2",
            "-fuse-ld=lld",
            distances,
            "finish",
            "ending",
        ),
        ("gcc -O2", "-fuse-ld=gold", names, "rotate\"[", "notate\"["),
        ("gcc -O2", "-fuse-ld=mold", constants, "1.25", "1.75"),
        (
            "gcc -O2 -fno-inline",
            "",
            cases,
            "n - 2",
            "n * n * n / 5 + n % 7",
        ),
        ("gcc -O1", "", identity, "!= &one", "!= &other"),
        ("gcc -O2 -fno-pie", "-no-pie", PLAIN, "n - 2", "n - 1"),
        ("gcc -O2 -mcmodel=large", "", PLAIN, "n - 2", "n - 1"),
    ] {
        let suite = suite_with(&[("part.c", source)]);
        let make = || link(&suite, compiler, "tool", &format!("main.c part.c {flags}"));
        make();
        expect(&suite, &BOTH);
        edit(&suite, "part.c", old, new);
        make();
        expect(&suite, &["FAIL a.test"]).prints("CHECK: 1 enter {{first|key}}");
    }
}

#[test]
fn the_line_of_an_assertion_counts_only_where_it_fails() {
    let source = r#"#include <assert.h>
        // Here.
        template <class F> void call(F get) { assert(get() > 0); }
        extern "C" int first(int n) { assert(n > 2); return 0; }
        extern "C" int second(int n) { assert(n > 1); call([n] { return n; }); return 0; }"#;
    for compiler in ["g++ -O2", "clang++-19 -O0"] {
        let main = MAIN.replace(
            "int first(int), second(int);",
            "extern \"C\" int first(int), second(int);",
        );
        let suite = suite_with(&[("part.cpp", source), ("main.cpp", &main)]);
        suite.write(
            "a.test",
            "RUN: not --crash tool a 2>&1 | FileCheck %s\nCHECK: part.cpp:4:",
        );
        link(&suite, compiler, "tool", "main.cpp part.cpp");
        expect(&suite, &BOTH);
        edit(&suite, "part.cpp", "// Here.", "\n");
        link(&suite, compiler, "tool", "main.cpp part.cpp");
        expect(&suite, &["FAIL a.test"]).prints("CHECK: 1 fail an assertion in first");
    }
}

#[test]
fn a_new_call_in_a_library_reaches_only_its_own_test() {
    let shared = "template <class T> __attribute__((noipa)) T square(T x) { return x * x; }
        template <class T> __attribute__((noipa)) T triple(T x) { return x * 3; }";
    let library = format!(
        "{shared} extern \"C\" void exit(int), abort(); void stop() {{ abort(); }}
         thread_local int stride = 6;
         int first(int n) {{ return n - 2; }} int second(int n) {{ return triple(n) - stride++; }}"
    );
    let main = format!("{shared} int own(int n) {{ return square(n) + triple(n); }} {MAIN}");
    let suite = suite_with(&[
        ("library.cpp", &library),
        ("main.cpp", &main),
        ("versions", "V1 { *; };"),
    ]);
    let words = "-shared library.cpp -Wl,-soname,library.so,--version-script=versions";
    let make_library = || link(&suite, "g++ -O2 -fPIC", "library.so", words);
    make_library();
    link(
        &suite,
        "g++ -O2",
        "tool",
        "main.cpp -rdynamic bin/library.so",
    );
    expect(&suite, &BOTH);
    edit(
        &suite,
        "library.cpp",
        "return n - 2;",
        "exit(square(n) - 4);",
    );
    make_library();
    expect(&suite, &["PASS a.test"]);
    edit(&suite, "library.cpp", "stride = 6", "stride = 7");
    make_library();
    expect(&suite, &["FAIL b.test"]);
    suite.write("versions", "V2 { *; };");
    make_library();
    expect(&suite, &["FAIL a.test", "FAIL b.test"])
        .prints("CHECK: change in its linker input {{.*}}versions");
}

#[test]
fn an_unchanged_member_that_an_edit_pulls_in_counts() {
    let member = "void _exit(int); int pulled(void) { return 0; }
        __attribute__((constructor)) static void start(void) { _exit(1); }";
    let suite = suite_with(&[
        ("part.c", &format!("int pulled(void); {PLAIN} // End")),
        ("member.c", member),
    ]);
    build(&suite, "gcc -c member.c && ar rcs libmember.a member.o");
    link(&suite, "gcc", "tool", "main.c part.c -L. -lmember");
    expect(&suite, &BOTH);
    edit(
        &suite,
        "part.c",
        "// End",
        "int unused(void) { return pulled(); }",
    );
    link(&suite, "gcc", "tool", "main.c part.c -L. -lmember");
    expect(&suite, &["FAIL a.test", "FAIL b.test"])
        .prints("CHECK: 2 use bin/tool, which has a change in its constructors");
}

#[test]
fn copies_that_name_one_function_in_two_ways_are_alike() {
    let table = |name| format!("__attribute__((weak)) int (*table[])(int) = {{{name}}};");
    let own = "static int own(int) __attribute__((alias(\"second\")));";
    let start = "void *kept; __attribute__((constructor)) void start(void) { kept = table; }";
    let suite = suite_with(&[
        ("part.c", &format!("{PLAIN} {own} {}", table("own"))),
        (
            "other.c",
            &format!("int second(int); {} {start}", table("second")),
        ),
    ]);
    link(&suite, "gcc -O2", "tool", "main.c part.c other.c");
    expect(&suite, &BOTH);
    edit(&suite, "part.c", "n / 3", "n / 2");
    link(&suite, "gcc -O2", "tool", "main.c part.c other.c");
    expect(&suite, &["FAIL b.test"]);
}

#[test]
fn the_revision_of_the_source_is_named() {
    let stamp = format!(
        "char stamp[] = \"19.1.7{}\"; char *volatile maker;",
        "1a".repeat(20)
    );
    let start = "__attribute__((constructor)) void start(void) { maker = stamp; }";
    let suite = suite_with(&[("part.c", &format!("{PLAIN} {stamp} {start}"))]);
    link(&suite, "gcc -O2", "tool", "main.c part.c");
    expect(&suite, &BOTH);
    edit(&suite, "part.c", "1a\"", "2b\"");
    link(&suite, "gcc -O2", "tool", "main.c part.c");
    expect(&suite, &BOTH).prints("CHECK: 2 enter start, {{.*}} LLVM_APPEND_VC_REV=OFF");
}

#[test]
fn cmake_builds_with_either_generator() {
    let project = "cmake_minimum_required(VERSION 3.20)\nproject(P C)
        set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/bin)
        add_compile_options(-ffunction-sections)\nadd_subdirectory(sub)";
    let targets = "add_library(part ../part.c)\nadd_executable(tool ../main.c)\ntarget_link_libraries(tool part)";
    for flags in [
        "-G 'Unix Makefiles'",
        "-G Ninja -DBUILD_SHARED_LIBS=ON",
        "-G Ninja -DCMAKE_NINJA_FORCE_RESPONSE_FILE=ON",
    ] {
        let suite = suite_with(&[
            ("part.c", PLAIN),
            ("CMakeLists.txt", project),
            ("sub/CMakeLists.txt", targets),
        ]);
        build(&suite, &format!("cmake {flags} . && cmake --build ."));
        expect(&suite, &BOTH);
        edit(&suite, "part.c", "n - 2", "n - 1");
        build(&suite, "cmake --build .");
        expect(&suite, &["FAIL a.test"]).prints("CHECK: 1 enter first");
    }
}

#[test]
fn what_is_not_explained_counts_as_a_whole_and_says_why() {
    let stale = "sed 's/n - 2/n * 2/' part.c | gcc -x c -c - -o objects/part.c.o";
    for (compiler, afterwards, why) in [
        ("gcc", "strip bin/tool", "it has no symbol table"),
        ("gcc", "rm .ninja_log", "no Ninja or CMake build"),
        ("gcc", "rm objects/main.c.o", "objects/main.c.o is gone"),
        (
            "gcc",
            "touch -d tomorrow objects/main.c.o",
            "objects/main.c.o is newer",
        ),
        (
            "gcc",
            &format!("{stale} && touch bin/tool"),
            "none of its object files has first",
        ),
        ("gcc -flto", "true", "objects/main.c.o is bitcode"),
        (
            "clang-19 -flto -fuse-ld=lld",
            "true",
            "objects/main.c.o is bitcode",
        ),
        ("gcc -Wl,--wrap=other", "true", "it was linked with --wrap"),
        ("gcc -Wl,--defsym=n=5", "true", "linked with --defsym"),
        ("gcc -Wl,symbol.ld", "true", "symbol.ld places sections or"),
        ("gcc -Wl,-T,order.ld", "true", "order.ld places sections or"),
        (
            "gcc -Lld -Wl,-T,far.ld",
            "true",
            "far.ld places sections or",
        ),
    ] {
        let order = "SECTIONS { .table : { *(SORT(.rodata.entry*)) } } INSERT AFTER .rodata;";
        let suite = suite_with(&[
            ("part.c", PLAIN),
            ("symbol.ld", "PROVIDE_HIDDEN(entry = first);"),
            ("order.ld", order),
            ("ld/far.ld", order),
        ]);
        link(&suite, compiler, "tool", "main.c part.c");
        expect(&suite, &BOTH);
        edit(&suite, "part.c", "n / 3", "n / 3 - (n == 7)");
        link(&suite, compiler, "tool", "main.c part.c");
        build(&suite, afterwards);
        let reason = "CHECK: 2 use bin/tool, which has changed and counts as a whole:";
        expect(&suite, &BOTH).prints(&format!("{reason} {{{{.*}}}}{why}"));
        expect(&suite, &[]);
    }
}

#[test]
fn a_change_that_no_input_explains_counts() {
    let suite = suite_with(&[("part.c", PLAIN)]);
    link(&suite, "gcc", "tool", "main.c part.c");
    expect(&suite, &BOTH);
    build(&suite, "echo >> bin/tool");
    expect(&suite, &BOTH).prints("CHECK: none of the files that it is linked from has changed");
    link(&suite, "gcc", "tool", "main.c part.c -Wl,-z,now");
    expect(&suite, &BOTH).prints("CHECK: a change in its link command");
    link(&suite, "gcc", "tool", "main.c part.c -static");
    expect(&suite, &BOTH);
    expect(&suite, &BOTH).prints("CHECK: cannot be traced");
}

#[test]
fn constructors_without_symbols_are_not_said_to_have_changed() {
    let suite = suite_with(&[("part.c", PLAIN)]);
    link(&suite, "gcc", "tool", "main.c part.c -Wl,-x");
    expect(&suite, &BOTH);
    edit(&suite, "part.c", "n / 3", "n / 3 - (n == 7)");
    link(&suite, "gcc", "tool", "main.c part.c -Wl,-x");
    expect(&suite, &BOTH)
        .prints("CHECK: constructors that its symbols and object files do not explain");
}
