//! From `--version 6`, the variable of a TBAA tag is named after the type that it accesses.

use std::collections::HashMap;

use super::scan::split_node;
use crate::text::is_word;

/// What stands before `TBAA` in the variable of each tag, such as `INT_` for `!3`.
pub(super) type TypeNames = HashMap<String, String>;

/// Empty if a tag is not of the usual form, `!{base type, access type, offset}`.
pub(super) fn type_names(module: &str) -> TypeNames {
    let nodes: HashMap<&str, &str> = (module.lines())
        .filter_map(|line| line.split_once(" = !{"))
        .collect();
    let tags = module
        .split("!tbaa ")
        .skip(1)
        .map(|rest| split_node(rest).0);
    let named = tags.map(|tag| {
        let access = nodes.get(tag)?.split(", ").nth(1)?;
        let (name, _) = nodes.get(access)?.strip_prefix("!\"")?.split_once('"')?;
        let stem = stem(name).replace(|c| !is_word(c), "_");
        Some((tag.to_owned(), format!("{}_", stem.to_uppercase())))
    });
    named.collect::<Option<_>>().unwrap_or_default()
}

fn stem(name: &str) -> String {
    let plain = |name: &str| match name.starts_with("omnipotent") {
        true => "char".to_owned(),
        false => name.to_owned(),
    };
    match name.split_once(' ') {
        // Such as `p1 int`.
        Some((depth, pointee)) if depth.starts_with('p') => plain(pointee) + "ptr",
        _ if name.starts_with("any") => "anyptr".to_owned(),
        _ => plain(name),
    }
}
