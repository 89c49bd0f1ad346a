//! Stands in for CMake in a plain LLVM checkout: fills in `lit.site.cfg.py.in` from what an
//! installed LLVM says about itself. The result stays in memory.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::LitError;
use crate::environment::find_program;
use crate::locate::site_template;
use crate::toolchain::probe;
use crate::{Error, Llvm, Options, Toolchain, scratch};
use litrun_python::{paths::real_path, stdlib};

const PROJECTS: [&str; 5] = ["llvm", "clang", "mlir", "lld", "flang"];

/// One line, so that line numbers in messages are the template's own.
const HEADER: &str =
    "path = lambda p: os.path.realpath(os.path.join(os.path.dirname(__file__), p)) if p else ''";

/// What CMake gives these unless told otherwise. Any other that we cannot learn is off or empty.
const DEFAULTS: [(&str, &str); 14] = [
    ("LIT_SITE_CFG_IN_HEADER", HEADER),
    ("LLVM_BUILD_MODE", "."),
    ("LLVM_ENABLE_PLUGINS", "1"),
    ("ENABLE_BACKTRACES", "1"),
    ("ENABLE_SHARED", "1"),
    ("CLANG_BUILT_STANDALONE", "1"),
    ("CLANG_ENABLE_ARCMT", "1"),
    ("CLANG_ENABLE_STATIC_ANALYZER", "1"),
    ("CLANG_DEFAULT_PIE_ON_LINUX", "1"),
    ("CLANG_VENDOR_UTI", "org.llvm.clang"),
    ("MLIR_GPU_COMPILATION_TEST_FORMAT", "fatbin"),
    ("SHLIBEXT", std::env::consts::DLL_SUFFIX),
    ("LLVM_PLUGIN_EXT", std::env::consts::DLL_SUFFIX),
    (
        "CMAKE_SIZEOF_VOID_P",
        if usize::BITS == 64 { "8" } else { "4" },
    ),
];

/// Variables that name a program, the programs that will do, and the value when there is none.
const PROGRAMS: [(&str, &[&str], &str); 8] = [
    // LLVM's config runs this one whenever the gold plugin is installed.
    ("GOLD_EXECUTABLE", &["ld.gold", "ld"], "/usr/bin/true"),
    ("HOST_CC", &["cc"], ""),
    ("CMAKE_C_COMPILER", &["cc"], ""),
    ("HOST_CXX", &["c++"], ""),
    ("CMAKE_CXX_COMPILER", &["c++"], ""),
    ("PERL_EXECUTABLE", &["perl"], ""),
    ("Python3_EXECUTABLE", &["python3"], "python3"),
    ("PYTHON_EXECUTABLE", &["python3"], "python3"),
];

/// A test suite of one of LLVM's projects, in a tree that has not been built.
pub(crate) struct Checkout {
    pub template: PathBuf,
    project: &'static str,
    project_root: PathBuf,
}

type Variables = BTreeMap<String, String>;

/// The site config that stands in for a build of the checkout whose main config is `file`, so
/// that lit can be given the same one. `None` if `file` is not in such a checkout.
pub fn checkout_site_config(options: &Options, file: &Path) -> Result<Option<String>, Error> {
    let Some(checkout) = Checkout::holding(file) else {
        return Ok(None);
    };
    checkout
        .site_config(options, &Toolchain::for_checkout(options))
        .map(Some)
}

impl Checkout {
    /// The checkout whose main config is `file`.
    pub fn holding(file: &Path) -> Option<Self> {
        let template = site_template(&real_path(file))?;
        // Unit tests have suites of their own, one folder down.
        let root = template
            .ancestors()
            .take(3)
            .find(|folder| folder.ends_with("test"))?
            .parent()?;
        let has_headers = |project: &&str| {
            root.join("include").join(project).is_dir() && root.join("LICENSE.TXT").exists()
        };
        let project = PROJECTS
            .into_iter()
            .find(|project| root.ends_with(project))
            .or_else(|| PROJECTS.into_iter().find(has_headers))?;
        Some(Self {
            project_root: root.to_owned(),
            template,
            project,
        })
    }

    /// A warning if the tools are from another release than the tests, many of which then fail.
    pub fn mismatch(&self, llvm: &Llvm) -> Option<String> {
        let record = fs::read_to_string(
            self.project_root
                .with_file_name("cmake/Modules/LLVMVersion.cmake"),
        )
        .ok()?;
        let major: u32 = record
            .split_once("set(LLVM_VERSION_MAJOR ")?
            .1
            .split_once(')')?
            .0
            .parse()
            .ok()?;
        (llvm.release().first() != Some(&major)).then(|| {
            format!("the checkout is LLVM {major} but the tools are LLVM {}; name the matching ones with --llvm-bin DIR", llvm.version)
        })
    }

