//! Arithmetic, and the other meanings of its operators.

use ruff_python_ast::{Operator, UnaryOp};

use super::exception::{TYPE_ERROR, VALUE_ERROR, ZERO_DIVISION_ERROR};
use super::{Dict, Gc, Raised, Res, Value, Vm, error, unsupported};

pub(super) fn too_large() -> Raised {
    unsupported("integers above 127 bits")
}

pub(super) fn unary(operator: UnaryOp, value: &Value) -> Res {
    Ok(match (operator, value) {
        (UnaryOp::Not, _) => (!value.truth()).into(),
        (UnaryOp::USub, Value::Float(number)) => Value::Float(-number),
        (UnaryOp::UAdd, Value::Float(number)) => Value::Float(*number),
        (UnaryOp::USub, _) => Value::Int(value.int()?.checked_neg().ok_or_else(too_large)?),
        (UnaryOp::UAdd, _) => Value::Int(value.int()?),
        (UnaryOp::Invert, _) => Value::Int(!value.int()?),
    })
}

impl Vm {
    /// `+`, for native code.
    pub fn add(&mut self, left: &Value, right: &Value) -> Res {
        self.binary(Operator::Add, left, right)
    }

    /// `%`, for native code.
    pub fn modulo(&mut self, left: &Value, right: &Value) -> Res {
        self.binary(Operator::Mod, left, right)
    }

    pub(super) fn binary(&mut self, operator: Operator, left: &Value, right: &Value) -> Res {
        use Operator::{Add, BitAnd, BitOr, BitXor, Div, Mod, Mult, Sub};
        use Value::{Bool, Bytes, FrozenSet, Int, List, Path, Set, Str, Tuple};
        let result = match (operator, left, right) {
            (BitAnd | BitOr | BitXor, Bool(a), Bool(b)) => {
                integers(operator, (*a).into(), (*b).into())?.truth().into()
            }
            (Add, Str(a), Str(b)) | (Add, Bytes(a), Bytes(b)) => left.like([&**a, &**b].concat()),
            (Add, List(a), List(b)) => Value::list([&a.borrow()[..], &b.borrow()[..]].concat()),
            (Add, Tuple(a), Tuple(b)) => Value::tuple([&a.items[..], &b.items[..]].concat()),
            (Mult, Str(_) | Bytes(_) | List(_) | Tuple(_), Int(_) | Bool(_)) => {
                self.repeat(left, right.int()?)?
            }
            (Mult, Int(_) | Bool(_), Str(_) | Bytes(_) | List(_) | Tuple(_)) => {
                self.repeat(right, left.int()?)?
            }
            (Mod, Str(template), _) => self.percent_format(template, right)?.into(),
            (Mod, Bytes(_), _) => return Err(unsupported("`%` on bytes")),
            (Div, Path(_), _) => self.call_method(left, "joinpath", [right.clone()])?,
            (Div, Str(_), Path(_)) => self.call(&right.class(), [left.clone(), right.clone()])?,
            (BitAnd | BitOr | BitXor | Sub, Set(a) | FrozenSet(a), Set(b) | FrozenSet(b)) => {
                left.set_like(combine(operator, a, b))
            }
            (BitOr, Value::Dict(a), Value::Dict(_)) => {
                let merged = a.copy();
                self.merge(&merged, right)?;
                Value::Dict(merged)
            }
            (BitOr, Value::Type(_) | Value::Class(_), _) => {
                return Err(unsupported("a union of types"));
            }
            _ => match (
                left.as_int().zip(right.as_int()),
                left.as_float().zip(right.as_float()),
            ) {
                (Some((a, b)), _) => integers(operator, a, b)?,
                (_, Some((a, b))) => floats(operator, a, b)?,
                _ => {
                    let (left, right) = (left.type_name(), right.type_name());
                    return Err(error(
                        &TYPE_ERROR,
                        format!(
                            "unsupported operand type(s) for {operator}: '{left}' and '{right}'"
                        ),
                    ));
                }
            },
        };
        self.account(result)
    }

    /// `+=` and its like, which change a list, a set or a dict in place.
    pub(super) fn in_place(&mut self, operator: Operator, left: &Value, right: &Value) -> Res {
        if let (Operator::Add, Value::List(list)) = (operator, left) {
            let items = self.collect(right)?;
            list.borrow_mut().extend(items);
            return Ok(left.clone());
        }
        match (left, self.binary(operator, left, right)?) {
            (Value::List(old), Value::List(new)) => old.swap(&new),
            (Value::Set(old), Value::Set(new)) | (Value::Dict(old), Value::Dict(new)) => {
                old.map.swap(&new.map)
            }
            (_, new) => return Ok(new),
        }
        Ok(left.clone())
    }

