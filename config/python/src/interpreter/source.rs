//! Parses Python, and names places in it.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, ExprContext, Stmt};
use ruff_python_parser::{Mode, lexer, parse_module};
use ruff_text_size::{TextRange, TextSize};

use super::exception::SYNTAX_ERROR;
use super::{Place, Res, Vm, error, limit};

pub(super) const MAX_SOURCE_BYTES: usize = 4 << 20;
/// How many tokens may be open at once. See [`nesting`].
const MAX_NESTING: usize = 2_000;
/// The parser recurses without a limit of its own. This is several times what a level takes.
const STACK_PER_LEVEL: usize = 64 << 10;

/// A parsed text. Each distinct one is kept for good, which lets functions borrow their bodies,
/// and lets the many identical local configs share one parse.
pub(super) struct Source {
    text: &'static str,
    pub body: Vec<Stmt>,
    /// By the offset of each `def`.
    pub functions: HashMap<TextSize, FunctionFacts>,
}

impl Source {
    pub fn text_of(&self, range: TextRange) -> &str {
        &self.text[range]
    }
}

#[derive(Default)]
pub(super) struct FunctionFacts {
    pub is_generator: bool,
    /// The names that it assigns to, and so never looks for outside.
    pub assigned: Vec<String>,
}

impl Vm {
    pub(super) fn parse(&mut self, file: &Rc<str>, text: &str) -> Res<&'static Source> {
        static PARSED: Mutex<BTreeMap<&str, &Source>> = Mutex::new(BTreeMap::new());
        let mut parsed = PARSED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(source) = parsed.get(text) {
            return Ok(source);
        }
        if text.len() > MAX_SOURCE_BYTES {
            return Err(limit(format!(
                "{file} is larger than {} MiB",
                MAX_SOURCE_BYTES >> 20
            )));
        }
        self.spend(text.len() / 2 + 100)?;
        let (levels, deepest_line) = nesting(text);
        if levels > MAX_NESTING {
            return Err(limit(format!(
                "{file}:{deepest_line}: the statement is nested too deeply"
            )));
        }
        let stack = (levels + 4) * STACK_PER_LEVEL;
        let tree = stacker::maybe_grow(stack, stack, || {
            let body = parse_module(text)?.into_syntax().body;
            let mut survey = Survey::default();
            survey.visit_body(&body);
            Ok::<_, ruff_python_parser::ParseError>((body, survey.finished))
        });
        let text: &'static str = String::leak(text.to_owned());
        match tree {
            Ok((body, functions)) => {
                let source = Box::leak(Box::new(Source {
                    text,
                    body,
                    functions,
                }));
                parsed.insert(text, source);
                Ok(source)
            }
            Err(cause) => {
                let place = Location {
                    file: file.clone(),
                    text,
                    offset: cause.location.start(),
                    function: "<module>",
                };
                Err(error(&SYNTAX_ERROR, cause.error.to_string())
                    .located(&[&self.calls[..], &[place]].concat()))
            }
        }
    }
}

/// A bound on how deep the parser and its tree can go, and about which line reaches it.
///
/// Each token may add a level, until a comma or the line's end closes the ones in its brackets.
fn nesting(text: &str) -> (usize, usize) {
    let mut tokens = lexer::lex(text, Mode::Module);
    // Each open bracket's closer, with the level and the floor outside it.
    let mut open = Vec::new();
    let (mut level, mut floor, mut indent, mut line) = (0, 0, 0_usize, 1);
    let mut deepest = (0, 1);
    loop {
        let token = tokens.next_token();
        let closer = match token {
            TokenKind::Lpar => Some(TokenKind::Rpar),
            TokenKind::Lsqb => Some(TokenKind::Rsqb),
            TokenKind::Lbrace => Some(TokenKind::Rbrace),
            _ => None,
        };
        match token {
            TokenKind::EndOfFile => return deepest,
            TokenKind::String | TokenKind::Comment => {}
            TokenKind::NonLogicalNewline => line += 1,
            TokenKind::Newline if open.is_empty() => (level, floor, line) = (0, 0, line + 1),
            TokenKind::Indent => indent += 1,
            TokenKind::Dedent => indent = indent.saturating_sub(1),
            TokenKind::Comma => level = floor,
            // What these begin goes on past a comma.
            TokenKind::Lambda | TokenKind::Yield => (level, floor) = (level + 1, level + 1),
            TokenKind::Colon if open.is_empty() => (level, floor) = (level + 1, level + 1),
            _ => {
                level += 1;
                if let Some(closer) = closer {
                    open.push((closer, level, floor));
                    floor = level;
                } else if let Some((_, outer, outer_floor)) =
                    open.pop_if(|(closer, ..)| *closer == token)
                {
                    (level, floor) = (outer, outer_floor);
                }
            }
        }
        if level + indent > deepest.0 {
            deepest = (level + indent, line);
        }
    }
}

#[derive(Default)]
struct Survey {
    current: FunctionFacts,
    finished: HashMap<TextSize, FunctionFacts>,
}

impl Visitor<'_> for Survey {
    fn visit_stmt(&mut self, statement: &Stmt) {
        if !matches!(statement, Stmt::FunctionDef(_) | Stmt::ClassDef(_)) {
            return visitor::walk_stmt(self, statement);
        }
        let outer = std::mem::take(&mut self.current);
        visitor::walk_stmt(self, statement);
        let facts = std::mem::replace(&mut self.current, outer);
        if let Stmt::FunctionDef(function) = statement {
            self.finished.insert(function.range.start(), facts);
        }
    }

    fn visit_expr(&mut self, expression: &Expr) {
        match expression {
            Expr::Yield(_) | Expr::YieldFrom(_) => self.current.is_generator = true,
            Expr::Name(name) if name.ctx == ExprContext::Store => {
                self.current.assigned.push(name.id.to_string())
            }
            Expr::ListComp(_)
            | Expr::SetComp(_)
            | Expr::DictComp(_)
            | Expr::Generator(_)
            | Expr::Lambda(_) => {}
            _ => visitor::walk_expr(self, expression),
        }
    }
}

/// A place in running code. It displays as `file:line`.
#[derive(Clone)]
pub(super) struct Location {
    pub file: Rc<str>,
    text: &'static str,
    pub offset: TextSize,
    function: &'static str,
}

impl Location {
    pub fn new(file: Rc<str>, source: &Source, function: &'static str) -> Self {
        Self {
            file,
            text: source.text,
            offset: TextSize::default(),
            function,
        }
    }

    fn line(&self) -> usize {
        self.text
            .bytes()
            .take(self.offset.into())
            .filter(|byte| *byte == b'\n')
            .count()
            + 1
    }

    pub fn place(&self) -> Place {
        Place {
            file: self.file.to_string(),
            line: self.line(),
        }
    }

    pub fn in_traceback(&self) -> String {
        let line = self.line();
        let text = self.text.lines().nth(line - 1).unwrap_or_default().trim();
        format!(
            "  File \"{}\", line {line}, in {}\n    {text:.200}",
            self.file, self.function
        )
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.place().fmt(out)
    }
}
