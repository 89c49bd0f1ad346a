//! What would fail on another machine: the lint's rules about that, `--vet`, and their reports.

mod actions;
mod rules;
mod runs;

use crate::sandbox::Ran;

/// Each finding as `file:line rule`.
fn findings(ran: &Ran) -> Vec<String> {
    let first_line = regex::Regex::new(r"(?m)^(\S.*:\d+):\d+: warning\[([a-z-]+)\]").unwrap();
    let found = first_line.captures_iter(&ran.stdout);
    found.map(|it| format!("{} {}", &it[1], &it[2])).collect()
}
