//! Where tests run when their suite has no build tree.
