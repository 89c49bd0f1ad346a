//! Makes a test run as in a build with expensive checks, where `llc` verifies its machine code by default.

use litrun_checks::lint::portability::targets;
use litrun_shell::commands::Call;

use crate::run::Ready;
use crate::suite::test::Test;

pub(super) const FEATURE: &str = "expensive_checks";

/// Such a build leaves the verifier off for these, whose `isMachineVerifierClean()` is false.
const NEVER_VERIFIED: [&str; 5] = ["lanai", "nvptx", "nvptx64", "r600", "ve"];

/// With one of these, a command has made its own choice, or uses a pass manager without that default.
const OWN_CHOICES: [&str; 4] = ["verify-machineinstrs", "passes", "p", "enable-new-pm"];

/// Adds the flag to each `llc` that would have it by default. Says whether there was one.
pub(super) fn turn_on(ready: &mut Ready, test: &Test, text: &[u8]) -> bool {
    let file = test.file();
    let takes_default = |call: &&Call| {
        call.name() == "llc"
            && !OWN_CHOICES.iter().any(|flag| call.has_flag(flag))
            && targets::architecture(call, &file, text)
                .is_none_or(|it| !NEVER_VERIFIED.contains(&it))
    };
    let mut has_changed = false;
    for (model, line) in ready
        .model(test)
        .lines
        .iter()
        .zip(&mut ready.expansion.lines)
    {
        let calls = Vec::from_iter(
            model
                .calls()
                .filter(|_| model.is_exact)
                .filter(takes_default),
        );
        for call in calls.iter().rev() {
            line.text
                .insert_str(call.span.end, " -verify-machineinstrs");
            has_changed = true;
        }
    }
    has_changed
}
