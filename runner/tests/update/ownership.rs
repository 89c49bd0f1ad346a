//! A rewrite changes only the text that it owns.

use std::fs;

use super::formats::{damaged, fixtures};
use super::*;

const LLC: &str = "; RUN: llc -mtriple=x86_64 < %s | FileCheck %s\n";

/// The prefix of a line such as `; CHECK-NEXT: ret`.
fn prefix_of(line: &str) -> Option<&str> {
    let (name, _) = line
        .trim_start_matches([' ', ';', '#', '/'])
        .split_once(':')?;
    let name = ["-LABEL", "-NEXT", "-SAME", "-EMPTY"]
        .iter()
        .fold(name, |name, suffix| name.trim_end_matches(suffix));
    let is_name = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '-';
    (name.chars().all(is_name) && !["RUN", "NOTE", "REQUIRES"].contains(&name)).then_some(name)
}

/// A fixture with the marks of a person's editor all over it, and the lines that are that person's.
fn scattered(name: &str, text: &str, random: &mut fastrand::Rng) -> (String, Vec<String>) {
    let extension = name.rsplit('.').next().unwrap();
    let prefixes = Vec::from_iter(text.lines().filter_map(prefix_of));
    let mut test = String::from(if extension.starts_with('c') {
        "\u{feff}"
    } else {
        ""
    });
    let mut human = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let code = line.trim_start();
        let indent = &line[..line.len() - code.len()];
        let marker = match extension {
            "c" | "cpp" | "s" => "//",
            "txt" => "#",
            "mir" if indent.is_empty() => "#",
            _ => ";",
        };
        let is_generated = prefix_of(line).is_some()
            || line.contains(" NOTE: ")
            || [";", ";.", "//", "//."].contains(&code);
        let mut ending = || *random.choice(&["\n", "\n", "\n", "\r\n", " \t\n"]).unwrap();
        let endings = [ending(), ending()];
        if index > 0 && !line.is_empty() && random.u8(..4) == 0 {
            let prefix = random.choice(&prefixes).unwrap();
            // A `-NOT` between two generated checks would hold up their function.
            let mut later = text.lines().skip(index).take_while(|it| *it != "}");
            let is_last = !later.any(|it| prefix_of(it).is_some());
            let added = match random.u8(..6) {
                5 if !is_generated && extension == "ll" && !indent.is_empty() => ";.".to_owned(),
                0 if is_last && !text.contains("generated-funcs") => {
                    format!("{indent}{marker} {prefix}-NOT: never_printed_{index}")
                }
                1 => format!("{indent}{marker} RETIRED-NEXT:    @old = check {index}"),
                2 if !is_generated => String::new(),
                3 => format!("{indent}{marker}{marker}\tVoilà,  twice  spaced @{index} [[here]]"),
                _ => format!("{indent}{marker} A remark, number {index}."),
            };
            human.push(added + endings[0]);
            test += human.last().unwrap();
        }
        if is_generated {
            test.extend([line, "\n"]);
            continue;
        }
        // YAML gives indentation a meaning, and llvm-mc's errors name columns.
        let indent = match extension == "ll" && !indent.is_empty() {
            true => random.choice([" ", "\t", "      ", indent]).unwrap(),
            false => indent,
        };
        let ending = if line.is_empty() || line.ends_with('\\') {
            "\n"
        } else {
            endings[1]
        };
        human.push([indent, code, ending].concat());
        test += human.last().unwrap();
    }
    (test, human)
}

#[test]
fn human_text_in_every_format_is_all_found_again() {
    let sandbox = Sandbox::bare(&[]);
    let config = CLANG_SUITE.replace("'.c'", "'.ll', '.mir', '.s', '.txt', '.c'");
    sandbox.write("litrun.toml", config);
    let mut names = Vec::from_iter(
        fs::read_dir(fixtures())
            .unwrap()
            .map(|it| it.unwrap().file_name()),
    );
    names.sort();
    let mut random = fastrand::Rng::with_seed(19);
    let mut tests = Vec::new();
    for name in names.iter().map(|name| name.to_str().unwrap()) {
        let original = fs::read_to_string(fixtures().join(name)).unwrap();
        let stale = original
            .replace("-NEXT: ", "-NEXT:  stale ")
            .replace("encoding: ", "stale ")
            .replacen("-LABEL: ", "-LABEL: stale ", 1);
        for (copy, text) in [damaged(&original), stale.clone(), stale]
            .iter()
            .enumerate()
        {
            let (test, human) = scattered(name, text, &mut random);
            sandbox.write(&format!("{copy}-{name}"), test);
            tests.push((format!("{copy}-{name}"), human));
        }
    }
    assert!(tests.len() >= 50);
    let ran = sandbox.run(&format!("{} {UPDATE} .", llvm(19)));
    for (name, human) in tests {
        let updated = sandbox.read(&name);
        assert!(
            ran.results().contains(&format!("FIXED {name}")),
            "{name}\n{updated}\n{}",
            ran.stdout
        );
        assert!(
            !updated.contains("stale") && !updated.contains("damaged"),
            "{updated}"
        );
        assert_eq!(updated.starts_with('\u{feff}'), name.contains(".c"));
        let mut lines = updated.split_inclusive('\n');
        for line in human {
            assert!(
                lines.any(|it| it == line),
                "no {line:?} in {name}:\n{updated}"
            );
        }
    }
}

