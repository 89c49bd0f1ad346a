//! The markers of a merge conflict. In a part of a test that no tool parses, nothing else notices them.

use bstr::ByteSlice;

use super::finding::{Finding, LintRule};

pub(super) fn examine(text: &[u8]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut is_open = false;
    for (line, content) in (1..).zip(text.lines()) {
        // Git writes seven signs and a label. A heading's underline and FileCheck's dump have no label.
        let message = if content.starts_with(b"<<<<<<< ") {
            is_open = true;
            "a merge conflict starts here; keep one side, and delete the markers"
        } else if content.starts_with(b">>>>>>> ") && !std::mem::take(&mut is_open) {
            "this is left from a merge conflict; delete it"
        } else {
            continue;
        };
        findings.push(Finding {
            line,
            column: 1,
            rule: LintRule::ConflictMarker,
            message: message.to_owned(),
        });
    }
    findings
}
