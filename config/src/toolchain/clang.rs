//! The substitutions that clang's tests rely on, for lit configs and the built-in profile alike.

use std::path::PathBuf;

use super::ToolError;
use super::commands::{key, literal, quoted};
use super::{Llvm, probe};
use crate::environment::{find_program, variable};
use crate::{Error, Options, Substitution, SuiteConfig};

/// Each `%std_cxx…`, and the standards it may stand for. `LIT_CLANG_STD_GROUP` picks one.
const STANDARD_RANGES: [(&str, &[&str]); 9] = [
    ("98-14", &["14", "11", "98"]),
    ("98-", &["2b", "20", "17", "14", "11", "98"]),
    ("11-14", &["14", "11"]),
    ("11-", &["2b", "20", "17", "14", "11"]),
    ("14-", &["2b", "20", "17", "14"]),
    ("17-20", &["20", "17"]),
    ("17-", &["2b", "20", "17"]),
    ("20-", &["2b", "20"]),
    ("23-", &["2b"]),
];

/// The variable that picks among [`STANDARD_RANGES`].
pub(crate) const STANDARD_GROUP: &str = "LIT_CLANG_STD_GROUP";

/// Each key that runs clang, its command and that command's first arguments, in lit's order.
pub(crate) fn drivers<'a>(
    clang: &'a str,
    headers: &'a str,
) -> [(&'static str, &'a str, Vec<&'a str>); 7] {
    [
        ("%clang", clang, vec![]),
        (
            "%clang_analyze_cc1",
            "%clang_cc1",
            vec!["-analyze", "-setup-static-analyzer"],
        ),
        (
            "%clang_cc1",
            clang,
            vec!["-cc1", "-internal-isystem", headers, "-nostdsysteminc"],
        ),
        ("%clang_cpp", clang, vec!["--driver-mode=cpp"]),
        ("%clang_cl", clang, vec!["--driver-mode=cl"]),
        ("%clang_dxc", clang, vec!["--driver-mode=dxc"]),
        ("%clangxx", clang, vec!["--driver-mode=g++"]),
    ]
}

/// The keys for the ABIs' triples, with their values. Either triple may be unknown.
pub(crate) fn abi_triples(
    target: Option<&str>,
    host: Option<&str>,
) -> Result<[(&'static str, String); 3], ToolError> {
    let itanium = target.map(itanium_triple).transpose()?;
    let microsoft = target.map(microsoft_triple).transpose()?;
    let host = host.map(itanium_triple).transpose()?;
    Ok([
        (
            "%itanium_abi_triple",
            itanium.as_deref().map(with_four_fields),
        ),
        ("%ms_abi_triple", microsoft),
        (
            "%target_itanium_abi_host_triple",
            host.map(|triple| format!("--target={triple}")),
        ),
    ]
    .map(|(key, value)| (key, value.unwrap_or_default())))
}

/// Each `%std_cxx…` with its flag, given the value of [`STANDARD_GROUP`].
pub(crate) fn standards(group: Option<&str>) -> Result<Vec<(String, String)>, ToolError> {
    let group = group.map_or(Ok(0), |group| group.trim().parse::<i64>());
    let group = group.map_err(|_| ToolError::NotANumber(STANDARD_GROUP))?;
    let choose = |(range, standards): (&str, &[&str])| {
        let standard = standards[group.rem_euclid(standards.len() as i64) as usize];
        (format!("%std_cxx{range}"), format!("-std=c++{standard}"))
    };
    Ok(STANDARD_RANGES.map(choose).into())
}

/// Gives the built-in profile clang's substitutions. `folders` may hold clang, best first.
pub(super) fn add_to_profile(
    options: &Options,
    llvm: &Llvm,
    folders: &[PathBuf],
    config: &mut SuiteConfig,
) -> Result<(), Error> {
    let named = variable(options, "CLANG").map(|name| {
        find_program(name, &config.environment, &options.working_dir).unwrap_or_else(|| name.into())
    });
    let found = || {
        folders
            .iter()
            .map(|folder| folder.join("clang"))
            .find(|path| path.exists())
    };
    // A clang that is missing or broken fails only the tests that run it.
    let clang = named
        .or_else(found)
        .unwrap_or_else(|| llvm.bin_dir.join("clang"));
    let headers = clang
        .is_absolute()
        .then_some(&clang)
        .filter(|clang| clang.exists())
        .and_then(|clang| probe::output(options, clang, &["-print-file-name=include"]).ok());
    config
        .features
        .extend(headers.is_some().then(|| "clang".into()));
    let headers = headers.map_or_else(
        || {
            llvm.prefix().join(format!(
                "lib/clang/{}/include",
                llvm.release().first().unwrap_or(&0)
            ))
        },
        |printed| printed.trim_end().into(),
    );

    let (clang, headers) = (quoted(&clang), quoted(&headers));
    let command = |(name, program, arguments): (_, _, Vec<_>)| {
        key(name, [vec![program], arguments].concat().join(" "))
    };
    let mut added: Vec<Substitution> = drivers(&clang, &headers).map(command).into();
    added.push(key("%resource_dir", headers));
    let triple = Some(llvm.default_triple.as_str());
    let triples = abi_triples(triple, triple).into_iter().flatten();
    added.extend(triples.map(|(name, value)| key(name, value)));
    let standards = standards(variable(options, STANDARD_GROUP))?;
    added.extend(
        standards
            .into_iter()
            .map(|(name, flag)| literal(&name, flag)),
    );
    config.substitutions.extend(added);
    Ok(())
}

/// The architecture, the vendor and the system without its version.
fn fields<'a>(triple: &'a str, abi: &'static str) -> Result<[&'a str; 3], ToolError> {
    match triple.split('-').collect::<Vec<_>>()[..] {
        [architecture, vendor, system, ..] => Ok([
            architecture,
            vendor,
            system.split('.').next().unwrap_or(system),
        ]),
        _ => Err(ToolError::ShortTriple {
            triple: triple.to_owned(),
            abi,
        }),
    }
}

pub(crate) fn with_four_fields(triple: &str) -> String {
    if triple.matches('-').count() >= 3 {
        triple.to_owned()
    } else {
        format!("{triple}-unknown")
    }
}

pub(crate) fn itanium_triple(triple: &str) -> Result<String, ToolError> {
    let fields = fields(triple, "Itanium")?;
    Ok(if fields[2].eq_ignore_ascii_case("windows") {
        fields.join("-") + "-gnu"
    } else {
        triple.to_owned()
    })
}

pub(crate) fn microsoft_triple(triple: &str) -> Result<String, ToolError> {
    let [architecture, vendor, system] = fields(triple, "MS")?.map(str::to_lowercase);
    Ok(if system == "windows" && triple.ends_with("-msvc") {
        triple.to_owned()
    } else if ["x86", "amd64", "i386", "i486", "i586", "i686"]
        .iter()
        .any(|start| architecture.starts_with(start))
    {
        format!("{architecture}-{vendor}-windows-msvc")
    } else {
        "i686-pc-windows-msvc".to_owned()
    })
}
