//! Python's values.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::call::Function;
use super::exception::TYPE_ERROR;
use super::iterate::Iter;
use super::table::Member;
use super::{Dict, Raised, Res, Table, error, unsupported};

#[derive(Clone)]
pub enum Value {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Rc<str>),
    /// One character for each byte, so that bytes share the code for text.
    Bytes(Rc<str>),
    /// A `pathlib.Path`, already tidied.
    Path(Rc<str>),
    Tuple(Gc<Tuple>),
    List(Gc<RefCell<Vec<Value>>>),
    Dict(Gc<Dict>),
    Set(Gc<Dict>),
    FrozenSet(Gc<Dict>),
    Range {
        start: i64,
        stop: i64,
        step: i64,
    },
    Iter(Iter),
    Function(Gc<Function>),
    Native(&'static Member),
    /// A function, and the first argument it gets.
    Bound(Gc<(Value, Value)>),
    Type(&'static Table),
    Class(Gc<Class>),
    Object(Gc<Object>),
}

/// A shared value. Freeing one recurses, so what lies too deep is leaked instead.
pub struct Gc<T>(Option<Rc<T>>);

impl<T> Gc<T> {
    pub fn new(value: T) -> Self {
        Self(Some(Rc::new(value)))
    }

    pub fn address(&self) -> usize {
        std::ptr::from_ref::<T>(self).addr()
    }

    fn is_unshared(&self) -> bool {
        self.0.as_ref().is_some_and(|rc| Rc::strong_count(rc) == 1)
    }
}

impl<T> Clone for Gc<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Gc<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only emptied while being dropped")
    }
}

impl<T> Drop for Gc<T> {
    fn drop(&mut self) {
        thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });
        if self.is_unshared() {
            let depth = DEPTH.replace(DEPTH.get() + 1);
            if depth < 100 {
                drop(self.0.take())
            } else {
                std::mem::forget(self.0.take())
            }
            DEPTH.set(depth);
        }
    }
}

pub struct Tuple {
    pub items: Vec<Value>,
    /// The field names of a named tuple.
    pub names: Option<Rc<[String]>>,
}

/// A class that a config defined.
pub struct Class {
    pub name: String,
    pub base: Value,
    pub attributes: Gc<Dict>,
}

/// An instance of a config's class or of a native one. Modules are objects too.
pub struct Object {
    pub class: Value,
    pub attributes: Gc<Dict>,
    /// What a native class keeps out of the config's sight.
    pub state: Option<Box<dyn Any>>,
}

impl Value {
    pub fn tuple(items: impl Into<Vec<Value>>) -> Self {
        Self::Tuple(Gc::new(Tuple {
            items: items.into(),
            names: None,
        }))
    }

    pub fn named_tuple<const N: usize>(fields: [(&str, Value); N]) -> Self {
        let names = Some(fields.iter().map(|(name, _)| (*name).to_owned()).collect());
        Self::Tuple(Gc::new(Tuple {
            items: fields.map(|(_, value)| value).into(),
            names,
        }))
    }

