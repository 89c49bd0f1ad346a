//! Indexing and slicing.

use super::exception::{INDEX_ERROR, KEY_ERROR, TYPE_ERROR, VALUE_ERROR};
use super::{Res, Value, Vm, error, unsupported};

pub(super) enum Subscript {
    Key(Value),
    /// Start, stop and step.
    Slice(Option<i128>, Option<i128>, Option<i128>),
}

/// The position that an index means, counting from the end when it is negative.
pub(super) fn position(index: i128, length: usize) -> Res<usize> {
    let position = if index < 0 {
        index + length as i128
    } else {
        index
    };
    usize::try_from(position)
        .ok()
        .filter(|position| *position < length)
        .ok_or_else(|| error(&INDEX_ERROR, "index out of range"))
}

/// The position that the bound of a slice means.
pub(super) fn clamp(index: i128, length: usize) -> usize {
    (if index < 0 {
        index + length as i128
    } else {
        index
    })
    .clamp(0, length as i128) as usize
}

impl Subscript {
    fn positions(&self, length: usize) -> Res<Vec<usize>> {
        let (start, stop, step) = match self {
            Self::Key(index) => return Ok(vec![position(index.int()?, length)?]),
            Self::Slice(start, stop, step) => (*start, *stop, step.unwrap_or(1)),
        };
        if step == 0 {
            return Err(error(&VALUE_ERROR, "slice step cannot be zero"));
        }
        let stride = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
        if step > 0 {
            let range = start.map_or(0, |start| clamp(start, length))
                ..stop.map_or(length, |stop| clamp(stop, length));
            return Ok(range.step_by(stride).collect());
        }
        let after = |index: i128| {
            if index == -1 {
                length
            } else {
                clamp(index.saturating_add(1), length)
            }
        };
        Ok((stop.map_or(0, after)..start.map_or(length, after))
            .rev()
            .step_by(stride)
            .collect())
    }
}

impl Value {
    /// What indexing this str or bytes gives for one character.
    pub(super) fn element(&self, c: char) -> Value {
        if let Self::Bytes(_) = self {
            Self::Int(u32::from(c).into())
        } else {
            c.to_string().into()
        }
    }
}

impl Vm {
    pub fn get_item(&mut self, owner: &Value, key: Value) -> Res {
        self.item(owner, &Subscript::Key(key))
    }

    pub(super) fn item(&mut self, owner: &Value, subscript: &Subscript) -> Res {
        let pick = |items: &[Value]| -> Res<Vec<Value>> {
            Ok(subscript
                .positions(items.len())?
                .into_iter()
                .map(|at| items[at].clone())
                .collect())
        };
        let item = match (owner, subscript) {
            (Value::List(list), Subscript::Key(_)) => pick(&list.borrow())?.remove(0),
            (Value::List(list), _) => Value::list(pick(&list.borrow())?),
            (Value::Tuple(tuple), Subscript::Key(_)) => pick(&tuple.items)?.remove(0),
            (Value::Tuple(tuple), _) => Value::tuple(pick(&tuple.items)?),
            (Value::Str(text) | Value::Bytes(text), _) => {
                self.spend_bytes(text.len())?;
                let chars: Vec<char> = text.chars().collect();
                let positions = subscript.positions(chars.len())?;
                match subscript {
                    Subscript::Key(_) => owner.element(chars[positions[0]]),
                    Subscript::Slice(..) => owner.like(
                        positions
                            .into_iter()
                            .map(|at| chars[at])
                            .collect::<String>(),
                    ),
                }
            }
            (Value::Range { .. }, Subscript::Key(_)) => pick(&self.collect(owner)?)?.remove(0),
            (Value::Dict(dict), Subscript::Key(key)) => match (dict.lookup(key)?, &dict.factory) {
                (Some(value), _) => value,
                (None, Some(factory)) => {
                    let value = self.call(factory, [])?;
                    dict.insert(key.clone(), value.clone())?;
                    value
                }
                (None, None) => return Err(error(&KEY_ERROR, key.clone())),
            },
            // Such as `list[str]`, which only annotates.
            (Value::Type(_), _) => owner.clone(),
            (Value::Range { .. } | Value::Object(_), Subscript::Slice(..)) => {
                return Err(unsupported(format!("a slice of a {}", owner.type_name())));
            }
            _ => match (self.special(owner, "__getitem__")?, subscript) {
                (Some(method), Subscript::Key(key)) => self.call(&method, [key.clone()])?,
                _ => {
                    return Err(error(
                        &TYPE_ERROR,
                        format!("'{}' object is not subscriptable", owner.type_name()),
                    ));
                }
            },
        };
        self.account(item)
    }

    /// Assigns to an item or a slice, or deletes it when there is no value.
    pub(super) fn set_item(
        &mut self,
        owner: &Value,
        subscript: &Subscript,
        value: Option<Value>,
    ) -> Res<()> {
        match (owner, subscript, value) {
            (Value::Dict(dict), Subscript::Key(key), Some(value)) => {
                dict.insert(key.clone(), value)?
            }
            (Value::Dict(dict), Subscript::Key(key), None) => drop(
                dict.remove(key)?
                    .ok_or_else(|| error(&KEY_ERROR, key.clone()))?,
            ),
            (Value::List(list), Subscript::Key(index), Some(value)) => {
                let at = position(index.int()?, list.borrow().len())?;
                list.borrow_mut()[at] = value;
            }
            (Value::List(list), Subscript::Slice(start, stop, None), Some(value)) => {
                let items = self.collect(&value)?;
                let mut list = list.borrow_mut();
                let start = start.map_or(0, |start| clamp(start, list.len()));
                let stop = stop.map_or(list.len(), |stop| clamp(stop, list.len()));
                list.splice(start..stop.max(start), items);
            }
            (Value::List(_), _, Some(_)) => {
                return Err(unsupported("assigning to a slice with a step"));
            }
            (Value::List(list), _, None) => {
                let mut list = list.borrow_mut();
                let mut kept = vec![true; list.len()];
                subscript
                    .positions(list.len())?
                    .into_iter()
                    .for_each(|at| kept[at] = false);
                let mut kept = kept.into_iter();
                list.retain(|_| kept.next() == Some(true));
            }
            _ => {
                return Err(error(
                    &TYPE_ERROR,
                    format!(
                        "'{}' object does not support item assignment",
                        owner.type_name()
                    ),
                ));
            }
        }
        Ok(())
    }
}
