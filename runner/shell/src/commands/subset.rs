//! Decides whether a script for bash means the same when our own shell runs it.
//!
//! `syntax::bash` judges each line. Here the lines are judged together, since bash remembers two
//! things that our shell looks up anew: the folder that it is in, and where it found a program.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::syntax::{List, bash};
use super::{Call, Dialect, Line, Model, Role, files};

/// Parses a script for bash, unless some part of it needs bash itself.
pub fn parse_without_bash(
    lines: &[Line],
    environment: &BTreeMap<String, String>,
    working_dir: &Path,
) -> Option<Vec<List>> {
    let search_path = environment.get("PATH")?;
    if (environment.keys()).any(|name| name != "_" && bash::is_bash_variable(name)) {
        return None;
    }
    let script = (lines.iter().map(|line| bash::parse(&line.text))).collect::<Option<_>>()?;
    let model = Model::of(lines, Dialect::Bash, working_dir);
    (!may_lose_folder(&model) && !may_replace_program(&model, search_path)).then_some(script)
}

/// Whether a folder may be moved or removed after a `cd`. Bash would stay in it.
fn may_lose_folder(model: &Model) -> bool {
    let mut after_cd = model.calls().skip_while(|call| call.program != "cd");
    after_cd.any(|call| {
        matches!(call.name(), "rm" | "split-file")
            || !(call.writes.is_complete || call.is_llvm_tool())
    })
}

/// Whether the search for a program may give another answer than when bash remembered it.
/// Bash remembers only what it finds for a command that is alone in its pipeline.
fn may_replace_program(model: &Model, search_path: &str) -> bool {
    // For each name that is remembered, whether the search may have changed since.
    let mut remembered: HashMap<&str, bool> = HashMap::new();
    let (mut folders, mut may_have_links) = (Vec::from_iter(search_path.split(':')), false);
    for pipeline in model.lines.iter().flat_map(|line| &line.pipelines) {
        for call in &pipeline.calls {
            let name = call.wrappers.first().unwrap_or(&call.program).as_str();
            if remembered.get(name) == Some(&true) {
                return true;
            }
            let is_searched = !name.contains('/') && !is_built_in(name);
            if is_searched && pipeline.calls.len() == 1 {
                remembered.insert(name, false);
            }
            if let ("export", [assignment]) = (name, &call.args[..])
                && let Some(value) = assignment.strip_prefix("PATH=")
            {
                folders = value.split(':').collect();
                remembered.clear();
            }
            may_have_links |= !call.writes.is_complete;
            let is_through_link = may_have_links && !call.writes.is_none();
            if !remembered.is_empty() && (is_through_link || changes_search(call, &folders)) {
                remembered
                    .values_mut()
                    .for_each(|is_stale| *is_stale = true);
            }
        }
    }
    false
}

fn is_built_in(name: &str) -> bool {
    matches!(name, "cd" | "export" | "echo" | "true" | "false" | ":")
}

fn changes_search(call: &Call, folders: &[&str]) -> bool {
    let is_changed = |folder: &&str| {
        let is_left = call.role == Role::Shell && call.changes_shell && !folder.starts_with('/');
        is_left
            || (!call.writes.is_none()
                && call
                    .writes
                    .may_include(&files::resolve(&call.folder, folder)))
    };
    folders.iter().any(is_changed)
}