    pub fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::List(Gc::new(RefCell::new(
            items.into_iter().map(Into::into).collect(),
        )))
    }

    pub fn object<'a>(
        class: &'static Table,
        attributes: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Self {
        Self::Object(Gc::new(Object {
            class: Self::Type(class),
            attributes: Dict::of(attributes),
            state: None,
        }))
    }

    pub fn with_state(class: &'static Table, state: impl Any) -> Self {
        Self::Object(Gc::new(Object {
            class: Self::Type(class),
            attributes: Dict::empty(),
            state: Some(Box::new(state)),
        }))
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    pub fn truth(&self) -> bool {
        match self {
            Self::None => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) | Self::Bytes(text) => !text.is_empty(),
            _ => self.length() != Some(0),
        }
    }

    pub fn length(&self) -> Option<usize> {
        Some(match self {
            Self::Str(text) | Self::Bytes(text) => text.chars().count(),
            Self::Tuple(tuple) => tuple.items.len(),
            Self::List(list) => list.borrow().len(),
            Self::Dict(dict) | Self::Set(dict) | Self::FrozenSet(dict) => dict.len(),
            Self::Range { start, stop, step } => {
                let (span, step) = (i128::from(*stop) - i128::from(*start), i128::from(*step));
                ((span + step - step.signum()) / step).max(0) as usize
            }
            _ => return None,
        })
    }

    /// Roughly the memory that only this value holds.
    pub(super) fn unshared_size(&self) -> usize {
        let unshared = match self {
            Self::Str(text) | Self::Bytes(text) | Self::Path(text)
                if Rc::strong_count(text) == 1 =>
            {
                return text.len();
            }
            Self::Tuple(tuple) => tuple.is_unshared(),
            Self::List(list) => list.is_unshared(),
            Self::Dict(dict) | Self::Set(dict) | Self::FrozenSet(dict) => dict.is_unshared(),
            _ => false,
        };
        if unshared {
            self.length().unwrap_or(0) * size_of::<Self>()
        } else {
            0
        }
    }

    /// What makes two values with identity the same one.
    pub fn address(&self) -> Option<usize> {
        Some(match self {
            Self::Tuple(gc) => gc.address(),
            Self::List(gc) => gc.address(),
            Self::Dict(gc) | Self::Set(gc) | Self::FrozenSet(gc) => gc.address(),
            Self::Iter(gc) => gc.address(),
            Self::Function(gc) => gc.address(),
            Self::Bound(gc) => gc.address(),
            Self::Class(gc) => gc.address(),
            Self::Object(gc) => gc.address(),
            Self::Native(member) => std::ptr::from_ref(*member).addr(),
            Self::Type(table) => std::ptr::from_ref(*table).addr(),
            _ => return None,
        })
    }

    /// Equality that does not look inside containers.
    pub(super) fn is_same_scalar(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) => true,
            (Self::Str(a), Self::Str(b))
            | (Self::Bytes(a), Self::Bytes(b))
            | (Self::Path(a), Self::Path(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            _ if self.as_float().is_some() => self.as_float() == other.as_float(),
            _ => self.address().is_some() && self.address() == other.address(),
        }
    }

    pub fn as_int(&self) -> Option<i128> {
        match self {
            Self::Bool(flag) => Some(i128::from(*flag)),
            Self::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float(number) => Some(*number),
            _ => self.as_int().map(|number| number as f64),
        }
    }

    /// The error for this value standing where `wanted` must.
    pub fn is_not(&self, wanted: &str) -> Raised {
        error(
            &TYPE_ERROR,
            format!("expected {wanted}, not {}", self.type_name()),
        )
    }

    pub fn int(&self) -> Res<i128> {
        self.as_int().ok_or_else(|| self.is_not("an integer"))
    }

    pub fn float(&self) -> Res<f64> {
        self.as_float().ok_or_else(|| self.is_not("a number"))
    }

    pub fn str(&self) -> Res<&str> {
        if let Self::Str(text) = self {
            Ok(text)
        } else {
            Err(self.is_not("str"))
        }
    }

    /// What `os.fspath` gives.
    pub fn path(&self) -> Res<&str> {
        match self {
            Self::Str(text) | Self::Path(text) => Ok(text),
            Self::Bytes(_) => Err(unsupported("bytes as a path")),
            _ => Err(self.is_not("str, bytes or os.PathLike object")),
        }
    }

    /// The characters of a str, or of bytes.
    pub fn text(&self) -> Res<&str> {
        if let Self::Bytes(text) = self {
            Ok(text)
        } else {
            self.str()
        }
    }

    /// The characters of `other`, which like this value must be a str, or must be bytes.
    pub fn peer_text<'a>(&self, other: &'a Self) -> Res<&'a str> {
        match (self, other) {
            (Self::Str(_), Self::Str(text)) | (Self::Bytes(_), Self::Bytes(text)) => Ok(text),
            _ => Err(other.is_not(&self.type_name())),
        }
    }

    /// `text` as bytes if this value is bytes, and otherwise as a str.
    pub fn like(&self, text: impl Into<Rc<str>>) -> Self {
        if let Self::Bytes(_) = self {
            Self::Bytes(text.into())
        } else {
            Self::Str(text.into())
        }
    }

    pub fn dict(&self) -> Res<&Gc<Dict>> {
        if let Self::Dict(dict) = self {
            Ok(dict)
        } else {
            Err(self.is_not("dict"))
        }
    }

    pub fn attributes(&self) -> Res<&Gc<Dict>> {
        if let Self::Object(object) = self {
            Ok(&object.attributes)
        } else {
            Err(self.is_not("an object"))
        }
    }

    /// An object's own attribute, or `None`.
    pub fn field(&self, name: &str) -> Self {
        self.attributes()
            .ok()
            .and_then(|attributes| attributes.get(name))
            .unwrap_or(Self::None)
    }

    pub fn state<T: Any>(&self) -> Res<&T> {
        let Self::Object(object) = self else {
            return Err(self.is_not("an object"));
        };
        object
            .state
            .as_ref()
            .and_then(|state| state.downcast_ref())
            .ok_or_else(|| self.is_not("another class"))
    }
}

macro_rules! value_from {
    ($($source:ty: $value:pat => $result:expr;)*) => {$(
        impl From<$source> for Value {
            fn from($value: $source) -> Self {
                $result
            }
        }
    )*};
}

value_from! {
    (): () => Self::None;
    bool: flag => Self::Bool(flag);
    i32: number => Self::Int(number.into());
    usize: number => Self::Int(number as i128);
    &str: text => Self::Str(text.into());
    String: text => Self::Str(text.into());
    &Path: path => path.to_string_lossy().as_ref().into();
    PathBuf: path => path.as_path().into();
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}
