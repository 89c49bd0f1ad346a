//! Why a test gets no new checks.

use super::header::{HeaderError, KEEP_OUT};
use super::mc::TemplateError;
use super::tools::ToolError;

/// Why a test gets no new checks. Lines count from 1.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message says what it means")]
pub enum GenerateError {
    #[error("line {line} is not UTF-8; save the file as UTF-8")]
    NotUtf8 { line: usize },
    #[error("line 1 says `{KEEP_OUT}`")]
    KeepOut,
    #[error(transparent)]
    Header(#[from] HeaderError),
    #[error(transparent)]
    Template(#[from] TemplateError),
    #[error(transparent)]
    Tool(#[from] ToolError),
    #[error("the RUN line at line {line}: {problem}")]
    RunLine {
        line: usize,
        problem: RunLineProblem,
    },
    #[error("no RUN line has the form `{tool} … | FileCheck %s` and prints {output}")]
    NoRunLineForHeader { tool: String, output: &'static str },
    #[error("no RUN line pipes llc or opt, llvm-mc or clang -emit-llvm into `FileCheck %s`")]
    NoRunLine,
    #[error(
        "line {line} is a hand-written check; delete the hand-written checks to have them replaced"
    )]
    HandWritten { line: usize },
    #[error(
        "this check would hold an address that changes from run to run; write it by hand, with \
         `<0x{{{{[0-9a-f]+}}}}>`:\n{check}"
    )]
    Address { check: String },
    #[error("the test has no statement to check")]
    NoStatement,
    #[error("line {line} forbids what `{statement}` now prints")]
    Forbidden { line: usize, statement: String },
    #[error(
        "line {line} is for a RUN line that is skipped here, and new checks would move it from the \
         line that its `@LINE` means"
    )]
    MovesSkippedCheck { line: usize },
}

/// Why no checks can be written for one RUN line.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message says what it means")]
pub enum RunLineProblem {
    #[error("its FileCheck was not reached")]
    NotReached,
    #[error("its output is not text; does it lack -S?")]
    NotText,
    #[error("found no function in its output")]
    NoFunction,
    #[error(
        "found no function in its output; an analysis must name each in a line such as \
         `Printing analysis 'X' for function 'f':` or `X for machine function: f`"
    )]
    NoHeading,
    #[error("none of the functions in its output is defined in the test")]
    OtherFunctions,
    #[error("llvm-mc printed nothing for the statements of the test")]
    NothingAssembled,
    #[error("assembly for `{0}` is not supported, only NVPTX, AMDGPU, X86, AArch64 and RISC-V")]
    UnsupportedTarget(String),
    #[error("cannot read Clang's syntax tree: {0}")]
    SyntaxTree(serde_json::Error),
    #[error(
        "it prints another kind of output than line {other}; only the checks of llc and opt can \
         share a test"
    )]
    CannotMix { other: usize },
    #[error(
        "it prints another kind of output than line {other}, so the two cannot share the prefix \
         {prefix}"
    )]
    SharedPrefix { other: usize, prefix: String },
    #[error(
        "FileCheck cannot tell the prefix {prefix} from a directive of {base}; give {prefix} \
         another name"
    )]
    AmbiguousPrefix { prefix: String, base: String },
    #[error("`{name}` would be left without checks. {cause}")]
    Unchecked { name: String, cause: UncheckedCause },
}

/// Why a function or a statement would have no checks.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message says what it means")]
pub enum UncheckedCause {
    #[error(
        "A RUN line that is skipped here uses {0} too, so give this one a prefix of its own as well"
    )]
    SkippedPrefix(String),
    #[error(
        "Clang gives no line for its definition, as when a macro defines it; put \
         `UTC_ARGS: --include-generated-funcs` in the header to have all checks at the end"
    )]
    NoSourceLine,
    #[error("litrun cannot find its definition in the test, or its code in the output")]
    NotFound,
    #[error(
        "Usually the RUN lines that share {} print different code for it, and each needs a prefix \
         of its own as well",
        .0.join(",")
    )]
    Disagreement(Vec<String>),
}
