"""Makes `torch.utils.cpp_extension` hand out our builder.

torch's module stays in its place and keeps its variables. Only its class changes, to one whose properties give our
functions. So torch's own code, which reads its globals, still reaches its originals, and so does `vars(module)`.

Every redirected Python imports this module as it starts, so it imports little.
"""

from __future__ import annotations

import importlib
import sys
from types import ModuleType

from loadstone._host.inside.after_import import AfterImport, after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OURS = "loadstone.cpp_extension"


def start() -> None:
    if not any(isinstance(finder, AfterImport) for finder in sys.meta_path):
        after_import("torch", _show_the_named_gpus)
        after_import("torch.utils.cpp_extension", _redirect)


def _show_the_named_gpus(torch: ModuleType) -> None:
    from loadstone._build import redirection
    from loadstone._integrations.shown_gpus import show

    told = redirection.current()
    if told is not None and told.shown_gpus:
        show(torch, told.shown_gpus)


def _redirect(torchs: ModuleType) -> None:
    ours: Any = importlib.import_module(_OURS)
    ours._registers_modules = True
    properties = {name: _forwarded(name) for name in ours._OWN_NAMES}
    torchs.__class__ = type("module", (_Module,), properties)


class _Module(ModuleType):
    def __reduce__(self) -> tuple[object, tuple[str]]:
        """cloudpickle does this by itself, but only for the class of plain modules."""
        return importlib.import_module, (self.__name__,)


def _forwarded(name: str) -> property:
    """What a project assigns to the name counts, until it puts torch's original back."""
    assigned: list[object] = []

    def get(module: ModuleType) -> object:
        if assigned:
            return assigned[0]
        return getattr(importlib.import_module(_OURS), name)

    def assign(module: ModuleType, value: object) -> None:
        assigned.clear()
        if not callable(value):
            vars(module)[name] = value  # for the builds that torch does
        if not callable(value) or value is not vars(module).get(name):
            assigned.append(value)

    return property(get, assign, lambda module: assigned.clear())
