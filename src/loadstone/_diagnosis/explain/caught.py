"""`run`: the failed loads and builds that a command got past, and which of them are faults."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import NamedTuple, cast

from loadstone._binaries.library_names import binds_an_add_on
from loadstone._diagnosis.explain.local_files import examine_failed_file
from loadstone._diagnosis.explain.log import Origin, explain
from loadstone._diagnosis.why.real_import import RealImport, unnumbered
from loadstone._host.host import Host
from loadstone._host.interpreter import examine
from loadstone._host.trials import Load, LoadKind, Observation
from loadstone._host.witnessing import Event
from loadstone._knowledge.framework_names import FRAMEWORK_NAMES
from loadstone._report.cause import Cause
from loadstone._report.errors import UsageError
from loadstone._report.model import Finding
from loadstone._report.stored import finding_from

_MOST_FAILURES = 20


class Caught(NamedTuple):
    message: str  # of the exception, as the command would print it
    findings: Sequence[Finding]


def caught_failures(events: Sequence[Event], python: str | None) -> list[Caught]:
    """Each once, though many processes met it. With no `python`, each is judged by the one that met it."""
    failures: dict[str, tuple[Host, Event]] = {}
    host_of = cache(_host_of)
    for pid in dict.fromkeys(event.pid for event in events if event.error):
        of_process = [event for event in events if event.pid == pid]
        executable = python or of_process[0].python
        if any(map(_may_be_a_fault, of_process)) and (host := host_of(executable)):
            for event in [*_failed_builds(of_process), *_failed_loads(host, of_process)]:
                failures.setdefault(event.name, (host, event))
    judged = [_judged(host, event) for host, event in list(failures.values())[:_MOST_FAILURES]]
    return [each for each in judged if each.findings]


def _host_of(python: str) -> Host | None:
    """None where it is gone, as that of a temporary environment is."""
    try:
        return Host(examine(python))
    except UsageError:
        return None


def _may_be_a_fault(event: Event) -> bool:
    """Programs probe for optional modules and libraries all the time. A file that is there and fails is no probe."""
    if not event.error or event.error.startswith("ModuleNotFoundError:"):
        return False
    return event.kind == "build" or (os.path.isabs(event.name) and os.path.isfile(event.name))


def _failed_builds(events: Sequence[Event]) -> list[Event]:
    builds = [event for event in events if event.kind == "build"]
    built = {event.name for event in builds if not event.error}
    return [event for event in builds if _may_be_a_fault(event) and event.name not in built]


def _failed_loads(host: Host, events: Sequence[Event]) -> Iterator[Event]:
    """Those that were not made good, by the rules of `why`. Of the variants that were tried in turn, the last."""
    loads = {_load_of(event): event for event in _without_tries_that_led_on(events)}
    seen = Observation(status=0, output="", seconds=0)
    seen.loads = list(loads)
    seen.package_path = [os.path.dirname(event.name) for event in loads.values() if _may_be_a_fault(event)]
    real = RealImport(host, "", seen)
    for *_, last in real.variants_among([load for load in real.failures() if _may_be_a_fault(loads[load])]):
        yield loads[last]


def _without_tries_that_led_on(events: Sequence[Event]) -> Iterator[Event]:
    """As where one name is tried in several folders, or _C_cuda12 and then _C_cuda11, until one loads."""
    loads = [event for event in events if event.kind != "build"]
    for _, group in groupby(loads, key=lambda event: unnumbered(event.module or event.name)):
        tries = list(group)
        yield from (event for event in tries if tries[-1].error or not event.error)


def _load_of(event: Event) -> Load:
    return Load(cast(LoadKind, event.kind), event.name, event.module, event.flags, error=event.error, finished=True)


def _judged(host: Host, event: Event) -> Caught:
    error = event.error or ""
    message = error.partition(": ")[2]
    if event.kind == "build":
        findings = [finding_from(each) for each in event.findings] or _from_the_text(host, error)
        return Caught(message, _with_evidence(findings, f"the command met this error in building {event.name}"))
    frameworks = tuple(name for name in FRAMEWORK_NAMES if name in event.imported and host.package_folder(name))
    findings = []
    with suppress(UsageError):  # the file may be one that cannot be judged
        findings = examine_failed_file(host, event.name, frameworks, error)
    # A log's package is told by its frames.
    source = os.path.join(os.path.dirname(event.name), "__init__.py")
    frame = f'Traceback (most recent call last):\n  File "{source}", line 1, in <module>\n'
    findings = findings or _from_the_text(host, frame + error)
    if _is_meant_to_be_left_out(event, findings):
        return Caught(message, [])
    return Caught(message, _with_evidence(findings, f"the command met this error in loading {event.name}"))


def _from_the_text(host: Host, error: str) -> list[Finding]:
    return list(explain([error + "\n"], "", host.python.executable, Origin.FAILED_HERE).findings)


def _is_meant_to_be_left_out(event: Event, findings: Sequence[Finding]) -> bool:
    """A part for a GPU where there is none, or for a library that few have."""
    return binds_an_add_on(event.name) or any(each.cause == Cause.GPU_DRIVER_NOT_VISIBLE for each in findings)


def _with_evidence(findings: Sequence[Finding], fact: str) -> list[Finding]:
    return [replace(finding, severity="warning", evidence=(*finding.evidence, fact)) for finding in findings]
