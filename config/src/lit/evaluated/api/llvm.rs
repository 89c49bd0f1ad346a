//! `lit.llvm`, whose `llvm_config` sets a suite up for LLVM's tools.

use super::clang;
use super::lit_config::{fatal, param};
use super::subst::{TOOL_SUBST, find_tool, tool};
use super::util::{is_true, outcome, which};
use crate::toolchain::clang::{itanium_triple, microsoft_triple, with_four_fields};
use crate::toolchain::commands::error_texts;
use crate::toolchain::features::Build;
use litrun_python::Level;
use litrun_python::exception::{OS_ERROR, VALUE_ERROR};
use litrun_python::stdlib::os_path::{join, normalize};
use litrun_python::stdlib::sys;
use litrun_python::{Args, Gaps, Res, Table, Value, Vm, error, unsupported};

const SHARED_NAME: &str = "llvm_config";
const WAS_READ: &str = "llvm_config was read";

/// Whether a config has reached for `llvm_config` since the last call.
pub(crate) fn was_used(vm: &mut Vm) -> bool {
    vm.share(WAS_READ, false.into()).truth()
}

pub(super) static LLVM: Table = Table::module(
    "lit.llvm",
    &[
        ("llvm_config", |vm, _| {
            vm.share(WAS_READ, true.into());
            Ok(vm.shared(SHARED_NAME, || Value::None))
        }),
        ("initialize(lit_config, test_config)", |vm, a| {
            let helper = create(vm, a)?;
            vm.share(SHARED_NAME, helper);
            Ok(Value::None)
        }),
    ],
);

pub(super) static CONFIG: Table = Table::module(
    "lit.llvm.config",
    &[("LLVMConfig", |_, _| Ok(Value::Type(&LLVM_CONFIG)))],
);

static LLVM_CONFIG: Table = Table::class(
    "LLVMConfig",
    &[
        ("__new__(lit_config, config)", create),
        ("with_environment(self, variable, value, append_path?)", |vm, a| Helper::of(&a[0]).set_variable(vm, a[1].str()?, &a[2], a[3].truth()).map(Value::from)),
        ("with_system_environment(self, variables, append_path?)", |vm, a| {
            let names = one_or_many(vm, &a[1])?;
            Helper::of(&a[0]).inherit(vm, &names, a[2].truth()).map(Value::from)
        }),
        ("clear_environment(self, variables)", |vm, a| {
            let names: Vec<_> = vm.strings(&a[1])?;
            Helper::of(&a[0]).clear(names.iter().map(String::as_str)).map(Value::from)
        }),
        ("get_process_output(self, command)", |vm, a| {
            let (output, errors, _) = Helper::of(&a[0]).run(vm, &a[1])?;
            Ok(Value::tuple([output.into(), errors.into()]))
        }),
        ("check_process_success(self, command)", |vm, a| Ok((!outcome(vm, &a[1], Helper::of(&a[0]).in_environment())?.2.truth()).into())),
        ("feature_config(self, features)", feature_config),
        ("add_tool_substitutions(self, tools, search_dirs?)", |vm, a| {
            let tools = vm.collect(&a[1])?;
            Ok(Helper::of(&a[0]).add_tools(vm, tools, &a[2])?.into())
        }),
        ("add_err_msg_substitutions(self)", |vm, a| Helper::of(&a[0]).add_error_texts(vm).map(Value::from)),
        ("use_default_substitutions(self)", use_defaults),
        ("use_llvm_tool(self, name, search_env?, required?, quiet?, search_paths?, use_installed?)", |vm, a| {
            let variable = a.some(2).map(Value::str).transpose()?;
            let search = Search { variable, folders: &a[5], required: a[3].truth(), quiet: a[4].truth(), installed: a[6].truth() };
            Ok(Helper::of(&a[0]).find_program(vm, a[1].str()?, &search)?.into())
        }),
        ("clang_setup(self, additional_tool_dirs?)", |vm, a| clang::set_up(vm, &Helper::of(&a[0]), &a[1]).map(|_| Value::None)),
        ("use_clang(self, additional_tool_dirs?, additional_flags?, required?, use_installed?)", clang::use_clang),
        ("use_lld(self, additional_tool_dirs?, required?, use_installed?)", clang::use_lld),
        ("get_clang_builtin_include_dir(self, clang)", |vm, a| Ok(clang::include_folder(vm, &Helper::of(&a[0]), a[1].path()?)?.into())),
        ("get_clang_has_lsan(self, clang, triple)", clang::has_leak_sanitizer),
        ("clang_has_bounds_safety(self, additional_flags?)", clang::has_bounds_safety),
        ("normalize_triple(self, triple)", |_, a| Ok(with_four_fields(a[1].str()?).into())),
        ("make_itanium_abi_triple(self, triple)", |_, a| Ok(itanium_triple(a[1].str()?).map_err(fatal)?.into())),
        ("make_msabi_triple(self, triple)", |_, a| Ok(microsoft_triple(a[1].str()?).map_err(fatal)?.into())),
    ],
)
.with_gaps(Gaps::Only(""));

