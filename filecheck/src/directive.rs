//! Turns a check file and the command line's patterns into a list of directives.

use crate::cursor::{Cursor, Fault, SyntaxError};
use crate::definitions::Definitions;
use crate::options::Options;
use crate::pattern::{Context, Pattern};
use crate::report::{Report, Stop};
use crate::scan::{Kind, Scanner, Sighting};
use crate::source::Source;
use crate::variables::Variables;
use crate::wording::Wording;

const IMPLICIT_OPENING: &[u8] = b"-implicit-check-not='";

/// Where a directive was written.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    Line(usize),
    /// The nth `--implicit-check-not`, from 1.
    Flag(usize),
}

pub(crate) struct ParsedDirective<'a> {
    pub source: &'a Source,
    /// The pattern's offset in `source`.
    pub at: usize,
    /// Where the pattern ends, with any blanks after it.
    pub end: usize,
    pub origin: Origin,
    pub prefix: &'a str,
    pub kind: Kind,
    /// It has the `{LITERAL}` modifier.
    pub literal: bool,
    pub pattern: Pattern<'a>,
}

impl ParsedDirective<'_> {
    pub fn line(&self) -> Option<usize> {
        if let Origin::Line(line) = self.origin {
            Some(line)
        } else {
            None
        }
    }

    /// Whether it is checked along with the next directive that matches in order.
    pub fn is_unordered(&self) -> bool {
        matches!(self.kind, Kind::Not | Kind::Dag)
    }

    pub fn is_end(&self) -> bool {
        matches!(self.pattern, Pattern::End)
    }

    /// The pattern as words, with no values for its variables.
    pub fn wording(&self, options: &Options) -> Wording {
        let mut text = Cursor::within(&self.source.text, self.at..self.end);
        if !options.keeps_outer_blanks() {
            text.trim_end();
        }
        let full_line = options.match_full_lines && !self.literal;
        Wording::new(text.rest(), self.literal).with_modes(options.ignore_case, full_line)
    }

    /// Such as `GCN-NEXT`.
    pub fn name(&self) -> String {
        match self.kind.suffix() {
            _ if self.is_end() => "implicit EOF".to_owned(),
            Some(suffix) => format!("{}-{suffix}", self.prefix),
            None => self.prefix.to_owned(),
        }
    }
}

/// The texts that directives point into.
pub(crate) struct Texts {
    pub check_file: Source,
    definitions: Definitions,
    implicit_nots: Vec<Source>,
}

impl Texts {
    pub fn new(name: &str, check_file: Vec<u8>, options: &Options) -> Self {
        let flag =
            |pattern| Source::new("command line", [IMPLICIT_OPENING, pattern, b"'"].concat());
        Self {
            check_file: Source::canonical(name, check_file, options.strict_whitespace),
            definitions: Definitions::new(&options.definitions),
            implicit_nots: options
                .implicit_nots
                .iter()
                .map(|pattern| flag(pattern))
                .collect(),
        }
    }
}

pub(crate) struct Directives<'a> {
    /// Those of the check file. The last one always matches in order.
    pub listed: Vec<ParsedDirective<'a>>,
    /// These come before each directive that matches in order.
    pub implicit_nots: Vec<ParsedDirective<'a>>,
}

impl<'a> Directives<'a> {
    pub fn parse(
        texts: &'a Texts,
        options: &'a Options,
        variables: &mut Variables<'a>,
        report: &mut Report<'_>,
    ) -> Result<Self, Stop> {
        let errors = texts.definitions.apply(variables);
        let stops = errors
            .iter()
            .map(|error| report.syntax_error(&texts.definitions.source, error));
        if let Some(stop) = stops.max() {
            return Err(stop);
        }
        let implicit_nots = parse_implicit_nots(texts, options, variables, report)?;

        let source = &texts.check_file;
        let prefixes = options.enabled_check_prefixes();
        let mut scanner =
            Scanner::new(&source.text, &prefixes, &options.enabled_comment_prefixes());
        let mut used = vec![false; prefixes.len()];
        let mut listed: Vec<ParsedDirective<'a>> = Vec::new();
        let mut has_ordered = false;
        for sighting in scanner
            .by_ref()
            .filter(|sighting| sighting.kind != Kind::Comment)
        {
            used[sighting.prefix] = true;
            let context = Context {
                prefix: prefixes[sighting.prefix],
                kind: sighting.kind,
                literal: sighting.literal,
                line: Some(sighting.line),
                options,
            };
            let directive = parse_listed(source, &sighting, context, has_ordered, variables)
                .map_err(|error| report.syntax_error(source, &error))?;
            has_ordered |= !directive.is_unordered();
            listed.push(directive);
        }
        if let Some(message) = unused_prefixes(&prefixes, &used, options) {
            report.plain(&message);
            return Err(Stop::Malformed);
        }
        if !implicit_nots.is_empty() || listed.last().is_some_and(ParsedDirective::is_unordered) {
            listed.push(ParsedDirective {
                source,
                at: scanner.at,
                end: scanner.at,
                origin: Origin::Line(source.line_of(scanner.at)),
                prefix: prefixes[0],
                kind: Kind::Plain,
                literal: false,
                pattern: Pattern::End,
            });
        }
        Ok(Self {
            listed,
            implicit_nots,
        })
    }
}

