"""`why`: will this target load, and if not, why?"""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from loadstone._diagnosis.options import Options, PathLike, as_text, is_bare_name, is_path, module_name
from loadstone._host.interpreter import examine
from loadstone._report.errors import wrong_call
from loadstone._report.model import Report

if TYPE_CHECKING:
    from loadstone._host.host import Host


def why(target: PathLike, python: str, options: Options) -> Report:
    text = as_text(target, "the target")
    if isinstance(target, os.PathLike) or is_path(text):
        return _why_path(text, python, options, may_be_a_name=not isinstance(target, os.PathLike))
    return _why_name(module_name(text), python, options)


def _why_path(path: str, python: str, options: Options, *, may_be_a_name: bool) -> Report:
    if options.host is not None and not all(is_path(name) for name in options.after):
        raise wrong_call("with --host, --after takes paths of libraries, as only Python can import a framework")
    with _examined(python, importing="loadstone._diagnosis.why.path") as host:
        from loadstone._diagnosis.why.path import why_path

        if may_be_a_name and options.host is None and is_bare_name(path):
            from loadstone._diagnosis.why.library_name import why_library_name

            if report := why_library_name(host, path, options):
                return report
        return why_path(host, path, options)


def _why_name(name: str, python: str, options: Options) -> Report:
    if options.host is not None:
        raise wrong_call("--host needs the path of a library, as only Python can import a name")
    with _examined(python, importing="loadstone._diagnosis.why.name") as host:
        from loadstone._diagnosis.typed_names import import_name_for
        from loadstone._diagnosis.why.name import why_name

        module = import_name_for(host, name)
        report = why_name(host, module, options, as_typed=name)
        if module == name:
            return report
        return replace(report, target=name, assumptions=(f"{name} is imported as {module}", *report.assumptions))


@contextlib.contextmanager
def _examined(python: str, importing: str) -> Iterator[Host]:
    """Most of a `why` is start-up, so the module that will judge is imported while the interpreter starts."""
    interpreter = examine(python, meanwhile=lambda: importlib.import_module(importing))
    from loadstone._host.host import Host

    host = Host(interpreter)
    try:
        yield host
    finally:
        host.binaries.release()
