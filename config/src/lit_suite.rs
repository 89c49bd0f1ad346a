//! Suites that lit's Python files configure.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::{Error, Message, Options, Suite, SuiteConfig};

pub(crate) struct LitSuite;
pub(crate) struct LitSuites;

impl LitSuites {
    pub fn new(_: Options) -> Self {
        Self
    }
    pub fn load(&mut self, file: &Path, _: &mut Vec<Message>) -> Result<(Suite, LitSuite), Error> {
        Err(Error(format!("{}: lit configs cannot be read yet", file.display())))
    }
    pub fn config_of(&mut self, _: &mut LitSuite, _: &Path, _: &mut Vec<Message>) -> Result<Arc<SuiteConfig>, Error> {
        Err(Error("lit configs cannot be read yet".into()))
    }
    pub fn parallelism_groups(&self) -> BTreeMap<String, usize> {
        BTreeMap::new()
    }
}
