//! What is known of the shell's built-ins and the system's small programs.

use super::compares;
use crate::commands::{Call, Role, is_listed};

/// Built-ins of lit's shell or of bash that change what later commands meet.
const CHANGE_SHELL: &str = ". alias cd declare eval exec export hash popd pushd set shopt source \
    trap ulimit umask unset";

pub(super) fn describe(call: &mut Call, name: &str, args: &[String]) -> Role {
    if is_listed(CHANGE_SHELL, &call.program) {
        call.changes_shell = true;
        if let ("cd" | "pushd", [folder]) = (name, args) {
            call.reads.add(&call.folder, folder);
        }
        return Role::Shell;
    }
    let (flags, operands): (Vec<&str>, Vec<&str>) = (args.iter().map(String::as_str))
        .filter(|arg| *arg != "-")
        .partition(|arg| arg.starts_with('-'));
    let has_only = |letters: &str| {
        (flags.iter()).all(|flag| flag[1..].chars().all(|letter| letters.contains(letter)))
    };
    let (all, none) = (&operands[..], &[][..]);
    // The role, and if this form is known, the operands that are read and those that are written.
    let (role, files) = match (name, all) {
        (":" | "true" | "false" | "echo" | "printf", _) => (Role::Shell, Some((none, none))),
        ("tr", _) => (Role::Filter, Some((none, none))),
        // A value that is taken for a file does no harm: it only seems to be read.
        ("cat" | "head" | "tail" | "wc" | "cut" | "od", _) => (Role::Filter, Some((all, none))),
        ("grep" | "egrep" | "fgrep", _) => {
            let is_known = has_only("ABCEFHPabcehilnoqsvwx0123456789");
            let has_e = flags.iter().any(|flag| flag.contains('e'));
            let inputs = all.get(usize::from(!has_e)..);
            (Role::Filter, inputs.filter(|_| is_known).zip(Some(none)))
        }
        ("sort", _) => (Role::Filter, has_only("bfnru").then_some((all, none))),
        ("uniq", _) => {
            let is_known = has_only("cdu") && args.len() == flags.len();
            (Role::Filter, is_known.then_some((none, none)))
        }
        ("sed", _) => {
            if let Some(inputs) = sed_inputs(args) {
                inputs
                    .iter()
                    .for_each(|it| call.reads.add(&call.folder, it));
                return Role::Filter;
            }
            (Role::Filter, None)
        }
        ("diff" | "cmp", _) => {
            let is_known = flags.iter().all(|it| *it == "--strip-trailing-cr")
                || has_only("Uabqrsuw0123456789");
            (Role::Comparison, is_known.then_some((all, none)))
        }
        _ if compares(name) => (Role::Comparison, None),
        ("rm", _) => (Role::Files, has_only("Rfr").then_some((none, all))),
        ("mkdir", _) => (Role::Files, has_only("p").then_some((none, all))),
        ("touch", _) => (Role::Files, has_only("").then_some((none, all))),
        // With `-r` it may copy a link, after which two names mean one file.
        ("cp", [sources @ .., _]) => {
            let target = &all[sources.len()..];
            (Role::Files, has_only("f").then_some((sources, target)))
        }
        ("split-file", [_, _]) => (Role::Files, Some(all.split_at(1))),
        ("cp" | "mv" | "ln" | "rmdir" | "chmod" | "split-file", _) => (Role::Files, None),
        _ => (Role::Unknown, None),
    };
    match files {
        Some((read, written)) => {
            read.iter().for_each(|it| call.reads.add(&call.folder, it));
            written
                .iter()
                .for_each(|it| call.writes.add(&call.folder, it));
        }
        None => call.forget_files(),
    }
    role
}

/// The files that `sed` reads, if all that it does is substitute.
fn sed_inputs(args: &[String]) -> Option<Vec<&str>> {
    let (mut scripts, mut inputs) = (Vec::new(), Vec::new());
    let mut args = args.iter().map(String::as_str);
    while let Some(arg) = args.next() {
        match arg {
            // Some take a first operand for the script, even before a `-e`.
            "-e" if inputs.is_empty() => scripts.push(args.next()?),
            "-E" | "-r" | "-n" => {}
            _ if arg.starts_with('-') => return None,
            _ if scripts.is_empty() => scripts.push(arg),
            _ => inputs.push(arg),
        }
    }
    scripts.into_iter().all(only_substitutes).then_some(inputs)
}

/// Whether a script is a list of `s/a/b/` commands, with no flag that writes or runs anything.
fn only_substitutes(mut script: &str) -> bool {
    // Programs disagree on whether a delimiter in brackets or after a backslash ends a part.
    let is_closed = |part: &str| {
        let opened = part.rfind('[').map(|at| &part[at..]);
        !part.ends_with('\\')
            && part.matches('[').count() == part.matches(']').count()
            && opened.is_none_or(|it| it.contains(']'))
            && !["[]", "[^]", "\\[", "[:", "[.", "[=", "\n"]
                .iter()
                .any(|it| part.contains(it))
    };
    loop {
        script = script.trim_start_matches([' ', ';']);
        let mut characters = script.chars();
        let delimiter = match (characters.next(), characters.next()) {
            (None, _) => return true,
            (Some('s'), Some(delimiter)) if "/|#,@!".contains(delimiter) => delimiter,
            _ => return false,
        };
        let parts: Vec<_> = characters.as_str().splitn(3, delimiter).collect();
        let [pattern, replacement, rest] = parts[..] else {
            return false;
        };
        script = rest.trim_start_matches(['g', 'p', 'I']);
        let ends = script.is_empty() || script.starts_with(';');
        if !is_closed(pattern) || !is_closed(replacement) || !ends {
            return false;
        }
    }
}
