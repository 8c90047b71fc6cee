"""Which of the native loads of a real import failed, and how much each failure matters."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile

from loadstone._binaries.library_names import binds_an_add_on, cuda_family, is_add_on, parse_name
from loadstone._diagnosis.diagnosis import Diagnosis
from loadstone._diagnosis.rules import observed
from loadstone._host.finder import Finder, Root
from loadstone._host.host import Host
from loadstone._host.trials import Load, Observation
from loadstone._report.cause import Cause
from loadstone._system.files import is_within

_PACKAGE_DEPTH = 4
_SYSTEM_FOLDERS = ("/usr/lib", "/lib")
# A part is meant to be left out where there is no GPU for it, where it is not there, or where it declines to start.
_MEANT_TO_BE_LEFT_OUT = (Cause.GPU_DRIVER_NOT_VISIBLE, Cause.FILE_NOT_FOUND, Cause.INIT_FAILED)
_ABSENT = (Cause.DEPENDENCY_NOT_INSTALLED, Cause.CUDA_LIBRARY_MAJOR_MISMATCH)
_FOR_OTHER_HARDWARE = (Cause.DEPENDENCY_NOT_INSTALLED, Cause.DEPENDENCY_VERSION_MISMATCH, Cause.GPU_DRIVER_NOT_VISIBLE)


class RealImport:
    """What was seen when a child process imported `name`."""

    def __init__(self, host: Host, name: str, seen: Observation) -> None:
        self.host = host
        self.name = name
        self.seen = seen

    def failures(self) -> list[Load]:
        """The loads that failed and were not made good later, each once."""
        failed = [
            load
            for load in self.seen.loads
            if load.error and not self.host.platform.is_probe(load.flags) and not self._was_made_good(load)
        ]
        # An error passes through each load that is under way, and the last to have begun is its source.
        sources = {_error_identity(load): load for load in failed}
        by_path = {load.path: load for load in sources.values()}
        return list(by_path.values())

    def _was_made_good(self, load: Load) -> bool:
        if load.module or self.is_fatal(load):
            return load.path in self._started_modules
        if self._was_found_by_another_name(load):
            return True
        name = os.path.basename(load.path)
        if not os.path.isabs(load.path):
            return any(os.path.basename(path) == name for path in self._loaded_files)
        # A package may ship one library in several variants, such as one for each FFmpeg, and try each in turn.
        variants = [path for path in self._loaded_files if unnumbered(path) == unnumbered(load.path)]
        for folder in self._package_folders:
            if is_within(load.path, folder) and any(is_within(path, folder) for path in variants):
                return True
        return load.path in self._loaded_files or os.path.realpath(load.path) in self._loaded_files

    def _was_found_by_another_name(self, load: Load) -> bool:
        """As where libmpi.so is tried, and then libmpi.so.12."""
        later = self.seen.loads[self.seen.loads.index(load) + 1 :]
        name, stem = os.path.basename(load.path), parse_name(load.path).stem
        if parse_name(load.path).major:  # another release that is opened further on may be another package's
            later = list(takewhile(lambda other: parse_name(other.path).stem == stem, later))
        opened = [other.path for other in later if other.module is None and other.finished and not other.error]
        return any(parse_name(path).stem == stem and os.path.basename(path) != name for path in opened)

    @cached_property
    def _successes(self) -> list[Load]:
        return [load for load in self.seen.loads if load.finished and not load.error]

    @cached_property
    def _started_modules(self) -> set[str]:
        return {load.path for load in self._successes if load.kind == "init"}

    @cached_property
    def _loaded_files(self) -> set[str]:
        return {*self.seen.mapped, *(load.path for load in self._successes if load.kind != "init")}

    @cached_property
    def _package_folders(self) -> list[str]:
        if self.seen.package_path:
            return [os.path.realpath(folder) for folder in self.seen.package_path]
        if folder := self.host.package_folder(self.name.partition(".")[0]):
            return [os.path.realpath(folder)]
        return []

    def is_own(self, load: Load) -> bool:
        """Whether the file belongs with the target, and is not another installed package's or the system's."""
        folders = self._package_folders
        if not os.path.isabs(load.path):
            finder = Finder(Root(folder, _PACKAGE_DEPTH, trusted=False) for folder in folders)
            return bool(finder.named(load.path))
        if any(is_within(load.path, folder) for folder in folders):
            return True
        owner = self.host.packages.owner(load.path)
        if owner is not None:
            return any(owner.lists(os.path.join(folder, "__init__.py")) for folder in folders)
        python = self.host.python
        if load.path.startswith((python.stdlib, os.path.join(python.base_prefix, "DLLs"), *_SYSTEM_FOLDERS)):
            return False
        return os.path.exists(load.path)

    def is_fatal(self, load: Load) -> bool:
        """Whether its error is what ended the import."""
        if load.error in self.seen.raised:
            return True
        # C code words its own error, which can only be told by the file's name.
        return load.kind == "native" and any(os.path.basename(load.path) in error for error in self.seen.raised)

    @property
    def may_have_ended_by_a_hidden_failure(self) -> bool:
        return bool(self.seen.raised) and observed.may_follow_from_a_failed_load(self.seen.raised[0])

    def matters(self, load: Load) -> bool:
        """Packages probe for optional libraries all the time. A file that is there and does not load is no probe."""
        if self.is_fatal(load):
            return not self._only_lacks_a_python_module(load)
        if os.path.isabs(load.path) and os.path.isfile(load.path):
            return True
        return self.is_own(load)

    def _only_lacks_a_python_module(self, load: Load) -> bool:
        """Whether it started, and imports something that is not installed."""
        if load.module is None or not self.seen.missing_module:
            return False
        return "No module named" in (load.error or "")

    def variants_among(self, failures: Sequence[Load]) -> list[list[Load]]:
        """The failures in groups, of each of which any one would have served."""
        groups: dict[tuple[str, str] | str, list[Load]] = {}
        for load in failures:
            key: tuple[str, str] | str = load.path
            if load.module is None and os.path.isabs(load.path):
                key = os.path.dirname(load.path), unnumbered(load.path)
            groups.setdefault(key, []).append(load)
        return list(groups.values())

    def is_optional(self, load: Load, diagnoses: Sequence[Diagnosis]) -> bool:
        """Whether it lacks only libraries that few want, in an import that has gone on without it."""
        if not self.seen.succeeded or not diagnoses:
            return False
        if binds_an_add_on(load.path) and all(each.cause in _ABSENT and is_add_on(each.subject) for each in diagnoses):
            return True
        if not self._is_a_dependencys_plug_in(load):
            return False
        return all(each.cause in _FOR_OTHER_HARDWARE and not cuda_family(each.subject) for each in diagnoses)

    def _is_a_dependencys_plug_in(self, load: Load) -> bool:
        """A library such as UCX tries a plug-in for each kind of hardware, and takes those that load."""
        if load.kind != "native" or any(is_within(load.path, folder) for folder in self._package_folders):
            return False
        folder = os.path.dirname(load.path)
        if any(other.kind == "native" and os.path.dirname(other.path) == folder for other in self._successes):
            return True
        library_folders = (os.path.join(os.path.realpath(self.host.python.prefix), "lib"), *_SYSTEM_FOLDERS)
        return load.path.startswith(library_folders) and self.host.import_root(load.path) not in self.host.site_folders

    def in_context(self, diagnosis: Diagnosis, load: Load) -> Diagnosis:
        """How much a failed load matters depends on what became of its error."""
        if self.is_fatal(load) or not load.finished or not diagnosis.stops_load:
            return diagnosis
        owner = self.host.packages.owner(load.path)
        hidden = f"{owner.name if owner else self.name} hid this error"
        if self.may_have_ended_by_a_hidden_failure:
            return diagnosis.with_evidence(f'{hidden}; you saw "{self.seen.ending}"')
        diagnosis = diagnosis.with_evidence(f"{hidden}, and went on without {os.path.basename(load.path)}")
        is_optional = diagnosis.cause in _MEANT_TO_BE_LEFT_OUT or not self.is_own(load)
        if is_optional and diagnosis.severity == "error":
            return diagnosis._replace(severity="warning")
        return diagnosis


def unnumbered(path: str) -> str:
    """Its file's name, with each number made the same. Those in fp16 and conv2d are no release, and stay."""
    return re.sub(r"(?<!\d)(?<!fp)(?<!bf)(?<!int)(?<!float)\d+(?![\dd])", "0", os.path.basename(path))


def _error_identity(load: Load) -> tuple[str | None, str | None]:
    """The loads that C code makes all have one text for their errors, so there the file tells them apart."""
    if load.kind == "native":
        return load.error, load.path
    return load.error, None
