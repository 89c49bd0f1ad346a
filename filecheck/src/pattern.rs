//! Parses a directive's pattern: plain text, `{{regex}}` pieces and `[[variable]]` blocks.

use std::collections::HashMap;

use crate::cursor::{Cursor, Fault, SyntaxError, is_blank};
use crate::ere;
use crate::limits::Refusal;
use crate::numeric::{self, Expression, Format, Style};
use crate::options::Options;
use crate::scan::Kind;
use crate::variables::{NumberId, StringId, Variables, is_pseudo, take_name};

pub(crate) enum Pattern<'a> {
    Text(&'a [u8]),
    Regex(Box<Template<'a>>),
    /// The end of the input, which closes trailing NOT and DAG directives.
    End,
}

/// A regex with holes for the values of variables.
///
/// The pieces are joined as text, as LLVM joins them, since a `\1` in one counts the groups of all.
#[derive(Default)]
pub(crate) struct Template<'a> {
    pub regex: Vec<u8>,
    pub substitutions: Vec<Substitution<'a>>,
    /// In order, so that a variable's last definition wins.
    pub captures: Vec<Capture>,
    /// The longest stretch of plain text.
    required: &'a [u8],
}

pub(crate) struct Substitution<'a> {
    /// Where the value goes in the regex.
    pub hole: usize,
    /// As written.
    pub text: Cursor<'a>,
    pub value: Value<'a>,
}

pub(crate) enum Value<'a> {
    String(StringId),
    Number(Expression<'a>, Format),
}

pub(crate) struct Capture {
    pub group: usize,
    pub target: Target,
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    String(StringId),
    Number(NumberId, Format),
}

/// Where a pattern stands.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub prefix: &'a str,
    pub kind: Kind,
    pub literal: bool,
    pub line: Option<usize>,
    pub options: &'a Options,
}

impl<'a> Pattern<'a> {
    /// The pattern as far as it is valid, and the error that stopped it.
    pub fn parse(
        mut text: Cursor<'a>,
        context: Context<'_>,
        variables: &mut Variables<'a>,
    ) -> (Self, Option<SyntaxError>) {
        let Context {
            prefix,
            kind,
            options,
            ..
        } = context;
        if !options.keeps_outer_blanks() {
            text.trim_end();
        }
        let problem = match (kind, text.is_empty()) {
            (Kind::Empty, true) => {
                let template = Template {
                    regex: b"(\n$)".to_vec(),
                    ..Template::default()
                };
                return (Self::Regex(Box::new(template)), None);
            }
            (Kind::Empty, false) => Some("non-empty check string for empty check"),
            (_, true) => Some("empty check string"),
            (_, false) => None,
        };
        if let Some(problem) = problem {
            let error = text.error(format!("found {problem} with prefix '{prefix}:'"));
            return (Self::Regex(Box::default()), Some(error));
        }
        let full_line = options.match_full_lines && kind != Kind::Not;
        if context.literal || (!full_line && next_opener(text.rest()).is_none()) {
            return (Self::Text(text.rest()), None);
        }

        let mut parser = PatternParser {
            template: Template {
                regex: Vec::with_capacity(2 * text.rest().len()),
                ..Template::default()
            },
            last_bar: memchr::memrchr(b'|', text.rest()).map(|offset| text.at + offset),
            text,
            line: context.line,
            variables,
            groups: 0,
            defined: HashMap::new(),
        };
        let (before, after) = match (full_line, options.strict_whitespace) {
            (false, _) => ("", ""),
            (true, false) => ("^ *", " *$"),
            (true, true) => ("^", "$"),
        };
        parser.push(before);
        let error = parser.pieces().err();
        parser.push(after);
        (Self::Regex(Box::new(parser.template)), error)
    }

    pub fn substitutions(&self) -> &[Substitution<'a>] {
        if let Self::Regex(template) = self {
            &template.substitutions
        } else {
            &[]
        }
    }

    pub fn captures(&self) -> &[Capture] {
        if let Self::Regex(template) = self {
            &template.captures
        } else {
            &[]
        }
    }

    /// Whether a label is barred from having this pattern. Defining a number is allowed.
    pub fn has_variables(&self) -> bool {
        let defines_string = |capture: &Capture| matches!(capture.target, Target::String(_));
        !self.substitutions().is_empty() || self.captures().iter().any(defines_string)
    }

    /// Text that every match holds. It may be empty.
    pub fn required_text(&self) -> &'a [u8] {
        match self {
            Self::Text(text) => text,
            Self::Regex(template) => template.required,
            Self::End => &[],
        }
    }

    /// The text that a near miss is compared with.
    pub fn example(&self) -> &[u8] {
        match self {
            Self::Text(text) => text,
            Self::Regex(template) => &template.regex,
            Self::End => &[],
        }
    }
}

/// The offset of the first `{{` or `[[`.
fn next_opener(text: &[u8]) -> Option<usize> {
    memchr::memchr2_iter(b'{', b'[', text).find(|&at| text.get(at + 1) == Some(&text[at]))
}

struct PatternParser<'a, 'v> {
    text: Cursor<'a>,
    line: Option<usize>,
    variables: &'v mut Variables<'a>,
    template: Template<'a>,
    groups: usize,
    /// The group of each string variable that this pattern has defined so far.
    defined: HashMap<StringId, usize>,
    last_bar: Option<usize>,
}

