"""Allowing for what a package does before it loads one of its own files, so that a healthy one is not blamed."""

from __future__ import annotations

import os
from collections.abc import Sequence

from loadstone._binaries.base import BinaryError
from loadstone._binaries.library_names import cuda_family, parse_name
from loadstone._binaries.runtime_libraries import opened_by
from loadstone._diagnosis.case import Case
from loadstone._diagnosis.diagnosis import Diagnosis
from loadstone._diagnosis.packages import uses
from loadstone._diagnosis.packages.context import PackageContext, loads_by_hand
from loadstone._diagnosis.remedies import actions
from loadstone._diagnosis.remedies.remedy import Remedy
from loadstone._diagnosis.scenario import Outcome, Scenario
from loadstone._host.finder import is_native_name
from loadstone._host.host import Host
from loadstone._host.packages import Package
from loadstone._knowledge.cuda_libraries import PATHFINDER
from loadstone._loaders.trace import MissingLibrary
from loadstone._report.cause import Cause
from loadstone._report.model import Step
from loadstone._system.files import is_within

_MOST_USERS_TRIED = 8
_MENDED_BY_PRELOADING = (Cause.LIBRARY_NOT_ON_PATH, Cause.LINK_FLAG_MISSING)


def as_its_package_loads_it(scenario: Scenario, outcome: Outcome) -> tuple[Scenario, Outcome]:
    """A library that its package only ever needs through another file gets that file's search path and scope."""
    path = scenario.path or ""
    owner = scenario.host.packages.owner(path)
    if owner is None or scenario.kind != "library":
        return scenario, outcome
    for user in _users(scenario.host, owner, path)[:_MOST_USERS_TRIED]:
        steps = (*scenario.assumed, Step("preload", user, "local"))
        after_user = scenario.run(steps)
        came_with_user = not after_user.target_traces[0].loaded
        if came_with_user and not after_user.failed:
            return scenario.after(steps), after_user
    return scenario, outcome


def _users(host: Host, owner: Package, path: str) -> list[str]:
    """The package's files that need this one, directly or not; the outermost first."""
    binaries = {file: host.binaries.get(file) for file in owner.files() if is_native_name(file)}
    found = [path]
    for needed in found:
        name = os.path.basename(needed)
        found += [file for file, binary in binaries.items() if binary and name in binary.needed and file not in found]
    return list(reversed(found[1:]))


def with_cuda_as_it_finds_it(scenario: Scenario, outcome: Outcome) -> tuple[Scenario, Outcome]:
    """A package that uses NVIDIA's pathfinder loads each library of CUDA's that the environment has, wherever it is."""
    owner = scenario.host.packages.owner(scenario.path or "")
    if owner is None or not owner.requires(PATHFINDER):
        return scenario, outcome
    case = Case(scenario, outcome)
    steps = list(scenario.assumed)
    for fault in case.faults(MissingLibrary):
        if cuda_family(fault.name):
            steps += [Step("preload", path, "local") for path in _loaded_by_pathfinder(case, fault.name)]
    steps = list(dict.fromkeys(steps))
    return scenario.after(steps), scenario.run(steps)


def _loaded_by_pathfinder(case: Case, name: str) -> list[str]:
    """It loads NVRTC's builtins first, as some wheels of NVRTC cannot find them."""
    path = next((copy.path for copy in case.copies(name) if copy.trusted), None)
    if path is None:
        return []
    if cuda_family(name) != "nvrtc":
        return [path]
    parts = opened_by(case.host.binaries.open(path), path)
    return [*(part.beside for part in parts if part.beside), path]


def with_what_it_takes_from_the_prefix(scenario: Scenario, outcome: Outcome, folder: str) -> tuple[Scenario, Outcome]:
    """Some wheels put a library into the environment's lib, where the packages that use it open it by its path."""
    case = Case(scenario, outcome)
    steps = list(scenario.assumed)
    for fault in case.faults(MissingLibrary):
        path = os.path.join(scenario.host.python.prefix, "lib", os.path.basename(fault.name))
        if case.library(path) and uses.loads_from_the_prefix(folder, parse_name(path).stem):
            steps.append(Step("preload", path, "local"))
    return _after(steps, scenario, outcome)


