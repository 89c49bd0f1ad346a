//! Asks git which files differ between two versions, and what they held. Nothing here changes the
//! repository or its index.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use bstr::ByteSlice;
use litrun_process::lock;

/// Why two versions could not be had.
#[derive(Debug, thiserror::Error)]
pub(super) enum GitError {
    #[error("--review needs git, which cannot be started: {0}")]
    Missing(io::Error),
    #[error("--review needs a git repository, and git finds none at {}: {said}", folder.display())]
    NoRepository { folder: PathBuf, said: String },
    #[error("git knows no revision `{0}`; --review takes one revision, `A..B` or `A...B`")]
    NoRevision(String),
    #[error(
        "`{0}` and `{1}` have no common ancestor; a shallow clone may need `git fetch --unshallow`"
    )]
    NoMergeBase(String, String),
    #[error("{} is in neither version", .0.display())]
    NoPath(PathBuf),
    #[error("`{0}` is a revision and not a path; write `--review={0}`")]
    RevisionAsPath(String),
    #[error("git failed: {0}")]
    Failed(String),
    #[error("cannot read {}: {cause}", file.display())]
    Unreadable { file: PathBuf, cause: io::Error },
}

/// Where one version of a file is.
enum Whereabouts {
    Absent,
    Blob(String),
    WorkingTree,
}

/// A file that differs.
pub(super) struct ChangedPath {
    /// Its absolute path. If it was renamed, the new one.
    pub file: PathBuf,
    pub is_tracked: bool,
    versions: [Whereabouts; 2],
}

pub(super) struct Repository {
    root: PathBuf,
    /// One `git cat-file` gives every blob.
    blobs: Mutex<(Child, BufReader<ChildStdout>)>,
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .args(["--no-optional-locks", "--literal-pathspecs", "-C"])
        .arg(folder);
    command
}

fn output(command: &mut Command) -> Result<Vec<u8>, GitError> {
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(GitError::Missing)?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(GitError::Failed(
            output.stderr.trim().to_str_lossy().into_owned(),
        )),
    }
}

/// The absolute path with no links in it. Its last parts need not exist.
fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let real = |start: &Path| {
        let mut real = start.canonicalize().ok()?;
        real.extend(path.strip_prefix(start).ok()?);
        Some(real)
    };
    path.ancestors()
        .find_map(real)
        .unwrap_or_else(|| path.clone())
}

impl Repository {
    /// The one that holds the first path, or else the current folder.
    pub fn around(paths: &[PathBuf]) -> Result<Self, GitError> {
        let start = resolved(paths.first().map_or(Path::new("."), |it| it));
        let folder = start.ancestors().find(|it| it.is_dir()).unwrap_or(&start);
        let root =
            output(git(folder).args(["rev-parse", "--show-toplevel"])).map_err(
                |error| match error {
                    GitError::Failed(said) => GitError::NoRepository {
                        folder: folder.to_owned(),
                        said,
                    },
                    error => error,
                },
            )?;
        let root = PathBuf::from(OsStr::from_bytes(root.strip_suffix(b"\n").unwrap_or(&root)));
        let mut reader = git(&root);
        reader
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = reader.spawn().map_err(GitError::Missing)?;
        let replies = BufReader::new(child.stdout.take().expect("it is piped"));
        Ok(Self {
            root,
            blobs: Mutex::new((child, replies)),
        })
    }

    fn line(&self, args: &[&str]) -> Option<String> {
        Some(
            output(git(&self.root).args(args))
                .ok()?
                .trim()
                .to_str_lossy()
                .into_owned(),
        )
    }

    /// The one or two commits that `git diff` would compare.
    fn commits(&self, revisions: &str) -> Result<Vec<String>, GitError> {
        let commit = |name: &str| {
            let name = if name.is_empty() { "HEAD" } else { name };
            let found = self.line(&["rev-parse", "--verify", "--end-of-options", name]);
            let found = found
                .and_then(|it| self.line(&["rev-parse", "--verify", &format!("{it}^{{commit}}")]));
            found.ok_or_else(|| GitError::NoRevision(name.to_owned()))
        };
        if let Some((left, right)) = revisions.split_once("...") {
            let (old, new) = (commit(left)?, commit(right)?);
            let base = self.line(&["merge-base", &old, &new]);
            return Ok(vec![
                base.ok_or_else(|| GitError::NoMergeBase(left.into(), right.into()))?,
                new,
            ]);
        }
        revisions.splitn(2, "..").map(commit).collect()
    }

