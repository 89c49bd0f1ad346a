//! The verdicts that a test can get.

/// lit's result codes, in the order of its summary.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Excluded,
    #[default]
    Skipped,
    Unsupported,
    Pass,
    FlakyPass,
    Fixed,
    XFail,
    Unresolved,
    Timeout,
    Fail,
    XPass,
}

impl Verdict {
    pub fn is_failure(self) -> bool {
        self >= Self::Unresolved
    }

    /// Whether the test was passed over without running.
    pub fn is_skip(self) -> bool {
        self <= Self::Unsupported
    }

    /// The word that starts a result line.
    pub fn code(self) -> &'static str {
        self.words().0
    }

    /// The words in the summary.
    pub fn label(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Excluded => ("EXCLUDED", "Excluded"),
            Self::Skipped => ("SKIPPED", "Skipped"),
            Self::Unsupported => ("UNSUPPORTED", "Unsupported"),
            Self::Pass => ("PASS", "Passed"),
            Self::FlakyPass => ("FLAKYPASS", "Passed With Retry"),
            Self::Fixed => ("FIXED", "Passed After Update"),
            Self::XFail => ("XFAIL", "Expectedly Failed"),
            Self::Unresolved => ("UNRESOLVED", "Unresolved"),
            Self::Timeout => ("TIMEOUT", "Timed Out"),
            Self::Fail => ("FAIL", "Failed"),
            Self::XPass => ("XPASS", "Unexpectedly Passed"),
        }
    }

    /// The verdict of a test that was expected to fail.
    pub fn under_xfail(self) -> Self {
        match self {
            Self::Pass => Self::XPass,
            Self::Fail => Self::XFail,
            other => other,
        }
    }
}
