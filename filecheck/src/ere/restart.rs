//! Where LLVM's matcher forgets how a match began, so that its match is not the leftmost.
//!
//! It starts again wherever its ways through the regex are those of a fresh start. That also
//! happens in the middle of a match, when a choice at the start of the regex can be empty and its
//! last branch has just been matched: `(a*|b)c` finds only the `c` of `bc`.

use super::starts::may_be_empty;
use super::syntax::{Node, Tree, UNBOUNDED};

/// Whether `tree` might have such a choice.
pub(super) fn is_possible(tree: &Tree) -> bool {
    let mut is_such = |node: &Node| matches!(node, Node::Choice(branches) if rejoins(branches));
    for node in &tree.nodes {
        if node.any(&mut is_such) {
            return true;
        }
        if !may_be_empty(std::slice::from_ref(node)) {
            break;
        }
    }
    false
}

/// Whether the last branch leaves no trace of itself at an end that may also be reached with no
/// byte. LLVM tells the end of any other branch, group, loop or option from the end of the choice.
pub(super) fn rejoins(branches: &[Vec<Node>]) -> bool {
    let ends_in_byte = match branches.last().and_then(|branch| branch.last()) {
        Some(Node::Literal(_)) => true,
        Some(Node::Run(_, count)) => count.min > 0 && count.max != UNBOUNDED,
        _ => false,
    };
    ends_in_byte && branches.iter().any(|branch| may_be_empty(branch))
}
