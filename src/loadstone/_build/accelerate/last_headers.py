"""An edit seldom changes a preamble, so its compile starts at once on the header that served last time."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from typing import NamedTuple

from loadstone._build.accelerate.precompiled.for_cxx import HeadersForCxx, RuledOut
from loadstone._build.accelerate.provisional import RunNinja, Watch
from loadstone._build.running import ninja
from loadstone._build.strategy import Strategy

_log = logging.getLogger(__name__)


class Compiled(NamedTuple):
    strategies: dict[str, Strategy]  # by unit
    watch: Watch  # which has read Ninja's output


def compile_on_last_headers(
    headers: HeadersForCxx,
    sources: Mapping[str, str],
    folders: Mapping[str, str],
    ruled_out: RuledOut,
    work: str,
    run_ninja: RunNinja,
) -> Compiled | None:
    """Nothing of it is used unless the usual checks, which run beside it, choose those headers. Else it gives None."""
    if not headers.can_be_used or not all(map(os.path.isdir, folders.values())):
        return None
    tasks = [task for unit in sources for task in headers.tasks_on_trust(sources[unit], unit, folders[unit])]
    output: list[bytes] = []
    run_ninja(tasks, output.append)
    strategies = {unit: choice.strategy for unit, choice in headers.confirmed(sources, folders, ruled_out).items()}
    if len(strategies) < len(sources):
        _log.debug("that compile is thrown away with its errors, as a source needs another header than it had last")
        ninja.forget(work, tasks)
        return None
    for unit, strategy in strategies.items():
        _log.debug("compiled %s on the header that it had last: %s", sources[unit], strategy.value)
    watch = Watch(strategies)
    for line in output:
        watch(line)
    return Compiled(strategies, watch)
