"""Compiling each source by the quickest strategy that is shown to give the same program, and else plainly."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from loadstone._build.accelerate import nvcc_steps
from loadstone._build.accelerate.last_headers import compile_on_last_headers
from loadstone._build.accelerate.precompiled.for_cxx import HeadersForCxx, task_on_header
from loadstone._build.accelerate.provisional import RunNinja, Watch
from loadstone._build.accelerate.verification import Verification, comparable
from loadstone._build.cache.entry import Entry
from loadstone._build.description import Description
from loadstone._build.request import is_cuda
from loadstone._build.running import compiler_caches, ninja
from loadstone._build.running.ninja import Task
from loadstone._build.running.plain import plain_task
from loadstone._build.strategy import Strategy
from loadstone._host import machine

__all__ = ["Attempts", "RunNinja"]

_log = logging.getLogger(__name__)

_BYTES_FOR_A_HEADER = 4 << 30


class _Attempt(NamedTuple):
    strategy: Strategy
    tasks: Sequence[Task]


class Attempts:
    def __init__(self, build: Description, entry: Entry, work: str, run_ninja: RunNinja) -> None:
        self._build = build
        self._entry = entry
        self._work = work
        self._run_ninja = run_ninja
        self._headers = HeadersForCxx(build, work, run_ninja)
        self._failed: dict[str, Strategy] = {}  # sources that now get the plain command, and what was tried first
        self._running: Mapping[str, _Attempt] = {}

    def compile(self, sources: Mapping[str, str]) -> dict[str, Strategy]:
        """`sources` are by their units. Returns how each was compiled that now has its UNIT.o and UNIT.*.d."""
        if compiler_caches.comes_first(self._build, self._entry):
            return self._run(sources, {})
        if (compiled := self._on_last_headers(sources)) is not None:
            return compiled
        shortened = self._shortened(sources)
        if _has_room_for_a_header(len(sources)):
            self._headers.start_making_early(source for source in sources.values() if not is_cuda(source))
        if not self._build.acceleration.verifies:
            return self._run(sources, shortened)
        verification = Verification(self._build, self._work, self._run_ninja)
        if not verification.compile_plainly({unit: sources[unit] for unit in shortened}):
            return self._run(sources, {})
        compiled = self._run(sources, shortened)
        return {unit: verification.settle(sources[unit], unit, strategy) for unit, strategy in compiled.items()}

    def compiled(self) -> dict[str, Strategy]:
        """Those of the latest run of Ninja that have their objects so far."""
        running, completed = self._running, ninja.completed(self._work)
        return {unit: attempt.strategy for unit, attempt in running.items() if f"{unit}.o" in completed}

    def finish(self) -> None:
        """The build has succeeded, so a strategy that failed did so by itself. And there is time now to precompile."""
        for source, strategy in self._failed.items():
            _log.debug("the strategy %s will not be tried on %s again", strategy.value, source)
            self._entry.rule_out(self._lasting_name(source), strategy)
        self._headers.start_making()

    def _on_last_headers(self, sources: Mapping[str, str]) -> dict[str, Strategy] | None:
        if not self._may_shorten() or self._build.acceleration.verifies:
            return None
        folders = {unit: self._entry.last_header(self._lasting_name(source)) for unit, source in sources.items()}
        self._running = {}
        compiled = compile_on_last_headers(
            self._headers, sources, folders, self._ruled_out, self._work, self._run_ninja
        )
        if compiled is None:
            return None
        self._running = {unit: _Attempt(strategy, ()) for unit, strategy in compiled.strategies.items()}
        return self._settle(sources, {}, compiled.watch)

    def _run(self, sources: Mapping[str, str], shortened: Mapping[str, _Attempt]) -> dict[str, Strategy]:
        attempts = {unit: shortened.get(unit) or self._plain(source, unit) for unit, source in sources.items()}
        for unit, attempt in attempts.items():
            _log.debug("compiling %s: %s", sources[unit], attempt.strategy.value)
        watch = Watch({unit: attempt.strategy for unit, attempt in shortened.items()})
        self._running = attempts
        self._run_ninja([task for attempt in attempts.values() for task in attempt.tasks], watch)
        return self._settle(sources, shortened, watch)

    def _settle(
        self, sources: Mapping[str, str], shortened: Mapping[str, _Attempt], watch: Watch
    ) -> dict[str, Strategy]:
        """Compile again and again, for as long as the failure of another shortened compile calls for a plain one."""
        attempts = self._running
        compiled = self.compiled()
        for unit, strategy in compiled.items():
            if strategy is Strategy.PLAIN and not is_cuda(sources[unit]):
                self._headers.note_plain_compile(sources[unit], unit)
        if not watch.units_to_retry:
            return compiled
        self._failed.update({sources[unit]: attempts[unit].strategy for unit in watch.units_to_retry})
        remaining = {unit: source for unit, source in sources.items() if unit not in compiled}
        still_shortened = {unit: shortened[unit] for unit in shortened if unit not in watch.units_to_retry}
        return compiled | self._run(remaining, still_shortened)

    def _plain(self, source: str, unit: str) -> _Attempt:
        return _Attempt(Strategy.PLAIN, [plain_task(self._build, source, unit)])

    def _may_shorten(self) -> bool:
        return bool(self._build.acceleration.headers) and _may_be_passed_over(self._build.launcher)

    def _shortened(self, sources: Mapping[str, str]) -> dict[str, _Attempt]:
        if not self._may_shorten():
            return {}
        attempts = {}
        cxx_sources = {}
        for unit, source in sources.items():
            if not is_cuda(source):
                cxx_sources[unit] = source
            elif Strategy.STEPS not in self._ruled_out(source) and (tasks := self._nvcc_steps(source, unit)):
                attempts[unit] = _Attempt(Strategy.STEPS, tasks)
        build = self._build
        if build.acceleration.verifies:
            build = comparable(build)
        choices = self._headers.choose(cxx_sources, self._ruled_out)
        for unit, source in cxx_sources.items():
            choice, folder = choices.get(unit), ""
            if choice is not None and choice.header is not None:
                attempts[unit] = _Attempt(choice.strategy, [task_on_header(build, source, unit, choice.header.flags)])
                if choice.wanted is None:  # else a better header will soon take its place
                    folder = choice.header.folder
            self._entry.record_last_header(self._lasting_name(source), folder)
        return attempts

    def _nvcc_steps(self, source: str, unit: str) -> list[Task] | None:
        if not self._build.acceleration.splits_nvcc:
            return None
        return nvcc_steps.tasks(self._build, source, unit, self._work, self._entry.steps_folder)

    def _ruled_out(self, source: str) -> list[Strategy]:
        if source in self._failed:
            return list(Strategy)
        return [strategy for strategy in Strategy if self._entry.is_ruled_out(self._lasting_name(source), strategy)]

    def _lasting_name(self, source: str) -> str:
        """A source that was given as text has a new folder at each edit."""
        if source in self._build.sources:
            return source
        return os.path.basename(source)


def _has_room_for_a_header(compiles: int) -> bool:
    """Whether so many compiles leave it a core and its memory. It may take half of what is free."""
    if ninja.job_count(os.environ, False, machine.cores(), None) <= compiles:
        return False
    return (machine.free_memory() or 0) > 2 * compiles * ninja.BYTES_FOR_CUDA + _BYTES_FOR_A_HEADER


def _may_be_passed_over(launcher: Sequence[str]) -> bool:
    """A shortened compile runs without it, and any launcher but a cache may have a part in the result."""
    return all(os.path.basename(word) in ("ccache", "sccache") for word in launcher)
