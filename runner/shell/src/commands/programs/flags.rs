//! Reads a tool's command line against a list of the options that are known.
//!
//! An option that is not listed may do anything. So a new or rare option costs some speed, and
//! never a verdict. A list holds names without their dashes, each with at most one mark:
//!
//! | Mark | Meaning |
//! |---|---|
//! | None | It touches no file. Any value follows a `=`. |
//! | `=` | The same, but the value may be the next word. Only for options that need one. |
//! | `<` | The value is a file or folder that is read. |
//! | `>` | The value is a file that is written. |
//! | `:` | The value is a pipeline of passes, which must be listed too. |
//! | `*` | The letter starts many options, as in `-Wall`. |

use std::collections::HashMap;

use crate::commands::call::split_flag;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Plain,
    Valued,
    Reads,
    Writes,
    Passes,
}

/// The known options of a tool.
pub(super) struct Flags {
    kinds: HashMap<&'static str, Kind>,
    families: Vec<&'static str>,
}

/// What a command line names.
#[derive(Default)]
pub(super) struct Scan<'a> {
    /// The words that are no option or value. `-` is left out.
    pub operands: Vec<&'a str>,
    pub reads: Vec<&'a str>,
    /// `-` is left out.
    pub writes: Vec<&'a str>,
    /// It has a `-o`.
    pub names_output: bool,
    pub has_unknown: bool,
}

impl Flags {
    pub fn parse(lists: &[&'static str]) -> Self {
        let (mut kinds, mut families) = (HashMap::new(), Vec::new());
        let lines = lists.iter().flat_map(|list| list.lines());
        for word in (lines.filter(|line| !line.starts_with('#'))).flat_map(str::split_whitespace) {
            let name = word.trim_end_matches(['=', '<', '>', ':', '*']);
            let kind = match &word[name.len()..] {
                "*" => {
                    families.push(name);
                    continue;
                }
                "=" => Kind::Valued,
                "<" => Kind::Reads,
                ">" => Kind::Writes,
                ":" => Kind::Passes,
                _ => Kind::Plain,
            };
            kinds.entry(name).or_insert(kind);
        }
        Self { kinds, families }
    }

    pub fn scan<'a>(&self, args: &'a [String]) -> Scan<'a> {
        let mut scan = Scan::default();
        let mut args = args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            let Some((name, joined)) = split_flag(if arg == "-o-" { "-o=-" } else { arg }) else {
                // A response file holds more options.
                scan.has_unknown |= arg.starts_with('@');
                scan.operands.extend((arg != "-").then_some(arg));
                continue;
            };
            let Some(&kind) = self.kinds.get(name) else {
                let is_member = |family: &&str| arg[1..].starts_with(*family);
                scan.has_unknown |= !self.families.iter().any(is_member);
                continue;
            };
            if kind == Kind::Plain {
                continue;
            }
            let value = joined.or_else(|| args.next()).unwrap_or_default();
            scan.names_output |= name == "o";
            // An empty value may bring a default back.
            scan.has_unknown |= value.is_empty() && kind != Kind::Valued;
            match kind {
                Kind::Reads => scan.reads.push(value),
                Kind::Writes if value != "-" => scan.writes.push(value),
                Kind::Passes => scan.has_unknown |= !self.knows_passes(value),
                _ => {}
            }
        }
        scan
    }

    /// Looks up each name in a pipeline such as `function(gvn<pre>,dce)`, but not its parameters.
    fn knows_passes(&self, pipeline: &str) -> bool {
        let mut depth = 0;
        let mut names = pipeline.split(|next| {
            depth += i32::from("<{".contains(next)) - i32::from(">}".contains(next));
            depth > 0 || ",() >}".contains(next)
        });
        names.all(|name| name.is_empty() || self.kinds.get(name) == Some(&Kind::Plain))
    }
}
