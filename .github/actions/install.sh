#!/usr/bin/env bash
# Puts litrun on the PATH of later steps, built from the checkout that holds this action.
set -euo pipefail

command -v litrun >/dev/null && exit
cargo install --locked --path "$(dirname "$0")/../../runner" --root "$RUNNER_TEMP/litrun"
echo "$RUNNER_TEMP/litrun/bin" >>"$GITHUB_PATH"
