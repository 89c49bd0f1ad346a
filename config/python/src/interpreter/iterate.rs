//! Iteration.

use std::cell::RefCell;

use super::exception::{TYPE_ERROR, VALUE_ERROR};
use super::{Dict, Gc, Res, Value, Vm, error};

type Step = Box<dyn FnMut(&mut Vm) -> Res<Option<Value>>>;

/// Holds nothing once it has ended or failed.
pub type Iter = Gc<RefCell<Option<Step>>>;

/// An iterator that calls `step` for each item.
pub fn iterator(step: impl FnMut(&mut Vm) -> Res<Option<Value>> + 'static) -> Value {
    Value::Iter(Gc::new(RefCell::new(Some(Box::new(step)))))
}

impl Value {
    /// An iterator over items that need no evaluation.
    pub fn iterator_of<T: Into<Value>>(items: impl IntoIterator<Item = T> + 'static) -> Self {
        let mut items = items.into_iter();
        iterator(move |_| Ok(items.next().map(Into::into)))
    }
}

impl Vm {
    pub fn iter(&mut self, value: &Value) -> Res<Iter> {
        let owner = value.clone();
        let mut position = 0;
        let made = match value.clone() {
            Value::Iter(source) => return Ok(source),
            // A list may grow while a loop runs over it.
            Value::List(list) => {
                Value::iterator_of((0..).map_while(move |index| list.borrow().get(index).cloned()))
            }
            Value::Tuple(tuple) => {
                Value::iterator_of((0..).map_while(move |index| tuple.items.get(index).cloned()))
            }
            Value::Dict(dict) | Value::Set(dict) | Value::FrozenSet(dict) => {
                self.spend(dict.len())?;
                Value::iterator_of(dict.keys())
            }
            Value::Range { start, step, .. } => {
                let indexes = 0..value.length().unwrap_or(0) as i128;
                Value::iterator_of(
                    indexes
                        .map(move |index| Value::Int(i128::from(start) + index * i128::from(step))),
                )
            }
            Value::Str(text) | Value::Bytes(text) => iterator(move |_| {
                let next = text[position..]
                    .chars()
                    .next()
                    .inspect(|c| position += c.len_utf8());
                Ok(next.map(|c| owner.element(c)))
            }),
            _ => match self.special(value, "__iter__")? {
                Some(method) => self.call(&method, [])?,
                None => {
                    return Err(error(
                        &TYPE_ERROR,
                        format!("'{}' object is not iterable", value.type_name()),
                    ));
                }
            },
        };
        self.nested(|vm| vm.iter(&made))
    }

    pub fn iter_each(&mut self, values: &[Value]) -> Res<Vec<Iter>> {
        values.iter().map(|value| self.iter(value)).collect()
    }

    pub fn next(&mut self, source: &Iter) -> Res<Option<Value>> {
        let mut slot = source
            .try_borrow_mut()
            .map_err(|_| error(&VALUE_ERROR, "generator already executing"))?;
        let Some(step) = slot.as_mut() else {
            return Ok(None);
        };
        let item = self.nested(step);
        if !matches!(item, Ok(Some(_))) {
            *slot = None;
        }
        item
    }

    pub fn collect(&mut self, value: &Value) -> Res<Vec<Value>> {
        let mut items = match value {
            Value::List(list) => list.borrow().clone(),
            Value::Tuple(tuple) => tuple.items.clone(),
            Value::Dict(dict) | Value::Set(dict) | Value::FrozenSet(dict) => dict.keys(),
            _ => Vec::new(),
        };
        self.spend(items.len())?;
        if items.is_empty() {
            let source = self.iter(value)?;
            while let Some(item) = self.next(&source)? {
                items.push(item);
            }
        }
        Ok(items)
    }

    pub fn strings<C: FromIterator<String>>(&mut self, value: &Value) -> Res<C> {
        let items = self.collect(value)?;
        items
            .iter()
            .map(|item| {
                self.spend_bytes(item.str()?.len())
                    .and(item.str().map(str::to_owned))
            })
            .collect()
    }

    pub fn pair(&mut self, value: &Value) -> Res<[Value; 2]> {
        let items = self.collect(value)?;
        items.try_into().map_err(|items: Vec<_>| {
            error(
                &VALUE_ERROR,
                format!("expected a pair, not {} values", items.len()),
            )
        })
    }

    /// Adds the entries of a dict, or pairs, to `dict`.
    pub fn merge(&mut self, dict: &Dict, source: &Value) -> Res<()> {
        if let Value::Dict(source) = source {
            self.spend(source.len())?;
            return source
                .entries()
                .into_iter()
                .try_for_each(|(key, value)| dict.insert(key, value));
        }
        self.collect(source)?.iter().try_for_each(|pair| {
            self.pair(pair)
                .and_then(|[key, value]| dict.insert(key, value))
        })
    }
}
