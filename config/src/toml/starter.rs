//! The starter configuration.

/// What `litrun --init` writes.
pub const STARTER_TOML: &str = r#"# Run this folder's tests with `litrun .`, and see the result of these settings with
# `litrun --show-config .`.
version = 1

# The files that are tests.
suffixes = [".test", ".ll", ".mir"]

# Add LLVM's tools and features, and ptxas.
# extends = "llvm"

# Files and folders to skip. `Inputs` folders always are.
# exclude = ["drafts", "*.disabled.ll"]

# Folders to search for programs first, and programs that must be found.
# path = ["../build/bin"]
# tools = ["my-opt"]

# For REQUIRES, UNSUPPORTED, XFAIL and %if.
# features = ["fast-machine"]

# Seconds for each test.
# timeout = 60

# [features-if-found]
# gdb = "gdb"

# [substitutions]
# "%compile" = "llc -O2"

# [environment]
# LC_ALL = "C"

# Settings for one folder and those below it.
# [folders.slow]
# timeout = 600
"#;
