//! The part of `llvm_config` that sets a suite up for clang and lld.

use super::lit_config::fatal;
use super::llvm::{Helper, Search, one_or_many};
use super::subst::tool;
use crate::toolchain::clang::{STANDARD_GROUP, abi_triples, drivers, standards};
use litrun_python::Level;
use litrun_python::pattern::escape;
use litrun_python::{Args, Res, Value, Vm, unsupported};

/// The variables that would change what clang does.
const CLEARED_VARIABLES: &str = "COMPILER_PATH RC_DEBUG_OPTIONS CINDEXTEST_PREAMBLE_FILE LIBRARY_PATH CPATH INCLUDE \
    C_INCLUDE_PATH CPLUS_INCLUDE_PATH OBJC_INCLUDE_PATH OBJCPLUS_INCLUDE_PATH LIBCLANG_TIMING LIBCLANG_OBJTRACKING \
    LIBCLANG_LOGGING LIBCLANG_BGPRIO_INDEX LIBCLANG_BGPRIO_EDIT LIBCLANG_NOTHREADS LIBCLANG_RESOURCE_USAGE \
    LIBCLANG_CODE_COMPLETION_LOGGING";

/// What a RUN line must not say, and the substitution to use instead.
const BANNED_COMMANDS: [(&str, &str); 6] = [
    ("clang", "%clang"),
    ("clang++", "%clangxx"),
    ("clang-cc", "%clang_cc1"),
    ("clang-cl", "%clang_cl"),
    ("clang -cc1 -analyze", "%clang_analyze_cc1"),
    ("clang -cc1", "%clang_cc1"),
];

/// Puts the folders of the suite, of `project` and of LLVM on the tests' search paths, and
/// returns the ones with programs.
fn add_folders(vm: &mut Vm, helper: &Helper, extra: &Value, project: &str) -> Res {
    let suite = helper.config.field("name").str()?.to_lowercase();
    let those_set = |names: Vec<String>| {
        names
            .into_iter()
            .map(|name| helper.config.field(&name))
            .filter(Value::truth)
    };
    let extra = if extra.is_none() {
        Vec::new()
    } else {
        vm.collect(extra)?
    };
    let programs = Value::list(
        extra.into_iter().chain(those_set(
            [&suite, project, "llvm"]
                .map(|owner| format!("{owner}_tools_dir"))
                .into(),
        )),
    );
    let mut libraries = vec![
        format!("{suite}_libs_dir"),
        "llvm_shlib_dir".into(),
        "llvm_libs_dir".into(),
    ];
    if project == "lld" {
        libraries.insert(1, "lld_libs_dir".into());
    }
    helper.set_variable(vm, "PATH", &programs, true)?;
    helper.set_variable(
        vm,
        "LD_LIBRARY_PATH",
        &Value::list(those_set(libraries)),
        true,
    )?;
    Ok(programs)
}

/// Everything that running clang needs but the program itself. Returns the folders to look in.
pub(super) fn set_up(vm: &mut Vm, helper: &Helper, extra_folders: &Value) -> Res {
    helper.clear(CLEARED_VARIABLES.split_whitespace())?;
    let folders = add_folders(vm, helper, extra_folders, "clang")?;
    for (pattern, setting) in [
        ("%llvmshlibdir", "llvm_shlib_dir"),
        ("%pluginext", "llvm_plugin_ext"),
    ] {
        if helper.config.field(setting).truth() {
            helper.substitute(vm, pattern, helper.config.field(setting))?;
        }
    }
    let (target, host) = (
        vm.attribute(&helper.config, "target_triple")?,
        vm.attribute(&helper.config, "host_triple")?,
    );
    let target = target.truth().then(|| target.str()).transpose()?;
    let host = host.truth().then(|| host.str()).transpose()?;
    if target.is_none() {
        vm.say(
            Level::Note,
            "No default target triple was found, some tests may fail as a result.",
        );
    }
    let host = host.filter(|host| *host != "@LLVM_HOST_TRIPLE@");
    for (pattern, triple) in abi_triples(target, host).map_err(fatal)? {
        helper.substitute(vm, pattern, triple)?;
    }
    for (pattern, flag) in standards(vm.variable(STANDARD_GROUP).as_deref()).map_err(fatal)? {
        helper.substitute(vm, &pattern, flag)?;
    }
    Ok(folders)
}

