//! Edits that change what the linker or the loader does, and no function that the test enters.

use super::{build, expect, link};
use crate::sandbox::Sandbox;

/// Makes each output from its words, first with `EDITED` as 0 and then as 1. The tool must then fail.
#[track_caller]
fn fails_once_edited(files: &[(&str, &str)], outputs: &[(&str, &str)], afterwards: &str) {
    let suite = Sandbox::suite(&[("a.test", "RUN: tool")]);
    for (edited, result) in [("0", "PASS a.test"), ("1", "FAIL a.test")] {
        for (name, text) in files {
            suite.write(name, text.replace("EDITED", edited));
        }
        build(&suite, "rm -rf objects");
        for (output, words) in outputs {
            link(&suite, "gcc -O1 -fPIC", output, words);
        }
        build(&suite, afterwards);
        let ran = expect(&suite, &[result]);
        assert!(!ran.stdout.contains("as a whole"), "{}", ran.stdout);
    }
}

const TOOL: (&str, &str) = ("tool", "main.c");
const PLUGIN: (&str, &str) = ("plugin.so", "-shared plugin.c");
const LOADER: (&str, &str) = (
    "main.c",
    "#include <dlfcn.h>\nint main(void) { return !dlopen(\"plugin.so\", RTLD_LAZY); }",
);

#[test]
fn a_missing_import_that_stops_being_weak_or_lazy() {
    for plugin in [
        "#if !EDITED\n__attribute__((weak))\n#endif\nextern int gone; int get(void) { return gone; }",
        "long gone(void); long get(void) { return EDITED ? (long)gone : gone(); }",
    ] {
        fails_once_edited(&[LOADER, ("plugin.c", plugin)], &[PLUGIN, TOOL], "true");
    }
}

#[test]
fn functions_that_stop_sharing_an_address() {
    let main = "int one(int), other(int); int (*volatile chosen)(int) = one;
        int main(void) { return chosen != other; }";
    let alias = "int one(int n) { return n * 77 + 1; }
        #if EDITED\nint other(int n) { return n * 77 + 2; }
        #else\nint other(int) __attribute__((alias(\"one\")));\n#endif";
    let folded =
        "int one(int n) { return n * 77 + 1; } int other(int n) { return n * 77 + 1 + EDITED; }";
    let library = ("part.so", "-shared part.c -Wl,-soname,part.so");
    for (part, outputs) in [
        (alias, &[("tool", "main.c part.c")][..]),
        (
            folded,
            &[("tool", "main.c part.c -fuse-ld=gold -Wl,--icf=all")],
        ),
        (alias, &[library, ("tool", "main.c bin/part.so")]),
    ] {
        fails_once_edited(&[("main.c", main), ("part.c", part)], outputs, "true");
    }
}

#[test]
fn a_table_between_two_markers() {
    let main = "extern const int first[], last[];
        int main(void) { int n = 0; for (const int *it = first; it < last; it++) n = *it ? *it : n; return n != 5; }";
    let entry = |text| format!("__attribute__((used, section(\"table\"))) const int {text};");
    let unnamed = r#"asm(".pushsection table, \"a\"; .long 5 + EDITED; .popsection");"#;
    for (size, middle) in [
        (1, entry("entry = 5 + EDITED")),
        (0, entry("entry = 5 + EDITED")),
        // GCC puts the last variable first.
        (
            1,
            format!(
                "#if EDITED\n{}\n#endif\n{}\n#if !EDITED\n{0}\n#endif",
                entry("a = 4"),
                entry("b = 5")
            ),
        ),
        (1, unnamed.into()),
    ] {
        let [first, last] = ["first", "last"].map(|it| {
            format!("__attribute__((section(\"table\"))) const int {it}[{size}] = {{}};")
        });
        let files = [
            ("main.c", main),
            ("a.c", &first),
            ("b.c", &middle),
            ("c.c", &last),
        ];
        fails_once_edited(&files, &[("tool", "main.c a.c b.c c.c")], "true");
    }
}

#[test]
fn a_table_with_no_section_of_its_own() {
    let main = "extern const int first[], last[];
        int main(void) { int n = 0; for (const int *it = first; it < last; it++) n += *it; return n != 5; }";
    let section = |name| format!("__attribute__((section(\"{name}\")))");
    for ([before, place, after], size) in [
        ([".rodata.table"; 3].map(section), 1),
        ([".rodata.first"; 3].map(section), 1),
        (["table.a", "table.m", "table.z"].map(section), 1),
        ([String::new(), section(".rodata.table"), String::new()], 1),
        (Default::default(), 0),
    ] {
        let [first, last] = [(before, "first"), (after, "last")]
            .map(|(place, name)| format!("{place} const int {name}[{size}] = {{}};"));
        let entry = format!("{place} const int entry = 5 + EDITED;");
        let files = [
            ("main.c", main),
            ("a.c", &first),
            ("b.c", &entry),
            ("c.c", &last),
        ];
        let words = "main.c a.c b.c c.c -Wl,--no-gc-sections";
        fails_once_edited(&files, &[("tool", words)], "true");
    }
}

