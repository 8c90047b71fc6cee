"""Inside a command of `run`: writes down the native loads and builds that fail, since the command may catch the error.

Nothing is written before the first failure. From then on successes are written too, as they may make it good.
"""

from __future__ import annotations

import os
import sys

from . import loads
from .after_import import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType, ModuleType
    from typing import Any

_MOST_TEXT = 200_000  # a failed build's error holds the compiler's output


class Witness:
    def __init__(self, events_file: str) -> None:
        self._events_file = events_file
        self._told: set[str] = set()

    def start(self) -> None:
        loads.watch(self._around_load, import_flags=lambda: 0, wrap=_unseen)
        after_import("torch.utils.cpp_extension", lambda module: self._watch_builder(module, "_jit_compile"))
        after_import("loadstone._integrations.jit", lambda module: self._watch_builder(module, "run"))

    def _around_load(self, kind: str, path: str, module: str | None, flags: int, load: Callable[[], Any]) -> Any:
        if path and os.path.dirname(path):
            path = os.path.abspath(path)
        return self._witnessed(load, kind=kind, name=path, module=module, flags=flags)

    def _watch_builder(self, module: ModuleType, function: str) -> None:
        """The function's first argument is the extension's name, or a request that has it."""
        import functools

        original = getattr(module, function, None)
        if original is None:
            return

        def build(*arguments: Any, **options: Any) -> Any:
            subject = next(iter(arguments), options.get("name"))
            name = str(getattr(subject, "name", subject))
            return self._witnessed(lambda: original(*arguments, **options), kind="build", name=name)

        setattr(module, function, functools.wraps(original)(_unseen(build)))

    def _witnessed(self, attempt: Callable[[], Any], **event: object) -> Any:
        try:
            result = attempt()
        except Exception as error:
            self._tell({**event, **_facts_of(error)})
            raise
        if self._told:
            self._tell(event)
        return result

    def _tell(self, event: dict[str, object]) -> None:
        """Each once, as a command may try in a loop. The file is gone if this process has outlived the command."""
        line = ascii({"pid": os.getpid(), "python": sys.executable, **event})
        if line in self._told:
            return
        self._told.add(line)
        try:
            descriptor = os.open(self._events_file, os.O_WRONLY | os.O_APPEND)
            with open(descriptor, "ab", buffering=0) as file:
                file.write(line.encode("ascii") + b"\n")
        except OSError:
            pass


def _facts_of(error: Exception) -> dict[str, object]:
    try:
        return {
            "error": f"{type(error).__name__}: {error}"[:_MOST_TEXT],
            "imported": [name for name, module in sys.modules.copy().items() if module is not None and "." not in name],
            "findings": _findings_of(error),
        }
    except Exception:  # the command must get its own exception, however odd that is
        return {"error": type(error).__name__}


def _findings_of(error: Exception) -> list[dict[str, object]]:
    if not type(error).__module__.startswith("loadstone."):
        return []
    from dataclasses import asdict

    return [{**asdict(finding), "cause": str(finding.cause)} for finding in vars(error)["report"].findings]


def _unseen(function: Callable[..., Any]) -> Callable[..., Any]:
    """Takes our frames out of the tracebacks that pass through it. Before Python 3.11 one of them stays."""

    def call(*arguments: Any, **options: Any) -> Any:
        try:
            return function(*arguments, **options)
        except BaseException as error:
            first = rest = error.__traceback__
            while rest is not None and _is_ours(rest.tb_frame.f_code):
                rest = rest.tb_next
            if first is not None:
                first.tb_next = rest
            BaseException.with_traceback(error, rest)  # its class may refuse an assignment
            raise

    return call


def _is_ours(code: CodeType) -> bool:
    """sitecustomize.py gives all of our code one file name."""
    return code.co_filename == _is_ours.__code__.co_filename or code.co_name == "_call_with_frames_removed"
