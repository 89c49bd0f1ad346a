//! The formats of LLVM's update scripts, and the options that each takes.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Assembly,
    Mir,
    Ir,
    Analysis,
    Assembler,
    Clang,
}

impl Format {
    pub const ALL: [Self; 6] = [
        Self::Assembly,
        Self::Mir,
        Self::Ir,
        Self::Analysis,
        Self::Assembler,
        Self::Clang,
    ];

    pub fn script(self) -> &'static str {
        match self {
            Self::Assembly => "update_llc_test_checks.py",
            Self::Mir => "update_mir_test_checks.py",
            Self::Ir => "update_test_checks.py",
            Self::Analysis => "update_analyze_test_checks.py",
            Self::Assembler => "update_mc_test_checks.py",
            Self::Clang => "update_cc_test_checks.py",
        }
    }

    pub fn tool(self) -> &'static str {
        match self {
            Self::Assembly | Self::Mir => "llc",
            Self::Ir | Self::Analysis => "opt",
            Self::Assembler => "llvm-mc",
            Self::Clang => "clang",
        }
    }

    /// What the tool prints, for messages.
    pub fn output(self) -> &'static str {
        match self {
            Self::Assembly | Self::Assembler => "assembly",
            Self::Mir => "MIR",
            Self::Ir | Self::Clang => "IR",
            Self::Analysis => "an analysis",
        }
    }

    /// Whether its checks can stand in one test with another format's.
    pub fn mixes(self) -> bool {
        !matches!(self, Self::Assembler | Self::Clang)
    }

    /// Whether the option means something to the format, or can bear on no check of it.
    pub fn takes(self, option: &str) -> bool {
        const ALWAYS: &str = "--version --disable --enable --no-generate-body-for-unused-prefixes \
            --force-update --update-only -u --verbose -v --prefix-filecheck-ir-name \
            --global-value-regex --global-hex-value-regex";
        const FILTERS: &str = "--filter --filter-out --filter-out-after";
        const IR: &str = "--include-generated-funcs --replace-value-regex --function-signature \
            --check-attributes --check-globals";
        let own: &[&str] = match self {
            Self::Assembly => &[
                FILTERS,
                "--include-generated-funcs --function --tool --default-march --extra_scrub",
                "--x86_scrub_sp --no_x86_scrub_sp --x86_scrub_rip --no_x86_scrub_rip",
                "--no_x86_scrub_mem_shuffle",
            ],
            Self::Mir => &[FILTERS, "--print-fixed-stack"],
            Self::Ir => &[
                FILTERS,
                IR,
                "--function --tool -p --preserve-names --scrub-attributes",
                "--check-inst-comments --reset-variable-names",
            ],
            Self::Analysis => &[FILTERS, "--function"],
            Self::Assembler => &["--tool --default-march --unique --sort"],
            Self::Clang => &[FILTERS, IR, "--functions --x86_extra_scrub"],
        };
        let mut names = own.iter().chain([&ALWAYS]).flat_map(|list| list.split(' '));
        names.any(|name| name == option)
    }
}
