//! `lit.llvm.subst`: substitutions that turn a tool's name into its path.

use super::lit_config::{fatal, param};
use super::llvm::Helper;
use super::util::which;
use crate::toolchain::commands::{BUILT_IN_TOOLS, NOT_AFTER, NOT_BEFORE, is_word, whole_word};
use crate::toolchain::overrides::{VERIFIER, extra_arguments};
use litrun_python::Level;
use litrun_python::exception::VALUE_ERROR;
use litrun_python::stdlib::os_path::join;
use litrun_python::{Args, Gaps, Res, Table, Value, Vm, error};

pub(super) static SUBST: Table = Table::module(
    "lit.llvm.subst",
    &[
        ("FindTool", |_, _| Ok(Value::Type(&FIND_TOOL))),
        ("ToolSubst", |_, _| Ok(Value::Type(&TOOL_SUBST))),
    ],
);

static FIND_TOOL: Table = Table::class(
    "FindTool",
    &[
        ("__init__(self, name)", |vm, a| {
            vm.set_attribute(&a[0], "name", a[1].clone())
                .map(Value::from)
        }),
        ("resolve(self, config, dirs)", |vm, a| {
            Ok(locate(vm, a[0].field("name").str()?, a[2].str()?)?.into())
        }),
    ],
)
.with_gaps(Gaps::Only(""));

pub(super) static TOOL_SUBST: Table = Table::class(
    "ToolSubst",
    &[
        ("__init__(self, key, command?, pre?, post?, verbatim?, unresolved?, extra_args?, launcher?)", initialize),
        ("resolve(self, config, search_dirs)", resolve),
    ],
)
.with_gaps(Gaps::Only(""));

pub(super) fn find_tool(name: &str) -> Value {
    Value::object(&FIND_TOOL, [("name", name.into())])
}

/// `ToolSubst(key, **keywords)`.
pub(super) fn tool<const N: usize>(vm: &mut Vm, key: &str, keywords: [(&str, Value); N]) -> Res {
    vm.call_with(
        &Value::Type(&TOOL_SUBST),
        vec![key.into()],
        keywords.map(|(name, value)| (name.into(), value)).into(),
    )
}

fn initialize(_: &mut Vm, a: Args) -> Res {
    let key = a[1].str()?;
    let chars = |index, default| {
        a.given(index).map_or(Ok(default), |chars| {
            if chars.truth() { chars.str() } else { Ok("") }
        })
    };
    let regex = if a[5].truth() {
        key.to_owned()
    } else {
        whole_word(key, chars(3, NOT_BEFORE)?, chars(4, NOT_AFTER)?).ok_or_else(|| {
            error(
                &VALUE_ERROR,
                format!("the tool name '{key}' has no word in it"),
            )
        })?
    };
    let fields = a[0].attributes()?;
    fields.set("key", key);
    fields.set("regex", regex);
    fields.set(
        "command",
        a.some(2).cloned().unwrap_or_else(|| find_tool(key)),
    );
    fields.set("unresolved", a.str_or(6, "warn")?);
    fields.set("extra_args", a[7].clone());
    fields.set("launcher", a[8].clone());
    fields.set("was_resolved", false);
    Ok(Value::None)
}

/// What stands between a pattern's outer `\b`s, if only punctuation stands outside them.
fn name_in(regex: &str) -> Option<&str> {
    let from_word = regex.trim_start_matches(|c| !is_word(c));
    let name = from_word
        .strip_prefix('b')?
        .trim_end_matches(|c| !is_word(c))
        .strip_suffix(r"\b")?;
    (from_word.len() < regex.len() && !name.is_empty() && !name.contains(char::is_whitespace))
        .then_some(name)
}

/// `-D llc="llc -O3"` overrides the search.
fn locate(vm: &mut Vm, name: &str, folders: &str) -> Res<Option<String>> {
    let command = match param(vm, name)? {
        Value::None => which(vm, name, Some(folders)),
        given => Some(given.str()?.to_owned()),
    };
    let extra = extra_arguments(name, vm.variable(VERIFIER).as_deref());
    Ok(command.map(|command| command + extra))
}

/// The pattern, any leading pipe and the command; or `None` to leave this tool out.
fn resolve(vm: &mut Vm, a: Args) -> Res {
    let (regex, source, policy) = (
        a[0].field("regex"),
        a[0].field("command"),
        a[0].field("unresolved"),
    );
    let (Some(name), folders, policy) = (name_in(regex.str()?), a[2].str()?, policy.str()?) else {
        return Ok(Value::None);
    };
    let mut command = if source.is_a(&FIND_TOOL) {
        vm.call_method(&source, "resolve", [a[1].clone(), a[2].clone()])?
    } else {
        vm.str_of(&source)?.into()
    };
    let program = source.field("name");
    if command.is_none()
        && program
            .str()
            .is_ok_and(|program| BUILT_IN_TOOLS.contains(&program))
    {
        command = program;
    }
    let missing = format!("Did not find {name} in {folders}");
    if command.truth() {
        let [launcher, extra] =
            ["launcher", "extra_args"].map(|name| Some(a[0].field(name)).filter(Value::truth));
        let extra = extra.map_or(Ok(Vec::new()), |extra| vm.collect(&extra))?;
        command = vm.call_method(
            &" ".into(),
            "join",
            [Value::list(
                launcher.into_iter().chain([command]).chain(extra),
            )],
        )?;
    } else if policy == "warn" {
        vm.print_as(Level::Note, &missing)?;
        command = join(Helper::of(&a[1]).tools_folder(vm)?.path()?, name).into();
    } else if policy == "ignore" {
        return Ok(Value::None);
    } else if policy == "fatal" {
        return Err(fatal(missing));
    } else if policy != "break" {
        return Err(error(
            &VALUE_ERROR,
            format!("'{policy}' is not a value for ToolSubst.unresolved"),
        ));
    }
    a[0].attributes()?.set("was_resolved", command.truth());
    let is_piped = regex
        .str()?
        .strip_prefix('\\')
        .unwrap_or(regex.str()?)
        .starts_with("| ");
    Ok(Value::tuple([
        regex.clone(),
        if is_piped { "| " } else { "" }.into(),
        command,
    ]))
}
