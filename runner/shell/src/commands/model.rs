//! What the lines of a script do, and how they depend on each other.

use std::path::{Path, PathBuf};

use super::syntax::{self, Joint};
use super::{Call, Dialect, Line, Output, Role, files, is_listed};

/// The file that ptxas writes in its folder when it is given no other.
pub(super) const PTXAS_OBJECT: &str = "elf.o";

/// A whole script.
#[derive(Debug, Clone)]
pub struct Model {
    /// One for each line that was given.
    pub lines: Vec<LineModel>,
}

/// One RUN line.
#[derive(Debug, Clone)]
pub struct LineModel {
    pub pipelines: Vec<Pipeline>,
    /// False after a syntax error, which leaves no pipelines. False too for a line that only bash
    /// can run: its pipelines are a guess, and its effects unknown.
    pub is_exact: bool,
}

/// Commands joined by `|`.
#[derive(Debug, Clone)]
pub struct Pipeline {
    /// At least one.
    pub calls: Vec<Call>,
}

impl Model {
    pub fn of(lines: &[Line], dialect: Dialect, working_dir: &Path) -> Self {
        let mut reader = Reader::new(dialect, working_dir);
        let lines = lines.iter().map(|line| reader.line(&line.text)).collect();
        Self { lines }
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.lines.iter().flat_map(LineModel::calls)
    }

    /// The earlier lines that must run before the one at `index`, in order. In doubt, a line is
    /// needed: a compiler may read any file that was written before it, as through `.include`.
    pub fn needs(&self, index: usize) -> Vec<usize> {
        self.needs_by(index, |writer, user| match writer.role {
            Role::Ptxas if user.is_llvm_tool() => writer.writes.may_include_one_of(&user.reads),
            _ => writer.writes.may_overlap(&user.reads),
        })
    }

    /// As [`Self::needs`], but LLVM's tools are taken to read only the files that they name.
    pub fn plainly_needs(&self, index: usize) -> Vec<usize> {
        self.needs_by(index, |writer, user| match user.role {
            Role::Compiler | Role::Ptxas => writer.writes.may_include_one_of(&user.reads),
            _ => writer.writes.may_overlap(&user.reads),
        })
    }

    /// Whether some command may bring the outputs of two others together, as a test of determinism
    /// does. A tool may have written a file that no word of its line shows.
    pub fn may_compare_outputs(&self) -> bool {
        self.calls().any(Call::may_compare)
    }

    /// `feeds` says whether one call may write a file that another reads.
    fn needs_by(&self, index: usize, feeds: fn(&Call, &Call) -> bool) -> Vec<usize> {
        // An unknown program may have made a link, after which two names can mean one file.
        let is_opaque = |line: &LineModel| line.calls().any(|call| !call.writes.is_complete);
        let first_opaque = self.lines.iter().position(is_opaque).unwrap_or(index);
        let mut kept = vec![index];
        for earlier in (0..index).rev() {
            let line = &self.lines[earlier];
            let is_needed = !line.has_no_effect()
                && (line.changes_shell()
                    || (earlier >= first_opaque && !line.has_no_effect_but_ptxas_object())
                    || kept
                        .iter()
                        .any(|&later| line.prepares(&self.lines[later], feeds)));
            kept.extend(is_needed.then_some(earlier));
        }
        kept.into_iter().skip(1).rev().collect()
    }
}

impl LineModel {
    /// Reads a line as if it were a whole script.
    pub fn of(text: &str, dialect: Dialect, working_dir: &Path) -> Self {
        Reader::new(dialect, working_dir).line(text)
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.pipelines.iter().flat_map(|pipeline| &pipeline.calls)
    }

    /// Whether it may change the folder, the environment or the limits of later lines.
    pub fn changes_shell(&self) -> bool {
        !self.is_exact || self.calls().any(|call| call.changes_shell)
    }

    /// Whether its text shows a side effect.
    pub fn plainly_has_effect(&self) -> bool {
        self.changes_shell()
            || self
                .calls()
                .any(|call| call.role == Role::Files || call.names_output())
    }

    /// Whether it seems to leave nothing behind but its status and its log.
    pub fn has_no_effect(&self) -> bool {
        !self.changes_shell() && self.calls().all(|call| call.writes.is_none())
    }

    /// As [`Self::has_no_effect`], but ptxas may write its `elf.o`.
    pub fn has_no_effect_but_ptxas_object(&self) -> bool {
        !self.changes_shell()
            && (self.calls()).all(|call| call.writes.is_none() || call.writes_only_ptxas_object())
    }

