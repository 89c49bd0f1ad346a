//! A Python regex from a test's header.

use fancy_regex::{Captures, Regex};
use litrun_config::compile_python_regex;

use super::HeaderError;

#[derive(Clone)]
pub(in crate::generate) struct HeaderRegex {
    /// As it is written back.
    pub text: String,
    regex: Regex,
}

impl HeaderRegex {
    /// `wrap` puts the regex in the context that it must match in.
    pub fn new(text: &str, wrap: impl Fn(&str) -> String) -> Result<Self, HeaderError> {
        let text = text.trim_matches('"');
        let regex =
            compile_python_regex(&wrap(text)).map_err(|cause| HeaderError::InvalidRegex {
                regex: text.to_owned(),
                cause: cause.to_string(),
            })?;
        Ok(Self {
            text: text.to_owned(),
            regex,
        })
    }

    pub fn matches(&self, line: &str) -> Result<bool, HeaderError> {
        self.regex.is_match(line).map_err(|error| self.fault(error))
    }

    pub fn any_matches(patterns: &[Self], line: &str) -> Result<bool, HeaderError> {
        (patterns.iter()).try_fold(false, |found, pattern| Ok(found || pattern.matches(line)?))
    }

    pub fn matches_at_start(&self, text: &str) -> Result<bool, HeaderError> {
        let found = self.regex.find(text).map_err(|error| self.fault(error))?;
        Ok(found.is_some_and(|found| found.start() == 0))
    }

    /// Whether [`Self::generalise`] may write this regex.
    pub fn may_give(&self, regex: &str) -> bool {
        match (self.text.split_once('('), self.text.rsplit_once(')')) {
            (Some((start, _)), Some((_, end))) => regex.starts_with(start) && regex.ends_with(end),
            _ => regex == self.text,
        }
    }

    /// Replaces each match by the regex itself, for FileCheck. A group stays what it matched.
    pub fn generalise(&self, text: &str) -> Result<String, HeaderError> {
        let regex_for = |found: &Captures<'_>| {
            let (mut regex, mut rest) = (String::new(), self.text.as_str());
            for group in found.iter().skip(1).flatten() {
                if let Some((before, inside)) = rest.split_once('(')
                    && let Some((_, after)) = inside.split_once(')')
                {
                    regex.extend([before, &regex::escape(group.as_str())]);
                    rest = after;
                }
            }
            ["{{", &regex, rest, "}}"].concat()
        };
        let replaced = self.regex.try_replacen(text, 0, regex_for);
        Ok(replaced.map_err(|error| self.fault(error))?.into_owned())
    }

    fn fault(&self, error: fancy_regex::Error) -> HeaderError {
        HeaderError::RegexFails {
            regex: self.text.clone(),
            cause: error.into(),
        }
    }
}
