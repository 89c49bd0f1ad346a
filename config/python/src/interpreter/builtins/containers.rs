//! `list`, `tuple`, `range`, `dict`, `set` and `frozenset`.

use std::cell::RefCell;

use ruff_python_ast::Operator;

use crate::interpreter::compare::is_subset;
use crate::interpreter::exception::{KEY_ERROR, VALUE_ERROR};
use crate::interpreter::subscript::{clamp, position};
use crate::interpreter::{Args, Dict, Gaps, Gc, Res, Table, Value, Vm, error, unsupported};

const COMPLETE: Gaps = Gaps::Only("");

static SEQUENCE: Table = Table::class(
    "sequence",
    &[
        ("index(self, value)", |vm, a| Ok(index(vm, &a)?.into())),
        ("count(self, value)", |vm, a| {
            Ok(vm
                .collect(&a[0])?
                .iter()
                .map(|item| vm.equal(item, &a[1]).map(usize::from))
                .sum::<Res<usize>>()?
                .into())
        }),
    ],
);

pub(super) static LIST: Table = Table::class(
    "list",
    &[
        ("__new__(iterable?)", |vm, a| {
            Ok(Value::list(items(vm, &a)?))
        }),
        ("append(self, item)", |_, a| {
            list(&a)?.borrow_mut().push(a[1].clone());
            Ok(Value::None)
        }),
        ("extend(self, iterable)", |vm, a| {
            vm.in_place(Operator::Add, &a[0], &a[1])
                .map(|_| Value::None)
        }),
        ("insert(self, index, item)", |_, a| {
            let mut list = list(&a)?.borrow_mut();
            let at = clamp(a[1].int()?, list.len());
            list.insert(at, a[2].clone());
            Ok(Value::None)
        }),
        ("pop(self, index?)", |_, a| pop(&a, a.int_or(1, -1)?)),
        ("remove(self, value)", |vm, a| {
            pop(&a, index(vm, &a)? as i128).map(|_| Value::None)
        }),
        ("clear(self)", |_, a| {
            list(&a)?.borrow_mut().clear();
            Ok(Value::None)
        }),
        ("copy(self)", |vm, a| Ok(Value::list(vm.collect(&a[0])?))),
        ("reverse(self)", |_, a| {
            list(&a)?.borrow_mut().reverse();
            Ok(Value::None)
        }),
        ("sort(self, *, key?, reverse?)", |vm, a| {
            list(&a)?.replace(vm.sorted(&a[0], &a[1], a[2].truth())?);
            Ok(Value::None)
        }),
    ],
)
.extending(&SEQUENCE)
.with_gaps(COMPLETE);

pub(super) static TUPLE: Table = Table::class(
    "tuple",
    &[("__new__(iterable?)", |vm, a| {
        Ok(Value::tuple(items(vm, &a)?))
    })],
)
.extending(&SEQUENCE)
.with_gaps(COMPLETE);

pub(super) static RANGE: Table = Table::class(
    "range",
    &[("__new__(start, stop?, step?)", |_, a| {
        let (start, stop) = if a.some(1).is_some() {
            (a[0].int()?, a[1].int()?)
        } else {
            (0, a[0].int()?)
        };
        match [start, stop, a.int_or(2, 1)?].map(i64::try_from) {
            [_, _, Ok(0)] => Err(error(&VALUE_ERROR, "range() arg 3 must not be zero")),
            [Ok(start), Ok(stop), Ok(step)] => Ok(Value::Range { start, stop, step }),
            _ => Err(unsupported("ranges above 63 bits")),
        }
    })],
)
.extending(&SEQUENCE);

pub static DICT: Table = Table::class(
    "dict",
    &[
        ("__new__(*, **)", |vm, a| {
            update(vm, Dict::empty(), &a).map(Value::Dict)
        }),
        ("update(self, *, **)", |vm, a| {
            update(vm, a[0].dict()?.clone(), &a).map(|_| Value::None)
        }),
        ("fromkeys(keys, value?)", |vm, a| {
            let dict = Dict::of_keys(vm.collect(&a[0])?)?;
            dict.map_values(|_| Ok(a[1].clone()))
                .map(|()| Value::Dict(dict.clone()))
        }),
        ("get(self, key, default?)", |_, a| {
            Ok(a[0].dict()?.lookup(&a[1])?.unwrap_or(a[2].clone()))
        }),
        ("setdefault(self, key, default?)", |_, a| {
            match a[0].dict()?.lookup(&a[1])? {
                Some(value) => Ok(value),
                None => a[0]
                    .dict()?
                    .insert(a[1].clone(), a[2].clone())
                    .map(|()| a[2].clone()),
            }
        }),
        ("pop(self, key, default?)", |_, a| {
            a[0].dict()?
                .remove(&a[1])?
                .or(a.given(2).cloned())
                .ok_or_else(|| error(&KEY_ERROR, a[1].clone()))
        }),
        ("popitem(self)", |_, a| {
            pop_last(a[0].dict()?).map(Value::tuple)
        }),
        // The views are snapshots. A frozenset keeps its order, and has the keys' set operators.
        ("keys(self)", |_, a| {
            Dict::of_keys(a[0].dict()?.keys()).map(Value::FrozenSet)
        }),
        ("values(self)", |_, a| {
            Ok(Value::list(
                a[0].dict()?.entries().into_iter().map(|(_, value)| value),
            ))
        }),
        ("items(self)", |_, a| {
            Ok(Value::list(
                a[0].dict()?
                    .entries()
                    .into_iter()
                    .map(|(key, value)| Value::tuple([key, value])),
            ))
        }),
        ("copy(self)", |_, a| Ok(Value::Dict(a[0].dict()?.copy()))),
        ("clear(self)", |_, a| {
            a[0].dict()?.map.borrow_mut().clear();
            Ok(Value::None)
        }),
    ],
)
.with_gaps(Gaps::Only("move_to_end default_factory"));