pub(super) fn use_clang(vm: &mut Vm, a: Args) -> Res {
    let helper = Helper::of(&a[0]);
    let folders = set_up(vm, &helper, &a[1])?;
    let search = Search {
        variable: Some("CLANG"),
        folders: &folders,
        required: a.flag_or(3, true),
        installed: a[4].truth(),
        quiet: false,
    };
    let clang = helper.find_program(vm, "clang", &search)?;
    vm.set_attribute(&helper.config, "clang", clang.clone().into())?;
    if let Some(clang) = &clang {
        helper.add_feature(vm, "clang")?;
        let (headers, flags) = (include_folder(vm, &helper, clang)?, flags_in(vm, &a[2])?);
        let tools = drivers(clang, &headers).map(|(key, command, own)| {
            let arguments =
                Value::list(own.iter().copied().chain(flags.iter().map(String::as_str)));
            tool(
                vm,
                key,
                [("command", command.into()), ("extra_args", arguments)],
            )
        });
        helper.add_tools(vm, tools.into_iter().collect::<Res<_>>()?, &Value::None)?;
        helper.substitute(vm, "%resource_dir", headers)?;
    }
    for (banned, instead) in BANNED_COMMANDS {
        let pattern = format!(" {} ", banned.replace('+', r"\+"));
        helper.substitute(
            vm,
            &pattern,
            format!("\"*** Do not use '{banned}' in tests, use '{instead}'. ***\""),
        )?;
    }
    for mode in ["cc1", "cpp", "cl"] {
        helper.substitute(
            vm,
            &format!(" %clang-{mode} "),
            format!("\"*** invalid substitution, use '%clang_{mode}'. ***\""),
        )?;
    }
    Ok(Value::None)
}

/// Returns the last linker's path if all of them were found.
pub(super) fn use_lld(vm: &mut Vm, a: Args) -> Res {
    let helper = Helper::of(&a[0]);
    let folders = add_folders(vm, &helper, &a[1], "lld")?;
    let search = Search {
        variable: None,
        folders: &folders,
        required: a.flag_or(2, true),
        installed: a[3].truth(),
        quiet: false,
    };
    let (mut tools, mut last) = (Vec::new(), Some(String::new()));
    for name in ["ld.lld", "lld-link", "ld64.lld", "wasm-ld"] {
        let found = helper.find_program(vm, name, &search)?;
        if let Some(path) = &found {
            // The name also appears as the value of `-flavor` and of `-fuse-ld=`.
            let pattern = format!(
                r"\b(?<![\.\-\^\/\\<])(?<!-flavor\s)(?<!=){}\b(?![\.\-])",
                escape(name)
            );
            tools.push(tool(
                vm,
                &pattern,
                [("command", path.as_str().into()), ("verbatim", true.into())],
            )?);
            helper.add_feature(vm, name)?;
        }
        last = last.and(found);
    }
    helper.add_tools(vm, tools, &Value::None)?;
    Ok(last.into())
}

fn flags_in(vm: &mut Vm, flags: &Value) -> Res<Vec<String>> {
    if flags.is_none() {
        Ok(Vec::new())
    } else {
        one_or_many(vm, flags)
    }
}

pub(super) fn include_folder(vm: &mut Vm, helper: &Helper, clang: &str) -> Res<String> {
    match helper
        .run(vm, &Value::list([clang, "-print-file-name=include"]))?
        .0
        .trim()
    {
        "" => Err(fatal(format!(
            "Couldn't find the include dir for Clang ('{clang}')"
        ))),
        folder => Ok(folder.to_owned()),
    }
}

pub(super) fn has_bounds_safety(vm: &mut Vm, a: Args) -> Res {
    let helper = Helper::of(&a[0]);
    let clang = vm.attribute(&helper.config, "clang")?;
    if !clang.truth() || !vm.on_disk(clang.path()?).exists() {
        return Ok(false.into());
    }
    let command = [
        vec![clang.path()?.to_owned()],
        flags_in(vm, &a[1])?,
        vec!["-fbounds-safety".into(), "-###".into()],
    ]
    .concat();
    Ok((!helper.run(vm, &Value::list(command))?.2.truth()).into())
}

pub(super) fn has_leak_sanitizer(vm: &mut Vm, a: Args) -> Res {
    if a[2].str()?.contains("-apple") {
        return Err(unsupported("get_clang_has_lsan for Apple's targets"));
    }
    let compiler = a.str_or(1, "")?.split_whitespace().next();
    let version = compiler
        .map(|compiler| Helper::of(&a[0]).run(vm, &Value::list([compiler, "--version"])))
        .transpose()?;
    let is_clang = version.is_some_and(|(banner, ..)| banner.contains("clang"));
    if !is_clang {
        vm.print_as(
            Level::Warning,
            "the suite is configured to use sanitizers, but its compiler is not clang",
        )?;
    }
    Ok((is_clang && a[2].str()?.contains("-linux")).into())
}
