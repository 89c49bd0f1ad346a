//! The modules that work on values alone: `copy`, `itertools`, `functools` and their like.

use std::collections::HashMap;
use std::rc::Rc;

use super::{identity, nothing};
use crate::interpreter::exception::{RUNTIME_ERROR, TYPE_ERROR, VALUE_ERROR};
use crate::interpreter::{
    Args, DICT, Dict, Gaps, Gc, Object, Raised, Res, Table, Tuple, Value, Vm, error, iterator,
    unsupported,
};

pub(super) static COPY: Table = Table::module(
    "copy",
    &[
        ("copy(x)", |_, a| Ok(shallow_copy(&a[0]))),
        ("deepcopy(x)", |vm, a| deep_copy(vm, &a[0])),
    ],
);

pub(super) static ITERTOOLS: Table = Table::module(
    "itertools",
    &[
        ("chain", |_, _| Ok(Value::Type(&CHAIN))),
        ("product(*, repeat?)", product),
        ("repeat(object, times?)", |_, a| {
            Ok(Value::iterator_of(
                (0..a.int_or(1, i128::MAX)?).map(move |_| a[0].clone()),
            ))
        }),
        ("count(start?)", |_, a| {
            Ok(Value::iterator_of(
                (a.int_or(0, 0)?..i128::MAX).map(Value::Int),
            ))
        }),
        ("islice(iterable, stop)", |vm, a| {
            if a.int_or(1, 0)? < 0 {
                return Err(error(
                    &VALUE_ERROR,
                    "Stop argument for islice() must not be negative",
                ));
            }
            let (source, mut left) = (vm.iter(&a[0])?, 0..a.int_or(1, i128::MAX)?);
            Ok(iterator(move |vm| {
                left.next().map_or(Ok(None), |_| vm.next(&source))
            }))
        }),
        ("zip_longest(*, fillvalue?)", |vm, a| {
            let sources = vm.iter_each(&a.rest)?;
            Ok(iterator(move |vm| {
                let items = sources
                    .iter()
                    .map(|source| vm.next(source))
                    .collect::<Res<Vec<_>>>()?;
                let any_left = items.iter().any(Option::is_some);
                Ok(any_left.then(|| {
                    Value::tuple(
                        items
                            .into_iter()
                            .map(|item| item.unwrap_or(a[0].clone()))
                            .collect::<Vec<_>>(),
                    )
                }))
            }))
        }),
    ],
);

static CHAIN: Table = Table::class(
    "chain",
    &[
        ("__new__(*)", |vm, a| chain(vm, &Value::tuple(a.rest))),
        ("from_iterable(iterable)", |vm, a| chain(vm, &a[0])),
    ],
);

pub(super) static FUNCTOOLS: Table = Table::module(
    "functools",
    &[
        ("partial(func, *, **)", |_, a| {
            Ok(closure(move |vm, later| {
                let kept = a
                    .keywords
                    .iter()
                    .filter(|(name, _)| later.keywords.iter().all(|(again, _)| again != name));
                let keywords = kept.chain(&later.keywords).cloned().collect();
                vm.spend(a.rest.len())?;
                vm.call_with(&a[0], [&a.rest[..], &later.rest].concat(), keywords)
            }))
        }),
        ("reduce(function, iterable, initial?)", |vm, a| {
            let mut items = a.given(2).cloned().into_iter().chain(vm.collect(&a[1])?);
            let first = items.next().ok_or_else(|| {
                error(
                    &TYPE_ERROR,
                    "reduce() of empty iterable with no initial value",
                )
            })?;
            items.try_fold(first, |total, item| vm.call(&a[0], [total, item]))
        }),
        ("wraps(wrapped)", |_, _| {
            Ok(Value::Native(&("wraps(wrapper)", identity)))
        }),
        ("cache(function)", memoize),
        ("lru_cache(maxsize?, typed?)", |vm, a| {
            if a[0].is_callable() {
                memoize(vm, a)
            } else {
                Ok(Value::Native(&("lru_cache(function)", memoize)))
            }
        }),
    ],
);

pub(super) static COLLECTIONS: Table = Table::module(
    "collections",
    &[
        ("OrderedDict", |_, _| Ok(Value::Type(&DICT))),
        ("defaultdict(default_factory?)", |_, a| {
            Ok(Value::Dict(Dict::with_factory(a.some(0).cloned())))
        }),
        ("namedtuple(typename, field_names)", named_tuple),
    ],
);

pub(super) static CONTEXTLIB: Table = Table::module(
    "contextlib",
    &[
        ("contextmanager(function)", |_, a| {
            Ok(closure(move |vm, call| {
                Ok(Value::object(
                    &GENERATOR_CONTEXT,
                    [("generator", vm.call_with(&a[0], call.rest, call.keywords)?)],
                ))
            }))
        }),
        ("suppress(*)", |_, a| {
            Ok(Value::object(
                &SUPPRESS,
                [("classes", Value::tuple(a.rest))],
            ))
        }),
    ],
);

