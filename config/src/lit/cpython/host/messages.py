"""Collects what configs say through `lit_config`, and words their failures."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Any

# Each config runs with this among its globals.
CONFIG_GLOBAL = "lit_config"


class Messages:
    def __init__(self, lit_config: Any) -> None:
        self.pending: list[dict[str, Any]] = []
        self.fatal: str | None = None
        lit_config_class = type(lit_config)
        print_message = lit_config_class._write_message

        def record(speaker: Any, kind: str, message: object) -> None:
            # The caller of `note`, `warning` or the like.
            frame = sys._getframe(2)
            origin = f"{os.path.abspath(frame.f_code.co_filename)}:{frame.f_lineno}"
            error = sys.exc_info()[1]
            if kind == "fatal" and frame.f_code.co_name == "load_from_path" and error:
                self.fatal = explain(error)
            elif kind == "fatal":
                self.fatal = f"{origin}: fatal: {message}"
            elif kind != "debug" or speaker.debug:
                self.pending.append({"kind": kind, "origin": origin, "text": str(message)})

        def let_child_print() -> None:
            lit_config_class._write_message = print_message

        lit_config_class._write_message = record
        os.register_at_fork(after_in_child=let_child_print)

    def take(self) -> list[dict[str, Any]]:
        taken, self.pending, self.fatal = self.pending, [], None
        return taken

    def failure(self, error: BaseException) -> str:
        """Why a call ended in `error`. lit's `fatal` gives its reason and then exits."""
        if isinstance(error, SystemExit) and self.fatal:
            return self.fatal
        return explain(error)


def explain(error: BaseException) -> str:
    """The place in a config and the exception, followed by any calls that led further."""
    frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if CONFIG_GLOBAL in frame.f_globals or not is_machinery(frame.f_globals.get("__name__"))
    ]
    summary = traceback.format_exception_only(type(error), error)[-1].strip()
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}: {summary}"
    if not frames:
        return "".join(traceback.format_exception(type(error), error, error.__traceback__)).strip()
    in_configs = [
        at
        for at, (frame, _) in enumerate(frames)
        if frame.f_code.co_filename == frame.f_globals.get("__file__")
        and CONFIG_GLOBAL in frame.f_globals
    ]
    frames = frames[in_configs[-1] if in_configs else 0 :]
    frame, line = frames[0]
    text = f"{frame.f_code.co_filename}:{line}: {summary}"
    if len(frames) > 1:
        text += "\n" + "".join(traceback.StackSummary.extract(iter(frames)).format())
    return text.rstrip()


def is_machinery(module: object) -> bool:
    return str(module).partition(".")[0] in ("lit", "importlib", __package__)
