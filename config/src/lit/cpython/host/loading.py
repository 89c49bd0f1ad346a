"""Loads suites and folders with lit's own discovery, and lists the tests of Python formats.

litrun refers to suites, configs and tests by their places in the lists here.
"""

from __future__ import annotations

import importlib
import os
from typing import Any

from .messages import Messages
from .plain import Describer

discovery: Any = importlib.import_module("lit.discovery")
lit_test: Any = importlib.import_module("lit.Test")
testing_config: Any = importlib.import_module("lit.TestingConfig")


class Suites:
    def __init__(self, lit_config: Any, settings: dict[str, Any]) -> None:
        self.lit_config = lit_config
        lit_config.maxRetriesPerTest = settings["max_retries"]
        lit_config.per_test_coverage = settings["per_test_coverage"]
        self.messages = Messages(lit_config)
        self.describer = Describer(lit_config)
        self.suites: list[Any] = []
        self.local_configs: dict[Any, Any] = {}
        self.configs: list[Any] = []
        # By a config's `id`: its place in the list, and what litrun was last told about it.
        self.told: dict[int, tuple[int, object]] = {}
        self.tests: list[Any] = []
        self.test_numbers: dict[tuple[int, str, int], int] = {}
        self.files_run: list[str] = []
        self.watch_loading(settings["passed_variables"])

    def watch_loading(self, passed_variables: dict[str, str]) -> None:
        """Records each file that lit runs, and gives each new suite `--pass-env`'s variables."""
        config_class = testing_config.TestingConfig
        load_from_path, fromdefaults = config_class.load_from_path, config_class.fromdefaults

        def load_and_record(config: Any, path: Any, lit_config: Any) -> Any:
            self.files_run.append(os.path.abspath(path))
            return load_from_path(config, path, lit_config)

        def defaults_and_variables(lit_config: Any) -> Any:
            config = fromdefaults(lit_config)
            config.environment.update(passed_variables)
            return config

        config_class.load_from_path = load_and_record
        config_class.fromdefaults = staticmethod(defaults_and_variables)

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        calls = {"load": self.load, "folder": self.folder, "list": self.list_tests}
        self.files_run.clear()
        updaters = self.count_updaters()
        try:
            outcome: dict[str, Any] = {"done": calls[request["call"]](request)}
            groups = self.lit_config.parallelism_groups.items()
            sizes = {str(name): None if size is None else int(size) for name, size in groups}
        except BaseException as error:  # noqa: BLE001 - configs can raise anything
            outcome, sizes = {"failed": self.messages.failure(error)}, {}
        return {
            "outcome": outcome,
            "messages": self.messages.take(),
            "files_run": self.files_run,
            "parallelism_groups": sizes,
            "added_updaters": self.count_updaters() > updaters,
        }

    def count_updaters(self) -> int:
        return len(getattr(self.lit_config, "test_updaters", []))

    def load(self, request: dict[str, Any]) -> object:
        file, params = request["file"], self.lit_config.params
        for name, value in request["params"].items():
            params.setdefault(name, value)
        params.pop("config_map", None)
        if request["start"] != file:
            params["config_map"] = {os.path.realpath(file): request["start"]}
        suite, _ = discovery.getTestSuite(os.path.dirname(file), self.lit_config, {})
        self.suites.append(suite)
        return {
            "suite": len(self.suites) - 1,
            "source_root": str(suite.source_root),
            "exec_root": str(suite.exec_root),
            "config": self.tell(suite.config),
        }

    def folder(self, request: dict[str, Any]) -> object:
        suite, path = self.suites[request["suite"]], parts(request["path"])
        # litrun may have moved it to a folder that can be written to.
        suite.exec_root = request["exec_root"]
        return self.tell(discovery.getLocalConfig(suite, path, self.lit_config, self.local_configs))

    def tell(self, config: Any) -> object:
        """The config's number, with its settings unless litrun has them already."""
        number, known = self.told.get(id(config), (len(self.configs), None))
        settings = self.describer.describe(config)
        if known is None:
            self.configs.append(config)
        self.told[id(config)] = number, settings
        return {"number": number, "settings": None if settings == known else settings}

    def list_tests(self, request: dict[str, Any]) -> object:
        suite, config = self.suites[request["suite"]], self.configs[request["config"]]
        path, test_format = parts(request["path"]), config.test_format
        if os.path.isdir(suite.getSourcePath(path)):
            found = test_format.getTestsInDirectory(suite, path, self.lit_config, config)
        elif hasattr(test_format, "getTestsForPath"):
            found = test_format.getTestsForPath(suite, path, self.lit_config, config)
        else:
            found = [lit_test.Test(suite, path, config)]
        listed = []
        namesakes: dict[str, int] = {}
        for test in found:
            name = "/".join(test.path_in_suite)
            # A test that two of the command line's paths lead to keeps one number.
            namesakes[name] = namesakes.get(name, 0) + 1
            key = request["suite"], name, namesakes[name]
            if key not in self.test_numbers:
                self.test_numbers[key] = len(self.tests)
                self.tests.append(test)
            group = test.config.parallelism_group
            group = group(test) if callable(group) else group
            listed.append(
                {
                    "number": self.test_numbers[key],
                    "path": name,
                    "file": str(test.getFilePath()),
                    "parallelism_group": None if group is None else str(group),
                }
            )
        return listed

    def test_for(self, request: dict[str, Any]) -> Any:
        """The test to run: one that was listed, or a file that litrun found itself."""
        if request["number"] is not None:
            return self.tests[request["number"]]
        suite, config = self.suites[request["suite"]], self.configs[request["config"]]
        return lit_test.Test(suite, parts(request["path"]), config)


def parts(path: str) -> tuple[str, ...]:
    return tuple(part for part in path.split("/") if part)