/// An `llvm_config`. It keeps working on the config it was made for, even from a folder's own file.
pub(super) struct Helper {
    object: Value,
    pub config: Value,
}

/// Where `use_llvm_tool` looks, in this order, and what it says.
pub(super) struct Search<'a> {
    pub variable: Option<&'a str>,
    /// The tools' folder when this is `None`.
    pub folders: &'a Value,
    /// Also look on the tests' `PATH`.
    pub installed: bool,
    pub required: bool,
    pub quiet: bool,
}

impl Helper {
    pub fn of(object: &Value) -> Self {
        Self {
            object: object.clone(),
            config: object.field("config"),
        }
    }

    pub fn tools_folder(&self, vm: &mut Vm) -> Res {
        vm.attribute(&self.config, "llvm_tools_dir")
    }

    pub fn add_feature(&self, vm: &mut Vm, feature: impl Into<Value>) -> Res<()> {
        vm.call_method(
            &self.config.field("available_features"),
            "add",
            [feature.into()],
        )
        .map(drop)
    }

    pub fn substitute(&self, vm: &mut Vm, pattern: &str, replacement: impl Into<Value>) -> Res<()> {
        vm.call_method(
            &self.config.field("substitutions"),
            "append",
            [Value::tuple([pattern.into(), replacement.into()])],
        )
        .map(drop)
    }

    fn variable(&self, name: &str) -> Res {
        Ok(self.config.field("environment").dict()?.get(name).into())
    }

    /// With `in_front`, the value is one folder or several, to go before those already there.
    pub fn set_variable(&self, vm: &mut Vm, name: &str, value: &Value, in_front: bool) -> Res<()> {
        let mut value = value.clone();
        if in_front {
            let current = self.variable(name)?;
            let mut folders: Vec<_> = if current.truth() {
                current.str()?.split(':').map(normalize).collect()
            } else {
                Vec::new()
            };
            for added in one_or_many(vm, &value)?
                .iter()
                .rev()
                .map(|folder| normalize(folder))
            {
                vm.spend(folders.len())?;
                if let Some(at) = folders.iter().position(|folder| *folder == added) {
                    folders.remove(at);
                }
                folders.insert(0, added);
            }
            value = folders.join(":").into();
        }
        self.config.field("environment").dict()?.set(name, value);
        Ok(())
    }

    fn inherit(&self, vm: &mut Vm, names: &[String], in_front: bool) -> Res<()> {
        names.iter().try_for_each(|name| {
            vm.variable(name).map_or(Ok(()), |value| {
                self.set_variable(vm, name, &value.into(), in_front)
            })
        })
    }

