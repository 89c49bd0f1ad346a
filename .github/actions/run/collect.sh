#!/usr/bin/env bash
# Gathers the JSON report, and the files that it names, into a folder for upload.
set -euo pipefail

report=$RUNNER_TEMP/litrun-report.json
[[ -f $report ]] || exit 0
# The jobs of a matrix share a name, and their artifacts must not.
folder=$(mktemp -d "$RUNNER_TEMP/litrun-failures-$GITHUB_JOB-XXXXXX")
mv "$report" "$folder/report.json"
# A container may have no jq. The report has each field on a line of its own.
sed -n '/^ *"actual_output": "/ { s///; s/",\{0,1\}$//; s/\\\(.\)/\1/g; p; }' "$folder/report.json" |
    while IFS= read -r file; do
        mkdir -p "$folder${file%/*}"
        cp "$file" "$folder$file"
    done
printf 'folder=%s\nname=%s\n' "$folder" "${folder##*/}" >>"$GITHUB_OUTPUT"