fn divides(checks: &str) -> String {
    format!(
        "{NOTE}/update_llc_test_checks.py\n{LLC}define i32 @f(i32 %a, i32 %b) {{\n\
         ; CHECK-LABEL: f:\n; CHECK:       # %bb.0:\n{checks}  %q = sdiv i32 %a, %b\n  ret i32 %q\n}}\n"
    )
}

#[test]
fn a_hand_written_check_that_fails_is_never_silenced() {
    for checks in [
        "; CHECK-NOT: idivl\n; CHECK:         retq\n",
        "; CHECK-NOT: {{i?div}}\n",
        "; CHECK-DAG: sarl\n",
        "; CHECK-COUNT-2: idivl\n",
        "; CHECK: sarl\n; CHECK-NEXT:    retq\n",
    ] {
        let reason = "line 6: the checks of `f` were left as they are";
        assert_refused(UPDATE, "a.ll", divides(checks), reason);
    }
    let after = divides("; CHECK-NEXT:    stale\n") + "; CHECK: .absent\n";
    assert_refused(
        UPDATE,
        "a.ll",
        after,
        "the check that fails is line 10: `; CHECK: .absent`",
    );
    let test = "// NOTE: Assertions have been autogenerated by utils/update_mc_test_checks.py\n\
                // RUN: llvm-mc -triple=riscv32 %s | FileCheck %s\n\
                addi a0, a1, 0\n// CHECK-NOT: mv\n// CHECK: addi\n";
    assert_refused(
        UPDATE,
        "a.s",
        test,
        "line 4 forbids what `addi a0, a1, 0` now prints",
    );
}

#[test]
fn a_function_with_hand_written_checks_does_not_hold_up_the_others() {
    let by_hand = divides("; CHECK-DAG: cltd\n; CHECK-DAG: idivl\n; CHECK: retq\n");
    let stale = SCALE.replace("{\n", "{\n; CHECK-LABEL: scale:\n; CHECK-NEXT:    stale\n");
    let updated = litrun(UPDATE, "a.ll", by_hand.clone() + &stale)
        .says("note: the checks of `f` were left as they are")
        .fixed();
    assert!(updated.starts_with(&by_hand), "{updated}");
    assert_holds(&updated, &["; CHECK-NEXT:    leal"]);
}

#[test]
fn checks_between_functions_and_text_below_the_unused_prefixes_stay() {
    let after = "declare void @z()\n; CHECK: declare void @z\n";
    let list = ";; NOTE: These prefixes are unused and the list is autogenerated. Do not add tests \
                below this line:\n; SPARE: {{.*}}\n";
    let late = "; A late remark.\n";
    for function in [SCALE.to_owned(), SCALE.replace("}\n", "} ; end\n")] {
        let test = format!(
            "{NOTE}/update_test_checks.py -- Keep it so.\n\
             ; RUN: opt -S < %s | FileCheck %s --check-prefixes=CHECK,SPARE\n{}{after}{list}{late}",
            function.replace("{\n", "{\n; CHECK-LABEL: @stale(\n")
        );
        let updated = litrun(UPDATE, "a.ll", test).fixed();
        assert_holds(
            &updated,
            &["Keep it so.\n", &format!("{after}{late}{list}")],
        );
    }
}

#[test]
fn a_global_that_is_checked_by_hand_is_not_checked_twice() {
    let global = "@g = global i32 0\n; CHECK: @g = global i32 0\n";
    let test = format!(
        "{NOTE}/update_test_checks.py UTC_ARGS: --check-globals\n; RUN: opt -S < %s | FileCheck %s\n{global}{}",
        SCALE.replace("{\n", "{\n; CHECK-LABEL: @stale(\n")
    );
    let updated = litrun(UPDATE, "a.ll", test).fixed();
    assert_holds(&updated, &[&format!("{global}define")]);
}

