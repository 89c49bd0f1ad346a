//! The built-in functions.

use std::cmp::Ordering;

use ruff_python_ast::Operator;

use crate::interpreter::attribute::SUPER;
use crate::interpreter::exception::{ATTRIBUTE_ERROR, STOP_ITERATION, TYPE_ERROR, VALUE_ERROR};
use crate::interpreter::{Args, Res, Table, Value, Vm, error, iterator, unsupported};

pub(super) static FUNCTIONS: Table = Table::module(
    "builtins",
    &[
        ("len(object)", |_, a| {
            Ok(a[0]
                .length()
                .ok_or_else(|| a[0].is_not("something with a length"))?
                .into())
        }),
        ("repr(object)", |vm, a| Ok(vm.repr_of(&a[0])?.into())),
        ("format(value, format_spec?)", |vm, a| {
            Ok(vm.format_field(&a[0], None, a.str_or(1, "")?)?.into())
        }),
        ("print(*, sep?, end?, file?, flush?)", print),
        ("callable(object)", |_, a| Ok(a[0].is_callable().into())),
        ("isinstance(object, classes)", |vm, a| {
            Ok(vm.is_any_subclass(&a[0].class(), &a[1])?.into())
        }),
        ("issubclass(class, classes)", |vm, a| {
            Ok(vm.is_any_subclass(&a[0], &a[1])?.into())
        }),
        ("hasattr(object, name)", |vm, a| {
            Ok(attribute_if_any(vm, &a)?.is_some().into())
        }),
        ("getattr(object, name, default?)", |vm, a| {
            match a.given(2) {
                Some(default) => Ok(attribute_if_any(vm, &a)?.unwrap_or(default.clone())),
                None => vm.attribute(&a[0], a[1].str()?),
            }
        }),
        ("setattr(object, name, value)", |vm, a| {
            Ok(vm.set_attribute(&a[0], a[1].str()?, a[2].clone())?.into())
        }),
        ("delattr(object, name)", |_, a| {
            Ok(a[0].delete_attribute(a[1].str()?)?.into())
        }),
        ("vars(object)", |vm, a| vm.attribute(&a[0], "__dict__")),
        ("super(class, instance)", |_, a| {
            Ok(Value::with_state(&SUPER, (a[0].clone(), a[1].clone())))
        }),
        ("globals()", needs_scope),
        ("locals()", needs_scope),
        ("eval(*)", needs_scope),
        ("exec(*)", needs_scope),
        ("__import__(name)", |vm, a| {
            vm.import(a[0].str()?)
                .and(vm.import(a[0].str()?.split('.').next().unwrap_or_default()))
        }),
        ("iter(object)", |vm, a| vm.iter(&a[0]).map(Value::Iter)),
        ("next(iterator, default?)", |vm, a| {
            let Value::Iter(source) = &a[0] else {
                return Err(unsupported(format!("next() of a {}", a[0].type_name())));
            };
            vm.next(source)?
                .or(a.given(1).cloned())
                .ok_or_else(|| error(&STOP_ITERATION, ""))
        }),
        ("any(iterable)", |vm, a| {
            Ok(holds_one_that_is(vm, &a[0], true)?.into())
        }),
        ("all(iterable)", |vm, a| {
            Ok((!holds_one_that_is(vm, &a[0], false)?).into())
        }),
        ("sum(iterable, start?)", |vm, a| {
            let start = a.given(1).cloned().unwrap_or(0.into());
            vm.collect(&a[0])?
                .iter()
                .try_fold(start, |total, item| vm.add(&total, item))
        }),
        ("min(*, key?, default?)", |vm, a| {
            extreme(vm, &a, Ordering::Less)
        }),
        ("max(*, key?, default?)", |vm, a| {
            extreme(vm, &a, Ordering::Greater)
        }),
        ("sorted(iterable, *, key?, reverse?)", |vm, a| {
            Ok(Value::list(vm.sorted(&a[0], &a[1], a[2].truth())?))
        }),
        ("reversed(sequence)", |vm, a| {
            Ok(Value::iterator_of(vm.collect(&a[0])?.into_iter().rev()))
        }),
        ("enumerate(iterable, start?)", |vm, a| {
            let (source, mut index) = (vm.iter(&a[0])?, Value::Int(a.int_or(1, 0)?));
            Ok(iterator(move |vm| {
                let following = vm.add(&index, &1.into())?;
                Ok(vm
                    .next(&source)?
                    .map(|item| Value::tuple([std::mem::replace(&mut index, following), item])))
            }))
        }),
        ("zip(*)", |vm, a| {
            in_step(vm, &a.rest, |_, items| Ok(Value::tuple(items)))
        }),
        ("map(function, *)", |vm, a| {
            let function = a[0].clone();
            in_step(vm, &a.rest, move |vm, items| vm.call(&function, items))
        }),
        ("filter(function, iterable)", filter),
        ("abs(x)", |_, a| match a[0].as_int() {
            Some(number) => Ok(Value::Int(number.saturating_abs())),
            None => Ok(Value::Float(a[0].float()?.abs())),
        }),
        ("round(number, ndigits?)", round),
        ("pow(base, exp)", |vm, a| {
            vm.binary(Operator::Pow, &a[0], &a[1])
        }),
        ("divmod(a, b)", |vm, a| {
            Ok(Value::tuple([
                vm.binary(Operator::FloorDiv, &a[0], &a[1])?,
                vm.modulo(&a[0], &a[1])?,
            ]))
        }),
        ("hex(x)", |vm, a| {
            Ok(vm.format_field(&a[0], None, "#x")?.into())
        }),
        ("oct(x)", |vm, a| {
            Ok(vm.format_field(&a[0], None, "#o")?.into())
        }),
        ("bin(x)", |vm, a| {
            Ok(vm.format_field(&a[0], None, "#b")?.into())
        }),
        ("ord(c)", |_, a| {
            let c: char = a[0]
                .text()?
                .parse()
                .map_err(|_| error(&TYPE_ERROR, "ord() expected a character"))?;
            Ok((c as usize).into())
        }),
        ("chr(i)", |_, a| {
            let c = u32::try_from(a[0].int()?).ok().and_then(char::from_u32);
            Ok(
                c.ok_or_else(|| error(&VALUE_ERROR, "chr() arg not in range"))?
                    .to_string()
                    .into(),
            )
        }),
    ],
);

