//! Tells a check from prose, a slip from a choice, and a misspelling from another name.

use super::head::MAX_NAME;

/// Words that patterns seldom hold. `and`, `or`, `not`, `to` and `in` are assembly or IR.
const PROSE: &str = "the is are was be been has have does doesn't don't can can't cannot should \
    would will must may that this these those it its we which when because but only also with \
    without of for uses needs supports requires lines checks directives above below here there";

/// Words that open a remark, or that mark a check as switched off.
const REMARKS: &str = "FIXME TODO XXX XXXX NOTE NOTES NB BUG HACK WARNING IMPORTANT TBD WIP \
    DISABLE DISABLED DISABLING IGNORE IGNORED SKIP BROKEN FUTURE DONT SHOULD WANT IDEAL COM \
    RUN XUN XFAIL REQUIRES UNSUPPORTED DEFINE REDEFINE UTC SPDX";

fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

/// It has a regex or a variable.
pub(super) fn has_filecheck_syntax(body: &str) -> bool {
    body.contains("{{") || body.contains("[[")
}

pub(super) fn is_prose(body: &str) -> bool {
    let mut words = body.split_whitespace();
    !has_filecheck_syntax(body)
        && words.any(|it| lists(PROSE, it.trim_matches([',', '.', ':', '(', ')'])))
}

/// It reads like a tool's output.
pub(super) fn is_code(body: &str) -> bool {
    let first = body.split_whitespace().next().unwrap_or_default();
    let is_mnemonic = first.trim_end_matches('.').contains(['_', '.']);
    has_filecheck_syntax(body)
        || (!is_prose(body) && (is_mnemonic || body.contains(['%', '@', '$'])))
}

/// It is a remark such as `NOTE`, or a prefix that was spoilt on purpose, such as `FIXME-GCN`,
/// `XGCN`, `CHECKX` or `NO-CHECK`.
pub(super) fn is_deliberate(prefix: &str, is_enabled: impl Fn(&str) -> bool) -> bool {
    let is_live = |name: &str| {
        let family = name.split('-').next().unwrap_or(name);
        is_enabled(name) || is_enabled(family) || family == "CHECK"
    };
    let without_x = prefix.trim_start_matches(['X', 'x']);
    let is_real_x = ["XOP", "XCOFF"].iter().any(|it| prefix.starts_with(it));
    let before_x = prefix.trim_end_matches(['X', 'x']);
    let is_negated = |no: &&str| {
        (prefix.strip_prefix(no)).is_some_and(|rest| is_live(rest.trim_start_matches('-')))
    };
    prefix.split(['-', '_']).any(|part| lists(REMARKS, part))
        || prefix.contains("FIXME")
        || prefix.contains("TODO")
        || prefix.contains("XXX")
        || (without_x != prefix && without_x.starts_with(char::is_uppercase) && !is_real_x)
        || (without_x != prefix && is_live(without_x.trim_start_matches(['-', '_'])))
        || (before_x != prefix && is_enabled(before_x.trim_end_matches(['-', '_'])))
        || ["NO", "NOT"].iter().any(is_negated)
}

/// The name without case or separators.
pub(super) fn plain(name: &str) -> String {
    name.replace(['-', '_'], "").to_ascii_lowercase()
}

/// Whether `written` is `name` but for case, separators or, in a name of five bytes or more,
/// one slip. Another number makes another name: GFX10 is no slip for GFX11.
pub(super) fn is_slip_for(written: &str, name: &str) -> bool {
    if written.len().max(name.len()) > MAX_NAME || written.len().abs_diff(name.len()) > 2 {
        return false;
    }

    let digits = |text: &str| text.replace(|c: char| !c.is_ascii_digit(), "");
    let slips = usize::from(name.len() >= 5);
    digits(written) == digits(name) && strsim::osa_distance(&plain(written), &plain(name)) <= slips
}
