"""The variables that add files to the key of ccache and sccache."""

from __future__ import annotations

import os
from collections.abc import Collection

from loadstone._system import settings

NO_LOOK_UP = {"CCACHE_RECACHE": "1", "SCCACHE_RECACHE": "1"}


def with_files(paths: Collection[str]) -> dict[str, str]:
    """Where one cannot be listed, nothing is looked up."""
    if not paths:
        return {}
    if not all(map(_can_be_listed, paths)):
        return NO_LOOK_UP
    lists = (settings.CCACHE_EXTRAFILES, settings.SCCACHE_EXTRAFILES)
    return {each.name: os.pathsep.join(filter(None, [each.text(), *sorted(paths)])) for each in lists}


def _can_be_listed(path: str) -> bool:
    """ccache takes a dollar sign for the start of a variable's name."""
    return os.pathsep not in path and "$" not in path