fn needs_scope(_: &mut Vm, _: Args) -> Res {
    Err(unsupported(
        "calling `globals`, `locals`, `eval` or `exec` in this way",
    ))
}

fn attribute_if_any(vm: &mut Vm, a: &Args) -> Res<Option<Value>> {
    vm.optional_attribute(&a[0], a[1].str()?).or_else(|raised| {
        if raised.is(&ATTRIBUTE_ERROR) {
            Ok(None)
        } else {
            Err(raised)
        }
    })
}

fn print(vm: &mut Vm, a: Args) -> Res {
    let separator = a.str_or(0, " ")?;
    vm.spend_bytes(separator.len() * a.rest.len())?;
    let words = a
        .rest
        .iter()
        .map(|value| vm.str_of(value))
        .collect::<Res<Vec<_>>>()?;
    let text = words.join(separator) + a.str_or(1, "\n")?;
    match a.some(2) {
        Some(file) => drop(vm.call_method(file, "write", [text.into()])?),
        None => vm.print_as(crate::Level::Print, &text)?,
    }
    Ok(Value::None)
}

fn holds_one_that_is(vm: &mut Vm, items: &Value, truth: bool) -> Res<bool> {
    let source = vm.iter(items)?;
    while let Some(item) = vm.next(&source)? {
        if item.truth() == truth {
            return Ok(true);
        }
    }
    Ok(false)
}

fn extreme(vm: &mut Vm, a: &Args, wanted: Ordering) -> Res {
    let items = if let [only] = &a.rest[..] {
        only.clone()
    } else {
        Value::tuple(a.rest.clone())
    };
    let first = vm.sorted(&items, &a[0], wanted.is_gt())?.into_iter().next();
    first
        .or(a.given(1).cloned())
        .ok_or_else(|| error(&VALUE_ERROR, "arg is an empty sequence"))
}

/// Takes one item from each iterable at a time, until any of them ends.
fn in_step(
    vm: &mut Vm,
    iterables: &[Value],
    combine: impl Fn(&mut Vm, Vec<Value>) -> Res + 'static,
) -> Res {
    let sources = vm.iter_each(iterables)?;
    Ok(iterator(move |vm| {
        let items = sources
            .iter()
            .map(|source| vm.next(source))
            .collect::<Res<Option<Vec<_>>>>()?;
        items
            .filter(|items| !items.is_empty())
            .map(|items| combine(vm, items))
            .transpose()
    }))
}

fn filter(vm: &mut Vm, a: Args) -> Res {
    let source = vm.iter(&a[1])?;
    Ok(iterator(move |vm| {
        while let Some(item) = vm.next(&source)? {
            if a.some(0)
                .map_or(Ok(item.clone()), |test| vm.call(test, [item.clone()]))?
                .truth()
            {
                return Ok(Some(item));
            }
        }
        Ok(None)
    }))
}

fn round(_: &mut Vm, a: Args) -> Res {
    match (&a[0], a.some(1).map(Value::int).transpose()?) {
        (Value::Float(number), None) => Value::int_from(number.round_ties_even()),
        (Value::Float(number), Some(digits @ 0..100)) => Ok(Value::Float(
            format!("{number:.*}", digits as usize)
                .parse()
                .unwrap_or(*number),
        )),
        (number, None | Some(0..100)) => number.int().map(Value::Int),
        _ => Err(unsupported("rounding to this many digits")),
    }
}
