//! One check from start to verdict, shared by the command line and the library.

use std::io::Write;

use crate::check::{Checker, Refused};
use crate::cli::{CallError, Failure};
use crate::directive::{Directives, Texts};
use crate::limits::Budget;
use crate::options::Options;
use crate::report::{Report, Stop};
use crate::search::Searcher;
use crate::source::Source;
use crate::variables::Variables;

/// How a check ended. All that there is to say has been written.
pub(crate) enum Verdict {
    Passed,
    Failed {
        input: Vec<u8>,
        failures: Vec<Failure>,
    },
    Stopped(Stop),
}

pub(crate) struct Call<'a> {
    /// These must be valid.
    pub options: &'a Options,
    pub check_name: &'a str,
    pub check_text: Vec<u8>,
    pub input_name: &'a str,
    pub diagnostics: &'a mut dyn Write,
    pub cancelled: &'a dyn Fn() -> bool,
}

impl Call<'_> {
    /// `read_input` is called once the check file is known to be valid, and its error is printed.
    /// `inspect` is shown the variables of a check that passed.
    pub fn run(
        self,
        read_input: impl FnOnce() -> Result<Vec<u8>, CallError>,
        inspect: impl FnOnce(&Variables<'_>),
    ) -> Verdict {
        let options = self.options;
        let texts = Texts::new(self.check_name, self.check_text, options);
        let mut report = Report::new(options, self.diagnostics);
        let mut variables = Variables::default();
        let directives = match Directives::parse(&texts, options, &mut variables, &mut report) {
            Ok(directives) => directives,
            Err(stop) => return Verdict::Stopped(stop),
        };
        let input = match read_input() {
            Ok(text) => Source::canonical(self.input_name, text, options.strict_whitespace),
            Err(error) => {
                report.plain(&format!("{error}\n"));
                return Verdict::Stopped(Stop::Malformed);
            }
        };

        let budget = Budget::new(self.cancelled);
        let searcher = Searcher::new(&input.text, options.ignore_case, variables, budget);
        let mut checker = Checker {
            options,
            input: &input,
            directives: &directives,
            searcher,
            report: &mut report,
        };
        let passed = match checker.run() {
            Ok(passed) => passed,
            Err(Refused) => return Verdict::Stopped(Stop::Refused),
        };
        if passed {
            inspect(&checker.searcher.variables);
        }
        report.dump(&texts.check_file, &input, passed);
        if passed {
            return Verdict::Passed;
        }
        Verdict::Failed {
            input: input.text,
            failures: report.failures,
        }
    }
}
