//! Parses a numeric block: `%format, NAME: == expression`, in which each part is optional.

use super::format::{Format, Specifier, parse_digits};
use super::{Block, Expression, Operator, Term};
use crate::cursor::{Cursor, SyntaxError};
use crate::limits::{MAX_NESTING, Refusal};
use crate::variables::{NumberId, Variables, is_pseudo, take_name};

const MISSING_OPERAND: &str = "missing operand in expression";

/// How a block is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    /// `[[#…]]`
    Full,
    /// `[[@LINE+1]]`, which allows one decimal offset.
    LineOffset,
}

/// Parses the block in the directive on `line`, which is `None` on the command line.
pub(crate) fn parse_block<'a>(
    mut text: Cursor<'a>,
    style: Style,
    line: Option<usize>,
    variables: &mut Variables<'a>,
) -> Result<Block<'a>, SyntaxError> {
    let mut specifier = Specifier::default();
    // A comma after a parenthesis parts a function's arguments instead.
    if text.rest().iter().find(|byte| b",(".contains(byte)) == Some(&b',')
        && let Some(before) = text.take_through(",")
    {
        specifier = Specifier::parse(before)?;
    }
    let definition = text.take_through(":");
    text.skip_blanks();
    let constrained = text.eat("==");
    text.skip_blanks();
    text.trim_end();

    let mut parser = ExpressionParser {
        text,
        line,
        variables,
        terms: Vec::new(),
        conflict: None,
        depth: 0,
    };
    let mut format = specifier.format;
    if !text.is_empty() {
        let implied = parser.whole(style, constrained)?.format;
        if !specifier.explicit {
            format = parser
                .conflict
                .take()
                .map_or(Ok(implied.unwrap_or(format)), Err)?;
        }
    } else if constrained {
        return Err(text.error("empty numeric expression should not have a constraint"));
    }
    Ok(Block {
        format,
        defines: definition
            .map(|name| parser.definition(name, format))
            .transpose()?,
        expression: (!text.is_empty()).then_some(Expression(parser.terms)),
    })
}

/// A part of an expression whose terms have been added.
struct Operand<'a> {
    /// What a message about it quotes.
    text: Cursor<'a>,
    /// The format that its variables imply.
    format: Option<Format>,
}

type Parsed<'a> = Result<Operand<'a>, SyntaxError>;

struct ExpressionParser<'a, 'v> {
    text: Cursor<'a>,
    line: Option<usize>,
    variables: &'v mut Variables<'a>,
    terms: Vec<Term<'a>>,
    /// The first clash of implied formats. It is an error only if the block names no format.
    conflict: Option<SyntaxError>,
    depth: usize,
}

