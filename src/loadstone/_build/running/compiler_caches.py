"""What a build asks of ccache and sccache: when they come first, and that they return no object that is stale."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence

from loadstone._build import redirection
from loadstone._build.cache.entry import Entry
from loadstone._build.description import Description
from loadstone._build.inputs.command import is_script
from loadstone._build.running import launcher_keys
from loadstone._build.running.cached_compile import FAILURE
from loadstone._host.tools.compilers import LAUNCHERS
from loadstone._report.text import printable
from loadstone._system.files import read_text

# In their direct modes they check only the headers that were read before, and miss a new one that hides one.
_NO_DIRECT_MODE = {"CCACHE_NODIRECT": "1", "SCCACHE_DIRECT": "false"}
_LONGEST_REASON = 200


def comes_first(build: Description, entry: Entry) -> bool:
    """A remote cache neither serves nor gets a shortened compile, so an extension's first build here is plain."""
    return build.sharing.is_remote and not build.acceleration.verifies and not entry.results.newest_first()


def tell_of_failure(build: Description, work: str) -> None:
    path = os.path.join(work, FAILURE)
    if not os.path.exists(path):
        return
    reason = printable(read_text(path)[:_LONGEST_REASON]) or "it gave no reason"
    line = f"{os.path.basename(build.launcher[0])} failed, so {build.name} was compiled without it ({reason})"
    redirection.say(line)


def variables(named_files: Collection[str], *, may_look_up: bool) -> dict[str, str]:
    """For compiles whose flags name these files."""
    if not may_look_up:
        return _NO_DIRECT_MODE | launcher_keys.NO_LOOK_UP
    return _NO_DIRECT_MODE | launcher_keys.with_files(named_files)


def may_serve(launcher: Sequence[str], compiler: str) -> bool:
    """Whether one may stand before the compiler, which can itself be a link to one or a script that runs one."""
    return bool(launcher) or is_script(compiler) or os.path.basename(os.path.realpath(compiler)) in LAUNCHERS
