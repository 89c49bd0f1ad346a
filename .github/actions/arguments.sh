# shellcheck shell=bash
# Adds an action's inputs to the array `arguments`. They arrive as variables, and stay data.

add_option() {
    if [[ $2 ]]; then
        arguments+=("$1=$2")
    fi
}

add_lines() {
    local line
    while read -r line; do
        if [[ $line ]]; then
            arguments+=("$line")
        fi
    done <<<"${1//$'\r'/}"
}