fn parse_implicit_nots<'a>(
    texts: &'a Texts,
    options: &Options,
    variables: &mut Variables<'a>,
    report: &mut Report<'_>,
) -> Result<Vec<ParsedDirective<'a>>, Stop> {
    let (prefix, kind, at) = ("IMPLICIT-CHECK", Kind::Not, IMPLICIT_OPENING.len());
    let context = Context {
        prefix,
        kind,
        literal: false,
        line: None,
        options,
    };
    let mut directives = Vec::new();
    for (index, source) in texts.implicit_nots.iter().enumerate() {
        let text = Cursor::within(&source.text, at..source.text.len() - 1);
        let (pattern, error) = Pattern::parse(text, context, variables);
        // LLVM reports a malformed pattern here, but goes on with the part that it understood.
        if let Some(error) = error {
            let stop = report.syntax_error(source, &error);
            if matches!(error.fault, Fault::StrayBracket | Fault::Refused) {
                return Err(stop);
            }
        }
        let origin = Origin::Flag(index + 1);
        directives.push(ParsedDirective {
            source,
            at,
            end: text.end,
            origin,
            prefix,
            kind,
            literal: false,
            pattern,
        });
    }
    Ok(directives)
}

fn parse_listed<'a>(
    source: &'a Source,
    sighting: &Sighting,
    context: Context<'a>,
    has_ordered: bool,
    variables: &mut Variables<'a>,
) -> Result<ParsedDirective<'a>, SyntaxError> {
    let Context {
        prefix,
        kind,
        literal,
        ..
    } = context;
    let head = Cursor::within(&source.text, sighting.head.clone());
    let mut body = Cursor::within(&source.text, sighting.body.clone());
    let on_prefix = |problem| Err(body.error(format!("{problem} on prefix '{prefix}'")));
    match kind {
        Kind::Misspelled => {
            return Err(head.error(format!("misspelled directive '{}'", head.shown())));
        }
        Kind::BadNot => return on_prefix("unsupported -NOT combo"),
        Kind::BadCount => return on_prefix("invalid count in -COUNT specification"),
        _ => {}
    }
    if !context.options.keeps_outer_blanks() {
        body.skip_blanks();
    }
    let (pattern, error) = Pattern::parse(body, context, variables);
    error.map_or(Ok(()), Err)?;
    let origin = Origin::Line(sighting.line);
    let directive = ParsedDirective {
        source,
        at: body.at,
        end: body.end,
        origin,
        prefix,
        kind,
        literal,
        pattern,
    };
    match kind {
        Kind::Label if directive.pattern.has_variables() => Err(head.error(format!(
            "found '{prefix}-LABEL:' with variable definition or use"
        ))),
        Kind::Next | Kind::Same | Kind::Empty if !has_ordered => {
            let name = directive.name();
            Err(head.error(format!("found '{name}' without previous '{prefix}: line")))
        }
        _ => Ok(directive),
    }
}

fn unused_prefixes(prefixes: &[&str], used: &[bool], options: &Options) -> Option<String> {
    let unused = prefixes.iter().zip(used).filter(|(_, used)| !**used);
    let mut unused: Vec<&str> = unused.map(|(prefix, _)| *prefix).collect();
    let allowed = (options.allow_unused_prefixes && unused.len() < prefixes.len())
        || (options.check_prefixes.is_empty() && !options.implicit_nots.is_empty());
    if unused.is_empty() || allowed {
        return None;
    }
    unused.sort_unstable();
    let plural = if unused.len() > 1 { "es" } else { "" };
    Some(format!(
        "error: no check strings found with prefix{plural} '{}:'\n",
        unused.join(":', '")
    ))
}
