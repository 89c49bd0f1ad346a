# An example to copy: one run spread over three machines, with one report at the end.
name: Sharded example

on:
  workflow_dispatch:
  pull_request:
    paths: [".github/**"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Install LLVM
        run: sudo apt-get update && sudo apt-get install -y llvm-19
      - uses: ./.github/actions/run
        with:
          paths: |
            suites/nvptx
            suites/amdgpu
          llvm-bin: /usr/lib/llvm-19/bin
          shard: ${{ matrix.shard }}
          shards: ${{ strategy.job-total }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: junit.xml
          overwrite: true

  merge:
    needs: test
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
      - uses: ./.github/actions/merge
        with:
          reports: shards
      - uses: actions/upload-artifact@v7
        with:
          name: junit
          path: junit.xml
          overwrite: true