impl<'a> ExpressionParser<'a, '_> {
    fn definition(
        &mut self,
        mut text: Cursor<'a>,
        format: Format,
    ) -> Result<NumberId, SyntaxError> {
        text.skip_blanks();
        let name = take_name(&mut text)?;
        if is_pseudo(name) {
            return Err(name.error("definition of pseudo numeric variable unsupported"));
        }
        self.variables.reject_string_named(name)?;
        text.skip_blanks();
        if !text.is_empty() {
            return Err(text.error("unexpected characters after numeric variable name"));
        }
        let (id, declared) = self
            .variables
            .declare_number(name.rest(), format, self.line);
        if declared.format != format {
            return Err(text.error("format different from previous variable definition"));
        }
        Ok(id)
    }

    fn whole(&mut self, style: Style, constrained: bool) -> Parsed<'a> {
        let start = self.text;
        let mut left = match style {
            Style::Full => self.operand(if constrained {
                ""
            } else {
                "matching constraint or "
            })?,
            Style::LineOffset => self.line_variable()?,
        };
        while !self.text.is_empty() {
            left = self.operation(start, left, style)?;
            if style == Style::LineOffset && !self.text.is_empty() {
                let rest = self.text.shown();
                return Err(self.text.error(format!(
                    "unexpected characters at end of expression '{rest}'"
                )));
            }
        }
        Ok(left)
    }

    fn line_variable(&mut self) -> Parsed<'a> {
        self.reject_parenthesis()?;
        let name = take_name(&mut self.text)?;
        if self.eat_call() {
            return Err(name.error("unexpected function call"));
        }
        self.variable(name)
    }

    fn reject_parenthesis(&self) -> Result<(), SyntaxError> {
        if self.text.sees("(") {
            return Err(self
                .text
                .error("parenthesized expression not permitted here"));
        }
        Ok(())
    }

    /// Reads `+ operand` or `- operand` after `left`.
    fn operation(&mut self, start: Cursor<'a>, left: Operand<'a>, style: Style) -> Parsed<'a> {
        self.text.skip_blanks();
        let mut sign = self.text;
        let operator = match self.text.next() {
            None => return Ok(left),
            Some(b'+') => Operator::Add,
            Some(b'-') => Operator::Sub,
            Some(_) => {
                let sign = sign.take(1);
                return Err(sign.error(format!("unsupported operation '{}'", sign.shown())));
            }
        };
        self.text.skip_blanks();
        if self.text.is_empty() {
            return Err(self.text.error(MISSING_OPERAND));
        }
        let right = match style {
            Style::Full => self.operand("")?,
            Style::LineOffset => {
                self.reject_parenthesis()?;
                self.literal(style, "")?
            }
        };
        Ok(self.combine(operator, &left, &right, self.text.since(start)))
    }

    fn combine(
        &mut self,
        operator: Operator,
        left: &Operand<'a>,
        right: &Operand<'a>,
        text: Cursor<'a>,
    ) -> Operand<'a> {
        if let (Some(one), Some(other), None) = (left.format, right.format, &self.conflict)
            && one != other
        {
            self.conflict = Some(text.error(format!(
                "implicit format conflict between '{}' ({}) and '{}' ({}), \
                 need an explicit format specifier",
                left.text.shown(),
                one.name(),
                right.text.shown(),
                other.name(),
            )));
        }
        self.terms.push(Term::Apply(operator));
        Operand {
            text,
            format: left.format.or(right.format),
        }
    }

    /// `alternative` names what else the text could have been meant as.
    fn operand(&mut self, alternative: &str) -> Parsed<'a> {
        if self.depth > MAX_NESTING {
            return Err(self.text.refuse(Refusal::Nesting));
        }
        self.depth += 1;
        let operand = if self.text.eat("(") {
            self.parenthesized()
        } else {
            match take_name(&mut self.text) {
                Ok(name) if self.eat_call() => self.call(name),
                Ok(name) => self.variable(name),
                Err(_) => self.literal(Style::Full, alternative),
            }
        };
        self.depth -= 1;
        operand
    }

    fn eat_call(&mut self) -> bool {
        let mut ahead = self.text;
        ahead.skip_blanks();
        let is_call = ahead.eat("(");
        if is_call {
            self.text = ahead;
        }
        is_call
    }

    /// Skips blanks, and says whether the text ends or goes on with one of `closers`.
    fn at_end_or(&mut self, closers: &[u8]) -> bool {
        self.text.skip_blanks();
        self.text.peek().is_none_or(|byte| closers.contains(&byte))
    }

    fn parenthesized(&mut self) -> Parsed<'a> {
        if self.at_end_or(b"") {
            return Err(self.text.error(MISSING_OPERAND));
        }
        let mut left = self.operand("")?;
        while !self.at_end_or(b")") {
            left = self.operation(self.text, left, Style::Full)?;
        }
        if !self.text.eat(")") {
            return Err(self.text.error("missing ')' at end of nested expression"));
        }
        Ok(left)
    }

    fn call(&mut self, name: Cursor<'a>) -> Parsed<'a> {
        let operator = match name.rest() {
            b"add" => Operator::Add,
            b"sub" => Operator::Sub,
            b"mul" => Operator::Mul,
            b"div" => Operator::Div,
            b"min" => Operator::Min,
            b"max" => Operator::Max,
            _ => return Err(name.error(format!("call to undefined function '{}'", name.shown()))),
        };
        let mut arguments = Vec::new();
        let mut more = !self.at_end_or(b")");
        while more {
            if self.text.sees(",") || self.text.sees(")") {
                return Err(self.text.error("missing argument"));
            }
            let start = self.text;
            let mut argument = self.operand("")?;
            while !self.at_end_or(b",)") {
                argument = self.operation(start, argument, Style::Full)?;
            }
            arguments.push(argument);
            more = self.text.eat(",") && !self.at_end_or(b"");
        }
        if !self.text.eat(")") {
            return Err(self.text.error("missing ')' at end of call expression"));
        }
        match arguments.as_slice() {
            // LLVM's messages quote what follows a call, rather than the call.
            [left, right] => Ok(self.combine(operator, left, right, self.text)),
            _ => Err(name.error(format!(
                "function '{}' takes 2 arguments but {} given",
                name.shown(),
                arguments.len()
            ))),
        }
    }

    fn variable(&mut self, name: Cursor<'a>) -> Parsed<'a> {
        let shown = name.shown();
        let mut format = Format::default();
        if name.rest() == b"@LINE" {
            self.terms.push(Term::Line(name));
        } else if is_pseudo(name) {
            return Err(name.error(format!("invalid pseudo numeric variable '{shown}'")));
        } else {
            let (id, declared) = self.variables.declare_number(name.rest(), format, None);
            if declared.line.is_some() && declared.line == self.line {
                return Err(name.error(format!(
                    "numeric variable '{shown}' defined earlier in the same CHECK directive"
                )));
            }
            format = declared.format;
            self.terms.push(Term::Variable(id, name));
        }
        Ok(Operand {
            text: name,
            format: Some(format),
        })
    }

    fn literal(&mut self, style: Style, alternative: &str) -> Parsed<'a> {
        let start = self.text;
        let negative = self.text.eat("-");
        let (radix, prefix) = match (style, self.text.rest()) {
            (Style::Full, [b'0', b'x' | b'X', ..]) => (16, 2),
            (Style::Full, [b'0', b'b' | b'B', ..]) => (2, 2),
            (Style::Full, [b'0', b'o', ..]) => (8, 2),
            (Style::Full, [b'0', b'0'..=b'9', ..]) => (8, 1),
            _ => (10, 0),
        };
        self.text.take(prefix);
        // As in LLVM, a prefix with no digits is zero unless the text ends there.
        let valid = self
            .text
            .peek()
            .is_some_and(|byte| prefix > 0 || byte.is_ascii_digit());
        if !valid {
            return Err(start.error(format!("invalid {alternative}operand format")));
        }
        let digits = self
            .text
            .take_while(|byte| char::from(byte).is_digit(radix));
        let value = parse_digits(digits.rest(), radix).map_err(|refusal| start.refuse(refusal))?;
        self.terms
            .push(Term::Literal(if negative { -value } else { value }));
        Ok(Operand {
            text: self.text.since(start),
            format: None,
        })
    }
}
