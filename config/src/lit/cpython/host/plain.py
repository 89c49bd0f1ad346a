"""Turns a config into plain data, and decides whether litrun can run its tests from that.

Whatever plain data cannot hold is left to Python: the format is then reported as Python's.
"""

from __future__ import annotations

import importlib
import os
import re
import shlex
import sys
from typing import Any

formats: Any = importlib.import_module("lit.formats")
test_runner: Any = importlib.import_module("lit.TestRunner")
testing_config: Any = importlib.import_module("lit.TestingConfig")

# The parts of lit that litrun stands in for when it runs a test itself.
REPLACED_MODULES = (
    "BooleanExpression",
    "ShCommands",
    "ShUtil",
    "Test",
    "TestRunner",
    "formats.base",
    "formats.googletest",
    "formats.shtest",
    "worker",
)
STANDARD_FORMATS = "ShTest", "GoogleTest", "ExecutableTest"
FOREVER = 1e9

# Older releases give `str(replacement)` to `re.sub` as it is, so its escapes have their meaning.
TAKES_TEMPLATES = list(test_runner.applySubstitutions(["a"], [("a", r"\\")])) == ["\\"]
TEMPLATE_ESCAPE = re.compile(r"\\[\\0-9A-Za-z]")


class NeedsPython(Exception):
    """Names what only Python can run."""


class Describer:
    """Made before any config runs, so that it knows lit as it was."""

    def __init__(self, lit_config: Any) -> None:
        self.lit_config = lit_config
        # A project's own copy of lit may lack some modules and formats.
        modules = list(filter(None, (sys.modules.get(f"lit.{name}") for name in REPLACED_MODULES)))
        classes = [
            value
            for module in modules
            for value in vars(module).values()
            if isinstance(value, type) and value.__module__ == module.__name__
        ]
        self.originals = [(owner, dict(vars(owner))) for owner in (*modules, *classes)]
        self.standard_formats = {
            base.__name__: (base, {name: getattr(base, name) for name in dir(base)})
            for base in filter(None, (getattr(formats, name, None) for name in STANDARD_FORMATS))
        }

    def describe(self, config: Any) -> dict[str, Any]:
        lit_config, group = self.lit_config, config.parallelism_group
        limit = getattr(config, "maxIndividualTestTime", 0) or lit_config.maxIndividualTestTime
        return {
            "name": config.name,
            "format": self.format_of(config),
            "suffixes": names(config.suffixes),
            "excludes": names(config.excludes),
            "environment": {
                str(name): str(value)
                for name, value in config.environment.items()
                if value is not None
            },
            "substitutions": substitutions(config.substitutions),
            "features": names(config.available_features),
            "limit_to_features": names(config.limit_to_features),
            "unsupported": bool(config.unsupported),
            "pipefail": bool(config.pipefail),
            "standalone_tests": bool(config.standalone_tests),
            "retry_attempts": count(getattr(config, "test_retry_attempts", None)),
            "recursive_expansion_limit": count(config.recursiveExpansionLimit),
            "parallelism_group": None if group is None or callable(group) else str(group),
            "timeout": min(float(limit), FOREVER) if limit and limit > 0 else None,
            "per_test_coverage": bool(getattr(lit_config, "per_test_coverage", False)),
        }

    def format_of(self, config: Any) -> object:
        test_format = config.test_format
        if test_format is None:
            return None
        try:
            self.require_original_lit()
            require_plain_settings(config)
            return self.standard_format(test_format)
        except NeedsPython:
            return {"Python": {"class": type(test_format).__name__}}

    def require_original_lit(self) -> None:
        for owner, members in self.originals:
            now = vars(owner)
            if any(now.get(name) is not value for name, value in members.items()):
                raise NeedsPython(f"a change to {owner}")

    def standard_format(self, test_format: Any) -> object:
        if self.behaves_as(test_format, "ShTest"):
            require_plain_substitutions(test_format.extra_substitutions)
            return {
                "ShTest": {
                    "external_shell": bool(test_format.execute_external),
                    "extra_substitutions": substitutions(test_format.extra_substitutions),
                    "preamble": [str(command) for command in test_format.preamble_commands],
                }
            }
        if self.behaves_as(test_format, "GoogleTest"):
            wrapper = getattr(test_format, "run_under", [])
            return {
                "GoogleTest": {
                    "sub_dirs": list(test_format.test_sub_dirs),
                    # lit adds a longer form of each, for scripts and for Windows.
                    "prefix": min(getattr(test_format, "test_prefixes", None) or [""], key=len),
                    "suffix": min(test_format.test_suffixes, key=len),
                    "run_under": shlex.split(wrapper) if isinstance(wrapper, str) else wrapper,
                }
            }
        if self.behaves_as(test_format, "ExecutableTest"):
            return "ExecutableTest"
        raise NeedsPython("a format of the suite's own")

    def behaves_as(self, test_format: Any, standard_format: str) -> bool:
        """Whether it is of that format, and replaces none of its methods."""
        base, members = self.standard_formats.get(standard_format, ((), {}))
        methods = (
            (getattr(test_format, name), own) for name, own in members.items() if name[:2] != "__"
        )
        return isinstance(test_format, base) and all(
            getattr(method, "__func__", method) is own for method, own in methods
        )


def require_plain_settings(config: Any) -> None:
    if callable(config.parallelism_group):
        raise NeedsPython("a function that picks each test's group")
    if type(config.available_features) not in (set, frozenset, list, tuple):
        raise NeedsPython("features that are computed")
    values = config.environment.values()
    if not all(value is None or isinstance(value, (str, os.PathLike)) for value in values):
        raise NeedsPython("an environment variable that is not text")
    if not config.unsupported:
        require_plain_substitutions(config.substitutions)


def require_plain_substitutions(pairs: Any) -> None:
    for pattern, replacement in pairs:
        if isinstance(pattern, re.Pattern) and pattern.flags != re.UNICODE:
            raise NeedsPython("a pattern with flags")
        if type(replacement) is testing_config.SubstituteCaptures:
            replacement = replacement.substitution
        is_constant = replacement is None or isinstance(replacement, (int, os.PathLike))
        if type(replacement) is not str and not (is_constant and TAKES_TEMPLATES):
            raise NeedsPython("a replacement that is computed")


def substitutions(pairs: Any) -> list[dict[str, Any]]:
    return [
        {
            "pattern": str(getattr(pattern, "pattern", pattern)),
            "replacement": str(replacement),
            "captures": isinstance(replacement, testing_config.SubstituteCaptures)
            or (TAKES_TEMPLATES and bool(TEMPLATE_ESCAPE.search(str(replacement)))),
        }
        for pattern, replacement in pairs
    ]


def names(items: Any) -> list[str]:
    """Whatever is not a string can never equal a name."""
    return sorted(item for item in items if isinstance(item, str))


def count(number: Any) -> int | None:
    return None if number is None else max(int(number), 0)
