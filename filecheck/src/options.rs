//! What a call's flags say, as plain data.

use std::collections::HashSet;

const DEFAULT_CHECK_PREFIXES: &[&str] = &["CHECK"];
const DEFAULT_COMMENT_PREFIXES: &[&str] = &["COM", "RUN"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verbosity {
    #[default]
    Errors,
    /// `-v`
    Matches,
    /// `-vv`
    Everything,
}

/// When the annotated input is shown. Of several, the greatest wins.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum DumpWhen {
    Never,
    #[default]
    Fail,
    Always,
    Help,
}

/// Which lines the dump shows. Of several, the greatest wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(crate) enum DumpFilter {
    Error,
    Annotation,
    AnnotationFull,
    All,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Options {
    pub check_prefixes: Vec<String>,
    pub comment_prefixes: Vec<String>,
    pub implicit_nots: Vec<Vec<u8>>,
    /// What follows each `-D`.
    pub definitions: Vec<Vec<u8>>,
    pub allow_empty: bool,
    pub allow_unused_prefixes: bool,
    pub allow_dag_overlap: bool,
    pub enable_var_scope: bool,
    pub ignore_case: bool,
    pub match_full_lines: bool,
    pub strict_whitespace: bool,
    pub verbosity: Verbosity,
    pub dump: DumpWhen,
    pub dump_filter: Option<DumpFilter>,
    pub dump_context: Option<u32>,
    pub color: bool,
    /// No flag sets this. It spares the search for a possible intended match.
    pub skip_near_misses: bool,
}

impl Options {
    pub fn enabled_check_prefixes(&self) -> Vec<&str> {
        given_or(&self.check_prefixes, DEFAULT_CHECK_PREFIXES)
    }

    pub fn enabled_comment_prefixes(&self) -> Vec<&str> {
        given_or(&self.comment_prefixes, DEFAULT_COMMENT_PREFIXES)
    }

    /// Whether the blanks around a pattern are part of it.
    pub fn keeps_outer_blanks(&self) -> bool {
        self.strict_whitespace && self.match_full_lines
    }

    /// Finds what is wrong before any file is read.
    pub fn validate(&self) -> Result<(), OptionError> {
        let lacks_name = |text: &&Vec<u8>| text.starts_with(b"=") || !text.contains(&b'=');
        let bad = self.definitions.iter().filter(lacks_name);
        match Vec::from_iter(bad.map(|text| String::from_utf8_lossy(text).into_owned())) {
            bad if bad.is_empty() => self.validate_prefixes(),
            bad => Err(OptionError::Definitions(bad)),
        }
    }

    fn validate_prefixes(&self) -> Result<(), OptionError> {
        let kinds = [
            ("check", &self.check_prefixes, DEFAULT_CHECK_PREFIXES),
            ("comment", &self.comment_prefixes, DEFAULT_COMMENT_PREFIXES),
        ];
        let defaulted = kinds.iter().filter(|(_, given, _)| given.is_empty());
        let mut seen: HashSet<&str> = defaulted.flat_map(|kind| kind.2).copied().collect();
        for (kind, given, _) in kinds {
            for prefix in given {
                if prefix.is_empty() {
                    return Err(OptionError::EmptyPrefix(kind));
                } else if !prefix.bytes().all(crate::scan::is_prefix_byte) {
                    return Err(OptionError::MalformedPrefix(kind, prefix.clone()));
                } else if !seen.insert(prefix) {
                    return Err(OptionError::RepeatedPrefix(kind, prefix.clone()));
                }
            }
        }
        Ok(())
    }
}

/// A flag's value that cannot be used, in FileCheck's words. A prefix's kind is `check` or `comment`.
#[derive(Debug, thiserror::Error)]
pub enum OptionError {
    /// Each `-D` that lacks a name or an equal sign.
    #[error("{}", .0.iter().map(|it| bad_definition(it)).collect::<Vec<_>>().join("\n"))]
    Definitions(Vec<String>),
    #[error("error: supplied {0} prefix must not be the empty string")]
    EmptyPrefix(&'static str),
    #[error(
        "error: supplied {0} prefix must start with a letter and contain only alphanumeric \
         characters, hyphens, and underscores: '{1}'"
    )]
    MalformedPrefix(&'static str, String),
    #[error("error: supplied {0} prefix must be unique among check and comment prefixes: '{1}'")]
    RepeatedPrefix(&'static str, String),
}

fn bad_definition(definition: &str) -> String {
    let missing = match definition.starts_with('=') {
        true => "variable name",
        false => "equal sign",
    };
    format!("Missing {missing} in command-line definition '-D{definition}'")
}

fn given_or<'a>(given: &'a [String], default: &[&'a str]) -> Vec<&'a str> {
    if given.is_empty() {
        default.to_vec()
    } else {
        given.iter().map(String::as_str).collect()
    }
}
