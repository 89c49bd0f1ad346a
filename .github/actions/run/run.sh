#!/usr/bin/env bash
# Turns the action's inputs into litrun's arguments.
set -euo pipefail
# shellcheck source=.github/actions/arguments.sh
source "$(dirname "$0")/../arguments.sh"

arguments=(--github --verbose "--output=$RUNNER_TEMP/litrun-report.json")

case $INPUT_RECORD in
    '') ;;
    save | restore)
        arguments+=(--affected)
        export XDG_CACHE_HOME=$RUNNER_TEMP/litrun-cache
        # litrun passes over a folder that the group can write to, as restoring may leave it.
        install -d -m 700 "$XDG_CACHE_HOME/litrun"
        if [[ $INPUT_RECORD == save ]]; then
            rm -rf "$XDG_CACHE_HOME/litrun/affected"
        fi
        ;;
    *)
        echo "The input 'record' must be 'save', 'restore' or empty." >&2
        exit 2
        ;;
esac

add_option --llvm-bin "$INPUT_LLVM_BIN"
add_option --ptxas "$INPUT_PTXAS"
add_option --num-shards "$INPUT_SHARDS"
add_option --run-shard "$INPUT_SHARD"
add_option --shard-times "$INPUT_SHARD_TIMES"
add_option --xunit-xml-output "$INPUT_JUNIT"
add_lines "$INPUT_ARGS"
arguments+=(--)
add_lines "$INPUT_PATHS"
exec litrun "${arguments[@]}"
