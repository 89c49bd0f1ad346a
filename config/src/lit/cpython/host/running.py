"""Runs each test of a Python format in a process forked for it.

As under lit, what a format changes in its test or config then reaches no other test. The worker
leads a process group, through which litrun pauses and ends everything that the test started.
"""

from __future__ import annotations

import importlib
import json
import math
import os
import re
import signal
import traceback
from collections.abc import Callable
from typing import Any

from .channel import Call, flush_outputs, write_to

formats: Any = importlib.import_module("lit.formats")
lit_test: Any = importlib.import_module("lit.Test")
lit_worker: Any = importlib.import_module("lit.worker")
test_runner: Any = importlib.import_module("lit.TestRunner")


class Workers:
    def __init__(self, lit_config: Any, settings: dict[str, Any], outputs: list[int]) -> None:
        self.lit_config = lit_config
        self.settings = settings
        self.outputs = outputs
        # The call that each living worker answers, by its process.
        self.calls: dict[int, Call] = {}

    def start(self, call: Call, test_for: Callable[[dict[str, Any]], Any]) -> None:
        flush_outputs()
        try:
            pid = os.fork()
        except OSError as error:
            call.answer({"died": f"could not be started: {error}"})
            call.socket.close()
            return
        if pid:
            self.calls[pid] = call
            return
        try:
            self.work(call, test_for)
        finally:
            # The configs' `atexit` handlers are not a worker's to run.
            os._exit(0)

    def report_deaths(self) -> None:
        for pid, call in list(self.calls.items()):
            try:
                ended, status = os.waitpid(pid, os.WNOHANG)
            except ChildProcessError:
                ended, status = pid, 0  # A config has told the system to reap its children.
            if not ended:
                continue
            if os.WIFSIGNALED(status):
                call.answer({"died": f"was ended by signal {os.WTERMSIG(status)}"})
            else:
                call.answer({"died": f"exited with status {os.WEXITSTATUS(status)}"})
            self.calls.pop(pid).socket.close()

    def work(self, call: Call, test_for: Callable[[dict[str, Any]], Any]) -> None:
        os.setpgid(0, 0)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        for other in self.calls.values():
            other.socket.close()
        write_to(self.outputs)
        call.answer({"started": os.getpid()})
        # litrun says when it has taken charge of the group.
        if not call.socket.recv(1):
            return
        try:
            test = test_for(call.request)
            self.apply_command_line(test, call.request)
            announce_scripts(call)
            lit_worker.initialize(self.lit_config, {})
            lit_worker.execute(test)
            outcome = describe_outcome(test)
        except BaseException:  # noqa: BLE001 - formats can raise anything
            failure = lit_test.Result(lit_test.UNRESOLVED, traceback.format_exc())
            outcome = {"result": describe_result(failure), "unmet_requirements": [], "cases": []}
        flush_outputs()
        call.answer({"finished": outcome})
        # Staying keeps the group's number from being reused before litrun has ended the group.
        call.socket.recv(1)

    def apply_command_line(self, test: Any, request: dict[str, Any]) -> None:
        config, lit_config, settings = test.config, self.lit_config, self.settings
        if settings["features"]:
            config.available_features = {*config.available_features, *settings["features"]}
        literal = [(re.escape(key), value) for key, value in settings["substitutions"]]
        config.substitutions[:0] = literal
        for environment in (os.environ, config.environment):
            environment.update(request["variables"])
        if request["fallback_tools"]:
            folders = config.environment.get("PATH"), request["fallback_tools"]
            config.environment["PATH"] = os.pathsep.join(filter(None, folders))
        if request["valgrind"]:
            lit_config.valgrindArgs = request["valgrind"]

        # lit 23 keeps the limit in the config, and older ones in `lit_config`.
        seconds = math.ceil(request["timeout"] or 0)
        config.maxIndividualTestTime = lit_config._maxIndividualTestTime = seconds
        if settings["max_retries"] and getattr(config, "test_retry_attempts", None) is None:
            test.allowed_retries = config.test_retry_attempts = settings["max_retries"]

        marks = request["marks"]
        if marks["xfail"]:
            test.xfails.append("*")
        test.xfail_not = test.xfail_not or marks["xfail_not"]
        test.exclude_xfail = marks["exclude_xfail"]
        if marks["unsupported_not"]:
            test.getUnsupportedFeatures = list


def announce_scripts(call: Call) -> None:
    """Under lit each run of a script has the whole time limit, so litrun must hear of each."""

    def announcing(run_script: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **keywords: Any) -> Any:
            call.answer("script")
            return run_script(*arguments, **keywords)

        return run

    for name in ("executeScript", "executeScriptInternal"):
        setattr(test_runner, name, announcing(getattr(test_runner, name)))


def describe_outcome(test: Any) -> dict[str, Any]:
    is_unsupported = test.result.code is lit_test.UNSUPPORTED
    outcome = {
        "result": describe_result(test.result),
        "unmet_requirements": test.getMissingRequiredFeatures() if is_unsupported else [],
        "cases": [],
    }
    if getattr(test, "gtest_json_file", None):
        reported, _ = formats.GoogleTest.post_process_shard_results([test], [test])
        outcome["cases"] = [
            ["/".join(case.path_in_suite), describe_result(case.result)]
            for case in reported
            if case is not test
        ]
    return outcome


def describe_result(result: Any) -> dict[str, Any]:
    code, output = result.code, result.output
    attempts = getattr(result, "attempts", 1)
    return {
        "code": {
            "name": str(code.name),
            "label": str(code.label),
            "is_failure": bool(code.isFailure),
            "order": lit_test.ResultCode.all_codes().index(code),
        },
        "output": output.decode("utf-8", "replace") if isinstance(output, bytes) else str(output),
        "elapsed": finite(result.elapsed),
        "attempts": [attempts, getattr(result, "max_allowed_attempts", None) or attempts],
        "metrics": [
            {"name": str(name), "text": str(value.format()), "value": finite(value.todata())}
            for name, value in sorted(result.metrics.items())
        ],
        "micro_results": [
            [str(name), describe_result(micro)]
            for name, micro in sorted(result.microResults.items())
        ],
    }


def finite(value: object) -> object:
    """JSON has no NaN and no infinity, so those become null."""
    return json.loads(json.dumps(value), parse_constant=lambda _: None)
