#!/usr/bin/env bash
# Vets the tests under the action's paths that the branch has added or changed.
set -euo pipefail
# shellcheck source=.github/actions/arguments.sh
source "$(dirname "$0")/../arguments.sh"

arguments=(diff -z --name-only --relative --diff-filter=d --end-of-options "${INPUT_BASE:?}...HEAD" --)
add_lines "$INPUT_PATHS"
git "${arguments[@]}" ':(exclude,glob)**/Inputs/**' >"$RUNNER_TEMP/litrun-changed"

tests=()
while IFS= read -r -d '' file; do
    # litrun takes any file that it is given by name for a test.
    if grep -qs 'RUN:' -- "$file"; then
        tests+=("./$file")
    fi
done <"$RUNNER_TEMP/litrun-changed"
if ((${#tests[@]} == 0)); then
    echo "The branch changes no test."
    exit
fi

arguments=(--vet --github)
add_option --llvm-bin "$INPUT_LLVM_BIN"
add_option --ptxas "$INPUT_PTXAS"
add_lines "$INPUT_ARGS"
exec litrun "${arguments[@]}" -- "${tests[@]}"