static SUPPRESS: Table = Table::class(
    "suppress",
    &[
        ("__enter__(self)", nothing),
        ("__exit__(self, class, *)", |vm, a| {
            Ok((!a[1].is_none() && vm.is_any_subclass(&a[1], &a[0].field("classes"))?).into())
        }),
    ],
);

static GENERATOR_CONTEXT: Table = Table::class(
    "contextmanager",
    &[
        ("__enter__(self)", |vm, a| {
            vm.call_method(&a[0].field("generator"), "__next__", [])
        }),
        ("__exit__(self, class, exception, traceback)", |vm, a| {
            let generator = vm.iter(&a[0].field("generator"))?;
            vm.thrown = a.some(2).cloned().map(Raised::new);
            let ended = vm.next(&generator);
            let was_thrown = vm.thrown.take().is_none();
            match ended {
                Ok(None) => Ok(was_thrown.into()),
                Ok(Some(_)) => Err(error(&RUNTIME_ERROR, "generator didn't stop")),
                Err(raised) if raised.exception().is(&a[2]) => Ok(false.into()),
                Err(raised) => Err(raised),
            }
        }),
    ],
);

pub(super) static MATH: Table = Table::module(
    "math",
    &[
        ("inf", |_, _| Ok(Value::Float(f64::INFINITY))),
        ("floor(x)", |_, a| Value::int_from(a[0].float()?.floor())),
        ("ceil(x)", |_, a| Value::int_from(a[0].float()?.ceil())),
        ("sqrt(x)", |_, a| {
            defined(a[0].float()? >= 0.0, a[0].float()?.sqrt())
        }),
        ("log2(x)", |_, a| {
            defined(a[0].float()? > 0.0, a[0].float()?.log2())
        }),
    ],
);

pub(super) static TYPES: Table = Table::module(
    "types",
    &[("SimpleNamespace", |_, _| Ok(Value::Type(&NAMESPACE)))],
);

static NAMESPACE: Table = Table::class(
    "SimpleNamespace",
    &[("__init__(self, **)", |vm, a| {
        Ok(a.keywords
            .iter()
            .try_for_each(|(name, value)| vm.set_attribute(&a[0], name, value.clone()))?
            .into())
    })],
)
.with_gaps(Gaps::Only(""));

/// Annotations are never evaluated, so these only have to be importable.
pub(super) static TYPING: Table = Table::module(
    "typing",
    &[
        ("TYPE_CHECKING", |_, _| Ok(false.into())),
        ("cast(type, value)", |_, a| Ok(a[1].clone())),
        ("Any", annotation),
        ("Callable", annotation),
        ("Dict", annotation),
        ("Iterable", annotation),
        ("Iterator", annotation),
        ("List", annotation),
        ("Mapping", annotation),
        ("Optional", annotation),
        ("Sequence", annotation),
        ("Set", annotation),
        ("Tuple", annotation),
        ("Union", annotation),
    ],
);

pub(super) static FUTURE: Table = Table::module(
    "__future__",
    &[
        ("absolute_import", nothing),
        ("annotations", nothing),
        ("division", nothing),
        ("print_function", nothing),
        ("unicode_literals", nothing),
        ("with_statement", nothing),
    ],
);

fn defined(is_in_domain: bool, result: f64) -> Res {
    is_in_domain
        .then_some(Value::Float(result))
        .ok_or_else(|| error(&VALUE_ERROR, "math domain error"))
}

fn annotation(_: &mut Vm, _: Args) -> Res {
    static ANNOTATION: Table = Table::class("annotation", &[("__getitem__(self, item)", identity)]);
    Ok(Value::object(&ANNOTATION, []))
}

type Closure = Box<dyn Fn(&mut Vm, Args) -> Res>;

/// A callable that hands its arguments to `code` as `rest` and `keywords`.
fn closure(code: impl Fn(&mut Vm, Args) -> Res + 'static) -> Value {
    static CLOSURE: Table = Table::class(
        "function",
        &[("__call__(self, *, **)", |vm, a| {
            a[0].clone().state::<Closure>()?(vm, a)
        })],
    );
    Value::with_state(&CLOSURE, Box::new(code) as Closure)
}

pub fn memoize(_: &mut Vm, a: Args) -> Res {
    let known = Dict::empty();
    Ok(closure(move |vm, call| {
        let named = call
            .keywords
            .iter()
            .flat_map(|(name, value)| [Value::Str(name.clone()), value.clone()]);
        let key = Value::tuple([
            Value::tuple(call.rest.clone()),
            Value::tuple(named.collect::<Vec<_>>()),
        ]);
        if let Some(result) = known.lookup(&key)? {
            return Ok(result);
        }
        let result = vm.call_with(&a[0], call.rest, call.keywords)?;
        known.insert(key, result.clone()).map(|()| result)
    }))
}

