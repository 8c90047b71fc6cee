"""Making the precompiled header for one preamble, in a process of its own at the lowest priority."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loadstone._build.accelerate.precompiled import choice
from loadstone._build.accelerate.precompiled.header_store import (
    COMPILED_HEADER,
    ENTRY_NAME,
    FACTS,
    FAILED,
    HEADER,
    Facts,
    Order,
    PrecompiledHeader,
    Recipe,
    has_failed,
    look_up_header,
)
from loadstone._build.accelerate.precompiled.preamble import Preamble
from loadstone._build.accelerate.precompiled.precompiler import (
    DEPENDENCY_FILE,
    RESULT,
    RUNS_TO_INSTANTIATE,
    Precompiler,
)
from loadstone._build.cache import store
from loadstone._build.cache.entry import Entry
from loadstone._build.cache.inputs import dependencies
from loadstone._build.description import digest
from loadstone._build.inputs.snapshot import Snapshot
from loadstone._build.manifest import Manifest
from loadstone._build.strategy import Strategy
from loadstone._host import machine
from loadstone._system.cache import Lock, stop_holding
from loadstone._system.files import read_text
from loadstone._system.native import state_of
from loadstone._system.writing import flush, write_atomically

# A header takes this many times the size of its preprocessed text on disk, and making it this many in memory.
_DISK_FACTOR = 60
_MEMORY_FACTOR = 320
_EMPTY_ENTRY_BYTES = 1 << 20  # one that is no larger holds no header, though perhaps the mark of a failure
_DISK_LEFT_FREE = 4 << 30
_LOWEST_PRIORITY = 19
_MOST_SOURCES = 16


class _Wanted(NamedTuple):
    strategy: Strategy
    text: str  # preprocessed
    directives: str | None  # None where the text itself is to be compiled
    stopgap: Sequence[str] = ()  # the flags to use a header of this text, without early instantiation


def main(arguments: Sequence[str]) -> None:
    """The order comes on standard input. The argument, the cache's folder, is for lists of processes."""
    order = Order.from_json(sys.stdin.read())
    _give_way()
    os.makedirs(order.recipe.root, 0o700, exist_ok=True)
    if Lock(os.path.join(order.recipe.root, "precompiling.lock")).acquire() != "acquired":
        return
    if order.text:
        _make(order.recipe, _Wanted(Strategy.PRECOMPILED, order.text, directives=None))
        return
    wanted = _most_wanted(order)
    if wanted is None:
        return
    if wanted.strategy is Strategy.INSTANTIATED:
        _make_instantiated(order, wanted)
    else:
        _make(order.recipe, wanted)


def _make_instantiated(order: Order, wanted: _Wanted) -> None:
    """A header without early instantiation is ready far sooner, and serves until this one is, or if it fails."""
    recipe = order.recipe
    simple = wanted._replace(strategy=Strategy.PRECOMPILED)
    simple_entry = recipe.entry(simple.text, simple.strategy)
    stopgap = None
    if _is_worth_a_stopgap(recipe, wanted) and look_up_header(simple_entry, recipe.family) is None:
        _make(recipe, simple)
        stopgap = look_up_header(simple_entry, recipe.family)
    _make(recipe, wanted._replace(stopgap=stopgap.flags if stopgap else ()))
    entry = recipe.entry(wanted.text, wanted.strategy)
    if has_failed(entry):
        _make(recipe, simple)
    elif stopgap and look_up_header(entry, recipe.family) and not _is_still_chosen(order, stopgap):
        stop_holding(simple_entry.use_lock)
        store.remove(store.listed(ENTRY_NAME, simple_entry.folder, last_used=0))


def _is_worth_a_stopgap(recipe: Recipe, wanted: _Wanted) -> bool:
    """Not where the compiler's runs all go side by side, or where there is no room for both headers."""
    both = 2 * len(wanted.text) * _DISK_FACTOR
    return _job_count(wanted) < RUNS_TO_INSTANTIATE and both <= recipe.most_bytes and _has_disk(recipe, both)


def _give_way() -> None:
    """Linux may share the processor out among sessions first, and this process has one of its own."""
    os.nice(_LOWEST_PRIORITY)
    with contextlib.suppress(OSError), open("/proc/self/autogroup", "w", encoding="ascii") as file:
        file.write(str(_LOWEST_PRIORITY))


