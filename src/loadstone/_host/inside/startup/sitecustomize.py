"""Starts the witness and the redirect in a Python that has this folder on its path, and then its own sitecustomize.

Any release of Python 3 may run this file.
"""

import importlib
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "_loadstone_inside"
# Warnings pass over the frames of a file with these words in its name, and so are put down to the same line as ever.
_FILE_OF_WITNESS = "<loadstone, within importlib._bootstrap>"
_OLDEST_TO_WITNESS = (3, 8)
_OLDEST_TO_REDIRECT = (3, 10)


class _Lender:
    """Finds one package where the process that started this one has it, and nothing else that lies there."""

    def __init__(self, name: str) -> None:
        self._name = name

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name != self._name:
            return None
        import json

        return PathFinder.find_spec(name, [json.loads(os.environ["LOADSTONE_REDIRECT"])["borrowed"][name]])


def _start_witness() -> None:
    """Its package gets a name of its own, since the command may have another loadstone, or expect none."""
    if "LOADSTONE_WITNESS" not in os.environ or sys.version_info < _OLDEST_TO_WITNESS:
        return
    sys.modules[_PACKAGE] = type(sys)(_PACKAGE)
    for name in ("after_import", "witness"):
        module = sys.modules[_PACKAGE + "." + name] = type(sys)(_PACKAGE + "." + name)
        module.__package__ = _PACKAGE
        with open(os.path.join(os.path.dirname(_FOLDER), name + ".py"), "rb") as file:
            exec(compile(file.read(), _FILE_OF_WITNESS, "exec"), vars(module))
    module.Witness(os.environ["LOADSTONE_WITNESS"]).start()


def _start_redirect() -> None:
    if "LOADSTONE_REDIRECT" not in os.environ or sys.version_info < _OLDEST_TO_REDIRECT:
        return
    sys.meta_path.insert(0, _Lender("loadstone"))
    sys.meta_path.append(_Lender("packaging"))  # the environment's own comes first
    importlib.import_module("loadstone._integrations.redirect").start()


def _restore_variables() -> None:
    """Only the redirect is handed on. Without it the command sees the variables that it was given."""
    if "LOADSTONE_REDIRECT" in os.environ or os.environ.pop("LOADSTONE_WITNESS", None) is None:
        return
    folders = [folder for folder in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if folder != _FOLDER]
    if folders:
        os.environ["PYTHONPATH"] = os.pathsep.join(folders)


def _run_the_next() -> None:
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
    if PathFinder.find_spec("sitecustomize") is not None:
        del sys.modules["sitecustomize"]
        importlib.import_module("sitecustomize")


_start_witness()
_start_redirect()
_restore_variables()
_run_the_next()
