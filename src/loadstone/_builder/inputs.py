"""What an object was compiled from, and whether all of that is still as it was. Content decides, never a date."""

from __future__ import annotations

import hashlib
import json
import os
import re
import time
from collections.abc import Iterable, Sequence
from typing import TypedDict

from loadstone._system.files import open_regular

_SETTLED_NANOSECONDS = 3 * 10**9  # some file systems keep times in whole seconds


class Record(TypedDict):
    files: list[list[str]]  # path, state, digest; while the state is the same, the file need not be read
    absent: list[str]  # were one of these to appear, it could be included in another's place


def _state(status: os.stat_result) -> str:
    # On Windows st_ctime is the time of creation.
    return f"{status.st_size}-{status.st_mtime_ns}-{max(status.st_ctime_ns, status.st_mtime_ns * (os.name == 'nt'))}"


class Inputs:
    """One look at the files: each is read at most once."""

    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self._states: dict[str, str] = {}

    def state(self, path: str) -> str:
        if path not in self._states:
            try:
                self._states[path] = _state(os.stat(path))
            except OSError:
                self._states[path] = "absent"
        return self._states[path]

    def digest(self, path: str) -> str:
        if path not in self.digests:
            hasher = hashlib.sha256()
            try:
                with open(open_regular(path), "rb") as file:
                    while chunk := file.read(1 << 20):
                        hasher.update(chunk)
            except OSError:
                hasher.update(os.urandom(8))
            self.digests[path] = hasher.hexdigest()[:20]
        return self.digests[path]

    def still_hold(self, record: Record) -> bool:
        same = all(self.state(path) == state or self.digest(path) == digest for path, state, digest in record["files"])
        return same and all(self.state(path) == "absent" for path in record["absent"])

    def changed_since(self, moment: int, before: Inputs, paths: Iterable[str]) -> bool:
        """Whether a file may have been edited while the compiler read it."""
        touched = [p for p in paths if self.state(p) == "absent" or int(self.state(p).rpartition("-")[2]) >= moment]
        return any(before.digests.get(path) != self.digest(path) for path in touched)

    def record(self, paths: Sequence[str], include_folders: Sequence[str], own_folders: Sequence[str]) -> Record:
        def settled(path: str) -> str:
            state = self.state(path)
            return (
                state
                if state != "absent" and time.time_ns() - int(state.rpartition("-")[2]) > _SETTLED_NANOSECONDS
                else ""
            )

        files = [[path, settled(path), self.digest(path)] for path in paths]
        names = {
            path[len(folder) + 1 :] for folder in include_folders for path in paths if path.startswith(folder + os.sep)
        }
        own = [os.path.dirname(paths[0]), *own_folders]
        own += [os.path.dirname(path) for path in paths if path.startswith(tuple(folder + os.sep for folder in own))]
        tops = {name.partition(os.sep)[0] for name in names}
        absent = []
        for folder in dict.fromkeys(own):
            present = {top for top in tops if os.path.exists(os.path.join(folder, top))}
            absent += [os.path.join(folder, top) for top in sorted(tops - present)]
            inner = (os.path.join(folder, name) for name in sorted(names) if name.partition(os.sep)[0] in present)
            absent += [path for path in inner if not os.path.exists(path)]
        return {"files": files, "absent": absent}


def dependencies(makefile: str) -> list[str]:
    """The files that a compiler's -MD output lists, or cl's /sourceDependencies."""
    if makefile.lstrip().startswith("{"):
        return list(json.loads(makefile)["Data"]["Includes"])
    rule = re.split(r"(?<!\\)\n", makefile, maxsplit=1)[0].replace("\\\n", " ")
    words = re.findall(r"(?:\\[ #]|\S)+", re.split(r":\s", rule, maxsplit=1)[-1])
    return [re.sub(r"\\([ #:])", r"\1", word).replace("$$", "$") for word in words]