    pub fn clear<'a>(&self, names: impl Iterator<Item = &'a str>) -> Res<()> {
        let environment = self.config.field("environment").dict()?.clone();
        names.for_each(|name| drop(environment.unset(name)));
        Ok(())
    }

    fn in_environment(&self) -> Vec<(&'static str, Value)> {
        vec![("env", self.config.field("environment"))]
    }

    pub fn run(&self, vm: &mut Vm, command: &Value) -> Res<(String, String, Value)> {
        match outcome(vm, command, self.in_environment()) {
            Err(raised) if raised.is(&OS_ERROR) => Err(fatal(format!(
                "Could not run process {}",
                vm.str_of(command)?
            ))),
            outcome => outcome,
        }
    }

    /// Adds all the tools' substitutions, or none if one is missing that says `break`.
    pub fn add_tools(&self, vm: &mut Vm, tools: Vec<Value>, folders: &Value) -> Res<bool> {
        let folders = if folders.truth() {
            folders.clone()
        } else {
            self.tools_folder(vm)?
        };
        let folders = Value::from(one_or_many(vm, &folders)?.join(":"));
        let mut found = Vec::new();
        for entry in tools {
            let entry = if entry.is_a(&TOOL_SUBST) {
                entry
            } else {
                tool(vm, entry.str()?, [])?
            };
            let resolved =
                vm.call_method(&entry, "resolve", [self.object.clone(), folders.clone()])?;
            if resolved.truth() {
                match &vm.collect(&resolved)?[..] {
                    [pattern, pipe, command] if command.truth() => {
                        found.push((pattern.clone(), vm.add(pipe, command)?))
                    }
                    _ => return Ok(false),
                }
            }
        }
        found
            .into_iter()
            .try_for_each(|(pattern, command)| self.substitute(vm, pattern.str()?, command))?;
        Ok(true)
    }

    fn add_error_texts(&self, vm: &mut Vm) -> Res<()> {
        let own = error_texts();
        let texts: Vec<String> = match self.config.field("errc_messages") {
            given if given.truth() => given
                .str()?
                .split(';')
                .map(|text| format!("'{text}'"))
                .collect(),
            _ => own.iter().map(|(_, text)| text.clone()).collect(),
        };
        if texts.len() != own.len() {
            return Err(error(
                &VALUE_ERROR,
                "config.errc_messages must hold four messages",
            ));
        }
        (own.iter().zip(texts)).try_for_each(|((key, _), text)| self.substitute(vm, key, text))
    }

    pub fn find_program(&self, vm: &mut Vm, name: &str, search: &Search) -> Res<Option<String>> {
        let named = search
            .variable
            .map(|variable| self.variable(variable))
            .transpose()?
            .filter(Value::truth);
        let mut found = match named {
            Some(path) => Some(path.path()?.to_owned()),
            None => {
                let folders = if search.folders.is_none() {
                    self.tools_folder(vm)?
                } else {
                    search.folders.clone()
                };
                let folders = one_or_many(vm, &folders)?.join(":");
                which(vm, name, Some(&folders))
            }
        };
        if found.is_none() && search.installed {
            found = which(vm, name, Some(self.variable("PATH")?.str()?));
        }
        let found = found.map(|path| normalize(&path));
        match &found {
            None if search.required => {
                let advice = search
                    .variable
                    .map(|variable| format!(", try setting {variable} in your environment"));
                return Err(fatal(format!(
                    "couldn't find '{name}' program{}",
                    advice.unwrap_or_default()
                )));
            }
            Some(path) if !search.quiet => {
                vm.print_as(Level::Note, &format!("using {name}: {path}"))?
            }
            _ => {}
        }
        Ok(found)
    }
}

/// One string or path, or a list of them.
pub(super) fn one_or_many(vm: &mut Vm, value: &Value) -> Res<Vec<String>> {
    let values = if value.path().is_ok() {
        vec![value.clone()]
    } else {
        vm.collect(value)?
    };
    values
        .iter()
        .map(|value| {
            vm.spend_bytes(value.path()?.len())
                .and(value.path().map(str::to_owned))
        })
        .collect()
}

