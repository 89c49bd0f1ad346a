//! The built-in profile for LLVM tests that have no configuration.