#[test]
fn other_parts_of_a_split_file_stay() {
    let others =
        format!(";--- twin.ll\n{SCALE};--- gen.py\ndef main():\n    if True:\n        pass  \n");
    let test = format!(
        "; RUN: split-file %s %t\n\
         ; RUN: opt -S < %t/in.ll | FileCheck %s --check-prefixes=CHECK,SPARE\n\
         ;--- in.ll\n{}!0 = !{{}}\n{others}",
        SCALE.replace("%x, 8", "%x, 8, !note !0")
    );
    let generated = litrun(GENERATE, "a.ll", test).fixed();
    assert_holds(&generated, &["; CHECK: [[META0]] = !{}"]);
    assert!(
        generated.ends_with(&format!("; SPARE: {{{{.*}}}}\n{others}")),
        "{generated}"
    );
    assert_eq!(
        litrun(UPDATE, "a.ll", damaged(&generated)).fixed(),
        generated
    );
}

#[test]
fn the_prefixes_of_a_skipped_line_stay() {
    let narrow = "llc -mtriple=i686 < %s | FileCheck %s --check-prefixes=CHECK,NARROW";
    let functions = "define i32 @f(i32 %a) {\n\
                     ; WIDE-LABEL: f:\n; WIDE:       # %bb.0:\n; WIDE-NEXT:    movl %esi, %eax\n; WIDE-NEXT:    retq\n;\n\
                     ; NARROW-LABEL: f:\n; NARROW:       # %bb.0:\n; NARROW-NEXT:    movl 4(%esp), %eax\n\
                     ret i32 %a\n}\n\
                     define void @g() {\n; CHECK-LABEL: g:\n; CHECK:       # %bb.0:\n; CHECK-NEXT:    ret{{[l|q]}}\n\
                     ret void\n}\n";
    for skipped in [
        format!("; RUN: %if narrow %{{ {narrow} %}}"),
        format!("; RUN: %if true %{{ true %}} %else %{{ {narrow} %}}"),
        format!("; DEFINE: %{{narrow}} = {narrow}\n; RUN: %if narrow %{{ %{{narrow}} %}}"),
    ] {
        let test = format!(
            "{NOTE}/update_llc_test_checks.py\n\
             ; RUN: llc -mtriple=x86_64 < %s | FileCheck %s --check-prefixes=CHECK,WIDE\n{skipped}\n{functions}"
        );
        let updated = litrun(UPDATE, "a.ll", &test).fixed();
        assert_eq!(
            updated,
            test.replace("%esi", "%edi").replace("retq\n;\n", "retq\n")
        );
        let shared_is_stale = updated.replace("ret{{[l|q]}}", "stale");
        let reason = "is skipped here, so the checks under CHECK were left as they are";
        assert_refused(UPDATE, "a.ll", shared_is_stale, reason);
    }
}

#[test]
fn a_skipped_check_keeps_its_distance_from_the_line_that_it_means() {
    let test = "// RUN: %clang_cc1 -triple x86_64 -emit-llvm %s -o - | FileCheck %s\n\
                // RUN: %if absent %{ %clang_cc1 -Wall %s 2>&1 | FileCheck %s --check-prefix=WARN %}\n\
                // WARN: :[[@LINE+1]]:{{.*}} unused variable\n\
                void f(void) { int unused; }\n";
    assert_refused(
        GENERATE,
        "a.c",
        test,
        "line 3 is for a RUN line that is skipped here",
    );
    let below = test.replace("+1", "-1");
    let (start, function) = below.split_at(below.find("void f").unwrap());
    let test = start.replace("// WARN", &format!("{function}// WARN"));
    litrun(GENERATE, "a.c", test).fixed();
}

#[test]
fn comments_in_mir_stay_with_every_release() {
    let body = "    ; The copy must survive.\n    %0:gr32 = COPY $edi\n    ; So must this.\n    $eax = COPY %0\n";
    let test = format!(
        "# RUN: llc -mtriple=x86_64 -run-pass=none %s -o - | FileCheck %s\n\
         ---\nname: f\nbody: |\n  bb.0:\n    liveins: $edi\n{body}...\n"
    );
    for major in [19, 22] {
        let generated = litrun_with(major, GENERATE, "a.mir", &test).fixed();
        let uncheck = generated
            .split_inclusive('\n')
            .filter(|it| !it.contains("; CHECK"));
        assert_eq!(String::from_iter(uncheck.skip(1)), test);
    }
}

