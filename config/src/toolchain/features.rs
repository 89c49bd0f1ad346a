//! The features that say what an LLVM build is, for lit configs and the built-in profile alike.

use std::env::consts;

use super::Llvm;
use crate::Options;

/// The first row whose start the target triple has, and whose later text too, adds its feature.
const TARGET_FEATURES: [(&str, &str, &str); 12] = [
    ("i386", "", "target-x86"),
    ("i486", "", "target-x86"),
    ("i586", "", "target-x86"),
    ("i686", "", "target-x86"),
    ("x86_64", "", "target-x86_64"),
    ("aarch64", "", "target-aarch64"),
    ("arm64", "", "target-aarch64"),
    ("arm", "", "target-arm"),
    ("ppc64le", "-linux", "target=powerpc64le-linux"),
    ("riscv64-", "-elf", "target-riscv64"),
    ("riscv32-", "-elf", "target-riscv32"),
    ("loongarch64", "", "target-loongarch64"),
];

const SANITIZER_FEATURES: [(&str, &str); 6] = [
    ("address", "asan"),
    ("hwaddress", "hwasan"),
    ("memory", "msan"),
    ("memorywithorigins", "msan"),
    ("undefined", "ubsan"),
    ("thread", "tsan"),
];

/// How an LLVM was built, as a site config states it or its tools reveal it.
#[derive(Default)]
pub(crate) struct Build<'a> {
    pub host_triple: &'a str,
    pub target_triple: &'a str,
    /// CMake's list, such as `Address;Undefined`.
    pub sanitizers: &'a str,
    pub zlib: bool,
    pub zstd: bool,
    pub reverse_iteration: bool,
}

impl Build<'_> {
    /// The features that every LLVM project's suite starts with.
    pub fn features(&self) -> Vec<String> {
        let (host, target) = (self.host_triple, self.target_triple);
        let targets = |start, later| {
            target
                .strip_prefix(start)
                .is_some_and(|rest: &str| rest.contains(later))
        };
        let conditional = [
            ("symlinks", true),
            ("native", !matches!(host, "" | "None") && host == target),
            ("zlib", self.zlib),
            ("zstd", self.zstd),
            ("reverse_iteration", self.reverse_iteration),
            ("x86_64-apple", targets("x86_64", "-apple")),
            ("x86_64-linux", targets("x86_64", "-linux")),
            ("non-root-user", !rustix::process::getuid().is_root()),
        ];
        let sanitizers = self.sanitizers.to_lowercase();
        let sanitized = SANITIZER_FEATURES
            .map(|(name, feature)| (feature, sanitizers.split(';').any(|used| used == name)));
        let architecture = (TARGET_FEATURES.into_iter())
            .find(|(start, later, _)| targets(start, later))
            .map(|(_, _, feature)| (feature, true));
        those_that_hold(conditional.into_iter().chain(sanitized).chain(architecture))
            .chain([system(), format!("host={host}"), format!("target={target}")])
            .collect()
    }
}

/// Such as `system-linux`.
pub(super) fn system() -> String {
    format!(
        "system-{}",
        rustix::system::uname()
            .sysname()
            .to_string_lossy()
            .to_lowercase()
    )
}

/// The features that tests in `llvm/test` ask for, as far as the tools reveal them.
pub(super) fn of_tools(options: &Options, llvm: &Llvm) -> Vec<String> {
    let triple = llvm.default_triple.as_str();
    let architecture = triple.split('-').next().unwrap_or_default();
    let switches = llvm.switches(options);
    let enabled = |option| switches.get(&format!("LLVM_ENABLE_{option}")) == Some(&true);
    let native = architecture.starts_with(consts::ARCH) && triple.contains(consts::OS);
    let build = Build {
        host_triple: if native { triple } else { "" },
        target_triple: triple,
        zlib: enabled("ZLIB"),
        zstd: enabled("ZSTD"),
        reverse_iteration: enabled("REVERSE_ITERATION"),
        ..Build::default()
    };
    // What `llvm/test/lit.cfg.py` adds.
    let own = [
        ("asserts", llvm.asserts),
        ("can-execute", true),
        ("debug", llvm.debug),
        ("debug_frame", triple.contains("-linux")),
        ("default_triple", !triple.is_empty()),
        ("host-byteorder-big-endian", cfg!(target_endian = "big")),
        (
            "host-byteorder-little-endian",
            cfg!(target_endian = "little"),
        ),
        ("llvm-64-bits", cfg!(target_pointer_width = "64")),
        (
            "object-emission",
            !matches!(architecture, "" | "nvptx" | "nvptx64" | "xcore"),
        ),
        ("thread_support", enabled("THREADS")),
    ];
    let registered = |target: &String| format!("{}-registered-target", target.to_lowercase());
    (build.features().into_iter())
        .filter(|feature| feature != "host=")
        .chain(those_that_hold(own))
        .chain(llvm.targets.iter().map(registered))
        .collect()
}

fn those_that_hold(
    features: impl IntoIterator<Item = (&'static str, bool)>,
) -> impl Iterator<Item = String> {
    features
        .into_iter()
        .filter(|(_, holds)| *holds)
        .map(|(feature, _)| feature.to_owned())
}