    /// In the order of their paths.
    pub fn changes(
        &self,
        revisions: &str,
        paths: &[PathBuf],
    ) -> Result<Vec<ChangedPath>, GitError> {
        let commits = self.commits(revisions)?;
        let real = Vec::from_iter(paths.iter().map(|it| resolved(it)));
        for (path, real) in paths.iter().zip(&real).filter(|it| !it.1.exists()) {
            let is_in = |commit| {
                let listed = output(git(&self.root).args(["ls-tree", commit, "--"]).arg(real));
                listed.is_ok_and(|it| !it.is_empty())
            };
            if !commits.iter().any(|commit| is_in(commit)) {
                let name = path.to_string_lossy();
                return Err(match self.commits(&name) {
                    Ok(_) => GitError::RevisionAsPath(name.into_owned()),
                    Err(_) => GitError::NoPath(path.clone()),
                });
            }
        }
        let flags = [
            "diff",
            "--raw",
            "-z",
            "--no-abbrev",
            "--find-renames",
            "--no-color",
        ];
        let listed = output(
            git(&self.root)
                .args(flags)
                .args(&commits)
                .arg("--")
                .args(&real),
        )?;
        let file = |name: &[u8]| self.root.join(OsStr::from_bytes(name));
        let (mut fields, mut changes) = (listed.split_str("\0"), Vec::new());
        // Each record is `:MODE MODE BLOB BLOB STATUS`, and then one name, or two after a renaming.
        while let Some(record) = fields.next().and_then(|it| it.strip_prefix(b":")) {
            let record = record.to_str_lossy();
            let [old_mode, new_mode, old, new, status] = Vec::from_iter(record.split(' '))[..]
            else {
                return Err(GitError::Failed(format!("it printed `{record}`")));
            };
            let name = fields
                .nth(usize::from(status.starts_with(['R', 'C'])))
                .unwrap_or_default();
            // A link or a submodule is no test.
            let contents = |mode: &str, blob: &str, is_on_disk| match mode.starts_with("100") {
                false => Whereabouts::Absent,
                true if is_on_disk => Whereabouts::WorkingTree,
                true => Whereabouts::Blob(blob.to_owned()),
            };
            changes.push(ChangedPath {
                file: file(name),
                is_tracked: true,
                versions: [
                    contents(old_mode, old, false),
                    contents(new_mode, new, commits.len() == 1),
                ],
            });
        }
        if commits.len() == 1 {
            let flags = ["ls-files", "-z", "--others", "--exclude-standard", "--"];
            let listed = output(git(&self.root).args(flags).args(&real))?;
            // Tests leave their temporary files in folders of this name.
            let names = listed
                .split_str("\0")
                .filter(|name| name.split_str("/").all(|it| it != b"Output"));
            let files = names
                .map(file)
                .filter(|it| it.is_file() && !it.is_symlink());
            changes.extend(files.map(|file| ChangedPath {
                file,
                is_tracked: false,
                versions: [Whereabouts::Absent, Whereabouts::WorkingTree],
            }));
        }
        changes.sort_by(|a, b| a.file.cmp(&b.file));
        Ok(changes)
    }

    /// The old contents and the new.
    pub fn contents(&self, change: &ChangedPath) -> Result<[Option<Vec<u8>>; 2], GitError> {
        let read = |version: &Whereabouts| {
            let read = match version {
                Whereabouts::Absent => return Ok(None),
                Whereabouts::Blob(id) => self.blob(id),
                Whereabouts::WorkingTree => std::fs::read(&change.file),
            };
            read.map(Some).map_err(|cause| GitError::Unreadable {
                file: change.file.clone(),
                cause,
            })
        };
        Ok([read(&change.versions[0])?, read(&change.versions[1])?])
    }

    fn blob(&self, id: &str) -> io::Result<Vec<u8>> {
        let (child, replies) = &mut *lock(&self.blobs);
        writeln!(child.stdin.as_mut().expect("it is piped"), "{id}")?;
        let mut header = String::new();
        replies.read_line(&mut header)?;
        let size = header
            .trim_end()
            .rsplit(' ')
            .next()
            .and_then(|it| it.parse::<usize>().ok());
        let size = size.ok_or_else(|| io::Error::other(format!("git has no object {id}")))?;
        // A line break follows the contents.
        let mut contents = vec![0; size + 1];
        replies.read_exact(&mut contents)?;
        contents.pop();
        Ok(contents)
    }
}

impl Drop for Repository {
    fn drop(&mut self) {
        // This closes its input, at which it ends.
        let _ = lock(&self.blobs).0.wait();
    }
}
