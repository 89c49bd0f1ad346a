"""Writes what lit makes of every folder of some suites, as JSON.

Usage: dump.py OUTPUT CONFIG_MAP_JSON LIT_ARGUMENTS...
"""

import importlib
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

discovery: Any = importlib.import_module("lit.discovery")


def substitutions(pairs: Any) -> list[list[Any]]:
    return [[key, str(value), hasattr(value, "substitution")] for key, value in pairs]


def describe_format(test_format: Any) -> Any:
    if test_format is None:
        return None
    if type(test_format).__module__ != "lit.formats.shtest":
        return type(test_format).__name__
    return [
        bool(test_format.execute_external),
        substitutions(test_format.extra_substitutions),
        test_format.preamble_commands,
    ]


def describe(suite: Any, config: Any) -> dict[str, Any]:
    group = config.parallelism_group
    return {
        "roots": [str(suite.source_root), str(suite.exec_root)],
        "name": config.name,
        "format": describe_format(config.test_format),
        "suffixes": sorted(config.suffixes),
        "excludes": sorted(config.excludes),
        "environment": {key: str(value) for key, value in config.environment.items()},
        "substitutions": substitutions(config.substitutions),
        "features": sorted(set(config.available_features)),
        "limit_to_features": sorted(config.limit_to_features),
        "unsupported": bool(config.unsupported),
        "pipefail": bool(config.pipefail),
        "standalone_tests": bool(config.standalone_tests),
        "retry_attempts": getattr(config, "test_retry_attempts", None),
        "recursive_expansion_limit": config.recursiveExpansionLimit,
        "parallelism_group": None if callable(group) else group,
    }


def folders(lit_config: Any, start: str, suites: dict[Any, Any]) -> Iterator[Any]:
    """Each folder that discovery would enter, those of nested suites included."""
    suite, first = discovery.getTestSuite(start, lit_config, suites)
    configs: dict[Any, Any] = {}
    pending = [first]
    while pending:
        folder = pending.pop()
        config = discovery.getLocalConfig(suite, folder, lit_config, configs)
        yield start, "/".join(folder), suite, config
        _, names, _ = next(os.walk(suite.getSourcePath(folder)), ("", [], []))
        for name in sorted(set(names) - config.excludes - {"Output", ".git"}):
            places = suite.getExecPath((*folder, name)), suite.getSourcePath((*folder, name))
            nested = [place for place in places if discovery.dirContainsTestSuite(place, lit_config)]
            if not nested:
                pending.append((*folder, name))
            elif discovery.getTestSuite(nested[0], lit_config, suites)[0] is not suite:
                yield from folders(lit_config, nested[0], suites)


def dump(lit_config: Any, inputs: list[str]) -> None:
    suites: dict[Any, Any] = {}
    loaded = [row for start in inputs for row in folders(lit_config, start, suites)]
    rows = [
        {"start": start, "folder": folder, "config": describe(suite, config)}
        for start, folder, suite, config in loaded
    ]
    with open(output, "w", encoding="utf-8") as file:
        json.dump(rows, file)
    sys.exit(0)


output, config_map = sys.argv[1:3]
del sys.argv[1:3]
discovery.find_tests_for_inputs = dump
importlib.import_module("lit.main").main({"config_map": json.loads(config_map)})
