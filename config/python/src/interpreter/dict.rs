//! The ordered table behind dicts, sets and namespaces.

use std::cell::RefCell;
use std::hash::{Hash, Hasher};

use indexmap::{Equivalent, IndexMap};

use super::compare::ORDER;
use super::exception::TYPE_ERROR;
use super::{Gc, Res, Value, error, limit, unsupported};

/// A dict, a set (whose values are all `None`), or a namespace.
#[derive(Default, Clone)]
pub struct Dict {
    pub(super) map: RefCell<IndexMap<Key, Value>>,
    /// What makes the missing values of a `defaultdict`.
    pub factory: Option<Value>,
}

impl Dict {
    pub fn empty() -> Gc<Self> {
        Gc::new(Self::default())
    }

    pub fn with_factory(factory: Option<Value>) -> Gc<Self> {
        Gc::new(Self {
            factory,
            ..Self::default()
        })
    }

    pub fn of<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Gc<Self> {
        let dict = Self::empty();
        entries
            .into_iter()
            .for_each(|(name, value)| dict.set(name, value));
        dict
    }

    pub fn of_strings<'a>(entries: impl IntoIterator<Item = (&'a String, &'a String)>) -> Gc<Self> {
        Self::of(
            entries
                .into_iter()
                .map(|(name, value)| (name.as_str(), value.as_str().into())),
        )
    }

    pub fn of_keys(keys: impl IntoIterator<Item = Value>) -> Res<Gc<Self>> {
        let dict = Self::empty();
        keys.into_iter()
            .try_for_each(|key| dict.insert(key, Value::None))?;
        Ok(dict)
    }

    pub fn copy(&self) -> Gc<Self> {
        Gc::new(self.clone())
    }

    pub fn len(&self) -> usize {
        self.map.borrow().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        self.map.borrow().get(name).cloned()
    }

    pub fn set(&self, name: &str, value: impl Into<Value>) {
        self.map.borrow_mut().insert(Key(name.into()), value.into());
    }

    pub fn unset(&self, name: &str) -> Option<Value> {
        self.map.borrow_mut().shift_remove(name)
    }

    pub fn lookup(&self, key: &Value) -> Res<Option<Value>> {
        Ok(self.map.borrow().get(&Key::new(key.clone())?).cloned())
    }

    pub fn insert(&self, key: Value, value: Value) -> Res<()> {
        self.map.borrow_mut().insert(Key::new(key)?, value);
        Ok(())
    }

    pub fn remove(&self, key: &Value) -> Res<Option<Value>> {
        Ok(self.map.borrow_mut().shift_remove(&Key::new(key.clone())?))
    }

    pub fn keys(&self) -> Vec<Value> {
        self.map.borrow().keys().map(|key| key.0.clone()).collect()
    }

    pub fn entries(&self) -> Vec<(Value, Value)> {
        self.map
            .borrow()
            .iter()
            .map(|(key, value)| (key.0.clone(), value.clone()))
            .collect()
    }

    /// Replaces each value, without hashing the keys again.
    pub fn map_values(&self, mut change: impl FnMut(&Value) -> Res) -> Res<()> {
        let mut map = self.map.take();
        let result = map
            .values_mut()
            .try_for_each(|value| change(value).map(|new| *value = new));
        self.map.replace(map);
        result
    }
}

/// A value that is known to be hashable, and small enough to hash.
#[derive(Clone)]
pub(super) struct Key(pub Value);

impl Key {
    fn new(value: Value) -> Res<Self> {
        fn check(value: &Value, room: &mut usize) -> Res<()> {
            *room = room
                .checked_sub(1)
                .ok_or_else(|| limit("a key holds more than 500 values"))?;
            match value {
                Value::Tuple(tuple) => tuple.items.iter().try_for_each(|item| check(item, room)),
                Value::List(_) | Value::Dict(_) | Value::Set(_) => Err(error(
                    &TYPE_ERROR,
                    format!("unhashable type: '{}'", value.type_name()),
                )),
                Value::FrozenSet(_) | Value::Range { .. } | Value::Bound(_) => {
                    Err(unsupported(format!("a {} as a key", value.type_name())))
                }
                Value::Object(_) if value.class().native_base().find(ORDER).is_some() => {
                    Err(unsupported(format!("a {} as a key", value.type_name())))
                }
                _ => Ok(()),
            }
        }
        check(&value, &mut 500)?;
        Ok(Self(value))
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        fn hash(value: &Value, state: &mut impl Hasher) {
            match value {
                Value::Str(text) | Value::Bytes(text) | Value::Path(text) => text.hash(state),
                Value::Tuple(tuple) => tuple.items.iter().for_each(|item| hash(item, state)),
                Value::Bool(flag) => i128::from(*flag).hash(state),
                Value::Int(number) => number.hash(state),
                Value::Float(number) => (*number as i128).hash(state),
                _ => value.address().hash(state),
            }
        }
        hash(&self.0, state);
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        fn equal(left: &Value, right: &Value) -> bool {
            let (Value::Tuple(left), Value::Tuple(right)) = (left, right) else {
                return left.is_same_scalar(right);
            };
            left.items.len() == right.items.len()
                && left
                    .items
                    .iter()
                    .zip(&right.items)
                    .all(|(a, b)| equal(a, b))
        }
        equal(&self.0, &other.0)
    }
}

impl Eq for Key {}

impl Equivalent<Key> for str {
    fn equivalent(&self, key: &Key) -> bool {
        matches!(&key.0, Value::Str(text) if **text == *self)
    }
}