static ANY_SET: Table = Table::class(
    "any set",
    &[
        ("copy(self)", |_, a| Ok(a[0].set_like(members(&a)?.copy()))),
        ("union(self, *)", |vm, a| {
            combine(vm, &a, Operator::BitOr, Vm::binary)
        }),
        ("intersection(self, *)", |vm, a| {
            combine(vm, &a, Operator::BitAnd, Vm::binary)
        }),
        ("difference(self, *)", |vm, a| {
            combine(vm, &a, Operator::Sub, Vm::binary)
        }),
        ("symmetric_difference(self, *)", |vm, a| {
            combine(vm, &a, Operator::BitXor, Vm::binary)
        }),
        ("isdisjoint(self, *)", |vm, a| {
            Ok((!combine(vm, &a, Operator::BitAnd, Vm::binary)?.truth()).into())
        }),
        ("issubset(self, other)", |vm, a| {
            Ok(is_subset(members(&a)?, &*Dict::of_keys(vm.collect(&a[1])?)?).into())
        }),
        ("issuperset(self, other)", |vm, a| {
            Ok(is_subset(&*Dict::of_keys(vm.collect(&a[1])?)?, members(&a)?).into())
        }),
    ],
);

pub(super) static FROZEN_SET: Table = Table::class(
    "frozenset",
    &[("__new__(iterable?)", |vm, a| {
        Dict::of_keys(items(vm, &a)?).map(Value::FrozenSet)
    })],
)
.extending(&ANY_SET)
.with_gaps(COMPLETE);

pub(super) static SET: Table = Table::class(
    "set",
    &[
        ("__new__(iterable?)", |vm, a| {
            Dict::of_keys(items(vm, &a)?).map(Value::Set)
        }),
        ("add(self, item)", |_, a| {
            Ok(members(&a)?.insert(a[1].clone(), Value::None)?.into())
        }),
        ("discard(self, item)", |_, a| {
            Ok(members(&a)?.remove(&a[1])?.into())
        }),
        ("remove(self, item)", |_, a| {
            members(&a)?
                .remove(&a[1])?
                .ok_or_else(|| error(&KEY_ERROR, a[1].clone()))
        }),
        ("pop(self)", |_, a| {
            pop_last(members(&a)?).map(|[member, _]| member)
        }),
        ("clear(self)", |_, a| {
            members(&a)?.map.borrow_mut().clear();
            Ok(Value::None)
        }),
        ("update(self, *)", |vm, a| {
            combine(vm, &a, Operator::BitOr, Vm::in_place).map(|_| Value::None)
        }),
        ("intersection_update(self, *)", |vm, a| {
            combine(vm, &a, Operator::BitAnd, Vm::in_place).map(|_| Value::None)
        }),
        ("difference_update(self, *)", |vm, a| {
            combine(vm, &a, Operator::Sub, Vm::in_place).map(|_| Value::None)
        }),
        ("symmetric_difference_update(self, *)", |vm, a| {
            combine(vm, &a, Operator::BitXor, Vm::in_place).map(|_| Value::None)
        }),
    ],
)
.extending(&ANY_SET)
.with_gaps(COMPLETE);

/// What a constructor's optional argument holds.
fn items(vm: &mut Vm, a: &Args) -> Res<Vec<Value>> {
    a.given(0)
        .map_or(Ok(Vec::new()), |iterable| vm.collect(iterable))
}

fn list(a: &Args) -> Res<&RefCell<Vec<Value>>> {
    if let Value::List(list) = &a[0] {
        Ok(list)
    } else {
        Err(a[0].is_not("list"))
    }
}

fn members(a: &Args) -> Res<&Dict> {
    if let Value::Set(members) | Value::FrozenSet(members) = &a[0] {
        Ok(members)
    } else {
        Err(a[0].is_not("set"))
    }
}

fn index(vm: &mut Vm, a: &Args) -> Res<usize> {
    match vm.index_of(&a[0], &a[1])? {
        Some(index) => Ok(index),
        None => Err(error(
            &VALUE_ERROR,
            format!("{} is not in {}", vm.repr_of(&a[1])?, a[0].type_name()),
        )),
    }
}

fn pop(a: &Args, index: i128) -> Res {
    let mut list = list(a)?.borrow_mut();
    let at = position(index, list.len())?;
    Ok(list.remove(at))
}

fn pop_last(dict: &Dict) -> Res<[Value; 2]> {
    let last = dict.map.borrow_mut().pop();
    last.map(|(key, value)| [key.0, value])
        .ok_or_else(|| error(&KEY_ERROR, "it is empty"))
}

fn update(vm: &mut Vm, dict: Gc<Dict>, a: &Args) -> Res<Gc<Dict>> {
    a.rest
        .iter()
        .try_for_each(|source| vm.merge(&dict, source))?;
    a.keywords
        .iter()
        .for_each(|(name, value)| dict.set(name, value.clone()));
    Ok(dict)
}

fn combine(
    vm: &mut Vm,
    a: &Args,
    operator: Operator,
    apply: fn(&mut Vm, Operator, &Value, &Value) -> Res,
) -> Res {
    let start = if a.rest.is_empty() {
        a[0].set_like(members(a)?.copy())
    } else {
        a[0].clone()
    };
    a.rest.iter().try_fold(start, |result, other| {
        let other = Value::Set(Dict::of_keys(vm.collect(other)?)?);
        apply(vm, operator, &result, &other)
    })
}
