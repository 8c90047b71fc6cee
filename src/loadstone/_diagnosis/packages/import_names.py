"""The names by which an installed distribution is imported, from its record."""

from __future__ import annotations

import os

from loadstone._diagnosis.check.inventory import is_module
from loadstone._host.host import Host
from loadstone._host.packages import Package, normalised
from loadstone._system.files import is_within, read_text

_MOST_IMPORTS = 3
_NOT_FOR_IMPORT = {"test", "tests", "testing", "doc", "docs", "example", "examples", "benchmarks", "scripts", "setup"}


def import_names(host: Host, package: Package) -> list[str]:
    """The few top-level packages or modules that stand for it. A namespace stands for the packages in it."""
    names = _top_level_names(host, package)
    alike = [name for name in names if normalised(name) == package.name]
    with_native_code = [name for name in names if _holds_native_files(package, name)]
    public = [name for name in names if not name.startswith("_")]
    return (alike or [name for name in with_native_code if name in public] or public or names)[:_MOST_IMPORTS]


def _top_level_names(host: Host, package: Package) -> list[str]:
    sources = [path for path in package.files() if path.endswith(".py")]
    modules = [_dotted_parts(package, path) for path in [*sources, *extension_modules(host, package)]]
    packages = {parts[:-1] for parts in modules if parts[-1:] == ("__init__",)}
    names = set()
    for parts in modules:
        prefixes = (parts[:length] for length in range(1, len(parts)))
        top = next((prefix for prefix in prefixes if prefix in packages), parts)
        if top and _NOT_FOR_IMPORT.isdisjoint(top) and not _is_an_installers_hook(top[0]):
            names.add(".".join(top))
    if not names:  # an editable or a legacy install lists no modules
        names.update(read_text(os.path.join(package.folder, "top_level.txt")).split())
    return sorted(names, key=lambda name: (name.count("."), name))


def _is_an_installers_hook(name: str) -> bool:
    """Such as meson-python's _NAME_editable_loader."""
    return name.startswith("__") or (name.startswith("_") and "editable" in name)


def _dotted_parts(package: Package, path: str) -> tuple[str, ...]:
    """Empty for a file that no import reaches."""
    if not is_within(path, package.site):
        return ()
    *folders, file = os.path.relpath(path, package.site).split(os.sep)
    parts = (*folders, file.partition(".")[0])
    if not all(part.isidentifier() for part in parts):
        return ()
    return parts


def _holds_native_files(package: Package, name: str) -> bool:
    folder = os.path.join(package.site, *name.split("."))
    return any(is_within(path, folder) or path.startswith(folder + ".") for path in package.native_files)


def extension_modules(host: Host, package: Package) -> list[str]:
    """The files that this interpreter would import."""
    suffixes = host.python.suffixes
    named = [path for path in package.native_files if "." + os.path.basename(path).partition(".")[2] in suffixes]
    return [path for path in named if is_module(host, path)]


def extension_names(host: Host, package: Package) -> list[str]:
    """A few of its extension modules, those nearest to the top first."""
    modules = [_dotted_parts(package, path) for path in extension_modules(host, package)]
    importable = [parts for parts in modules if parts and _NOT_FOR_IMPORT.isdisjoint(parts)]
    importable.sort(key=lambda parts: (len(parts), len(parts[-1])))
    return [".".join(parts).removesuffix(".__init__") for parts in importable[:_MOST_IMPORTS]]
