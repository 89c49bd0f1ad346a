#!/usr/bin/env bash
# Joins every JUnit file under a folder.
set -euo pipefail
shopt -s globstar failglob

folder=$(realpath -- "$INPUT_REPORTS")
exec litrun --merge-junit "$(realpath -m -- "$INPUT_JUNIT")" "$folder"/**/*.xml
