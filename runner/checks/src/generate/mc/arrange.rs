//! Decides which statements an assembler test holds, and in what order.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::is_statement;
use crate::generate::generator::Generator;
use crate::generate::header::Switch;
use crate::text::Check;

/// The token whose values are the test's statements.
const ROOT: &str = "INSTS";
/// Bounds on a template's expansion, far above the largest of LLVM's tests.
const MAX_STEPS: usize = 2_000_000;
const MAX_LENGTH: usize = 1000;

/// What is wrong with the template of an llvm-mc test.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message says what it means")]
pub enum TemplateError {
    #[error("line {line}: expected a new `//  NAME=`, or a value six spaces after `//`")]
    Malformed { line: usize },
    #[error("the {ROOT} template does not end; does a token hold its own name?")]
    Endless,
}

/// The statements that a template in the test's comments stands for, if it has one:
///
/// ```text
/// //  INSTS=
/// //      v_mov_b32 v0, SOURCE
/// //
/// //  SOURCE=
/// //      v1
/// //      0.5    # A remark
/// ```
pub(super) fn from_template(lines: &[&str]) -> Result<Option<Vec<String>>, TemplateError> {
    let numbered = lines.iter().zip(1..);
    let texts = numbered.map(|(line, number)| (line.split('#').next().unwrap_or(line), number));
    let template = texts
        .skip_while(|(line, _)| line.trim_end() != format!("//  {ROOT}="))
        .map_while(|(line, number)| Some((line.strip_prefix("//")?.trim_end(), number)));
    let mut tokens: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for (line, number) in template.filter(|(line, _)| !line.is_empty()) {
        let text = line.trim_start();
        match (
            line.len() - text.len(),
            text.strip_suffix('=').map(str::trim_end),
        ) {
            (6, _) if let Some((_, values)) = tokens.last_mut() => values.push(text),
            (2, Some(name)) if !name.is_empty() && !tokens.contains_key(name) => {
                tokens.insert(name, Vec::new());
            }
            _ => {
                return Err(TemplateError::Malformed { line: number });
            }
        }
    }
    if tokens.is_empty() {
        return Ok(None);
    }
    let (mut pending, mut statements) = (vec![ROOT.to_owned()], Vec::new());
    for _ in 0..MAX_STEPS {
        let Some(text) = pending.pop() else {
            return Ok(Some(statements));
        };
        match tokens.iter().find(|(name, _)| text.contains(**name)) {
            _ if text.len() > MAX_LENGTH => break,
            Some((name, values)) => {
                pending.extend(
                    values
                        .iter()
                        .rev()
                        .map(|value| text.replacen(name, value, 1)),
                );
            }
            None => statements.push(text),
        }
    }
    Err(TemplateError::Endless)
}

/// Applies `--unique` and `--sort` to the paragraphs of the test. A paragraph goes by its first
/// statement or RUN line, or for sorting by what `sort_keys` has for that.
pub(super) fn paragraphs(
    generator: &Generator<'_>,
    lines: Vec<String>,
    sort_keys: &HashMap<&str, String>,
) -> Vec<String> {
    let (is_unique, is_sorted) = (
        generator.options.has(Switch::Unique),
        generator.options.has(Switch::Sort),
    );
    if !is_unique && !is_sorted {
        return lines;
    }
    let is_run = |line: &str| Check::under(line, &["RUN"]).is_some();
    let text = lines.join("\n");
    let mut paragraphs: Vec<(Option<&str>, &str)> = (text.split("\n\n"))
        .map(|text| {
            (
                text.lines()
                    .find(|it| is_run(it) || is_statement(generator, it)),
                text,
            )
        })
        .collect();
    let mut seen = HashSet::new();
    paragraphs.retain(|(key, _)| !is_unique || key.is_none_or(|key| seen.insert(key)));
    if is_sorted {
        // The header stays on the first line.
        paragraphs[1..].sort_by_key(|&(key, text)| {
            let line = key.or(text.lines().next()).unwrap_or_default();
            (
                !is_run(line),
                sort_keys.get(line).map_or(line, String::as_str),
            )
        });
    }
    let texts: Vec<&str> = paragraphs.into_iter().map(|(_, text)| text).collect();
    texts.join("\n\n").split('\n').map(str::to_owned).collect()
}
