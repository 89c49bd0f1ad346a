//! The command that shows a failure again.

use super::as_argument;
use crate::report::settings::Display;
use crate::run::result::TestResult;
use crate::suite::test::{Kind, Test, join_lines};
use crate::support::quote;

pub(crate) fn command(display: &Display, test: &Test, result: &TestResult) -> String {
    // A build tree's configuration is only found from the build tree.
    let built =
        (test.config.sources.first()).is_some_and(|it| it.starts_with(&test.suite.exec_root));
    let root = match built {
        true => &test.suite.exec_root,
        false => &test.suite.source_root,
    };
    let mut words = display.same_run.clone();
    let path = match test.kind {
        Kind::GoogleTest { shard: None, .. } => {
            words.push(format!("--filter={}$", regex::escape(test.name_in_suite())));
            test.file()
        }
        Kind::GoogleTest { .. } => test.file(),
        _ => root.join(&test.path),
    };
    let mut path = as_argument(&path);
    let lines = match &test.kind {
        Kind::Lines(lines) => Some(lines),
        _ => result
            .script()
            .and_then(|script| script.enough_lines.as_ref()),
    };
    path.extend(lines.map(|lines| format!(":{}", join_lines(lines))));
    words.push(path);
    quote::command(&words)
}
