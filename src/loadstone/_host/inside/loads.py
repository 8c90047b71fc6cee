"""Puts a watcher around the native loads that Python makes: of extension modules, and by ctypes."""

from __future__ import annotations

import _imp
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    # It gets the kind of load, the path, the module's name, the flags, and the load itself, which it must call.
    Around = Callable[[str, str, "str | None", int, Callable[[], Any]], Any]


def watch(around: Around, import_flags: Callable[[], int], wrap: Callable[[Any], Any] = lambda same: same) -> None:
    """`wrap` decorates each function that takes the place of one of Python's."""
    create, execute = _imp.create_dynamic, _imp.exec_dynamic
    # A module's warnings are put down to the innermost frame, and filters know that as importlib's.
    call = sys.modules["_frozen_importlib"]._call_with_frames_removed

    def create_dynamic(spec: Any, *rest: Any) -> Any:
        return around("import", spec.origin, spec.name, import_flags(), lambda: call(create, spec, *rest))

    def exec_dynamic(module: Any) -> Any:
        name, path = getattr(module, "__name__", ""), getattr(module, "__file__", "")
        result = around("init", path, name, 0, lambda: call(execute, module))
        if name == "_ctypes":
            _watch_ctypes(around, wrap)
        return result

    _imp.create_dynamic, _imp.exec_dynamic = wrap(create_dynamic), wrap(exec_dynamic)
    if "_ctypes" in sys.builtin_module_names or "_ctypes" in sys.modules:
        __import__("_ctypes")
        _watch_ctypes(around, wrap)


def _watch_ctypes(around: Around, wrap: Callable[[Any], Any]) -> None:
    module = sys.modules["_ctypes"]
    name = "LoadLibrary" if sys.platform == "win32" else "dlopen"
    original = getattr(module, name)

    def load(path: Any, *flags: int) -> Any:
        if not path:
            return original(path, *flags)
        return around("library", os.fsdecode(path), None, sum(flags), lambda: original(path, *flags))

    setattr(module, name, wrap(load))
    if hasattr(sys.modules.get("ctypes"), "_dlopen"):
        vars(sys.modules["ctypes"])["_dlopen"] = getattr(module, name)
