"""The package that a native file belongs to, and what that has imported by the time that it loads the file."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from loadstone._diagnosis.packages.import_order import ImportOrder
from loadstone._frameworks.registry import FRAMEWORKS, all_installed, framework_holding, installed
from loadstone._host.host import Host
from loadstone._system.files import read_bytes

SHIM_MARK = "Written by loadstone."
_SHIM_HEAD_BYTES = 200
_MOST_SOURCES = 2000
_CALLS_THE_LOADER = re.compile(rb"CDLL\(|LoadLibrary\w*\(|setdlopenflags|add_dll_directory|load_library\(|dlopen\(")


class PackageContext(NamedTuple):
    module: str | None = None  # the file's dotted name
    folder: str | None = None  # its top-level package
    frameworks: tuple[str, ...] = ()  # those that are imported before the file is loaded


@lru_cache(maxsize=1)
def _known_contexts(host: Host) -> dict[str, PackageContext]:
    return {}


def package_context(host: Host, path: str) -> PackageContext:
    """Empty for a file that is in no installed package, and has none of our shims to import its framework."""
    known = _known_contexts(host)
    if path not in known:
        known[path] = _context_of(host, path)
    return known[path]


def _context_of(host: Host, path: str) -> PackageContext:
    if shimmed := _framework_of_shim(host, path):
        return PackageContext(frameworks=(shimmed,))
    if framework := framework_holding(host, path):
        return _context_in_framework(path, framework.name, os.path.dirname(framework.folder))
    root = host.import_root(path)
    if root is None:
        return PackageContext()
    parts = _module_parts(path, root)
    folder = os.path.join(root, parts[0])
    if len(parts) == 1 or not (_is_installed(host, root, folder) or host.packages.owner(path)):
        return PackageContext()
    frameworks: tuple[str, ...] = ()
    if any(all_installed(host)):
        imported = ImportOrder(host, root, parts).frameworks_before_loading(path)
        frameworks = tuple(name for name in imported if installed(host, name))
    return PackageContext(_import_name(parts), folder, frameworks)


def _framework_of_shim(host: Host, path: str) -> str | None:
    """Our builds put a package of the module's own name beside it, which imports the framework first."""
    stem = os.path.basename(path).partition(".")[0]
    head = read_bytes(os.path.join(os.path.dirname(path), stem, "__init__.py"), _SHIM_HEAD_BYTES)
    match = re.match(rf'"""{SHIM_MARK} It imports (\w+)'.encode(), head)
    if match is None:
        return None
    name = match[1].decode()
    if name in FRAMEWORKS and installed(host, name):
        return name
    return None


def _context_in_framework(path: str, name: str, root: str) -> PackageContext:
    parts = _module_parts(path, root)
    if len(parts) == 1:
        return PackageContext()
    return PackageContext(_import_name(parts), os.path.join(root, parts[0]), (name,))


def _import_name(parts: list[str]) -> str:
    return ".".join(parts).removesuffix(".__init__")


def _module_parts(path: str, root: str) -> list[str]:
    """Such as ["pkg", "sub", "_C"] for ROOT/pkg/sub/_C.abi3.so."""
    *folders, file = os.path.relpath(path, root).split(os.sep)
    return [*folders, file.partition(".")[0]]


def _is_installed(host: Host, root: str, folder: str) -> bool:
    if root in host.site_folders:
        return True
    # The working directory is on sys.path too, and a folder in it is no installed package.
    is_chosen = root in {os.path.realpath(entry) for entry in host.python.path if entry}
    return is_chosen and os.path.isfile(os.path.join(folder, "__init__.py"))


def imports_first(host: Host, package: str, module: str) -> bool:
    """Whether the package in that folder sees to the framework itself: it imports it, or loads files by their paths."""
    parts = [os.path.basename(package), *module.split(".")[1:]]
    if ImportOrder(host, os.path.dirname(package), parts).frameworks_before_import():
        return True
    return loads_by_hand(package)


def loads_by_hand(folder: str) -> bool:
    """Whether a package's own Python code calls the loader, which can change what its files find."""
    sources = (
        os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names if name.endswith(".py")
    )
    return any(_CALLS_THE_LOADER.search(read_bytes(path)) for path in islice(sources, _MOST_SOURCES))