#[test]
fn what_a_generator_would_drop_is_refused_by_its_line() {
    let test = "// NOTE: Assertions have been autogenerated by utils/update_mc_test_checks.py UTC_ARGS: --unique\n\
                // RUN: llvm-mc -triple=riscv32 %s | FileCheck %s\n\n\
                nop\n\n// The second one matters.\nnop\n";
    let reason = "line 6 is not litrun's to change, and would not stay as it is: `// The second";
    assert_refused(UPDATE, "a.s", test, reason);
}

#[test]
fn an_edit_inside_any_generated_check_is_found_again() {
    let sandbox = Sandbox::bare(&[]);
    let config = CLANG_SUITE.replace("'.c'", "'.ll', '.mir', '.s', '.txt', '.c'");
    sandbox.write("litrun.toml", config);
    let mut random = fastrand::Rng::with_seed(19);
    let mut tests = Vec::new();
    for name in [
        "x86.ll",
        "nvptx.ll",
        "blocks.mir",
        "ir-version-5.ll",
        "analysis.ll",
        "assembler.s",
        "functions.cpp",
    ] {
        let original = fs::read_to_string(fixtures().join(name)).unwrap();
        let lines = Vec::from_iter(original.lines());
        let is_body = |line: &&str| line.contains("-NEXT:") || line.contains("encoding: [");
        let bodies = Vec::from_iter((0..lines.len()).filter(|&it| is_body(&lines[it])));
        let edits = [
            " {{(mine)?}}",
            " [[MINE:r[0-9]+]]",
            " ; the ABI wants it",
            "\n@-NOT: mine",
        ];
        for (copy, edit) in edits.iter().enumerate() {
            let index = *random.choice(&bodies).unwrap();
            let (start, _) = lines[index].split_once(':').unwrap();
            let edited =
                lines[index].to_owned() + &edit.replace('@', start.trim_end_matches("-NEXT"));
            let mut test = lines.clone();
            test[index] = &edited;
            sandbox.write(&format!("{copy}-{name}"), test.join("\n") + "\n");
            tests.push((format!("{copy}-{name}"), edited));
        }
    }
    sandbox.run(&format!("{} {GENERATE} .", llvm(19)));
    for (name, edited) in tests {
        let updated = sandbox.read(&name);
        match name.ends_with(".s") {
            // Checks under other prefixes may come between a statement's check and a `-NOT`.
            true => assert_holds(&updated, &Vec::from_iter(edited.lines())),
            false => assert_holds(&updated, &[&edited]),
        }
    }
}

#[test]
fn a_function_whose_checks_were_edited_is_left_with_the_line_named() {
    for checks in [
        "; CHECK-NEXT:    mov{{[lq]}} %edi, %eax\n; CHECK-NEXT:    stale\n",
        "; CHECK-NEXT:    movl %esi, %eax ; as the ABI says\n",
        "; CHECK-NEXT:    movl %esi, %eax /* as the ABI says */\n",
        "; CHECK-NEXT:    movl %esi, %eax{{$}}\n",
        "; CHECK-NOT: imull\n; CHECK-NEXT:    stale\n",
    ] {
        let reason = "line 6: the checks of `f` were left as they are";
        assert_refused(UPDATE, "a.ll", divides(checks), reason);
    }
    let tools_own = divides("; CHECK-NEXT:    movl %esi, {{[0-9]+}}(%rsp) # 4-byte Spill\n");
    litrun(UPDATE, "a.ll", tools_own).fixed();
}

#[test]
fn a_not_after_the_checks_stays_after_them() {
    let mir = "# RUN: llc -mtriple=x86_64 -run-pass=none %s -o - | FileCheck %s\n\
               ---\nname: f\nbody: |\n  bb.0:\n    $eax = MOV32ri 1\n...\n";
    let c =
        "// RUN: %clang_cc1 -triple x86_64 -emit-llvm %s -o - | FileCheck %s\nvoid f(void) {}\n";
    for (name, test, marker, code) in [
        ("a.mir", mir, "    ;", "    $eax"),
        ("a.c", c, "//", "void f"),
    ] {
        let generated = litrun(GENERATE, name, test).fixed();
        let guarded = generated.replace(
            &format!("\n{code}"),
            &format!("\n{marker} CHECK-NOT: mine\n{code}"),
        );
        assert_ne!(guarded, generated);
        assert_eq!(litrun(UPDATE, name, damaged(&guarded)).fixed(), guarded);
    }
}

#[test]
fn a_fence_without_generated_checks_stays() {
    let fenced = ";.\n; A remark.\n;.\n";
    let test = format!("; RUN: opt -S < %s | FileCheck %s\n{SCALE}{fenced}");
    assert_holds(&litrun(GENERATE, "a.ll", test).fixed(), &[fenced]);
}
