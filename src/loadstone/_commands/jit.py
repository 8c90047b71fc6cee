"""Building an extension and loading it into this process."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import re
import sys
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from loadstone._builder import toolchain
from loadstone._builder.describe import describe
from loadstone._builder.engine import Builder, Built
from loadstone._builder.failure import refusal, reported
from loadstone._builder.request import Request
from loadstone._diagnosis.case import Remedy
from loadstone._host.host import Host
from loadstone._host.interpreter import this_process
from loadstone._system.files import place_copy, read_bytes


class _Loaded(NamedTuple):
    name: str
    value: Any
    namespaces: frozenset[str]


_loaded: dict[str, _Loaded] = {}  # by path
_lock = threading.RLock()


def callers_folder(depth: int) -> str | None:
    """The folder of the file that called the public function, `depth` frames above this one's caller."""
    file = sys._getframe(depth + 1).f_globals.get("__file__")
    return os.path.dirname(os.path.abspath(file)) if isinstance(file, str) else None


def build_and_load(request: Request, build_directory: str | None, verbose: bool) -> Any:
    """A module; for a library of torch's or a program, its path; for one of TensorFlow's, its wrappers."""
    with contextlib.suppress(ModuleNotFoundError):  # the toolchain reports that
        importlib.import_module(request.framework)
    host = Host(this_process(), live=True)

    def check(path: str) -> None:
        from loadstone._builder.verify import verify

        module = request.stem if request.kind == "module" else None
        verify(host, path, request.framework, module=module, search=request.library_folders, ahead=False)

    with reported(host, request.name):
        tools = toolchain.choose(host, request)
        root = os.path.join(build_directory, ".loadstone") if build_directory else None
        built = Builder(tools, describe(tools, request), check, verbose).run(root)
        shown = built.path
        if build_directory:  # where torch would have left it; a hard link, so that to load both loads one
            shown = os.path.join(build_directory, os.path.basename(built.path))
            place_copy(built.path, shown, link=True)
        if request.kind == "program":
            return shown
        with _lock:
            if built.path not in _loaded:
                _loaded[built.path] = _load(request, built)
            return shown if _loaded[built.path].value is None else _loaded[built.path].value


def _load(request: Request, built: Built) -> _Loaded:
    earlier = [each for each in _loaded.values() if each.name == request.name]
    namespaces = _refuse_second_registration(request, built, earlier)
    framework = sys.modules[request.framework]
    if request.framework == "tensorflow":
        return _Loaded(
            request.name, _helped(request, built.path, None, lambda: framework.load_op_library(built.path)), namespaces
        )
    if request.kind == "library":
        _helped(request, built.path, None, lambda: framework.ops.load_library(built.path))
        return _Loaded(request.name, None, namespaces)
    # pybind11 hands back the module that it first made under a name, whichever file now asks.
    name = f"_v{len(earlier)}.{request.stem}" if earlier else request.stem
    spec = importlib.util.spec_from_file_location(name, built.path)
    assert spec is not None and spec.loader is not None
    module = _helped(request, built.path, name, lambda: importlib.util.module_from_spec(spec))
    try:
        spec.loader.exec_module(module)
    except ImportError as error:
        if earlier and "already registered" in str(error):
            raise _restart(
                request, "a class that pybind11 has bound already; py::module_local() avoids this"
            ) from error
        raise
    return _Loaded(request.name, module, namespaces)


def _helped(request: Request, path: str, module: str | None, load: Callable[[], Any]) -> Any:
    """On Windows the user's own libraries need a plan. And what loaded when it was built may not load now."""
    try:
        return load()
    except (OSError, ImportError):
        from loadstone._commands.loading import load_with_plan
        from loadstone._commands.setting import import_flags

        return load_with_plan(path, module, import_flags(), request.library_folders, load)


def _refuse_second_registration(request: Request, built: Built, earlier: list[_Loaded]) -> frozenset[str]:
    """torch ends the process when a library's start-up code defines an operator again, so this is asked first.

    The registering macros name their static objects after the namespace. Returns those that this build defines in.
    """
    if request.framework == "tensorflow":
        if earlier:
            raise _restart(request, "ops that TensorFlow has registered already")
        return frozenset()
    pattern = re.compile(rb"(\d*)((?:STABLE_)?TORCH_LIBRARY_(FRAGMENT_)?static_init_)(\w+)")
    found = [match for path in built.objects for match in pattern.finditer(read_bytes(path, 1 << 31))]
    whole = {_named(m) for m in found if not m[3]}
    parts = {_named(m).rpartition("_")[0] for m in found if m[3]}
    taken = (whole | parts) & {name for each in earlier for name in each.namespaces}
    taken |= {name for name in whole if _is_defined(name)}
    if taken:
        raise _restart(request, f"operators in the namespace {min(taken)}, which torch has registered already")
    return frozenset(whole | parts)


def _named(match: re.Match[bytes]) -> str:
    """gcc puts a name's length before it, and MSVC an @ after it."""
    return match[4][: int(match[1]) - len(match[2]) if match[1] else None].decode()


def _is_defined(namespace: str) -> bool:
    """Whether a TORCH_LIBRARY has claimed it: torch says so by refusing a second, which from Python is an exception."""
    try:
        sys.modules["torch"]._C._dispatch_library("DEF", namespace, "", "loadstone", 0)
    except RuntimeError:
        return True
    return False


def _restart(request: Request, what: str) -> Exception:
    return refusal(
        "operator-already-registered",
        request.name,
        f"{request.name} has changed, and this process cannot load it a second time",
        [f"it defines {what}"],
        Remedy("restart the process; the new build is in the cache"),
    )
