"""Rules for what Python asks of an extension module, beyond what the loader does."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from loadstone._binaries.base import Binary
from loadstone._binaries.library_names import module_stem, python_release
from loadstone._diagnosis.case import Case
from loadstone._diagnosis.diagnosis import Diagnosis
from loadstone._diagnosis.remedies import advice
from loadstone._diagnosis.remedies.remedy import Remedy
from loadstone._host.host import Host
from loadstone._loaders.trace import Module
from loadstone._report.cause import Cause
from loadstone._report.text import listed

_TAG = re.compile(r"\.(?:cpython-|cp|pypy)(?P<major>\d)(?P<minor>\d+)[a-z]*-?.*\.(?:so|pyd)\Z")
# NumPy's headers put the name of the module that holds its C API into each binary, and NumPy 2 renamed it.
_NUMPY_1_MODULES = (b"numpy.core._multiarray_umath", b"numpy.core.multiarray")
_NUMPY_2_MODULE = b"numpy._core"
_NUMPY_VERSION_CHECK = b"module compiled against ABI version"
_MOST_REMEMBERED = 32  # libraries, each of which many modules of one package may need


def python_mismatch(host: Host, path: str, subject: str, release: str | None, evidence: Sequence[str]) -> Diagnosis:
    """`release` is the Python that the file was built for, where that is known."""
    python, name = host.python, os.path.basename(path)
    built_for = "another Python"
    remedies = [advice.replace_file(host, path, f"rebuild it with {python.executable}", same_release=False)]
    if release and release != python.release:
        built_for = f"Python {release}"
        remedies.append(Remedy(f"run it with Python {release}"))
    summary = f"{name} was built for {built_for}, and this is Python {python.release}"
    return Diagnosis(
        Cause.PYTHON_VERSION_MISMATCH, subject, summary, evidence, remedies, file=path, culprits=(name, built_for)
    )


def wrong_tag(host: Host, path: str) -> Diagnosis | None:
    """A file whose name is such that this interpreter's import does not see it."""
    name = os.path.basename(path)
    tag = _TAG.search(name)
    if tag is None or tag[0] in host.python.suffixes:
        return None
    evidence = [f"{path} ends in {tag[0]}", f"{host.python.executable} imports only {listed(host.python.suffixes)}"]
    return python_mismatch(host, path, name, f"{tag['major']}.{tag['minor']}", evidence)


def is_extension(binary: Binary, path: str) -> bool:
    """Some libraries hold the init functions of many modules, or of none that could be imported from them."""
    defined, name = binary.module_names(), os.path.basename(path)
    stem = module_stem(path)
    if stem in defined:
        return True
    if re.search(r"\.so\.\d", name):
        return False
    if name.startswith("lib"):  # a module only where CMake's prefix was left on by mistake
        return defined == [stem.removeprefix("lib")]
    return bool(defined)


def init_missing(path: str, expected: str, defined: Sequence[str], *, can_be_renamed: bool = True) -> Diagnosis:
    name = os.path.basename(path)
    remedies = [
        Remedy(f"name the module {expected} in its source: PYBIND11_MODULE({expected}, m), or PyInit_{expected}")
    ]
    if defined:
        exports = listed(f"PyInit_{module}" for module in defined)
    else:
        exports = "no PyInit_ function"
        remedies.append(Remedy("if it only registers operators, load it with torch.ops.load_library or ctypes.CDLL"))
    if defined and can_be_renamed and not name.startswith("__init__."):
        _, dot, suffix = name.partition(".")
        remedies.insert(0, Remedy(f"rename the file to {defined[0]}{dot}{suffix}"))
    return Diagnosis(
        Cause.MODULE_INIT_MISSING,
        f"PyInit_{expected}",
        f"{name} does not define the module {expected}",
        [f"importing {path} calls PyInit_{expected}", f"it exports {exports}"],
        remedies,
        file=path,
    )


def as_extension(case: Case, module: Module) -> Iterator[Diagnosis]:
    expected, defined = module_stem(module.path), module.binary.module_names()
    if expected not in defined:
        yield init_missing(module.path, expected, defined)
    if mismatch := wrong_tag(case.host, module.path):
        yield mismatch._replace(stops_load=False)
    for name in module.binary.needed:
        release = python_release(name)
        if release and release != case.host.python.release and case.process.loaded_as(name):
            evidence = [f"{case.label(module.path)} needs {name}, which puts a second Python into the process"]
            yield python_mismatch(case.host, module.path, name, release, evidence)._replace(confidence="likely")
    yield from _built_for_numpy_1(case.host, module)


def numpy_mismatch(host: Host, path: str, evidence: Sequence[str]) -> Diagnosis:
    numpy, owner = host.packages.named("numpy"), host.packages.owner(path)
    name = os.path.basename(path)
    summary = f"{owner or name} was built for NumPy 1, and {numpy or 'NumPy 2'} is installed"
    remedies = _remedies_for_numpy(host, path)
    culprits = (str(owner or name),)
    return Diagnosis(Cause.NUMPY_ABI_MISMATCH, name, summary, evidence, remedies, file=path, culprits=culprits)


def _remedies_for_numpy(host: Host, path: str) -> list[Remedy]:
    from loadstone._diagnosis.remedies import actions

    go_back = "go back to NumPy 1"
    upgrade = advice.upgrade(host, path, "upgrade {} to a release built for NumPy 2")
    if advice.is_framework(host, host.packages.owner(path)):  # every extension would have to follow its upgrade
        return [advice.install(host, go_back, "numpy<2"), *upgrade]
    rebuild = Remedy("rebuild it against NumPy 2")
    return [*(upgrade or [rebuild]), Remedy(go_back, actions.Install("numpy<2"))]


def _built_for_numpy_1(host: Host, module: Module) -> Iterator[Diagnosis]:
    numpy, owner = host.packages.named("numpy"), host.packages.owner(module.path)
    if numpy is None or numpy.version.startswith(("0.", "1.")) or owner is numpy:
        return
    for path, binary in _parts_that_call_python(host, module):
        mentioned = _numpy_names_in(binary)
        if _NUMPY_2_MODULE in mentioned or mentioned.isdisjoint(_NUMPY_1_MODULES):
            continue
        evidence = [f"{path} asks for NumPy's C API in numpy.core only; NumPy 2 keeps it in numpy._core"]
        diagnosis = numpy_mismatch(host, path, evidence)._replace(confidence="likely")
        # Without the version check it is pybind11's own copy of the API, which fails only once an array is passed.
        if _NUMPY_VERSION_CHECK not in mentioned:
            diagnosis = diagnosis._replace(severity="warning", stops_load=False)
        yield diagnosis


def _parts_that_call_python(host: Host, module: Module) -> Iterator[tuple[str, Binary]]:
    """The module, and such libraries of its own package as it brings in."""
    yield module.path, module.binary
    owner = host.packages.owner(module.path)
    for edge in module.edges:
        library = edge.module
        if owner is None or library is None or library.loaded_by is not module:
            continue
        if library.path in owner.native_files and _imports_modules(library.binary):
            yield library.path, library.binary


@lru_cache(maxsize=_MOST_REMEMBERED)
def _imports_modules(binary: Binary) -> bool:
    return any(name.startswith("PyImport_") for name, _ in binary.imported_symbols())


@lru_cache(maxsize=_MOST_REMEMBERED)
def _numpy_names_in(binary: Binary) -> set[bytes]:
    if not binary.mentions([b"_ARRAY_API"]):
        return set()
    return binary.mentions([*_NUMPY_1_MODULES, _NUMPY_2_MODULE, _NUMPY_VERSION_CHECK])
