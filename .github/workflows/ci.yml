name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # Debian has both of the LLVM releases that the tests need.
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      # The checkout belongs to another user than the container's.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v3
      - name: Run the tests and the linters
        run: .ci/run
      - name: Run the example suites
        if: ${{ !cancelled() }}
        run: .ci/examples --verbose --github --xunit-xml-output junit.xml
      - name: Publish the JUnit file
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: junit
          path: junit.xml
          if-no-files-found: error

  macos:
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Check the workspace
        run: cargo check --locked --workspace --all-targets
      - name: Run the suites that need no LLVM
        run: cargo run --locked --package litrun --bin litrun -- --verbose suites/filecheck suites/shell
