//! Python's regex syntax, which substitutions and `--filter` are written in.

/// Compiles a pattern with the meaning that Python's `re` gives it.
pub fn compile_python_regex(pattern: &str) -> Result<fancy_regex::Regex, String> {
    fancy_regex::Regex::new(pattern).map_err(|error| error.to_string())
}