impl<'a> PatternParser<'a, '_> {
    fn push(&mut self, regex: &str) {
        self.template.regex.extend_from_slice(regex.as_bytes());
    }

    fn pieces(&mut self) -> Result<(), SyntaxError> {
        while !self.text.is_empty() {
            let opener = self.text;
            if self.text.eat("{{") {
                self.regex_piece(opener)?;
            } else if !self.text.sees("[[[") && self.text.eat("[[") {
                let mut block = self.take_block(opener)?;
                if block.eat("#") {
                    self.numeric_block(block, Style::Full)?;
                } else {
                    self.string_block(block)?;
                }
            } else {
                let rest = self.text.rest();
                let plain = self
                    .text
                    .take(next_opener(&rest[1..]).map_or(rest.len(), |at| at + 1));
                self.plain_text(plain.rest());
            }
        }
        Ok(())
    }

    fn plain_text(&mut self, text: &'a [u8]) {
        ere::push_literal(&mut self.template.regex, text);
        // Digits could be inside a count that the pieces around them spell together.
        let is_text = |byte: &u8| !matches!(byte, b'0'..=b'9' | b',');
        if text.len() > self.template.required.len() && text.iter().any(is_text) {
            self.template.required = text;
        }
    }

    fn regex_piece(&mut self, opener: Cursor<'a>) -> Result<(), SyntaxError> {
        let unclosed = || opener.error("found start of regex string with no end '}}'");
        let regex = self.text.take_through("}}").ok_or_else(unclosed)?;
        // LLVM makes a group of the piece when any `|` follows in the pattern, which shifts `\1`.
        let grouped = self.last_bar.is_some_and(|bar| bar > opener.at);
        if grouped {
            self.open_group();
        }
        self.add_regex(regex.rest(), regex)?;
        self.push(if grouped { ")" } else { "" });
        Ok(())
    }

    fn open_group(&mut self) -> usize {
        self.push("(");
        self.groups += 1;
        self.groups
    }

    fn add_regex(&mut self, regex: &[u8], place: Cursor<'a>) -> Result<(), SyntaxError> {
        self.groups += ere::validate(regex).map_err(|error| match error {
            ere::RegexError::Nesting => place.refuse(Refusal::Nesting),
            _ => place.error(format!("invalid regex: {error}")),
        })?;
        self.template.regex.extend_from_slice(regex);
        Ok(())
    }

    /// The text up to the `]]` that is outside all brackets.
    fn take_block(&mut self, opener: Cursor<'a>) -> Result<Cursor<'a>, SyntaxError> {
        let start = self.text;
        let mut depth = 0usize;
        loop {
            let here = self.text;
            if depth == 0 && self.text.eat("]]") {
                return Ok(here.since(start));
            }
            match self.text.next() {
                None => return Err(opener.error("Invalid substitution block, no ]] found")),
                Some(b'\\') => drop(self.text.next()),
                Some(b'[') => depth += 1,
                Some(b']') if depth > 0 => depth -= 1,
                Some(b']') => {
                    let error = here.error("missing closing \"]\" for regex variable");
                    return Err(SyntaxError {
                        fault: Fault::StrayBracket,
                        ..error
                    });
                }
                Some(_) => {}
            }
        }
    }

    fn string_block(&mut self, block: Cursor<'a>) -> Result<(), SyntaxError> {
        let mut head = block;
        head.take_while(|byte| byte != b':' && !is_blank(byte));
        if head.peek().is_some_and(is_blank) {
            return Err(head.error("unexpected whitespace"));
        }
        let mut rest = block;
        let name = take_name(&mut rest).map_err(SyntaxError::in_block)?;
        if !head.is_empty() {
            if is_pseudo(name) || !rest.eat(":") {
                return Err(name.error("invalid name in string variable definition"));
            }
            return self.define_string(name, rest);
        }
        if is_pseudo(name) {
            return self.numeric_block(block, Style::LineOffset);
        }
        if !rest.is_empty() {
            return Err(name.error("invalid name in string variable use"));
        }
        let id = self.variables.mention_string(name.rest());
        match self.defined.get(&id) {
            Some(&group) => ere::push_backref(&mut self.template.regex, group),
            None => self.substitute(name, Value::String(id)),
        }
        Ok(())
    }

    fn define_string(&mut self, name: Cursor<'a>, regex: Cursor<'a>) -> Result<(), SyntaxError> {
        let id = self.variables.declare_string(name)?;
        let group = self.open_group();
        self.defined.insert(id, group);
        self.template.captures.push(Capture {
            group,
            target: Target::String(id),
        });
        if !regex.is_empty() {
            self.add_regex(regex.rest(), regex)?;
        }
        self.push(")");
        Ok(())
    }

    fn numeric_block(&mut self, text: Cursor<'a>, style: Style) -> Result<(), SyntaxError> {
        let block = numeric::parse_block(text, style, self.line, self.variables)
            .map_err(SyntaxError::in_block)?;
        if let Some(id) = block.defines {
            let group = self.open_group();
            self.template.captures.push(Capture {
                group,
                target: Target::Number(id, block.format),
            });
        }
        match block.expression {
            Some(expression) => self.substitute(text, Value::Number(expression, block.format)),
            None => self.add_regex(block.format.regex().as_bytes(), text)?,
        }
        self.push(if block.defines.is_some() { ")" } else { "" });
        Ok(())
    }

    fn substitute(&mut self, text: Cursor<'a>, value: Value<'a>) {
        let hole = self.template.regex.len();
        self.template
            .substitutions
            .push(Substitution { hole, text, value });
    }
}