fn create(vm: &mut Vm, a: Args) -> Res {
    let object = Value::with_state(&LLVM_CONFIG, ());
    let internal_shell = vm.variable("LIT_USE_INTERNAL_SHELL").into();
    let fields = [
        ("lit_config", a[0].clone()),
        ("config", a[1].clone()),
        ("use_lit_shell", is_true(vm, &internal_shell)?.into()),
    ];
    fields
        .into_iter()
        .try_for_each(|(name, value)| vm.set_attribute(&object, name, value))?;
    let helper = Helper::of(&object);
    let sanitizer_variables = ["ASAN", "HWASAN", "MSAN", "TSAN", "UBSAN"]
        .map(|name| [format!("{name}_SYMBOLIZER_PATH"), format!("{name}_OPTIONS")]);
    helper.inherit(vm, sanitizer_variables.as_flattened(), false)?;
    if is_switched_on(vm, "use_gmalloc")? {
        return Err(unsupported("use_gmalloc"));
    }
    initial_features(vm, &helper.config)?
        .into_iter()
        .try_for_each(|feature| helper.add_feature(vm, feature))?;
    Ok(object)
}

fn is_switched_on(vm: &mut Vm, name: &str) -> Res<bool> {
    param(vm, name).and_then(|value| is_true(vm, &value))
}

fn initial_features(vm: &mut Vm, config: &Value) -> Res<Vec<String>> {
    let (host, target) = (
        vm.str_of(&config.field("host_triple"))?,
        vm.str_of(&config.field("target_triple"))?,
    );
    let sanitizers = config.field("llvm_use_sanitizer");
    let build = Build {
        host_triple: &host,
        target_triple: &target,
        sanitizers: sanitizers.str().unwrap_or_default(),
        zlib: config.field("have_zlib").truth(),
        zstd: config.field("have_zstd").truth(),
        reverse_iteration: config.field("reverse_iteration").truth(),
    };
    let mut features = build.features();
    features.extend(is_switched_on(vm, "run_long_tests")?.then(|| "long_tests".into()));
    Ok(features)
}

/// Adds the feature that lit up to 22 gave a suite whose RUN lines go to bash.
pub(super) fn add_shell_feature(vm: &mut Vm) -> Res<()> {
    let object = vm.shared(SHARED_NAME, || Value::None);
    let helper = Helper::of(&object);
    // `llvm_config` outlives its suite, and the next one may not use it.
    let is_current = helper.config.is(&super::testing_config::current(vm));
    if is_current && !object.field("use_lit_shell").truth() {
        helper.add_feature(vm, "shell")
    } else {
        Ok(())
    }
}

fn use_defaults(vm: &mut Vm, a: Args) -> Res {
    let helper = Helper::of(&a[0]);
    let python = format!("\"{}\"", sys::executable(vm).str()?);
    helper.substitute(vm, "%python", python)?;
    let mut tools = vec![tool(vm, "FileCheck", [])?];
    for name in ["count", "not"] {
        tools.push(tool(
            vm,
            &format!(r"\| \b{name}\b"),
            [("command", find_tool(name)), ("verbatim", true.into())],
        )?);
    }
    helper.add_tools(vm, tools, &Value::None)?;
    helper.add_error_texts(vm).map(Value::from)
}

/// Asks `llvm-config` several questions at once, and turns each line of its answer into features.
fn feature_config(vm: &mut Vm, a: Args) -> Res {
    let helper = Helper::of(&a[0]);
    let questions = vm
        .collect(&a[1])?
        .iter()
        .map(|question| vm.pair(question))
        .collect::<Res<Vec<_>>>()?;
    let program = join(helper.tools_folder(vm)?.path()?, "llvm-config");
    let command = Value::list(
        [program.into()]
            .into_iter()
            .chain(questions.iter().map(|[option, _]| option.clone())),
    );
    let (answer, re) = (helper.run(vm, &command)?.0, vm.import("re")?);
    for (line, [_, meaning]) in answer.split('\n').zip(questions) {
        if meaning.is_callable() {
            let features = vm.call(&meaning, [line.into()])?;
            vm.collect(&features)?
                .into_iter()
                .try_for_each(|feature| helper.add_feature(vm, feature))?;
            continue;
        }
        for (pattern, feature) in meaning.dict()?.entries() {
            if vm
                .call_method(&re, "search", [pattern, line.into()])?
                .truth()
            {
                helper.add_feature(vm, feature)?;
            }
        }
    }
    Ok(Value::None)
}
