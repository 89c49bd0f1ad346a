//! Tells whether this litrun was started by a test.

use super::procfs::Stat;

/// The variable is set for every test, by lit too. A test can drop it, but not its ancestors.
pub fn is_inside_a_test() -> bool {
    let program = |pid: i32| std::fs::read_link(format!("/proc/{pid}/exe")).ok();
    let own = std::env::current_exe().ok();
    let parent = |pid: &i32| Stat::of(*pid)?.parent().filter(|parent| *parent > 0);
    let ancestors = std::iter::successors(Some(std::process::id() as i32), parent).skip(1);
    let mut programs = ancestors.filter_map(program);
    std::env::var_os("LIT_CURRENT_TESTCASE").is_some()
        || programs.any(|it| it.ends_with("litrun") || Some(&it) == own.as_ref())
}
