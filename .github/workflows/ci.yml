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
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Run the tests and the linters
        run: .ci/run
      - name: Run the example suites
        if: ${{ !cancelled() }}
        run: .ci/examples --verbose --github --xunit-xml-output junit.xml
      - name: Publish the JUnit file
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v5
        with:
          name: junit
          path: junit.xml
          if-no-files-found: error
