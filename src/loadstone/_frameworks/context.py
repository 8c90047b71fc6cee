"""What a package has imported by the time that it loads one of its native files, read from its source."""

from __future__ import annotations

import ast
import os
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from loadstone._frameworks.registry import KINDS, holding, installed
from loadstone._host.host import Host
from loadstone._system.files import is_within, names_in, read_bytes

SHIM_MARK = "Written by loadstone."
_MOST_SOURCES = 150
_LOADS_BY_HAND = re.compile(rb"CDLL\(|LoadLibrary\w*\(|setdlopenflags|add_dll_directory|load_library\(|dlopen\(")


class Context(NamedTuple):
    module: str | None = None  # the file's dotted name
    folder: str | None = None  # its top-level package
    frameworks: tuple[str, ...] = ()


def context_of(host: Host, path: str) -> Context:
    """Empty for a file that is in no installed package, and has none of our shims to import its framework."""
    stem = os.path.join(os.path.dirname(path), os.path.basename(path).partition(".")[0])
    shim = re.match(rf'"""{SHIM_MARK} It imports (\w+)'.encode(), read_bytes(os.path.join(stem, "__init__.py"), 200))
    if shim and shim[1].decode() in KINDS and installed(host, shim[1].decode()):
        return Context(frameworks=(shim[1].decode(),))
    framework = holding(host, path)
    root = os.path.dirname(framework.folder) if framework else host.import_root(path)
    if root is None:
        return Context()
    *folders, file = os.path.relpath(path, root).split(os.sep)
    parts = [*folders, file.partition(".")[0]]
    top = os.path.join(root, parts[0])
    # The working directory is on sys.path too, and a folder in it is no installed package.
    is_installed = root in host.site_folders or (root not in _by_chance(host) and os.path.isfile(f"{top}/__init__.py"))
    if not folders or not (is_installed or framework or host.packages.owner(path)):
        return Context()
    frameworks = (framework.name,) if framework else _Reader(host, root, parts).frameworks(path)
    return Context(".".join(parts), top, tuple(name for name in frameworks if installed(host, name)))


def imports_first(host: Host, package: str, module: str) -> bool:
    """Whether the package in that folder sees to the framework itself: it imports it, or loads files by their paths."""
    parts = [os.path.basename(package), *module.split(".")[1:]]
    return bool(_Reader(host, os.path.dirname(package), parts).before()) or loads_by_hand(package)


def _by_chance(host: Host) -> set[str]:
    chosen = {os.path.realpath(entry) for entry in host.python.path if entry}
    return set(host.import_folders) - chosen


def loads_by_hand(folder: str) -> bool:
    """Whether a package's own Python code calls the loader, which can change what its files find."""
    sources = (
        os.path.join(place, name) for place, _, names in os.walk(folder) for name in names if name.endswith(".py")
    )
    return any(_LOADS_BY_HAND.search(read_bytes(path)) for path, _ in zip(sources, range(2000), strict=False))


class _Reader:
    """Follows a package's imports in the order that they run, up to the import of the native module."""

    def __init__(self, host: Host, root: str, parts: list[str]) -> None:
        self._host = host
        self._root = root
        self._parts = parts
        self._read: set[str] = set()

    def before(self) -> list[str] | None:
        """The frameworks that the package imports first; None if it reaches neither one nor the module."""
        for name in self._reached(".".join(self._parts[:-1])):
            if name == ".".join(self._parts):
                return []
            if name.partition(".")[0] != self._parts[0] and (brought := self._brought_by(name.partition(".")[0])):
                return brought
        return None

    def frameworks(self, path: str) -> tuple[str, ...]:
        found = self.before()
        if found is not None:
            return tuple(found)
        found = []
        # No plain import reaches it: the code beside it loads it, or the user does.
        for name in self._beside(path):
            found += self._brought_by(name.partition(".")[0])
        owner = self._host.packages.owner(path)
        found += [name for name in KINDS if owner is not None and owner.requires(name)]
        return tuple(dict.fromkeys(found))

    def _brought_by(self, top: str) -> list[str]:
        if top in KINDS:
            return [top]
        package = self._host.packages.named(top) if top != self._parts[0] else None
        return [name for name in KINDS if package is not None and package.requires(name)]

    def _beside(self, path: str) -> Iterator[str]:
        folder, stem = os.path.dirname(path), os.fsencode(self._parts[-1].removeprefix("lib"))
        while is_within(folder, os.path.join(self._root, self._parts[0])):
            package = os.path.relpath(folder, self._root).replace(os.sep, ".")
            for name in names_in(folder):
                if name.endswith(".py") and stem in read_bytes(os.path.join(folder, name)):
                    yield from self._reached(f"{package}.{name[:-3]}")
            folder = os.path.dirname(folder)

    def _reached(self, module: str) -> Iterator[str]:
        parts = module.split(".")
        for length in range(1, len(parts) + 1):
            name = ".".join(parts[:length])
            yield name
            if parts[0] != self._parts[0] or name in self._read or len(self._read) >= _MOST_SOURCES:
                continue
            self._read.add(name)
            stem = os.path.join(self._root, *parts[:length])
            is_package = os.path.isdir(stem)
            source = read_bytes(os.path.join(stem, "__init__.py") if is_package else stem + ".py", 1 << 20)
            for imported in _imports(source, parts[: length if is_package else length - 1]):
                yield from self._reached(imported)


def _imports(source: bytes, package: list[str]) -> Iterator[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            pending: list[ast.AST] = list(reversed(ast.parse(source).body))
    except (SyntaxError, ValueError, RecursionError):
        return
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            yield from (".".join([*base, *filter(None, [node.module]), alias.name]) for alias in node.names)
        elif isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test):
            pending += reversed(node.orelse)
        elif isinstance(node, ast.If | ast.Try | ast.With | ast.For | ast.ExceptHandler):
            pending += reversed(list(ast.iter_child_nodes(node)))
