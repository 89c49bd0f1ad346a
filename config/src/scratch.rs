//! Where tests run when their suite has no build tree, and where probes are cached.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use litrun_python::paths::real_path;
use rustix::fs::Access;

use crate::environment::variable;
use crate::{Error, Options, Suite, SuiteConfig};

/// Why litrun has nowhere to write.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum ScratchError {
    #[error("cannot use {} as the scratch folder: {}", .0.display(), .1)]
    Named(PathBuf, Arc<io::Error>),
    #[error("no scratch folder can be used; set XDG_CACHE_HOME to a folder of your own{}", each_on_a_line(.0))]
    NoneUsable(Vec<(PathBuf, Arc<io::Error>)>),
}

fn each_on_a_line(refusals: &[(PathBuf, Arc<io::Error>)]) -> String {
    let line = |(folder, why): &(PathBuf, _)| format!("\n  {}: {why}", folder.display());
    refusals.iter().map(line).collect()
}

impl Suite {
    /// A suite that has no build tree.
    pub(crate) fn in_scratch(
        options: &Options,
        file: Option<&Path>,
        source_root: &Path,
        config: SuiteConfig,
    ) -> Result<Self, Error> {
        Ok(Self {
            name: config.name.clone(),
            source_root: source_root.into(),
            exec_root: exec_root(options, source_root)?,
            exec_root_is_scratch: true,
            config_file: file.map(Path::to_owned),
            config: Arc::new(config),
        })
    }

    /// A suite whose lit config, `file`, has named its folders.
    pub(crate) fn of_lit(
        options: &Options,
        file: &Path,
        source_root: PathBuf,
        exec_root: PathBuf,
        config: Arc<SuiteConfig>,
    ) -> Result<Self, Error> {
        let allowed = options
            .scratch_dir
            .as_ref()
            .map(|folder| real_path(&options.working_dir.join(folder)));
        let is_moved = allowed.is_some_and(|folder| !exec_root.starts_with(folder));
        let exec_root = if is_moved {
            self::exec_root(options, &exec_root)?
        } else {
            exec_root
        };
        Ok(Self {
            name: config.name.clone(),
            source_root,
            exec_root_is_scratch: is_moved || is_ours(options, &exec_root),
            exec_root,
            config_file: Some(file.to_owned()),
            config,
        })
    }
}

/// The folder that the tests under `source_root` run in, the same in every run. It may not exist.
pub(crate) fn exec_root(options: &Options, source_root: &Path) -> Result<PathBuf, Error> {
    let name = source_root.file_name().unwrap_or_default();
    let hint: String = name
        .to_string_lossy()
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .take(24)
        .collect();
    let hash = stable_hash(source_root.as_os_str().as_bytes());
    Ok(user_folder(options)?.join(format!("suites/{hash}_{hint}")))
}

/// A folder for litrun's files that only this user can change.
pub fn user_folder(options: &Options) -> Result<PathBuf, Error> {
    let user = rustix::process::geteuid().as_raw();
    if let Some(named) = &options.scratch_dir {
        let folder = real_path(&options.working_dir.join(named)).join("litrun");
        return match fs::create_dir_all(&folder) {
            Ok(()) => Ok(folder),
            Err(why) => Err(ScratchError::Named(folder, Arc::new(why)).into()),
        };
    }
    let mut refusals = Vec::new();
    for folder in candidates(options) {
        match claim(&folder, user) {
            Ok(()) => return Ok(folder),
            Err(why) => refusals.push((folder, Arc::new(why))),
        }
    }
    Err(ScratchError::NoneUsable(refusals).into())
}

/// The folder that [`user_folder`] would have been, and why it is not, if it is another.
pub fn passed_over_folder(options: &Options) -> Option<String> {
    let first = candidates(options)
        .next()
        .filter(|_| options.scratch_dir.is_none())?;
    let why = claim(&first, rustix::process::geteuid().as_raw()).err()?;
    Some(format!("{}: {why}", first.display()))
}

/// Where the user's folder may be, best first.
fn candidates(options: &Options) -> impl Iterator<Item = PathBuf> {
    let under = |name, rest: &str| variable(options, name).map(|root| Path::new(root).join(rest));
    let temporary = format!("litrun-{}", rustix::process::geteuid().as_raw());
    let folders = [
        under("XDG_CACHE_HOME", "litrun"),
        under("HOME", ".cache/litrun"),
        under("TMPDIR", &temporary),
        Some(Path::new("/tmp").join(&temporary)),
    ];
    folders.into_iter().flatten()
}

/// Whether `folder`, a real path, is inside one that [`exec_root`] names.
fn is_ours(options: &Options, folder: &Path) -> bool {
    candidates(options)
        .any(|own| own.is_absolute() && folder.starts_with(real_path(&own).join("suites")))
}

/// Creates `folder` if need be, and checks that nobody else prepared it.
fn claim(folder: &Path, user: u32) -> io::Result<()> {
    // RUN lines use `%t` without quotes.
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+@".contains(byte);
    if !folder.is_absolute() || !folder.as_os_str().as_bytes().iter().all(plain) {
        return Err(io::Error::other(
            "the path is relative, or holds characters that a shell treats specially",
        ));
    }
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    let found = fs::symlink_metadata(folder)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o022 != 0 {
        return Err(io::Error::other("it is a link, or others can change it"));
    }
    Ok(rustix::fs::access(folder, Access::WRITE_OK)?)
}

/// 64-bit FNV-1a in hexadecimal. It names stored files, and the standard hasher may change.
pub(crate) fn stable_hash(bytes: &[u8]) -> String {
    let hash = bytes.iter().fold(0xcbf2_9ce4_8422_2325_u64, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    format!("{hash:016x}")
}

/// The caller's options, but with everything that is stored kept under `cache`.
#[cfg(test)]
pub(crate) fn options_storing_in(cache: &Path) -> Options {
    let mut options = Options {
        environment: std::env::vars().collect(),
        working_dir: cache.into(),
        ..Options::default()
    };
    let cache = cache.display().to_string();
    options.environment.insert("XDG_CACHE_HOME".into(), cache);
    options
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn the_name_is_plain_and_never_changes() {
        assert_eq!(stable_hash(b"foobar"), "85944171f73967e8");
        let cache = tempfile::tempdir().unwrap();
        let source = "/src/my té$ts";
        let root = exec_root(&options_storing_in(cache.path()), Path::new(source)).unwrap();
        let expected = format!("litrun/suites/{}_mytts", stable_hash(source.as_bytes()));
        assert_eq!(root, cache.path().join(expected));
    }

    #[test]
    fn unsafe_folders_are_passed_over() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path();
        for folder in ["linked", "shared/litrun", "with space"] {
            fs::create_dir_all(top.join(folder)).unwrap();
        }
        symlink(top, top.join("linked/litrun")).unwrap();
        fs::set_permissions(top.join("shared/litrun"), PermissionsExt::from_mode(0o777)).unwrap();
        fs::write(top.join("file"), "").unwrap();
        for cache in ["linked", "shared", "with space", "file"] {
            let mut options = options_storing_in(&top.join(cache));
            let home = top.display().to_string();
            options.environment.insert("HOME".into(), home);
            let chosen = user_folder(&options).unwrap();
            assert_eq!(chosen, top.join(".cache/litrun"), "{cache}");
        }
    }
}