def _choices(order: Order) -> Iterator[tuple[Preamble, choice.Choice]]:
    with tempfile.TemporaryDirectory() as folder:
        precompiler = Precompiler(order.recipe, folder)
        for source, ruled_out in order.sources[:_MOST_SOURCES]:
            if preamble := precompiler.preamble_of(source):
                yield preamble, choice.choose(order.recipe, preamble, list(map(Strategy, ruled_out)))


def _most_wanted(order: Order) -> _Wanted | None:
    counts = Counter(
        _Wanted(chosen.wanted, preamble.text, preamble.directives)
        for preamble, chosen in _choices(order)
        if chosen.wanted
    )
    return max(counts, key=counts.__getitem__, default=None)


def _is_still_chosen(order: Order, header: PrecompiledHeader) -> bool:
    return header.folder in [chosen.header.folder for _, chosen in _choices(order) if chosen.header]


def _make(recipe: Recipe, wanted: _Wanted) -> None:
    entry = recipe.entry(wanted.text, wanted.strategy)
    if has_failed(entry) or look_up_header(entry, recipe.family) is not None:
        return
    shutil.rmtree(entry.results.folder, ignore_errors=True)  # made from headers that have changed
    size = len(wanted.text) * _DISK_FACTOR
    if not (_has_memory(wanted) and _make_room(recipe, size) and _has_disk(recipe, size)):
        return
    entry.open()
    with entry.building() as work:
        started = time.time_ns()
        reserved = _precompile(Precompiler(recipe, work), entry, wanted)
        if reserved is not None:
            _record(entry, work, started, reserved)
        elif _has_disk(recipe, 0):  # so the fault is a lasting one
            write_atomically(entry.path(FAILED), b"")


def _precompile(precompiler: Precompiler, entry: Entry, wanted: _Wanted) -> Sequence[str] | None:
    """The names for `Facts.reserved`, or None if it fails."""
    header = _kept_header(entry, wanted.directives or wanted.text)
    if wanted.directives and not precompiler.reads_as(header, wanted.text):
        return None
    if wanted.strategy is Strategy.INSTANTIATED:
        return precompiler.precompile_and_instantiate(header, wanted.text, _job_count(wanted), wanted.stopgap)
    if precompiler.precompile(header):
        return ()
    return None


def _kept_header(entry: Entry, text: str) -> str:
    """clang looks for it again at each use."""
    path = entry.path(os.path.join("text", HEADER))
    os.makedirs(os.path.dirname(path), exist_ok=True)
    write_atomically(path, text.encode("latin-1"))
    return path


def _make_room(recipe: Recipe, size: int) -> bool:
    """The least recently used go first, and those in use stay. Returns whether another header now fits."""
    others = [listed for listed in store.entries(recipe.root) if listed.name == ENTRY_NAME]
    total = sum(listed.bytes for listed in others) + size
    for listed in sorted(others, key=lambda listed: listed.last_used):
        if total > recipe.most_bytes and listed.bytes > _EMPTY_ENTRY_BYTES and store.remove(listed):
            total -= listed.bytes
    return total <= recipe.most_bytes


def _has_disk(recipe: Recipe, size: int) -> bool:
    return shutil.disk_usage(recipe.root).free > size + _DISK_LEFT_FREE


def _has_memory(wanted: _Wanted) -> bool:
    free = machine.free_memory()
    return free is None or free > len(wanted.text) * _MEMORY_FACTOR


def _job_count(wanted: _Wanted) -> int:
    """A core and half of the free memory are left for the user's own compiles."""
    fitting = (machine.free_memory() or 0) // (2 * len(wanted.text) * _MEMORY_FACTOR)
    return max(1, min(machine.cores() - 1, fitting))


def _record(entry: Entry, work: str, started: int, reserved: Sequence[str]) -> None:
    snapshot = Snapshot()
    listed = dependencies(read_text(os.path.join(work, DEPENDENCY_FILE)))
    paths = [path for path in listed if os.path.isabs(path) and not path.startswith(entry.folder)]
    if snapshot.changed_since(started, Snapshot(), paths):
        return
    files = snapshot.input_files(paths)
    identity = digest(files)
    made = os.path.join(work, RESULT, COMPILED_HEADER)
    flush(made)
    # It is too large to be read at each use, so its state stands for its content.
    watched = {os.path.join(entry.results.path(identity), COMPILED_HEADER): state_of(made)}
    facts = Facts(Manifest(files, watched=watched), reserved)
    write_atomically(os.path.join(work, RESULT, FACTS), facts.to_json().encode())
    entry.results.record_folder(identity, os.path.join(work, RESULT))
