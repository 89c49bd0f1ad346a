//! Cuts printed IR into functions, and says when two RUN lines printed the same one.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::scan::{self, Piece, Sigil};
use crate::functions::Signature;
use crate::generate::GenerateError;
use crate::generate::generator::Generator;
use crate::generate::header::{Globals, Options, Switch};
use crate::generate::merge::{Body, checked_part};
use crate::generate::tools::Release;
use crate::text::{self, escape, map_lines};

/// The parts that the options leave unchecked are empty.
#[derive(Clone)]
pub(in crate::generate) struct IrFunction {
    pub attributes: String,
    /// As the label spells it, perhaps in quotes.
    pub name: String,
    /// What stands between `define` and the name.
    pub result: String,
    /// From the opening parenthesis on.
    signature: String,
    pub checked: String,
    whole: String,
    version: u32,
}

pub(super) fn all_in(
    output: &str,
    options: &Options,
) -> Result<Vec<(String, IrFunction)>, GenerateError> {
    let mut functions = Vec::new();
    let mut lines = output.lines();
    let mut previous = "";
    while let Some(line) = lines.next() {
        let comment = std::mem::replace(&mut previous, line);
        let is_whole = |it: &Signature<'_>| {
            line.starts_with("define") && it.rest.starts_with('(') && it.rest.ends_with('{')
        };
        let Some(Signature {
            result,
            name,
            rest: signature,
        }) = Signature::parse(line).filter(is_whole)
        else {
            continue;
        };
        let body = lines.by_ref().take_while(|line| *line != "}");
        let body = options.filter(body.flat_map(|line| [line, "\n"]).collect())?;
        let mut is_first = true;
        let whole = map_lines(&escape(&body, false), |line| {
            tidy(line, std::mem::take(&mut is_first), options)
        });
        let mut checked = checked_part(name, &whole);
        for pattern in &options.value_patterns {
            checked = pattern.generalise(&checked)?;
        }
        let name = options.generalise(name)?;
        let signature = if options.has(Switch::Signature) {
            signature
        } else {
            "("
        };
        let attributes = comment.strip_prefix("; Function Attrs: ");
        let with = |switch, text: &str| if options.has(switch) { text } else { "" }.to_owned();
        let function = IrFunction {
            attributes: with(Switch::CheckAttributes, attributes.unwrap_or_default()),
            result: with(Switch::Signature, result),
            name: name.clone(),
            signature: tidy(&escape(signature, false), true, options),
            checked,
            whole,
            version: options.version,
        };
        functions.push((name.trim_matches('"').to_owned(), function));
    }
    Ok(functions)
}

fn tidy(mut line: &str, is_first: bool, options: &Options) -> String {
    while options.has(Switch::ScrubAttributes)
        && let Some((rest, group)) = line.trim_end().rsplit_once('#')
        && group.parse::<u32>().is_ok()
    {
        line = rest;
    }
    text::tidy(line, is_first)
}

impl IrFunction {
    /// From LLVM 21, attachments other than `!dbg` are left open when no global is checked.
    pub fn checked_signature(&self, generator: &Generator<'_>) -> String {
        static ATTACHMENT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"![[:alpha:]_]\w*(?: ![0-9]+)? ?").expect("valid"));
        if generator.release < Release(21) || generator.options.globals() != Globals::None {
            return self.signature.clone();
        }
        let open = ATTACHMENT.replace_all(&self.signature, |found: &regex::Captures<'_>| {
            if found[0].starts_with("!dbg ") {
                &found[0]
            } else {
                "{{.*}}"
            }
            .to_owned()
        });
        let mut open = open.into_owned();
        while open.contains("{{.*}}{{.*}}") {
            open = open.replace("{{.*}}{{.*}}", "{{.*}}");
        }
        open
    }

    fn locals_in<'a>(&self, line: &'a str) -> impl Iterator<Item = &'a str> {
        scan::code(line, self.version)
            .into_iter()
            .filter_map(|piece| match piece {
                Piece::Value(value) if value.sigil == Sigil::Local => Some(value.name),
                _ => None,
            })
    }

    /// The signature and the body, without comments and without the given names.
    fn outline(&self, arguments: &HashSet<&str>) -> String {
        let mut outline = String::new();
        for line in self.signature.lines().chain(self.whole.lines()) {
            let code = scan::without_comment(line);
            if code.is_empty() && !line.is_empty() {
                continue;
            }
            for piece in scan::code(code, self.version) {
                match piece {
                    Piece::Text(text) => outline.push_str(text),
                    Piece::Value(value)
                        if value.sigil == Sigil::Local && arguments.contains(value.name) => {}
                    Piece::Value(value) => outline.extend([value.lead, value.name, value.trail]),
                }
            }
            outline.push('\n');
        }
        outline
    }
}

impl Body for IrFunction {
    fn absorb(&mut self, other: &Self) -> bool {
        if self.attributes != other.attributes || self.result != other.result {
            return false;
        }
        if self.checked == other.checked && self.signature == other.signature {
            return true;
        }
        let arguments = self
            .locals_in(&self.signature)
            .chain(self.locals_in(&other.signature));
        let arguments: HashSet<&str> = arguments.collect();
        let is_alike = self.outline(&arguments) == other.outline(&arguments);
        self.checked.clone_from(&other.whole);
        self.signature.clone_from(&other.signature);
        is_alike
    }

    fn is_bare(&self) -> bool {
        self.checked.is_empty()
    }
}
