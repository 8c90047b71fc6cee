"""Inside a command of `run`: writes down the native loads and builds that fail, since the command may catch the error.

Nothing is written before the first failure. From then on successes are written too, as they may make it good.
"""

from __future__ import annotations

import _imp
import os
import sys
from importlib.machinery import ExtensionFileLoader

from .after_import import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType, TracebackType
    from typing import Any

_MOST_TEXT = 200_000  # a failed build's error holds the compiler's output


class _Attempt:
    """Tells how its block ends, and takes the block's frame out of a traceback. Before Python 3.11 that stays."""

    def __init__(self, tell: Callable[[dict[str, object]], None], **event: object) -> None:
        self._tell = tell
        self._event = event

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None or traceback is None:
            self._tell(self._event)
            return
        if isinstance(error, Exception):
            self._tell({**self._event, **_facts_of(error)})
        BaseException.with_traceback(error, traceback.tb_next)  # its class may refuse an assignment


class Witness:
    def __init__(self, events_file: str) -> None:
        self._events_file = events_file
        self._told: set[str] = set()

    def start(self) -> None:
        self._watch_imports(ExtensionFileLoader)
        after_import("ctypes", self._watch_ctypes)
        after_import("torch.utils.cpp_extension", lambda module: self._watch_builder(module, "_jit_compile"))
        after_import("loadstone._integrations.jit", lambda module: self._watch_builder(module, "run"))

    def _loading(self, kind: str, path: object, module: str | None = None, flags: int = 0) -> _Attempt:
        name = ""
        if isinstance(path, (str, bytes, os.PathLike)):
            name = os.fsdecode(path)
        if os.path.dirname(name):
            name = os.path.abspath(name)
        return _Attempt(self._tell, kind=kind, name=name, module=module, flags=flags)

    def _watch_imports(self, loader_class: Any) -> None:
        """The methods are replaced and not wrapped, since a module's warnings count the frames up to its importer."""
        call = sys.modules["_frozen_importlib"]._call_with_frames_removed

        def create_module(loader: Any, spec: Any) -> Any:
            with self._loading("import", spec.origin, spec.name):
                return call(_imp.create_dynamic, spec)

        def exec_module(loader: Any, module: Any) -> None:
            with self._loading("init", loader.path, loader.name):
                call(_imp.exec_dynamic, module)

        loader_class.create_module, loader_class.exec_module = create_module, exec_module

    def _watch_ctypes(self, ctypes: ModuleType) -> None:
        name = "_LoadLibrary" if hasattr(ctypes, "_LoadLibrary") else "_dlopen"
        original = getattr(ctypes, name)

        def load(path: object, *flags: int) -> Any:
            with self._loading("library", path, flags=next(iter(flags), 0)):
                return original(path, *flags)

        setattr(ctypes, name, load)

    def _watch_builder(self, module: ModuleType, function: str) -> None:
        """The function's first argument is the extension's name, or a request that has it."""
        import functools

        original = getattr(module, function, None)
        if original is None:
            return

        @functools.wraps(original)
        def build(*arguments: Any, **options: Any) -> Any:
            subject = next(iter(arguments), options.get("name"))
            with _Attempt(self._tell, kind="build", name=str(getattr(subject, "name", subject))):
                return original(*arguments, **options)

        setattr(module, function, build)

    def _tell(self, event: dict[str, object]) -> None:
        """Each once, as a command may try in a loop. The file is gone if this process has outlived the command."""
        if not self._told and "error" not in event:
            return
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
