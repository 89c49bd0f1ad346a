//! `lit.util`, with the functions that older releases had.

use crate::environment;
use litrun_python::exception::VALUE_ERROR;
use litrun_python::stdlib::os_path::{self, DEFAULT_PATH};
use litrun_python::stdlib::subprocess::{self, PIPE, STDOUT};
use litrun_python::stdlib::tools::memoize;
use litrun_python::{Args, Res, Table, Value, Vm, decode, encode, error, unsupported};

pub(super) static UTIL: Table = Table::module(
    "lit.util",
    &[
        ("pythonize_bool(value)", |vm, a| {
            Ok(is_true(vm, &a[0])?.into())
        }),
        ("make_word_regex(word)", |_, a| {
            Ok(format!(r"\b{}\b", a[0].str()?).into())
        }),
        ("which(command, paths?)", |vm, a| {
            Ok(which(vm, a[0].path()?, a.some(1).map(Value::str).transpose()?).into())
        }),
        ("checkToolsPath(dir, tools)", |vm, a| {
            Ok(folder_with(vm, &a[1], a[0].path()?)?.is_some().into())
        }),
        ("whichTools(tools, paths)", |vm, a| {
            Ok(folder_with(vm, &a[0], a[1].str()?)?.into())
        }),
        ("abs_path_preserve_drive(path)", |vm, a| match &a[0] {
            Value::Path(_) => vm.call_method(&a[0], "resolve", []),
            path => Ok(os_path::real(vm, path.path()?).into()),
        }),
        ("usable_core_count()", core_count),
        ("detectCPUs()", core_count),
        (
            "listdir_files(dirname, suffixes?, exclude_filenames?, prefixes?)",
            list_files,
        ),
        (
            "executeCommand(command, cwd?, env?, input?, timeout?, redirect_stderr?)",
            execute,
        ),
        ("killProcessAndChildrenIsSupported()", |_, _| {
            Ok(Value::tuple([true.into(), "".into()]))
        }),
        ("memoize(f)", memoize),
        ("isAIXTriple(target_triple)", |_, a| {
            Ok(a[0].str()?.contains("aix").into())
        }),
        ("isMacOSTriple(target_triple)", |_, a| {
            Ok(is_macos(a[0].str()?).into())
        }),
        (
            "findPlatformSdkVersionOnMacOS(config, lit_config)",
            |vm, a| ask_xcrun(vm, &a[0], "--show-sdk-version"),
        ),
        (
            "usePlatformSdkOnDarwin(config, lit_config)",
            |vm, a| match ask_xcrun(vm, &a[0], "--show-sdk-path")? {
                Value::None => Ok(Value::None),
                root => {
                    a[0].field("environment").dict()?.set("SDKROOT", root);
                    Ok(Value::None)
                }
            },
        ),
        ("is_string(value)", |_, a| Ok(a[0].str().is_ok().into())),
        ("to_string(b)", to_string),
        ("to_unicode(s)", to_string),
        ("to_bytes(s)", |_, a| {
            if let Value::Str(text) = &a[0] {
                encode(text, "utf-8", "strict")
            } else {
                Ok(a[0].clone())
            }
        }),
        ("mkdir(path)", |vm, a| {
            os_path::writing(vm, &a[0], |path| {
                if path.exists() {
                    Ok(())
                } else {
                    std::fs::create_dir(path)
                }
            })
            .map(Value::from)
        }),
        ("mkdir_p(path)", |vm, a| {
            os_path::writing(vm, &a[0], |path| std::fs::create_dir_all(path)).map(Value::from)
        }),
    ],
);

/// What a CMake or command-line switch means.
pub(super) fn is_true(vm: &mut Vm, value: &Value) -> Res<bool> {
    match value.str().ok().and_then(environment::switch) {
        Some(is_on) => Ok(is_on),
        _ if value.is_none() || value.as_float().is_some() => Ok(value.truth()),
        _ => Err(error(
            &VALUE_ERROR,
            format!("\"{}\" is not a valid boolean", vm.str_of(value)?),
        )),
    }
}

/// Unlike a shell's search, lit's accepts a file that is not executable.
pub(super) fn which(vm: &Vm, command: &str, folders: Option<&str>) -> Option<String> {
    let inherited = vm.variable("PATH");
    let folders = folders
        .or(inherited.as_deref())
        .filter(|folders| !folders.is_empty())
        .unwrap_or(DEFAULT_PATH);
    let is_there = |path: &String| {
        vm.on_disk(path)
            .metadata()
            .is_ok_and(|found| !found.is_dir())
    };
    folders
        .split(':')
        .map(|folder| os_path::join(folder, command))
        .find(is_there)
        .map(|path| os_path::absolute(vm, &path))
}

