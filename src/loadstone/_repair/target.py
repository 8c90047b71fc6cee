"""What is to be repaired, and whether it needs that."""

from __future__ import annotations

import os

from loadstone._binaries.elf.file import Elf
from loadstone._diagnosis.options import Options, absolute, as_text, is_path, module_name
from loadstone._diagnosis.typed_names import import_name_for
from loadstone._diagnosis.why.name import why_name
from loadstone._diagnosis.why.path import why_path
from loadstone._host.host import Host
from loadstone._host.interpreter import Interpreter
from loadstone._repair.edits import Edit
from loadstone._report.model import Report


def recorded_name(host: Host, target: str) -> str:
    """The name under which a repair is recorded. A link's repair is its file's."""
    text = as_text(target, "the target")
    if is_path(text):
        return os.path.realpath(absolute(text))
    return import_name_for(host, module_name(text))


def is_sound(report: Report) -> bool:
    """A warning that a load plan would mend is worth mending."""
    return report.verdict == "ok" and not report.plan


class Target:
    def __init__(self, python: Interpreter, name: str, options: Options) -> None:
        self.host = Host(python)  # which sees the files as they were before the repair
        self.name = recorded_name(self.host, name)  # an absolute path, or an import name
        self.is_path = os.path.isabs(self.name)
        self.options = options
        self._as_typed = name

    def diagnose(self, *, confirm: bool = False, edit: Edit | None = None) -> Report:
        """From the files as they now are, or as `edit` would leave them."""
        host = Host(self.host.python)
        if edit is not None and isinstance(elf := host.binaries.get(self.name), Elf):
            edit.simulate(elf)
        options = self.options._replace(confirm=confirm)
        try:
            if self.is_path:
                return why_path(host, self.name, options)
            return why_name(host, self.name, options, self._as_typed)
        finally:
            host.binaries.release()
