"""Running a project's own build back end, in the user's interpreter and under the redirect."""

from __future__ import annotations

import json
import os
import re
import subprocess
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import build
from packaging.requirements import InvalidRequirement, Requirement

from loadstone._build.redirection import Redirection
from loadstone._diagnosis.explain.log import explain
from loadstone._install.building import mending
from loadstone._install.building.overlay import Overlay
from loadstone._install.environment import Environment
from loadstone._install.refusal import RefusedError
from loadstone._install.request import Progress
from loadstone._install.sources import urls
from loadstone._logs import reading
from loadstone._report.cause import Cause
from loadstone._report.errors import wrong_call
from loadstone._report.model import Finding, Fix
from loadstone._report.stored import finding_from
from loadstone._system.files import read_text
from loadstone._system.repeating import every

_SETUPTOOLS = "setuptools>=64"  # our command needs its errors, and -e its hook
_SECONDS_BETWEEN_LOOKS = 1
_SECONDS_BETWEEN_LINES = 60  # while nothing finishes
_LAST_LINES_SHOWN = 4
_TAIL_BYTES = 8192
_LARGEST_LOG = 256 << 20
_LEFT_OUT = re.compile(r'building extension "([\w.]+)" failed: (.*)')  # setuptools' warning


class Backend:
    """One build. `told.events` and `log` are written anew."""

    def __init__(self, name: str, environment: Environment, told: Redirection, log: str, progress: Progress) -> None:
        self._name = name
        self._environment = environment
        self._told = told
        self._log = log
        self._progress = progress
        self._start = self._last_line_time = time.monotonic()
        self._last_state = ""
        self.events: dict[str, list[Any]] = {}
        self._events_read = 0
        self._added: list[str] = []  # a line for each requirement that the project did not name
        self.ported: Sequence[str] = ()  # a line for each mend that its folder has been given

    def build(
        self, folder: str, kind: Literal["wheel", "editable"], overlay: Overlay, environ: dict[str, str], output: str
    ) -> str:
        """Gives the wheel's path. Raises RefusedError."""
        while True:
            try:
                return self._build(folder, kind, overlay, environ, output)
            except RefusedError as refused:
                lacking = mending.requirement_for(refused.finding)
                if self._told.as_is or lacking is None or lacking[1] in self._added:
                    raise
            requirement, line = lacking
            self._added.append(line)
            overlay.add([requirement])

    @property
    def mends(self) -> list[str]:
        return list(dict.fromkeys([*self.ported, *self._added, *self.events.get("mend", [])]))

    def left_out(self) -> list[str]:
        """A sentence for each optional extension that has failed."""
        reasons = dict(_LEFT_OUT.findall(read_text(self._log, _LARGEST_LOG)))
        return [
            f"the optional extension {name} failed to build, and is left out: {urls.quoted(reason)}; see {self._log}"
            for name, reason in reasons.items()
        ]

    def require_optional_cuda(self) -> None:
        """Raises RefusedError if an optional extension with CUDA sources has failed."""
        if failure := self._told_failure("failure of optional CUDA"):
            summary = f"an optional extension with CUDA sources did not build, and a GPU is wanted: {failure.summary}"
            raise RefusedError(self._of_this_build(replace(failure, summary=summary)))

    def _build(
        self, folder: str, kind: Literal["wheel", "editable"], overlay: Overlay, environ: dict[str, str], output: str
    ) -> str:
        for path in (self._log, self._told.events):
            open(path, "wb").close()
        self.events, self._events_read = {}, 0

        def runner(cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None) -> None:
            variables = overlay.variables(environ)
            self._run(cmd, cwd, variables | self._told.variables(variables) | dict(extra_environ or {}))

        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # the back end's are for its authors
                builder = build.ProjectBuilder(folder, self._environment.python.executable, runner)
                overlay.add(self._in_force(builder.build_system_requires))
                self._progress(f"building {self._name}; its log is {self._log}")
                overlay.add(self._in_force(builder.get_requires_for_build(kind)))
                return builder.build(kind, output)
        except build.BuildBackendException as error:
            raise RefusedError(self._failure(str(error))) from None
        except (build.BuildException, UnicodeDecodeError) as error:
            raise wrong_call(f"{self._name} cannot be built: {urls.quoted(str(error))}") from None

    def _in_force(self, texts: Iterable[str]) -> list[Requirement]:
        try:
            requirements = [Requirement(text) for text in sorted(texts)]
        except InvalidRequirement as error:
            raise wrong_call(
                f"{self._name} has a build requirement that is not valid: {urls.quoted(str(error))}"
            ) from None
        for each in requirements:
            if each.name == "setuptools" and all(clause.operator in (">", ">=") for clause in each.specifier):
                each.specifier &= Requirement(_SETUPTOOLS).specifier
        return self._environment.in_force(requirements)

    def _run(self, command: Sequence[str], folder: str | None, environ: dict[str, str]) -> None:
        environ |= {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1"}
        with open(self._log, "ab") as log, every(_SECONDS_BETWEEN_LOOKS, self._show_progress):
            subprocess.run(
                command, cwd=folder, env=environ, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=True
            )

    def _read_events(self) -> None:
        with open(self._told.events, "rb") as file:
            file.seek(self._events_read)
            for line in filter(lambda line: line.endswith(b"\n"), file):
                self._events_read += len(line)
                kind, value = json.loads(line)
                self.events.setdefault(kind, []).append(value)
                if kind == "progress":
                    self._progress(urls.quoted(value))

    def _show_progress(self) -> None:
        self._read_events()
        state, now = self._files_done(), time.monotonic()
        if state != self._last_state or now - self._last_line_time > _SECONDS_BETWEEN_LINES:
            minutes, seconds = divmod(int(now - self._start), 60)
            self._progress(f"building {self._name}: {state or 'at work'}, {minutes}:{seconds:02}")
            self._last_state, self._last_line_time = state, now

    def _files_done(self) -> str:
        if total := sum(map(len, self.events.get("sources", []))):
            linked = self.events.get("linked", [])
            under_way = dict(self.events.get("compiled", [])).items()
            done = sum(count for _, count in linked) + sum(
                count for name, count in under_way if name not in dict(linked)
            )
            return f"{min(done, total)} of {total} files"
        with suppress(OSError), open(self._log, "rb") as log:  # CMake's Ninja counts for itself
            log.seek(max(0, os.path.getsize(self._log) - _TAIL_BYTES))
            if counts := re.findall(rb"(?m)^\[(\d+)/(\d+)\] ", log.read()):
                return "{} of {} steps".format(*map(int, counts[-1]))
        return self._last_state

    def _failure(self, reason: str) -> Finding:
        finding = self._told_failure("failure") or self._explained_failure() or self._unrecognised_failure(reason)
        return self._of_this_build(finding)

    def _of_this_build(self, finding: Finding) -> Finding:
        mends = (f"with a mend: {line}" for line in dict.fromkeys([*self.mends, *self.events.get("tried mend", [])]))
        evidence = (*map(urls.without_secrets, finding.evidence), *mends, f"the whole log is {self._log}")
        summary = f"the build of {self._name} failed: {urls.without_secrets(finding.summary)}"
        return Finding(finding.cause, "error", finding.confidence, finding.subject, summary, evidence, finding.fixes)

    def _told_failure(self, kind: str) -> Finding | None:
        for first, *_ in self.events.get(kind, []):
            return finding_from(first)
        return None

    def _explained_failure(self) -> Finding | None:
        with open(self._log, "rb") as log:
            findings = explain(reading.decoded(log), self._name, None).findings
        return next((finding for finding in findings if finding.severity == "error"), None)

    def _unrecognised_failure(self, reason: str) -> Finding:
        lines = [urls.quoted(line) for line in read_text(self._log).splitlines() if line.strip()]
        *before, last = lines[-_LAST_LINES_SHOWN:] or [urls.quoted(reason)]
        return Finding(
            Cause.SOURCE_ERROR.value, "error", "possible", self._name, last, tuple(before), (Fix("read the log"),)
        )
