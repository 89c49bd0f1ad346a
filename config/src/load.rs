//! Finds the suite that a path belongs to, and each folder's configuration.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Error, Message, Options, Suite, SuiteConfig};

/// Loads each configuration once. It stays on one thread; what it returns is shared freely.
pub struct Loader {
    options: Options,
}

impl Loader {
    /// A loader that has read nothing yet.
    pub fn new(options: Options) -> Self {
        Self { options }
    }

    /// The suite that holds `path`, and `path` relative to it. The path need not exist, since a
    /// build tree mirrors its sources. Equal suites are the same `Arc`. `None` when there is
    /// neither a configuration above the path nor anything at it.
    pub fn suite_of(&mut self, _path: &Path) -> Result<Option<(Arc<Suite>, PathBuf)>, Error> {
        unimplemented!()
    }

    /// Whether a folder is the root of a suite.
    pub fn holds_suite(&self, _folder: &Path) -> bool {
        unimplemented!()
    }

    /// The configuration of `folder`, which is relative to the suite's source root.
    pub fn config_of(
        &mut self,
        _suite: &Arc<Suite>,
        _folder: &Path,
    ) -> Result<Arc<SuiteConfig>, Error> {
        unimplemented!()
    }

    /// The size of each parallelism group that the loaded configurations declared.
    pub fn parallelism_groups(&self) -> BTreeMap<String, usize> {
        unimplemented!()
    }

    /// What configurations have said since the last call, including one that failed.
    pub fn take_messages(&mut self) -> Vec<Message> {
        unimplemented!()
    }
}