    fn repeat(&mut self, sequence: &Value, count: i128) -> Res {
        let count = usize::try_from(count.max(0)).unwrap_or(usize::MAX);
        if let Ok(text) = sequence.text() {
            self.spend_bytes(text.len().saturating_mul(count))?;
            return Ok(sequence.like(text.repeat(count)));
        }
        let items = self.collect(sequence)?;
        let length = items.len().saturating_mul(count);
        self.spend(length)?;
        let repeated: Vec<Value> = items.into_iter().cycle().take(length).collect();
        Ok(if let Value::Tuple(_) = sequence {
            Value::tuple(repeated)
        } else {
            Value::list(repeated)
        })
    }
}

impl Value {
    /// A set of these members, frozen if this one is.
    pub(super) fn set_like(&self, members: Gc<Dict>) -> Self {
        if let Self::FrozenSet(_) = self {
            Self::FrozenSet(members)
        } else {
            Self::Set(members)
        }
    }
}

fn combine(operator: Operator, left: &Dict, right: &Dict) -> Gc<Dict> {
    let result = Dict::empty();
    let (left, right) = (left.map.borrow(), right.map.borrow());
    let kept = left.keys().chain(right.keys()).filter(|key| {
        let (in_left, in_right) = (left.contains_key(*key), right.contains_key(*key));
        match operator {
            Operator::BitAnd => in_left && in_right,
            Operator::BitXor => in_left != in_right,
            Operator::Sub => !in_right,
            _ => true,
        }
    });
    result
        .map
        .borrow_mut()
        .extend(kept.map(|key| (key.clone(), Value::None)));
    result
}

fn integers(operator: Operator, a: i128, b: i128) -> Res {
    let small = u32::try_from(b).ok();
    // Python rounds quotients down, where Rust rounds them towards zero.
    let rounds_down = a
        .checked_rem(b)
        .is_some_and(|rest| rest != 0 && (rest < 0) != (b < 0));
    let result = match operator {
        Operator::Add => a.checked_add(b),
        Operator::Sub => a.checked_sub(b),
        Operator::Mult => a.checked_mul(b),
        Operator::FloorDiv if b != 0 => a
            .checked_div(b)
            .map(|quotient| quotient - i128::from(rounds_down)),
        Operator::Mod if b != 0 => a
            .checked_rem(b)
            .map(|rest| if rounds_down { rest + b } else { rest }),
        Operator::Pow if b >= 0 => small.and_then(|power| a.checked_pow(power)),
        Operator::LShift | Operator::RShift if b < 0 => {
            return Err(error(&VALUE_ERROR, "negative shift count"));
        }
        Operator::LShift => small.and_then(|count| a.checked_mul(2_i128.checked_pow(count)?)),
        Operator::RShift => Some(a >> b.min(127)),
        Operator::BitAnd => Some(a & b),
        Operator::BitOr => Some(a | b),
        Operator::BitXor => Some(a ^ b),
        _ => return floats(operator, a as f64, b as f64),
    };
    result.map(Value::Int).ok_or_else(too_large)
}

fn floats(operator: Operator, a: f64, b: f64) -> Res {
    // The remainder has the divisor's sign, even when it is zero.
    let remainder = match a % b {
        0.0 => 0_f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    Ok(Value::Float(match operator {
        Operator::Add => a + b,
        Operator::Sub => a - b,
        Operator::Mult => a * b,
        Operator::Pow if a == 0.0 && b < 0.0 => {
            return Err(error(
                &ZERO_DIVISION_ERROR,
                "zero cannot be raised to a negative power",
            ));
        }
        Operator::Pow => a.powf(b),
        Operator::Div | Operator::FloorDiv | Operator::Mod if b == 0.0 => {
            return Err(error(&ZERO_DIVISION_ERROR, "division by zero"));
        }
        Operator::Div => a / b,
        Operator::FloorDiv => ((a - remainder) / b).round().copysign(a / b),
        Operator::Mod => remainder,
        _ => {
            return Err(error(
                &TYPE_ERROR,
                format!("unsupported operand type(s) for {operator}"),
            ));
        }
    }))
}
