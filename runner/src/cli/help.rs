//! The text of `-h`, and what `--help` says around its list of flags.

/// All of `-h`. It fits a terminal of 24 lines and 80 columns, with the next prompt.
pub(super) const SHORT: &str = "\
litrun runs lit and FileCheck tests. Examples:
  litrun -sv build/test                       Run a suite, and show each failure
  litrun add.ll                               Run one file, with no config
  litrun --watch add.ll                       Run it again after each change
  litrun --update-tests test/CodeGen          Regenerate stale CHECK lines
  litrun --review                             Show what is worth reading in them
  litrun --affected build/test                Run only what your edit can affect
  litrun --command 'llc -O2' --reduce big.ll  Shrink a crash to a small test

Usage: litrun [OPTIONS] TEST_PATH...
  -j N                     Run N tests at once [default: the number of cores]
  -v, -a                   Show the log of each failed test, or of every test
  -s                       Show a progress bar, and list only the failures
  -D NAME=VALUE            Set a parameter that configs can read
  --filter REGEX           Run only the tests whose names match
  --timeout SECONDS        Stop a test that takes longer than this
  --llvm-bin DIR           Use the llc, opt and other LLVM tools in DIR
  --xunit-xml-output FILE  Write a JUnit report
  --doctor                 Show which tools were found, and what is missing

Every flag of lit works too. See --help for all flags, and docs/ for the manual.";

pub(super) const OPENING: &str = "\
litrun runs lit and FileCheck tests, and takes every flag of lit. For examples, see -h.

Warm tools are on by default: LLVM's tools, lld, clang and ptxas are started once, and each \
command is forked from that process. --no-warm-tools turns this off.

The manual is in the docs/ folder of litrun's source. The headings below name its pages.";

pub(super) const CLOSING: &str = "\
A long flag may be shortened, if only one flag starts that way or if lit accepts the abbreviation.
Flags in the environment variable LIT_OPTS override those on the command line.
@FILE stands for the lines of FILE, with one argument on each.

The exit status is 0 if no test failed, 1 if one did, and 2 if the run itself went wrong.";
