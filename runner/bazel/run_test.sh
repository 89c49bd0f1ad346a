#!/bin/sh
# What a litrun_test runs. defs.bzl fills in the words between at signs.
set -eu
: "${TEST_TMPDIR:?run this with bazel test or bazel run}"

# The tools get one folder of links. It is made here and not by the build, since a remote
# executor would turn built links into copies, which cannot find their shared libraries.
tools=$(mktemp -d "$TEST_TMPDIR/tools.XXXXXX")
# shellcheck disable=SC2043 # The word becomes a list.
for tool in @TOOLS@; do
    ln -s "$PWD/$tool" "$tools/"
done

if [ -e "$tools/python3" ]; then
    export LITRUN_PYTHON="$tools/python3"
else
    set -- --no-python "$@"
fi

# litrun takes over this process, so that it gets Bazel's signal at the time limit.
exec @LITRUN@ --bazel --verbose --path "$tools" --llvm-bin "$tools" @ARGUMENTS@ "$@"