#[test]
fn what_a_program_measures_or_reads_of_itself() {
    let in_section = "__attribute__((section(\"hot\")))";
    let note = "__attribute__((used, aligned(4), section(\".note.abi\")))";
    for (main, part) in [
        (
            "extern char first[], last[]; int main(void) { return labs(last - first) > 16; }",
            format!(
                "volatile int v; {in_section} void first(void) {{}}
                #if EDITED\n{in_section} void added(void) {{ v = 1; v = 2; v = 3; }}\n#endif
                {in_section} void last(void) {{}}"
            ),
        ),
        (
            "extern char __bss_start[], _end[]; int main(void) { return _end - __bss_start > 4096; }",
            "char pool[16 + EDITED * 8192];".into(),
        ),
        (
            "int see(struct dl_phdr_info *file, size_t size, void *data) {
              for (const ElfW(Phdr) *it = file->dlpi_phdr; it < file->dlpi_phdr + file->dlpi_phnum; it++)
                if (it->p_type == PT_NOTE && memmem((char *)file->dlpi_addr + it->p_vaddr, it->p_memsz, \"AB1\", 3)) return 1;
              return 0;
            }
            int main(void) { return dl_iterate_phdr(see, 0); }",
            format!("{note} static const struct {{ int sizes[3]; char name[4]; }} note = {{{{4, 0, 1}}, \"ABEDITED\"}};"),
        ),
    ] {
        let main = format!("#define _GNU_SOURCE\n#include <link.h>\n#include <stdlib.h>\n#include <string.h>\n{main}");
        let files = [("main.c", &*main), ("part.c", &part)];
        let words = "main.c part.c -Wl,--no-gc-sections";
        fails_once_edited(&files, &[("tool", words)], "true");
    }
}

#[test]
fn an_export_that_an_installed_tool_looks_up() {
    let program = "@table = external global i32
        define i32 @main() {\n %value = load i32, ptr @table\n ret i32 %value\n}";
    let suite = Sandbox::suite(&[
        (
            "a.test",
            "RUN: lli --dlopen=%S/bin/runtime.so %S/program.ir",
        ),
        ("program.ir", program),
    ]);
    for (value, result) in [(0, "PASS a.test"), (1, "FAIL a.test")] {
        suite.write("runtime.c", format!("int table[] = {{{value}, 7}};"));
        link(&suite, "gcc -fPIC", "runtime.so", "-shared runtime.c");
        expect(&suite, &[result]);
    }
}

#[test]
fn a_name_of_the_linker_whose_symbol_is_gone() {
    let files = [
        (
            "main.c",
            "extern const int __start_table[]; int main(void) { return *__start_table != 5; }",
        ),
        (
            "part.c",
            "__attribute__((section(\"table\"))) const int entry = 5 + EDITED;",
        ),
    ];
    let outputs = [("tool", "main.c part.c")];
    fails_once_edited(&files, &outputs, "objcopy -N __start_table bin/tool");
}

const HIDDEN_ONCE_EDITED: &str = "#include <dlfcn.h>\n#include <unistd.h>
    #if EDITED\n__attribute__((visibility(\"hidden\")))\n#endif
    int api(int n) { return n * 77 + 1; }";

#[test]
fn an_import_that_only_another_process_meets() {
    let main = format!(
        r#"{HIDDEN_ONCE_EDITED} int main(void) {{ return !dlopen("plugin.so", RTLD_NOW) || execlp("other", "other", NULL); }}"#
    );
    let files = [
        ("main.c", &*main),
        (
            "other.c",
            "int api(int n) { return n * 77 + 1; } int main(void) { return 0; }",
        ),
        (
            "plugin.c",
            "int api(int); int get(int n) { return api(n) + 1; }",
        ),
    ];
    let outputs = [
        PLUGIN,
        ("other", "other.c -rdynamic"),
        ("tool", "main.c -rdynamic"),
    ];
    fails_once_edited(&files, &outputs, "true");
}

#[test]
fn an_export_that_is_found_by_its_address() {
    let main = format!(
        "#define _GNU_SOURCE\n{HIDDEN_ONCE_EDITED} int main(void) {{ Dl_info it; dladdr(api, &it); return !it.dli_sname; }}"
    );
    fails_once_edited(
        &[("main.c", &main)],
        &[("tool", "main.c -rdynamic")],
        "true",
    );
}

#[test]
fn an_export_with_the_name_of_a_marker() {
    let main = r#"#include <dlfcn.h>
        int main(void) { return *(int *)dlsym(dlopen("plugin.so", RTLD_NOW), "end") != 5; }"#;
    let files = [("main.c", main), ("plugin.c", "int end = 5 + EDITED;")];
    fails_once_edited(&files, &[PLUGIN, TOOL], "true");
}

#[test]
fn a_variable_that_stops_being_unique() {
    let main = r#"#include <dlfcn.h>
        int next(char *file) { return ((int (*)(void))dlsym(dlopen(file, RTLD_NOW), "next"))(); }
        int main(void) { next("plugin.so"); return next("other.so") != 2; }"#;
    let plugin = r#"asm(".pushsection .data.count, \"aw\"; .globl count; .type count, @object;"
          ".if !EDITED; .type count, @gnu_unique_object; .endif; .size count, 4; count: .long 0; .popsection");
        extern int count; int next(void) { return ++count; }"#;
    let files = [("main.c", main), ("plugin.c", plugin), ("other.c", plugin)];
    fails_once_edited(
        &files,
        &[PLUGIN, ("other.so", "-shared other.c"), TOOL],
        "true",
    );
}
