"""Judging, as `why` does, the files of this machine to which a log leads. None of them is run."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from loadstone._diagnosis.explain.findings import culprit_of
from loadstone._diagnosis.options import Options
from loadstone._host.finder import Finder, Root
from loadstone._host.host import Host
from loadstone._knowledge.framework_names import FRAMEWORK_NAMES
from loadstone._logs import symptoms
from loadstone._logs.causes.failures import failures_in
from loadstone._logs.causes.inference import base_name, has_folder, traceback_files
from loadstone._logs.causes.root import RootSymptom
from loadstone._logs.scanning import scan
from loadstone._logs.symptoms import CircumstanceKind, Weight
from loadstone._report.cause import Cause
from loadstone._report.model import Finding, Report
from loadstone._system.files import is_within

_log = logging.getLogger(__name__)

_MOST_EXAMINED = 6
_INNERMOST_FRAMES = 3
_SEARCH_DEPTH = 2
_NETWORK_PATH_OR_DEVICE = re.compile(
    r"[\\/]{2}|[\\/]\?\?|/(dev|proc|sys|net|afs|smb)(/|\Z)|.*[\\/](?i:con|nul|aux|prn|com\d|lpt\d)(\.|\Z)"
)
# Each of these stops a load before any symbol is looked up.
_BEFORE_SYMBOL_LOOKUP = (
    Cause.LIBRARY_NOT_ON_PATH,
    Cause.DEPENDENCY_NOT_INSTALLED,
    Cause.FRAMEWORK_NOT_IMPORTED_FIRST,
    Cause.FILE_CORRUPT,
)


def names_a_local_file(root: RootSymptom) -> bool:
    return _is_local_file(root.failed_file) or bool(_local_frames(root))


def installed_files_named(root: RootSymptom) -> list[str]:
    """Those in some site-packages of this machine."""
    torches = [f"{folder}/__init__.py" for folder in root.scene.values_of(CircumstanceKind.TORCH_FOLDER)]
    files = [*_local_frames(root), *filter(_is_local_file, torches)]
    return [os.path.realpath(file) for file in files if "-packages" in file]


def _local_frames(root: RootSymptom) -> list[str]:
    return [file for file in traceback_files(root.scene.circumstances) if _is_local_file(file)]


def examine_local_files(host: Host, root: RootSymptom) -> Report | None:
    """The report on the first file that has the log's fault."""
    from loadstone._diagnosis.why.path import why_path

    frames = _local_frames(root)
    try:
        for path in islice(_suspects(host, root, frames), _MOST_EXAMINED):
            if _is_of_another_environment(host, path):
                _log.debug("passing over %s, which is of another environment", path)
                continue
            _log.debug("examining %s", path)
            for after in _what_came_before(host, root, frames):
                report = why_path(host, path, Options(after=after))
                if any(_agrees(finding, root) for finding in report.findings):
                    return report
    finally:
        host.binaries.release()
    return None


def examine_failed_file(host: Host, path: str, after: tuple[str, ...], error: str) -> list[Finding]:
    """Those faults of a file that agree with the error it failed with. Its process may have made up for others."""
    from loadstone._diagnosis.why.path import why_path

    if _is_of_another_environment(host, path):
        return []
    try:
        findings = why_path(host, path, Options(after=after)).findings
    finally:
        host.binaries.release()
    roots = failures_in(scan([error + "\n"]))
    if corrupt := [finding for finding in findings if finding.cause == Cause.FILE_CORRUPT]:
        return corrupt  # which the loader words in many ways
    return [finding for finding in findings if any(_agrees(finding, root) for root in roots)]


def _is_local_file(path: str) -> bool:
    """Decided on the text first, since even to look at a network path or a device can act."""
    if not path or "\0" in path:
        return False
    if "\\" in path and os.sep != "\\":  # another system's path
        return False
    if _NETWORK_PATH_OR_DEVICE.match(path) or _NETWORK_PATH_OR_DEVICE.match(os.path.abspath(path)):
        return False
    return os.path.isfile(path)


def _is_of_another_environment(host: Host, path: str) -> bool:
    """Such a file would be judged in the wrong process, and its Python is not ours to run."""
    if not re.search(r"[\\/](site|dist)-packages[\\/]", path):
        return False
    return host.import_root(os.path.realpath(path)) is None


def _what_came_before(host: Host, root: RootSymptom, frames: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """A symbol is looked up only once all libraries were found, so then the framework was there."""
    if isinstance(root.occurrence.symptom, symptoms.MissingSymbol | symptoms.MissingVersion):
        for framework in FRAMEWORK_NAMES:
            has_run = any(f"{os.sep}{framework}{os.sep}" in frame for frame in frames)
            if has_run and host.package_folder(framework):
                yield (framework,)
    yield ()


def _suspects(host: Host, root: RootSymptom, frames: Sequence[str]) -> Iterator[str]:
    """The file that the log names; else native files beside the code that failed, which could be meant."""
    if _is_local_file(root.failed_file) and has_folder(root.failed_file):
        yield root.failed_file
        return
    subject = culprit_of(root)
    package = None
    if re.fullmatch(r"\w+(::\w+)?", subject):  # a package, or an operator in its namespace
        package = host.package_folder(subject.partition("::")[0])
    for copy in Finder(_search_roots(host, package, frames)).everything():
        is_the_module = os.path.basename(copy.path).partition(".")[0] == subject
        is_in_package = package is not None and is_within(copy.path, package)
        if _needs_the_missing_file(host, copy.path, root) or is_the_module or is_in_package:
            yield copy.path


def _search_roots(host: Host, package: str | None, frames: Sequence[str]) -> list[Root]:
    folders = []
    if package and any(is_within(os.path.realpath(frame), package) for frame in frames):
        folders.append(package)
    for frame in reversed(frames[-_INNERMOST_FRAMES:]):
        if not is_within(frame, host.python.stdlib) or "-packages" in frame:
            folders.append(os.path.dirname(os.path.abspath(frame)))
    roots = [Root(folder, _SEARCH_DEPTH, trusted=False) for folder in folders]
    return roots + [Root(folder, 0, trusted=False) for folder in host.import_folders]


def _needs_the_missing_file(host: Host, path: str, root: RootSymptom) -> bool:
    if not isinstance(root.occurrence.symptom, symptoms.MissingFile):
        return False
    binary = host.binaries.get(path)
    return binary is not None and root.inference.subject in binary.needed


def _agrees(finding: Finding, root: RootSymptom) -> bool:
    """The file may have changed since the log was written, and then its faults are not the log's."""
    if finding.severity != "error":
        return False
    symptom = root.occurrence.symptom
    if isinstance(symptom, symptoms.MissingFile | symptoms.MissingVersion):
        text = " ".join([finding.subject, finding.summary, *finding.evidence])
        return base_name(root.inference.subject) in text
    if isinstance(symptom, symptoms.MissingSymbol):
        return finding.cause not in _BEFORE_SYMBOL_LOOKUP
    if isinstance(symptom, symptoms.MissingDependency) or root.inference.weight is Weight.CONSEQUENCE:
        return True  # the log does not say what the fault is, so any may be it
    return finding.cause in root.inference.causes