/// The first of `folders` that holds all of `tools`.
pub(super) fn folder_with(vm: &mut Vm, tools: &Value, folders: &str) -> Res<Option<String>> {
    let tools: Vec<_> = vm.strings(tools)?;
    Ok(folders
        .split(':')
        .find(|folder| {
            tools
                .iter()
                .all(|tool| vm.on_disk(&os_path::join(folder, tool)).exists())
        })
        .map(str::to_owned))
}

fn core_count(_: &mut Vm, _: Args) -> Res {
    Ok(std::thread::available_parallelism()
        .map_or(1, usize::from)
        .into())
}

fn list_files(vm: &mut Vm, a: Args) -> Res {
    let mut listed = |index, default: &[&str]| {
        a.some(index).map_or(
            Ok(default.iter().map(|text| text.to_string()).collect()),
            |given| vm.strings::<Vec<_>>(given),
        )
    };
    let (suffixes, excluded, prefixes) = (listed(1, &[""])?, listed(2, &[])?, listed(3, &[""])?);
    let names = vm
        .import("os")
        .and_then(|os| vm.call_method(&os, "listdir", [a[0].clone()]))?;
    let (mut names, folder) = (vm.strings::<Vec<_>>(&names)?, vm.on_disk(a[0].path()?));
    names.retain(|name| {
        !(name.starts_with('.') || excluded.contains(name) || folder.join(name).is_dir())
            && suffixes.iter().any(|suffix| name.ends_with(suffix))
            && prefixes.iter().any(|prefix| name.starts_with(prefix))
    });
    Ok(Value::iterator_of(names))
}

/// A finished program's output and error output as text, and its status.
pub(super) fn outcome(
    vm: &mut Vm,
    command: &Value,
    keywords: Vec<(&str, Value)>,
) -> Res<(String, String, Value)> {
    let completed = subprocess::run(
        vm,
        command,
        [("stdout", PIPE.into()), ("stderr", PIPE.into())]
            .into_iter()
            .chain(keywords),
    )?;
    let text = |name| {
        decode(
            &completed.field(name).bytes().unwrap_or_default(),
            "utf-8",
            "replace",
        )
    };
    Ok((
        text("stdout")?,
        text("stderr")?,
        completed.field("returncode"),
    ))
}

fn execute(vm: &mut Vm, a: Args) -> Res {
    let mut keywords = vec![
        ("cwd", a[1].clone()),
        ("env", a[2].clone()),
        ("input", encode(a.str_or(3, "")?, "utf-8", "strict")?),
    ];
    keywords.extend(a[4].truth().then(|| ("timeout", a[4].clone())));
    keywords.extend(a[5].truth().then(|| ("stderr", STDOUT.into())));
    match outcome(vm, &a[0], keywords) {
        Ok((output, errors, status)) => Ok(Value::tuple([output.into(), errors.into(), status])),
        Err(raised) if raised.is(&subprocess::SUBPROCESS_ERROR) => Err(unsupported(format!(
            "going on after this: {}",
            vm.summary(&raised)
        ))),
        Err(raised) => Err(raised),
    }
}

fn is_macos(triple: &str) -> bool {
    triple.contains("darwin") || triple.contains("macos")
}

fn ask_xcrun(vm: &mut Vm, config: &Value, question: &str) -> Res {
    if !is_macos(vm.attribute(config, "target_triple")?.str()?)
        || which(vm, "xcrun", None).is_none()
    {
        return Ok(Value::None);
    }
    let (answer, _, status) = outcome(
        vm,
        &Value::list(["xcrun", question, "--sdk", "macosx"]),
        Vec::new(),
    )?;
    Ok(Some(answer.trim())
        .filter(|answer| !answer.is_empty() && !status.truth())
        .into())
}

fn to_string(vm: &mut Vm, a: Args) -> Res {
    let Ok(bytes) = a[0].bytes() else {
        return a[0].str().map(Value::from);
    };
    Ok(decode(&bytes, "utf-8", "strict")
        .or_else(|_| vm.repr_of(&a[0]))?
        .into())
}