fn named_tuple(vm: &mut Vm, a: Args) -> Res {
    let names: Rc<[String]> = match &a[1] {
        Value::Str(names) => names
            .replace(',', " ")
            .split_whitespace()
            .map(str::to_owned)
            .collect(),
        names => vm.strings(names)?,
    };
    Ok(closure(move |_, call| {
        let named = |name: &String| {
            call.keywords
                .iter()
                .find(|(key, _)| **key == **name)
                .map(|(_, value)| value.clone())
        };
        let items: Vec<_> = call
            .rest
            .iter()
            .cloned()
            .chain(names.iter().skip(call.rest.len()).filter_map(named))
            .collect();
        if items.len() != names.len() || call.rest.len() + call.keywords.len() != names.len() {
            return Err(error(
                &TYPE_ERROR,
                format!("expected the fields {}", names.join(", ")),
            ));
        }
        Ok(Value::Tuple(Gc::new(Tuple {
            items,
            names: Some(names.clone()),
        })))
    }))
}

fn chain(vm: &mut Vm, iterables: &Value) -> Res {
    let (outer, mut inner) = (vm.iter(iterables)?, vm.iter(&Value::tuple([]))?);
    Ok(iterator(move |vm| {
        loop {
            if let Some(item) = vm.next(&inner)? {
                return Ok(Some(item));
            }
            let Some(iterable) = vm.next(&outer)? else {
                return Ok(None);
            };
            inner = vm.iter(&iterable)?;
        }
    }))
}

fn product(vm: &mut Vm, a: Args) -> Res {
    let pools = a
        .rest
        .iter()
        .map(|iterable| vm.collect(iterable))
        .collect::<Res<Vec<_>>>()?;
    let repeats = usize::try_from(a.int_or(0, 1)?)
        .ok()
        .filter(|repeats| *repeats < 100)
        .ok_or_else(|| unsupported("this number of repeats"))?;
    let mut rows = vec![Vec::new()];
    for pool in std::iter::repeat_n(&pools, repeats).flatten() {
        vm.spend(rows.iter().map(|row| (row.len() + 1) * pool.len()).sum())?;
        rows = rows
            .iter()
            .flat_map(|row| {
                pool.iter()
                    .map(|item| [row, std::slice::from_ref(item)].concat())
            })
            .collect();
    }
    Ok(Value::iterator_of(rows.into_iter().map(Value::tuple)))
}

/// What cannot change, or has native state, is its own copy.
fn shallow_copy(value: &Value) -> Value {
    match value {
        Value::List(list) => Value::list(list.borrow().clone()),
        Value::Dict(dict) => Value::Dict(dict.copy()),
        Value::Set(members) => Value::Set(members.copy()),
        Value::Object(object) if object.state.is_none() => Value::Object(Gc::new(Object {
            class: object.class.clone(),
            attributes: object.attributes.copy(),
            state: None,
        })),
        _ => value.clone(),
    }
}

pub fn deep_copy(vm: &mut Vm, value: &Value) -> Res {
    copy_into(vm, value, &mut HashMap::new())
}

/// `copies` holds what has been copied, by the original's address, so that sharing is kept.
fn copy_into(vm: &mut Vm, value: &Value, copies: &mut HashMap<usize, Value>) -> Res {
    let Some(address) = value.address() else {
        return Ok(value.clone());
    };
    // Every substitution is such a tuple, so this is most of a config.
    if matches!(value, Value::Tuple(tuple) if tuple.items.iter().all(|item| item.address().is_none()))
    {
        return Ok(value.clone());
    }
    if let Some(copy) = copies.get(&address) {
        return Ok(copy.clone());
    }
    vm.spend(value.length().unwrap_or(0))?;
    let mut copy = shallow_copy(value);
    copies.insert(address, copy.clone());
    let mut inner = |item: &Value| vm.nested(|vm| copy_into(vm, item, copies));
    match (value, &copy) {
        (Value::List(original), Value::List(list)) => {
            drop(list.replace(original.borrow().iter().map(inner).collect::<Res<_>>()?))
        }
        (_, Value::Dict(dict)) => dict.map_values(inner)?,
        (_, Value::Object(object)) if object.state.is_none() => {
            object.attributes.map_values(inner)?
        }
        (_, Value::Tuple(tuple)) => {
            let items = tuple.items.iter().map(&mut inner).collect::<Res<_>>()?;
            copy = Value::Tuple(Gc::new(Tuple {
                items,
                names: tuple.names.clone(),
            }));
            copies.insert(address, copy.clone());
        }
        _ => {}
    }
    Ok(copy)
}
