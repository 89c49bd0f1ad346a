"""Starts lit as far as the point where it would look for tests, and serves litrun from there."""

from __future__ import annotations

import importlib
import os
import select
import signal
import sys
from typing import TYPE_CHECKING, Any

from .channel import Channel, flush_outputs, write_to

if TYPE_CHECKING:
    from .loading import Suites
    from .running import Workers

ENDING_SIGNALS = signal.SIGINT, signal.SIGTERM
# How often, in seconds, to look for a worker that died without a result.
WORKER_CHECK_INTERVAL = 0.05


def main() -> None:
    channel = Channel()
    hello = channel.next_call()
    if hello is None:
        return
    settings = hello.request
    if settings["lit_folder"]:
        sys.path.insert(0, settings["lit_folder"])
    try:
        lit_config = start_lit(settings)
        # These import lit, which only now is known to be there.
        from .loading import Suites
        from .running import Workers

        suites = Suites(lit_config, settings)
        workers = Workers(lit_config, settings, hello.attached)
    except Exception as error:  # noqa: BLE001 - whatever it is, this Python will not do
        hello.answer({"failed": f"{type(error).__name__}: {error}"})
        return
    try:
        for ending in ENDING_SIGNALS:
            signal.signal(ending, signal.default_int_handler)
        hello.answer({"done": str(getattr(sys.modules["lit"], "__version__", "of no version"))})
        serve(channel, suites, workers)
    except KeyboardInterrupt:
        pass
    finally:
        # What remains is the configs' `atexit` handlers, which should get to finish.
        for ending in ENDING_SIGNALS:
            signal.signal(ending, lambda *_: None)
        write_to(hello.attached)


class Started(Exception):
    """Carries lit's `LitConfig` out of its `main`."""


def start_lit(settings: dict[str, Any]) -> Any:
    """Has lit make its own `LitConfig`, whose constructor differs in nearly every release."""
    lit_main: Any = importlib.import_module("lit.main")
    discovery: Any = importlib.import_module("lit.discovery")
    allow_time_limits()

    def stop(lit_config: Any, *_: Any) -> None:
        raise Started(lit_config)

    # litrun has read these options already, and some may be its own.
    options = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("LIT_")}
    find_tests, discovery.find_tests_for_inputs = discovery.find_tests_for_inputs, stop
    sys.argv = ["lit", *settings["flags"], "."]
    try:
        lit_main.main(settings["params"])
    except Started as started:
        return started.args[0]
    finally:
        discovery.find_tests_for_inputs = find_tests
        os.environ.update(options)
        sys.argv = settings["argv"] or ["lit"]
    raise RuntimeError("lit ended without looking for tests")


def allow_time_limits() -> None:
    """lit refuses them without psutil. Here litrun ends whatever outlives a test's time."""
    util: Any = importlib.import_module("lit.util")

    def kill(pid: int) -> None:
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            pass

    if not util.killProcessAndChildrenIsSupported()[0]:
        util.killProcessAndChildrenIsSupported = lambda: (True, "")
        util.killProcessAndChildren = kill


def serve(channel: Channel, suites: Suites, workers: Workers) -> None:
    while True:
        patience = WORKER_CHECK_INTERVAL if workers.calls else None
        is_called, _, _ = select.select([channel.socket], [], [], patience)
        workers.report_deaths()
        if not is_called:
            continue
        call = channel.next_call()
        if call is None:
            return
        if call.request.get("call") == "run":
            workers.start(call, suites.test_for)
            continue
        if call.request:
            answer = suites.answer(call.request)
            flush_outputs()
            call.answer(answer)
        call.socket.close()
