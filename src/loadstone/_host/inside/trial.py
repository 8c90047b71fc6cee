"""Really loads a target, and writes down every native load on the way, one event to a line.

Usage: python trial.py JOB_FILE. Each line is flushed at once, so that a crash leaves its trail.
"""

from __future__ import annotations

import _imp
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_MOST_TEXT = 4000
_LONGEST_CHAIN = 8  # of exceptions


class Job:
    """What the parent wrote into the job's file."""

    def __init__(
        self,
        kind: str,
        name: str | None,
        path: str | None,
        flags: int | None,
        plan: list[tuple[str, str, str | None]],
        events_file: str,
        seconds: float,
        frameworks: list[str],
        rehearsal: dict[str, Any] | None,
    ) -> None:
        self.kind = kind
        self.name = name or ""
        self.path = path or ""
        self.flags = flags
        self.plan = plan
        self.events_file = events_file
        self.seconds = seconds
        self.frameworks = frameworks  # the import names to look out for
        self.rehearsal = rehearsal


def _sibling(name: str) -> dict[str, Any]:
    """Run a file beside this one, without a trace in sys.modules that the target could trip over."""
    path = os.path.join(_HERE, name + ".py")
    scope: dict[str, Any] = {"__name__": "loadstone_" + name, "__file__": path}
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), scope)
    return scope


def _described(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"[:_MOST_TEXT]
    except Exception:
        return type(error).__name__


class Watcher:
    def __init__(self, events_file: str) -> None:
        self._events_file = events_file
        self._pid = os.getpid()
        self._count = 0
        self._is_asking = False
        self._facts = _sibling("facts")
        self._load_errors: list[tuple[BaseException, str | None]] = []  # each with the module that it then lacked

    def tell(self, *event: object) -> None:
        if os.getpid() == self._pid:
            with open(self._events_file, "ab") as file:  # each time, as the target may close our descriptors
                file.write(ascii(event).encode("ascii") + b"\n")

    def _ask(self, fact: str) -> Any:
        """On Windows and macOS that loads libraries itself, which are not the target's."""
        self._is_asking = True
        try:
            return self._facts[fact]()
        finally:
            self._is_asking = False

    def watch(self) -> None:
        self._facts["act_as_dash_c"]()
        self._ask("added_directories")  # on Windows this imports ctypes, which cannot be done in the middle of a load
        if sys.platform == "darwin":
            self._ask("mapped_files")  # and on macOS this does
        create, execute = _imp.create_dynamic, _imp.exec_dynamic

        def create_dynamic(spec: Any, *rest: Any) -> Any:
            flags = self._facts["dlopen_flags"]()
            return self._watched("import", spec.origin, spec.name, flags, lambda: create(spec, *rest))

        def exec_dynamic(module: Any) -> Any:
            name, path = getattr(module, "__name__", ""), getattr(module, "__file__", "")
            result = self._watched("init", path, name, 0, lambda: execute(module))
            if name == "_ctypes":
                self._watch_ctypes()
            return result

        _imp.create_dynamic, _imp.exec_dynamic = create_dynamic, exec_dynamic
        if "_ctypes" in sys.builtin_module_names or "_ctypes" in sys.modules:
            __import__("_ctypes")
            self._watch_ctypes()
        sys.meta_path.append(self)

    def _watch_ctypes(self) -> None:
        module = sys.modules["_ctypes"]
        name = "LoadLibrary" if sys.platform == "win32" else "dlopen"
        original = getattr(module, name)

        def load(path: Any, flags: int = 0) -> Any:
            if not path:
                return original(path, flags)
            return self._watched("library", os.fsdecode(path), None, flags, lambda: original(path, flags))

        setattr(module, name, load)
        if hasattr(sys.modules.get("ctypes"), "_dlopen"):
            vars(sys.modules["ctypes"])["_dlopen"] = load

    def _watched(self, kind: str, path: str, module: str | None, flags: int, call: Callable[[], Any]) -> Any:
        if self._is_asking:
            return call()
        self._count += 1
        number = self._count
        if os.path.dirname(path):
            path = os.path.abspath(path)
        self.tell("begin", number, kind, path, module, flags, self._ask("added_directories"))
        try:
            result = call()
        except BaseException as error:
            self._load_errors.append((error, _missing_module(_chain_of(error))))
            self.tell("end", number, _described(error), self._ask("mapped_files"))
            raise
        self.tell("end", number, None, [])
        return result

    def missing_module(self, chain: list[BaseException]) -> str | None:
        """A load's error may be raised again once a fallback has failed too, and what that lacked is not its cause."""
        for error, module in self._load_errors:
            if error is chain[0]:
                return module
        return _missing_module(chain)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        """Last on sys.meta_path, so it hears of each module that nothing could find."""
        self.tell("absent", name, [str(folder) for folder in path or ()])

    def invalidate_caches(self) -> None:
        pass

    def finish(self, job: Job) -> None:
        package = sys.modules.get(job.name.partition(".")[0])
        package_path = [str(folder) for folder in getattr(package, "__path__", ())]
        frameworks = [name for name in job.frameworks if name in sys.modules]
        self.tell("done", self._ask("mapped_files"), frameworks, package_path, self._ask("added_directories"))


def _load_target(job: Job, watcher: Watcher) -> None:
    if job.rehearsal is not None:
        _sibling("rehearsal")["begin"](**job.rehearsal)
    if job.plan:
        _sibling("steps")["carry_out"](job.plan)
    watcher.tell("target")
    if job.kind == "library":
        _load_library(job.path, job.flags)
        return
    if job.flags is not None and sys.platform != "win32":
        sys.setdlopenflags(job.flags)
    if job.kind == "name":
        __import__(job.name)
    else:
        _import_extension(job.name, job.path)


def _load_library(path: str, flags: int | None) -> None:
    import ctypes

    if sys.platform == "win32":
        ctypes.CDLL(path, winmode=flags)
    else:
        ctypes.CDLL(path, flags or 0)


def _import_extension(name: str, path: str) -> None:
    import importlib.machinery
    import importlib.util

    spec = importlib.util.spec_from_loader(name, importlib.machinery.ExtensionFileLoader(name, path))
    assert spec is not None and spec.loader is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def _chain_of(error: BaseException) -> list[BaseException]:
    """The exception, then those behind it."""
    chain = [error]
    while len(chain) < _LONGEST_CHAIN:
        earlier = chain[-1].__cause__ or chain[-1].__context__
        if earlier is None:
            break
        chain.append(earlier)
    return chain


def _missing_module(chain: list[BaseException]) -> str | None:
    for error in chain:
        if isinstance(error, ModuleNotFoundError) and error.name:
            return error.name
    return None


def main() -> None:
    with open(sys.argv.pop(), encoding="ascii") as file:
        job = Job(**eval(file.read(), {"__builtins__": {}}))  # literals, from our parent; json would load a library
    sys.argv[0] = "-c"
    for name in ("LD_DEBUG", "LD_DEBUG_OUTPUT"):  # meant for this process, not for its children
        os.environ.pop(name, None)
    import faulthandler

    faulthandler.enable()
    faulthandler.dump_traceback_later(job.seconds)
    watcher = Watcher(job.events_file)
    watcher.watch()
    try:
        _load_target(job, watcher)
    except BaseException as error:
        chain = _chain_of(error)
        watcher.tell("raised", [_described(each) for each in chain], watcher.missing_module(chain))
    watcher.finish(job)
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream is not None and not stream.closed:
            stream.flush()
    os._exit(0)  # threads and exit handlers are no part of loading


if __name__ == "__main__":
    main()