    /// Whether each pipeline ends in FileCheck, `count`, ptxas or `/dev/null`.
    pub fn ends_in_check(&self) -> bool {
        let is_check = |call: &Call| {
            matches!(call.role, Role::FileCheck | Role::Count | Role::Ptxas)
                || call.output == Output::Null
                || (call.role == Role::Compiler && call.option("o") == Some("/dev/null"))
        };
        let mut ends = self.pipelines.iter().filter_map(|it| it.calls.last());
        self.is_exact && ends.all(is_check)
    }

    /// Whether it may write a file that `later` reads, or make a folder that `later` writes in.
    fn prepares(&self, later: &Self, feeds: fn(&Call, &Call) -> bool) -> bool {
        let serves = |call: &Call, user: &Call| {
            // Only such a program makes a folder, or clears a name for one.
            let makes_room = call.role == Role::Files
                && (call.writes.may_overlap(&user.writes) || shares_a_folder(call, user));
            makes_room || feeds(call, user)
        };
        !later.is_exact || (self.calls()).any(|call| later.calls().any(|user| serves(call, user)))
    }
}

/// Whether `user` writes in a folder that `maker` may have made on the way to its own, as
/// `mkdir -p a/b` makes `a`. The folder that `maker` runs in was there before.
fn shares_a_folder(maker: &Call, user: &Call) -> bool {
    let folders = user.writes.named.iter().filter_map(|path| path.parent());
    let mut new = folders.filter(|folder| !maker.folder.starts_with(folder));
    maker.name() != "rm" && new.any(|folder| maker.writes.may_include(folder))
}

impl Pipeline {
    /// Whether the output of the call at `index` is only checked: neither it nor a later call of the
    /// pipeline names a file to write, or is a second run of the same program.
    pub fn is_only_checked(&self, index: usize) -> bool {
        let keeps_nothing = |call: &Call| !call.names_output() || call.writes_only_ptxas_object();
        let (call, later) = (&self.calls[index], &self.calls[index + 1..]);
        keeps_nothing(call)
            && (later.iter()).all(|it| keeps_nothing(it) && it.name() != call.name())
    }

    /// The pipeline as it is written in `line`, up to the `|` before the call at `index`.
    pub fn text_before<'a>(&self, index: usize, line: &'a str) -> &'a str {
        let last = self.calls[..index].last();
        last.map_or("", |last| &line[self.calls[0].span.start..last.span.end])
    }
}

/// Follows the shell's state from line to line.
struct Reader {
    dialect: Dialect,
    folder: PathBuf,
    pushed_folders: Vec<PathBuf>,
    /// The folder, or what a name means, is no longer known.
    is_lost: bool,
}

impl Reader {
    fn new(dialect: Dialect, working_dir: &Path) -> Self {
        Self {
            dialect,
            folder: working_dir.to_owned(),
            pushed_folders: Vec::new(),
            is_lost: false,
        }
    }

    fn line(&mut self, text: &str) -> LineModel {
        let exact = match self.dialect {
            Dialect::Lit => syntax::lit::parse(text).ok(),
            Dialect::Bash => syntax::bash::parse(text),
        };
        let is_exact = exact.is_some();
        self.is_lost |= !is_exact;
        let list = exact.unwrap_or_else(|| syntax::lit::parse(text).unwrap_or_default());
        // A later line runs only if this one passed, and then all of such a line has run.
        let all_run = list.iter().skip(1).all(|it| it.joint == Joint::And);
        let pipelines = list.iter().map(|pipeline| {
            let commands = &pipeline.commands;
            let calls = (0..commands.len()).map(|index| {
                let mut call = Call::of(commands, index, self.dialect, &self.folder);
                if self.is_lost {
                    call.forget_files();
                }
                if call.changes_shell {
                    self.is_lost |= !self.follow(&call) || !all_run;
                }
                call
            });
            Pipeline {
                calls: calls.collect(),
            }
        });
        LineModel {
            pipelines: pipelines.collect(),
            is_exact,
        }
    }

    /// Applies a built-in, and returns whether the state is still known.
    fn follow(&mut self, call: &Call) -> bool {
        match (call.program.as_str(), &call.args[..]) {
            (name @ ("cd" | "pushd"), [folder]) => {
                let folder = files::resolve(&self.folder, folder);
                let left = std::mem::replace(&mut self.folder, folder);
                self.pushed_folders
                    .extend((name == "pushd").then_some(left));
                call.writes.is_complete
            }
            ("popd", []) => (self.pushed_folders.pop().map(|it| self.folder = it)).is_some(),
            (name, _) => is_listed("export ulimit umask", name),
        }
    }
}
