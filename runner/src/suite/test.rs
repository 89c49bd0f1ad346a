//! A test, and what tells it apart from every other.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use litrun_config::{Suite, SuiteConfig};

/// One thing that gets a verdict.
#[derive(Debug, Clone)]
pub(crate) struct Test {
    pub suite: Arc<Suite>,
    pub config: Arc<SuiteConfig>,
    /// The path in the suite. A GoogleTest's goes on past its program.
    pub path: PathBuf,
    /// `suite :: path`.
    pub name: String,
    pub kind: Kind,
    /// How the test ended when it last ran here.
    pub history: Option<History>,
    /// Tells the suite from another of the same name that has a test of the same path.
    suite_tag: Option<Arc<str>>,
    /// Where `%t` is, when it is not in the usual folder.
    pub private_output: Option<PathBuf>,
    /// This run has written `--command` into the file, as its RUN line.
    pub was_given_line: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    File,
    /// Only the RUN lines that these lines of the file lead to.
    Lines(Vec<usize>),
    /// A GoogleTest program, one of its shards or one of its cases.
    GoogleTest {
        program: PathBuf,
        /// The shard's index and the number of shards.
        shard: Option<(usize, usize)>,
        /// The cases that it is to run.
        cases: Vec<Case>,
        /// A filter chose among the program's cases, so they are asked for by name.
        by_name: bool,
    },
    /// A test that a format written in Python found, and knows by this number.
    Python {
        id: usize,
        file: PathBuf,
    },
    /// A GoogleTest program that could not list its cases, and why.
    Unlistable(String),
}

/// One case of a GoogleTest program.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Case {
    /// `Group.Name`, as the program knows it.
    pub own_name: String,
    /// `suite :: path`, as the summary prints it.
    pub name: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct History {
    pub seconds: f64,
    pub failed: bool,
}

impl Test {
    pub fn new(suite: &Arc<Suite>, config: &Arc<SuiteConfig>, path: PathBuf, kind: Kind) -> Self {
        Self {
            name: [&suite.name, " :: ", &path.to_string_lossy()].concat(),
            suite: Arc::clone(suite),
            config: Arc::clone(config),
            path,
            kind,
            history: None,
            suite_tag: None,
            private_output: None,
            was_given_line: false,
        }
    }

    /// A case that this test ran, at another path of its suite.
    pub fn part(&self, path: PathBuf, kind: Kind) -> Self {
        Self {
            suite_tag: self.suite_tag.clone(),
            ..Self::new(&self.suite, &self.config, path, kind)
        }
    }

    /// The suite's name, made unique in this run.
    pub fn suite_label(&self) -> Cow<'_, str> {
        match &self.suite_tag {
            Some(tag) => format!("{} ({tag})", self.suite.name).into(),
            None => self.suite.name.as_str().into(),
        }
    }

    /// The name, made unique in this run. It is the same on every machine that has the same tests.
    pub fn identity(&self) -> Cow<'_, str> {
        let name = match self.suite_tag {
            Some(_) => format!("{} :: {}", self.suite_label(), self.name_in_suite()).into(),
            None => Cow::from(&self.name),
        };
        match &self.kind {
            Kind::Lines(lines) => format!("{name}:{}", join_lines(lines)).into(),
            _ => name,
        }
    }

    /// The part of the name after the suite's.
    pub fn name_in_suite(&self) -> &str {
        &self.name[self.suite.name.len() + " :: ".len()..]
    }

    /// The file that holds the test.
    pub fn file(&self) -> PathBuf {
        match &self.kind {
            Kind::GoogleTest { program, .. } => program.clone(),
            Kind::Python { file, .. } => file.clone(),
            _ => self.suite.source_root.join(&self.path),
        }
    }

    /// The folder that the test's commands start in.
    pub fn working_dir(&self) -> PathBuf {
        let mut folder = self.suite.exec_root.join(&self.path);
        folder.pop();
        folder
    }

    /// `%t` without its `.tmp`.
    pub fn temp_base(&self) -> PathBuf {
        let file_name = self.path.file_name().unwrap_or_default();
        let folder = self.private_output.clone();
        folder
            .unwrap_or_else(|| self.working_dir().join("Output"))
            .join(file_name)
    }

    /// Orders tests as lit's listings do, and keeps apart suites that share a name.
    pub fn listing_order(&self, other: &Self) -> Ordering {
        let by_suite = match Arc::ptr_eq(&self.suite, &other.suite) {
            true => Ordering::Equal,
            false => (&self.suite.name, &self.suite_tag, &self.suite.exec_root).cmp(&(
                &other.suite.name,
                &other.suite_tag,
                &other.suite.exec_root,
            )),
        };
        // Folder by folder, as `Path` compares, but without parsing the paths.
        let key = |byte: u8| if byte == b'/' { 0 } else { byte };
        let (ours, theirs) = (self.name_in_suite().bytes(), other.name_in_suite().bytes());
        by_suite.then_with(|| ours.map(key).cmp(theirs.map(key)))
    }
}

/// Line numbers as `FILE:1,5` has them.
pub(crate) fn join_lines(lines: &[usize]) -> String {
    Vec::from_iter(lines.iter().map(usize::to_string)).join(",")
}

/// Tags the suites that would give two tests one name, with their places relative to each other.
pub(crate) fn tell_suites_apart(tests: &mut [Test]) {
    let Some(first) = tests.first() else { return };
    if tests
        .iter()
        .all(|test| Arc::ptr_eq(&test.suite, &first.suite))
    {
        return;
    }
    // A folder has one configuration, and the built-in profile has no file.
    let place = |suite: &Suite| {
        let folder = suite.config_file.as_deref().and_then(Path::parent);
        folder.unwrap_or(&suite.source_root).to_owned()
    };
    let mut owners = HashMap::new();
    let mut namesakes = BTreeSet::new();
    for test in tests.iter() {
        let owner = owners.entry(&test.name).or_insert(&test.suite);
        if !Arc::ptr_eq(owner, &test.suite) {
            namesakes.extend([place(owner), place(&test.suite)]);
        }
    }
    let Some(first) = namesakes.first() else {
        return;
    };
    let holds_all = |folder: &&Path| namesakes.iter().all(|place| place.starts_with(folder));
    let common = first.ancestors().skip(1).find(holds_all).unwrap_or(first);
    for test in tests {
        let place = place(&test.suite);
        if namesakes.contains(&place) {
            let tag = place.strip_prefix(common).unwrap_or(&place);
            test.suite_tag = Some(tag.to_string_lossy().into());
        }
    }
}
