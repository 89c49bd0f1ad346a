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

    /// Finds what is wrong before any file is read, as lines to print.
    pub fn validate(&self) -> Result<(), String> {
        let mut problems = String::new();
        for definition in &self.definitions {
            let missing = match definition.iter().position(|&byte| byte == b'=') {
                None => "equal sign",
                Some(0) => "variable name",
                Some(_) => continue,
            };
            let definition = String::from_utf8_lossy(definition);
            problems += &format!("Missing {missing} in command-line definition '-D{definition}'\n");
        }
        if problems.is_empty() {
            self.validate_prefixes()
        } else {
            Err(problems)
        }
    }

    fn validate_prefixes(&self) -> Result<(), String> {
        let kinds = [
            ("check", &self.check_prefixes, DEFAULT_CHECK_PREFIXES),
            ("comment", &self.comment_prefixes, DEFAULT_COMMENT_PREFIXES),
        ];
        let defaulted = kinds.iter().filter(|(_, given, _)| given.is_empty());
        let mut seen: HashSet<&str> = defaulted.flat_map(|kind| kind.2).copied().collect();
        for (kind, given, _) in kinds {
            for prefix in given {
                let problem = if prefix.is_empty() {
                    "not be the empty string".to_owned()
                } else if !prefix.bytes().all(crate::scan::is_prefix_byte) {
                    format!(
                        "start with a letter and contain only alphanumeric characters, hyphens, \
                         and underscores: '{prefix}'"
                    )
                } else if !seen.insert(prefix) {
                    format!("be unique among check and comment prefixes: '{prefix}'")
                } else {
                    continue;
                };
                return Err(format!("error: supplied {kind} prefix must {problem}\n"));
            }
        }
        Ok(())
    }
}

fn given_or<'a>(given: &'a [String], default: &[&'a str]) -> Vec<&'a str> {
    if given.is_empty() {
        default.to_vec()
    } else {
        given.iter().map(String::as_str).collect()
    }
}
