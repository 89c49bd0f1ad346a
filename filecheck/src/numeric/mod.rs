//! Numeric blocks such as `[[#%x,ADDR:BASE+8]]`, and their evaluation.

mod format;
mod parse;

use num_bigint::BigInt;

pub(crate) use self::format::Format;
pub(crate) use self::parse::{Style, parse_block};
use crate::cursor::{Cursor, SyntaxError};
use crate::limits::Refusal;
use crate::variables::{NumberId, Variables};

/// What is between `[[#` and `]]`.
pub(crate) struct Block<'a> {
    pub format: Format,
    pub defines: Option<NumberId>,
    /// `None` matches any number.
    pub expression: Option<Expression<'a>>,
}

#[derive(Clone, Copy)]
enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
}

enum Term<'a> {
    Literal(BigInt),
    /// A variable, and its name where it is used.
    Variable(NumberId, Cursor<'a>),
    Line(Cursor<'a>),
    Apply(Operator),
}

/// Terms in postfix order, so that a long sum needs no recursion.
pub(crate) struct Expression<'a>(Vec<Term<'a>>);

/// Why an expression or a variable has no value.
pub(crate) enum NoValue<'a> {
    Undefined(Cursor<'a>),
    /// A division by zero, or a value that its format cannot show.
    Overflow,
}

impl<'a> Expression<'a> {
    /// The value; or `None`, with every reason added to `problems`.
    pub fn evaluate(
        &self,
        variables: &Variables<'_>,
        problems: &mut Vec<NoValue<'a>>,
    ) -> Result<Option<BigInt>, Refusal> {
        let mut stack: Vec<Option<BigInt>> = Vec::new();
        for term in &self.0 {
            let (value, problem) = match *term {
                Term::Literal(ref value) => (Some(value.clone()), None),
                Term::Variable(id, name) => (
                    variables.number(id).cloned(),
                    Some(NoValue::Undefined(name)),
                ),
                Term::Line(name) => (
                    variables.line.map(BigInt::from),
                    Some(NoValue::Undefined(name)),
                ),
                Term::Apply(operator) => match (stack.pop().flatten(), stack.pop().flatten()) {
                    (Some(right), Some(left)) => {
                        let value = operator.apply(left, right).map(format::within_limit);
                        (value.transpose()?, Some(NoValue::Overflow))
                    }
                    _ => (None, None),
                },
            };
            problems.extend(problem.filter(|_| value.is_none()));
            stack.push(value);
        }
        Ok(stack.pop().flatten())
    }
}

impl Operator {
    fn apply(self, left: BigInt, right: BigInt) -> Option<BigInt> {
        match self {
            Self::Add => Some(left + right),
            Self::Sub => Some(left - right),
            Self::Mul => Some(left * right),
            Self::Div => left.checked_div(&right),
            Self::Min => Some(left.min(right)),
            Self::Max => Some(left.max(right)),
        }
    }
}

impl NoValue<'_> {
    /// The error for this problem in `block`.
    pub fn error(&self, block: Cursor<'_>) -> SyntaxError {
        match self {
            Self::Undefined(name) => name.error(format!("undefined variable: {}", name.shown())),
            Self::Overflow => {
                block.error("unable to substitute variable or numeric expression: overflow error")
            }
        }
    }
}
