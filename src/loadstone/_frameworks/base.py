"""What loadstone must know of a framework, read from its files without importing it."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar

from loadstone._host.host import Host
from loadstone._host.packages import Package
from loadstone._loaders.trace import Process, Trace
from loadstone._system.files import is_within, names_in


class Framework(ABC):
    name: ClassVar[str]
    library_names: ClassVar[re.Pattern[str]]
    namespaces: ClassVar[tuple[str, ...]]
    c_prefixes: ClassVar[tuple[str, ...]]
    library_folders: ClassVar[tuple[str, ...]]

    def __init__(self, host: Host, folder: str) -> None:
        self.host = host
        self.folder = folder

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()

    @cached_property
    def package(self) -> Package | None:
        return self.host.packages.owner(os.path.join(self.folder, "__init__.py"))

    @property
    def version(self) -> str:
        return self.package.version if self.package else ""

    @classmethod
    def owns_library(cls, name: str) -> bool:
        return cls.library_names.match(os.path.basename(name)) is not None

    @classmethod
    def owns_entity(cls, qualified_name: str) -> bool:
        if "::" in qualified_name:
            return qualified_name.partition("::")[0] in cls.namespaces
        return qualified_name.startswith(cls.c_prefixes)

    def holds(self, path: str) -> bool:
        return is_within(path, self.folder)

    def libraries(self) -> list[str]:
        folders = [os.path.join(self.folder, name).rstrip(os.sep) for name in self.library_folders]
        return [
            os.path.join(folder, name) for folder in folders for name in names_in(folder) if self.owns_library(name)
        ]

    def extension(self, stem: str) -> str | None:
        paths = (os.path.join(self.folder, os.path.normpath(stem) + suffix) for suffix in self.host.python.suffixes)
        return next(filter(os.path.exists, paths), None)

    @abstractmethod
    def load_into(self, process: Process) -> tuple[Process, list[Trace]]:
        """What importing it does. Loads that it tries and can do without leave no trace."""
