//! Equality, order and membership.

use std::cmp::Ordering;

use ruff_python_ast::CmpOp;

use super::exception::TYPE_ERROR;
use super::stdlib::os_path::parts as path_parts;
use super::{Dict, Res, Value, Vm, error};

/// The member through which a native class compares an instance with another value. It returns
/// -1, 0 or 1, or `None` if the two cannot be compared.
pub(super) const ORDER: &str = "__order__";

impl Value {
    pub fn is(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other) && self.is_same_scalar(other)
    }
}

pub(super) fn is_subset(left: &Dict, right: &Dict) -> bool {
    left.map
        .borrow()
        .keys()
        .all(|key| right.map.borrow().contains_key(key))
}

impl Vm {
    pub(super) fn compare(&mut self, operator: CmpOp, left: &Value, right: &Value) -> Res<bool> {
        Ok(match operator {
            CmpOp::Eq => self.equal(left, right)?,
            CmpOp::NotEq => !self.equal(left, right)?,
            CmpOp::Is => left.is(right),
            CmpOp::IsNot => !left.is(right),
            CmpOp::In => self.contains(right, left)?,
            CmpOp::NotIn => !self.contains(right, left)?,
            CmpOp::Lt => self.order(left, right)?.is_some_and(Ordering::is_lt),
            CmpOp::LtE => self.order(left, right)?.is_some_and(Ordering::is_le),
            CmpOp::Gt => self.order(left, right)?.is_some_and(Ordering::is_gt),
            CmpOp::GtE => self.order(left, right)?.is_some_and(Ordering::is_ge),
        })
    }

    pub fn equal(&mut self, left: &Value, right: &Value) -> Res<bool> {
        use Value::{Bound, Dict, FrozenSet, List, Range, Set, Tuple};
        self.nested(|vm| match (left, right) {
            _ if left.is_same_scalar(right) => Ok(true),
            (List(_), List(_)) | (Tuple(_), Tuple(_)) | (Range { .. }, Range { .. }) => {
                Ok(left.length() == right.length() && vm.first_difference(left, right)?.is_none())
            }
            (Dict(a), Dict(b)) | (Set(a) | FrozenSet(a), Set(b) | FrozenSet(b))
                if a.len() == b.len() =>
            {
                a.entries().iter().try_fold(true, |same, (key, value)| {
                    Ok(same
                        && b.lookup(key)?
                            .map_or(Ok(false), |other| vm.equal(value, &other))?)
                })
            }
            (Bound(a), Bound(b)) => Ok(a.0.is(&b.0) && a.1.is(&b.1)),
            _ => Ok(vm.native_order(left, right)?.is_some_and(Ordering::is_eq)),
        })
    }

    /// The order that a native class gives through its [`ORDER`] member, if either value has one.
    fn native_order(&mut self, left: &Value, right: &Value) -> Res<Option<Ordering>> {
        for (first, second, sign) in [(left, right, 1), (right, left, -1)] {
            if let Value::Object(_) = first
                && let Some(method) = self.special(first, ORDER)?
                && let Some(difference) = self.call(&method, [second.clone()])?.as_int()
            {
                return Ok(Some((difference * sign).cmp(&0)));
            }
        }
        Ok(None)
    }

    fn first_difference(&mut self, left: &Value, right: &Value) -> Res<Option<(Value, Value)>> {
        for (a, b) in self.collect(left)?.into_iter().zip(self.collect(right)?) {
            if !self.equal(&a, &b)? {
                return Ok(Some((a, b)));
            }
        }
        Ok(None)
    }

    /// `None` for values that are of one kind but have no order, such as two unrelated sets.
    pub(super) fn order(&mut self, left: &Value, right: &Value) -> Res<Option<Ordering>> {
        use Value::{Bytes, FrozenSet, Int, List, Path, Set, Str, Tuple};
        self.nested(|vm| match (left, right) {
            (Int(a), Int(b)) => Ok(Some(a.cmp(b))),
            (Str(a), Str(b)) | (Bytes(a), Bytes(b)) => Ok(Some(a.cmp(b))),
            (Path(a), Path(b)) => Ok(Some(path_parts(a).cmp(path_parts(b)))),
            (List(_), List(_)) | (Tuple(_), Tuple(_)) => match vm.first_difference(left, right)? {
                Some((a, b)) => vm.order(&a, &b),
                None => Ok(Some(left.length().cmp(&right.length()))),
            },
            (Set(a) | FrozenSet(a), Set(b) | FrozenSet(b)) => {
                Ok((is_subset(a, b) || is_subset(b, a)).then(|| a.len().cmp(&b.len())))
            }
            _ => match (left.as_float(), right.as_float()) {
                (Some(a), Some(b)) => Ok(a.partial_cmp(&b)),
                _ if let Some(order) = vm.native_order(left, right)? => Ok(Some(order)),
                _ => Err(error(
                    &TYPE_ERROR,
                    format!(
                        "cannot order '{}' and '{}'",
                        left.type_name(),
                        right.type_name()
                    ),
                )),
            },
        })
    }

    pub fn contains(&mut self, container: &Value, item: &Value) -> Res<bool> {
        match (container, item) {
            (Value::Str(text), _) | (Value::Bytes(text), Value::Bytes(_) | Value::Str(_)) => {
                Ok(text.contains(container.peer_text(item)?))
            }
            (Value::Dict(dict) | Value::Set(dict) | Value::FrozenSet(dict), _) => {
                Ok(dict.lookup(item)?.is_some())
            }
            _ => match self.special(container, "__contains__")? {
                Some(method) => Ok(self.call(&method, [item.clone()])?.truth()),
                None => Ok(self.index_of(container, item)?.is_some()),
            },
        }
    }

    pub(super) fn index_of(&mut self, container: &Value, item: &Value) -> Res<Option<usize>> {
        let source = self.iter(container)?;
        let mut index = 0;
        while let Some(candidate) = self.next(&source)? {
            if self.equal(&candidate, item)? {
                return Ok(Some(index));
            }
            index += 1;
        }
        Ok(None)
    }

    /// A stable sort, by `key` unless that is `None`.
    pub fn sorted(&mut self, items: &Value, key: &Value, reverse: bool) -> Res<Vec<Value>> {
        let mut keyed = Vec::new();
        for item in self.collect(items)? {
            keyed.push((
                if key.is_none() {
                    item.clone()
                } else {
                    self.call(key, [item.clone()])?
                },
                item,
            ));
        }
        let first = if reverse {
            Ordering::Greater
        } else {
            Ordering::Less
        };
        Ok(self
            .merge_sort(keyed, first)?
            .into_iter()
            .map(|(_, item)| item)
            .collect())
    }

    /// The standard sort cannot fail midway, and may panic when keys have no total order.
    fn merge_sort(
        &mut self,
        mut items: Vec<(Value, Value)>,
        first: Ordering,
    ) -> Res<Vec<(Value, Value)>> {
        if items.len() < 2 {
            return Ok(items);
        }
        let later = items.split_off(items.len() / 2);
        let mut later = self.merge_sort(later, first)?.into_iter().peekable();
        let mut merged = Vec::new();
        for item in self.merge_sort(items, first)? {
            while let Some(next) = later.peek()
                && self.order(&next.0, &item.0)? == Some(first)
            {
                merged.extend(later.next());
            }
            merged.push(item);
        }
        merged.extend(later);
        Ok(merged)
    }
}
