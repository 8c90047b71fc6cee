"""The installed packages, from their metadata on disk: who owns a file, and who requires what."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from loadstone._host.finder import is_native_name
from loadstone._system.files import is_within, names_in, read_text

if TYPE_CHECKING:
    from packaging.requirements import Requirement


def normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Package:
    def __init__(self, folder: str) -> None:
        self.folder = folder  # the .dist-info or .egg-info
        self.site = os.path.dirname(folder)
        name, _, self._version = os.path.splitext(os.path.basename(folder))[0].partition("-")
        self.name = normalised(name)

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()

    def _read(self, name: str) -> str:
        return read_text(os.path.join(self.folder, name))

    @cached_property
    def _headers(self) -> str:
        return (self._read("METADATA") or self._read("PKG-INFO")).partition("\n\n")[0]

    @cached_property
    def version(self) -> str:
        match = re.search(r"(?m)^Version: *(\S+)", self._headers)
        return match[1] if match else self._version.partition("-")[0]

    @cached_property
    def installer(self) -> str:
        return self._read("INSTALLER").strip().lower()

    @cached_property
    def is_local(self) -> bool:
        """Installed from a folder, a file or a repository, so that its name on an index may be a stranger's."""
        return self.folder.endswith(".egg-info") or bool(self._read("direct_url.json"))

    @cached_property
    def record(self) -> str:
        return "\n" + self._read("RECORD")

    def lists(self, path: str) -> bool:
        relative = os.path.relpath(path, self.site).replace(os.sep, "/")
        return f"\n{relative}," in self.record or f'\n"{relative}",' in self.record

    def files(self) -> list[str]:
        rows = (line.rsplit(",", 2)[0].strip('"') for line in self.record.splitlines() if line)
        return [os.path.normpath(os.path.join(self.site, row)) for row in rows]

    @cached_property
    def native_files(self) -> dict[str, tuple[str, str]]:
        """Each library's hash and size, where the record gives them."""
        rows = (line.rsplit(",", 2) for line in self.record.splitlines() if ".py," not in line and ".h," not in line)
        return {
            os.path.normpath(os.path.join(self.site, name)): (row[1], row[2])
            for row in rows
            if len(row) == 3 and is_native_name(name := row[0].strip('"'))
        }

    @cached_property
    def requirements(self) -> list[Requirement]:
        """Those that no extra is needed for."""
        from packaging.requirements import InvalidRequirement, Requirement

        found = []
        for line in re.findall(r"(?m)^Requires-Dist: *(.+)", self._headers):
            try:
                found += [] if re.search(r"\bextra *==", line) else [Requirement(line)]
            except InvalidRequirement:
                continue
        return found

    def requires(self, name: str) -> bool:
        return name in self._required

    @cached_property
    def _required(self) -> set[str]:
        lines = re.findall(r"(?m)^Requires-Dist: *([\w.-]+)(.*)", self._headers)
        return {normalised(other) for other, rest in lines if "extra" not in rest}

    def requirement_on(self, name: str) -> Requirement | None:
        return next((each for each in self.requirements if normalised(each.name) == name), None)


class Packages:
    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = folders
        self._owners: dict[str, list[Package]] = {}

    @cached_property
    def all(self) -> list[Package]:
        return [
            Package(os.path.join(folder, name))
            for folder in self._folders
            for name in names_in(folder)
            if name.endswith((".dist-info", ".egg-info"))
        ]

    def named(self, name: str) -> Package | None:
        return self._by_name.get(normalised(name))

    @cached_property
    def _by_name(self) -> dict[str, Package]:
        return {package.name: package for package in reversed(self.all)}

    def index_native_files(self) -> dict[str, list[Package]]:
        """Who lists each library. It reads every record once, so that asking about them all takes linear time."""
        index: dict[str, list[Package]] = {}
        for package in self.all:
            for path in package.native_files:
                index.setdefault(path, []).append(package)
        self._owners |= index
        return index

    def owners(self, path: str) -> list[Package]:
        """More than one means that they have overwritten each other's file."""
        if path not in self._owners:
            self._owners[path] = [p for p in self.all if is_within(path, p.site) and p.lists(path)]
        return self._owners[path]

    def owner(self, path: str) -> Package | None:
        if len(self._owners.get(path, ())) == 1:
            return self._owners[path][0]
        for package in self.all:  # most packages are named as their folder, which saves reading every record
            if is_within(path, os.path.join(package.site, package.name.replace("-", "_"))) and package.lists(path):
                return package
        return next(iter(self.owners(path)), None)