def with_what_it_has_renamed(scenario: Scenario, outcome: Outcome, folder: str) -> tuple[Scenario, Outcome]:
    """A wheel may ship libfoo.so.2 as libfoo.so and open that by its path. The loader then knows it by its soname."""
    missing = {fault.name for fault in Case(scenario, outcome).faults(MissingLibrary)}
    owner = scenario.host.packages.owner(scenario.path or "")
    if owner is None or not missing or not loads_by_hand(folder):
        return scenario, outcome
    steps = list(scenario.assumed)
    for path in owner.native_files:
        binary = scenario.host.binaries.get(path)
        is_renamed = binary is not None and binary.soname in missing and binary.soname != os.path.basename(path)
        if is_renamed and uses.is_named_in_full(folder, path):
            steps.append(Step("preload", path, "local"))
    return _after(steps, scenario, outcome)


def _after(steps: Sequence[Step], scenario: Scenario, outcome: Outcome) -> tuple[Scenario, Outcome]:
    """It is run again only if `steps` add to those that it assumes."""
    if len(steps) == len(scenario.assumed):
        return scenario, outcome
    return scenario.after(steps), scenario.run(steps)


def faults_it_may_mend(scenario: Scenario, diagnoses: Sequence[Diagnosis], context: PackageContext) -> list[Diagnosis]:
    """Where a package loads libraries by hand, only running it shows whether it mends such a fault itself."""
    folder = context.folder or ""
    faults = [diagnosis for diagnosis in diagnoses if _is_within_reach(scenario, folder, diagnosis)]
    if faults and (loads_by_hand(folder) or _another_module_loads_them(scenario, folder, faults)):
        return faults
    return []


def _is_within_reach(scenario: Scenario, folder: str, diagnosis: Diagnosis) -> bool:
    """Whether it is an error that goes once a library of this package, or of one that it requires, is loaded."""
    if diagnosis.severity != "error" or diagnosis.cause not in _MENDED_BY_PRELOADING:
        return False
    packages = scenario.host.packages
    owner = packages.owner(scenario.path or "")
    libraries = [step.what for remedy in diagnosis.remedies for step in remedy.steps if step.action == "preload"]
    for library in libraries:
        if is_within(library, folder):
            return True
        provider = packages.owner(library)
        if owner and provider and (provider is owner or owner.requires(provider.name)):
            return True
    return False


def _another_module_loads_them(scenario: Scenario, folder: str, faults: Sequence[Diagnosis]) -> bool:
    """Whether another module of the package finds these libraries, and so would leave them loaded."""
    names = {diagnosis.subject for diagnosis in faults}
    for copy in scenario.finder.everything():
        is_sibling = is_within(copy.path, folder) and copy.path != scenario.path
        if not is_sibling or not _is_module_that_needs(scenario.host, copy.path, names):
            continue
        if not scenario.run((*scenario.assumed, Step("preload", copy.path, "local"))).failed:
            return True
    return False


def _is_module_that_needs(host: Host, path: str, names: set[str]) -> bool:
    binary = host.binaries.get(path)
    if binary is None:
        return False
    try:
        return not names.isdisjoint(binary.needed) and bool(binary.module_names())
    except BinaryError:
        return False


def with_warnings_for(
    faults: Sequence[Diagnosis], scenario: Scenario, diagnoses: Sequence[Diagnosis], context: PackageContext
) -> list[Diagnosis]:
    """The diagnoses, with these faults as warnings that a real import would settle."""
    package = os.path.basename(context.folder or "")
    name = package
    if scenario.kind == "extension" and context.module:
        name = context.module
    import_it = Remedy("import it for real to settle this", actions.run("loadstone", "why", name))
    fact = f"{package} loads other native files by itself, which may provide this first"

    def softened(diagnosis: Diagnosis) -> Diagnosis:
        if diagnosis not in faults:
            return diagnosis
        remedies = [import_it, *diagnosis.remedies]
        return diagnosis.with_evidence(fact)._replace(severity="warning", confidence="possible", remedies=remedies)

    return sorted(map(softened, diagnoses), key=lambda diagnosis: diagnosis.severity != "error")