    /// The text that CMake would have written.
    pub fn site_config(&self, options: &Options, toolchain: &Toolchain) -> Result<String, Error> {
        let (llvm, ptxas) = (&toolchain.llvm.clone()?, toolchain.ptxas.clone()?);
        let template = fs::read_to_string(&self.template)
            .map_err(|why| LitError::file(&self.template, why))?;
        let build = scratch::exec_root(options, &self.project_root)?;
        // clang's config makes a file there.
        fs::create_dir_all(build.join("test")).map_err(|why| LitError::file(&build, why))?;

        let mut variables: Variables = DEFAULTS
            .map(|(name, value)| (name.into(), value.into()))
            .into();
        variables.extend(describe(options, llvm));
        variables.extend(
            self.folders(llvm, &build)
                .map(|(name, path)| (name, path.to_string_lossy().into_owned())),
        );
        for (name, programs, otherwise) in PROGRAMS {
            let found = programs.iter().find_map(|program| {
                find_program(program, &options.environment, &options.working_dir)
            });
            variables.insert(
                name.into(),
                found
                    .unwrap_or(otherwise.into())
                    .to_string_lossy()
                    .into_owned(),
            );
        }
        variables.extend(ptxas.map(|ptxas| {
            (
                "PTXAS_EXECUTABLE".into(),
                ptxas.path.to_string_lossy().into_owned(),
            )
        }));
        Ok(fill(
            &template
                .trim_start_matches('\u{feff}')
                .replace("\r\n", "\n"),
            &variables,
        ))
    }

    fn folders(&self, llvm: &Llvm, build: &Path) -> impl Iterator<Item = (String, PathBuf)> {
        let prefix = llvm.prefix();
        let (bin, lib, project) = (
            llvm.bin_dir.clone(),
            prefix.join("lib"),
            self.project.to_uppercase(),
        );
        // The project's own rows come later, and so win in LLVM's own suite.
        let rows = [
            (
                "LLVM_SOURCE_DIR".to_owned(),
                self.project_root.with_file_name("llvm"),
            ),
            (
                "LLVM_BINARY_DIR CMAKE_BINARY_DIR".to_owned(),
                prefix.clone(),
            ),
            (
                "FLANG_INTRINSIC_MODULES_DIR".to_owned(),
                prefix.join("include/flang"),
            ),
            ("MLIR_CMAKE_DIR".to_owned(), lib.join("cmake/mlir")),
            (
                format!(
                    "LLVM_TOOLS_DIR CURRENT_TOOLS_DIR LLVM_RUNTIME_OUTPUT_INTDIR {project}_TOOLS_DIR"
                ),
                bin,
            ),
            (
                format!("LLVM_LIBS_DIR CURRENT_LIBS_DIR SHLIBDIR {project}_LIB_DIR"),
                lib.clone(),
            ),
            (
                "CMAKE_LIBRARY_OUTPUT_DIRECTORY LLVM_LIBRARY_OUTPUT_INTDIR".to_owned(),
                lib,
            ),
            (format!("{project}_SOURCE_DIR"), self.project_root.clone()),
            (format!("{project}_BINARY_DIR"), build.to_owned()),
        ];
        rows.into_iter().flat_map(|(names, path)| {
            names
                .split(' ')
                .map(|name| (name.to_owned(), path.clone()))
                .collect::<Vec<_>>()
        })
    }
}

/// How this LLVM was configured.
fn describe(options: &Options, llvm: &Llvm) -> Variables {
    let flag = |holds: bool| u8::from(holds).to_string();
    let (release, [system, .., machine]) = (llvm.release(), stdlib::sys::uname());
    let number = |index| release.get(index).map(u32::to_string).unwrap_or_default();
    let builds = |target: &str| flag(llvm.targets.iter().any(|built| built == target));
    let linking = probe::output(
        options,
        &llvm.bin_dir.join("llvm-config"),
        &["--host-target", "--shared-mode"],
    )
    .unwrap_or_default();
    let (host, mode) = linking
        .trim()
        .split_once('\n')
        .unwrap_or((&llvm.default_triple, ""));
    let native = [
        ("x86_64", "X86"),
        ("aarch64", "AArch64"),
        ("arm64", "AArch64"),
        ("ppc", "PowerPC"),
        ("riscv", "RISCV"),
        ("s390", "SystemZ"),
    ];
    let known = [
        ("LLVM_TARGET_TRIPLE", llvm.default_triple.clone()),
        ("LLVM_HOST_TRIPLE", host.to_owned()),
        ("TARGETS_TO_BUILD", llvm.targets.join(" ")),
        (
            "LLVM_NATIVE_ARCH",
            native
                .iter()
                .find(|(start, _)| machine.starts_with(start))
                .map_or("", |(_, target)| target)
                .to_owned(),
        ),
        ("LLVM_HAS_NVPTX_TARGET", builds("NVPTX")),
        ("MLIR_ENABLE_ROCM_CONVERSIONS", builds("AMDGPU")),
        ("LLVM_VERSION_MAJOR", number(0)),
        ("LLVM_VERSION_MINOR", number(1)),
        ("ENABLE_ASSERTIONS", flag(llvm.asserts)),
        ("LLVM_LINK_LLVM_DYLIB", flag(mode == "shared")),
        ("HOST_OS", system),
        ("HOST_ARCH", machine),
    ];
    let mut variables: Variables = known.map(|(name, value)| (name.into(), value)).into();
    let switches = llvm.switches(options).into_iter();
    variables.extend(switches.map(|(name, is_on)| (name, flag(is_on))));
    variables
}

/// Replaces each `@NAME@`. An unknown one is `0` where Python needs a value, and otherwise empty.
fn fill(template: &str, variables: &Variables) -> String {
    let (mut text, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('@') {
        text.push_str(before);
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let Some((name, after)) = after.split_once('@').filter(|(name, _)| is_name(name)) else {
            text.push('@');
            rest = after;
            continue;
        };
        let is_quoted = text
            .rsplit('\n')
            .next()
            .is_some_and(|line| line.matches(['"', '\'']).count() % 2 == 1);
        text.push_str(
            variables
                .get(name)
                .map_or(if is_quoted { "" } else { "0" }, String::as_str),
        );
        rest = after;
    }
    text + rest
}
