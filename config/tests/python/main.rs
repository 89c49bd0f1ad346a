//! lit's Python configs, loaded by the evaluator through the crate's own interface.

mod evaluator;
mod generated;
mod host;
mod llvm;
mod suites;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use litrun_config::{Error, Loader, Message, Options, Suite, SuiteConfig};

/// Files in a temporary folder, and the command line to load them with.
struct Tree {
    _folder: tempfile::TempDir,
    options: Options,
}

/// What loading one folder gave.
struct Loaded {
    suite: Arc<Suite>,
    config: Arc<SuiteConfig>,
    messages: Vec<Message>,
}

impl Tree {
    fn new(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut options = Options {
            environment: std::env::vars().collect(),
            working_dir: folder.path().canonicalize().unwrap(),
            no_python: true,
            ..Options::default()
        };
        options
            .environment
            .retain(|name, _| !name.starts_with("LIT_") && name != "LLVM_PTXAS_EXECUTABLE");
        options.environment.insert(
            "XDG_CACHE_HOME".into(),
            options.working_dir.join("cache").display().to_string(),
        );
        let tree = Self {
            _folder: folder,
            options,
        };
        files.iter().for_each(|(name, text)| tree.write(name, text));
        tree
    }

    fn path(&self, name: &str) -> PathBuf {
        self.options.working_dir.join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn load(&self, folder: &str) -> Result<Loaded, Error> {
        load_with(&mut Loader::new(self.options.clone()), folder)
    }

    /// Why the root cannot be loaded, with paths relative to it.
    fn error(&self) -> String {
        let error = self.load("").err().expect("the config is refused");
        error
            .to_string()
            .replace(&self.path("").display().to_string(), "")
    }
}

fn load_with(loader: &mut Loader, folder: &str) -> Result<Loaded, Error> {
    let (suite, relative) = loader.suite_of(Path::new(folder))?.expect("a suite");
    let config = loader.config_of(&suite, &relative)?;
    Ok(Loaded {
        suite,
        config,
        messages: loader.take_messages(),
    })
}

impl Loaded {
    /// The replacement of the first substitution whose pattern holds `key`.
    fn replacement(&self, key: &str) -> &str {
        &self
            .config
            .substitutions
            .iter()
            .find(|one| one.pattern.contains(key))
            .expect(key)
            .replacement
    }
}
