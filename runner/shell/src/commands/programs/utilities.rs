//! What is known of the shell's built-ins and the system's small programs.

use crate::commands::{Call, Role, is_listed};

/// Built-ins of lit's shell or of bash that change what later commands meet.
const CHANGE_SHELL: &str = ". alias cd declare eval exec export hash popd pushd set shopt source \
    trap ulimit umask unset";

const COMPARERS: &str = "cksum cmp comm diff llvm-diff md5sum sha1sum sha256sum";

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
        ("grep" | "egrep" | "fgrep" | "sed", _) => {
            let has_e = flags.iter().any(|flag| flag.contains(['e', 'f']));
            let in_place =
                name == "sed" && flags.iter().any(|it| it.trim_matches('-').starts_with('i'));
            let inputs = all.get(usize::from(!has_e)..);
            (Role::Filter, inputs.filter(|_| !in_place).zip(Some(none)))
        }
        ("sort", _) => (Role::Filter, has_only("bfnru").then_some((all, none))),
        ("uniq", _) => (Role::Filter, (all.len() < 2).then_some((all, none))),
        _ if is_listed(COMPARERS, name) => (Role::Comparison, Some((all, none))),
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
