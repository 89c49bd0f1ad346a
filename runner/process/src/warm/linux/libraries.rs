//! Whether a cold start would still load the very files that a server has loaded.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use litrun_config::Stamp;

use super::process::Key;
use super::tool::{self, Tool};

/// Each file that the loader used, and each place where a new file would be used instead.
pub(super) struct Files(Vec<(PathBuf, Option<Stamp>)>);

impl Files {
    /// `None` if a library is an instrumenting runtime, or a file changed after `cutoff`.
    pub fn of(
        key: &Key,
        tool: &Tool,
        libraries: Vec<PathBuf>,
        working_dir: &Path,
        cutoff: SystemTime,
    ) -> Option<Self> {
        let search_path = key.environment.get("LD_LIBRARY_PATH");
        let dirs: Vec<_> = (search_path.iter().flat_map(|list| list.split([':', ';'])))
            .map(Path::new)
            .chain(tool.library_dirs.iter().map(PathBuf::as_path))
            .collect();
        let mut paths = vec![key.program.clone()];
        for library in libraries {
            let name = (library.file_name()).filter(|it| !tool::is_instrumented(it.as_bytes()))?;
            paths.extend(dirs.iter().map(|dir| dir.join(name)));
            paths.push(library);
        }
        paths.sort();
        paths.dedup();
        let stamped = |path: PathBuf| {
            let stamp = Stamp::of(&working_dir.join(&path));
            (path, stamp)
        };
        let files: Vec<_> = paths.into_iter().map(stamped).collect();
        // The stamps are taken after loading, so only old ones surely describe what was loaded.
        let mut stamps = files.iter().filter_map(|(_, stamp)| *stamp);
        (stamps.all(|stamp| stamp.changed < cutoff)).then_some(Self(files))
    }

    /// A relative search path makes the answer depend on the command's folder.
    pub fn are_unchanged(&self, working_dir: &Path) -> bool {
        let mut files = self.0.iter();
        files.all(|(path, stamp)| Stamp::of(&working_dir.join(path)) == *stamp)
    }
}
