"""`why --confirm`: the real loader has the last word on a file."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from loadstone._binaries.base import Binary
from loadstone._binaries.library_names import is_musl_loader, module_stem
from loadstone._diagnosis.back_ends.installed import hosted_back_end
from loadstone._diagnosis.diagnosis import Diagnosis
from loadstone._diagnosis.options import Options
from loadstone._diagnosis.packages.context import PackageContext
from loadstone._diagnosis.plans import proof
from loadstone._diagnosis.plans.planner import Plan, could_use_a_plan
from loadstone._diagnosis.rules import engine, observed
from loadstone._diagnosis.scenario import Scenario, start_variables
from loadstone._diagnosis.why import loading_process
from loadstone._frameworks.registry import FRAMEWORKS
from loadstone._host.trials import Job, Load, Observation, try_in_loader, try_in_python
from loadstone._report.cause import Cause
from loadstone._report.model import Step
from loadstone._system import settings

_log = logging.getLogger(__name__)

_ONLY_IN_DLOPEN = (Cause.STATIC_TLS_EXHAUSTED, Cause.EXECUTABLE_STACK_REFUSED, Cause.FILE_CORRUPT, Cause.INIT_FAILED)


class Confirmed(NamedTuple):
    """The diagnoses and the plan, as far as they held."""

    diagnoses: list[Diagnosis]
    plan: Plan | None
    what_was_done: str


def confirm(
    scenario: Scenario, context: PackageContext, options: Options, diagnoses: list[Diagnosis], plan: Plan | None
) -> Confirmed:
    if scenario.program is not None and scenario.platform.preload is None:
        reason = f"{scenario.platform.name} cannot link a program without running its code"
        return Confirmed(diagnoses, plan, f"not confirmed: {reason}")
    if scenario.in_python and (back_end := hosted_back_end(scenario.path or "")):
        return _confirm_through(back_end.package, scenario, options, diagnoses, plan)
    if scenario.kind == "library" and scenario.program is not None and _runs_on_musl(scenario.program):
        reason = "musl's loader treats a preloaded library otherwise than one that the program opens"
        return Confirmed(diagnoses, plan, f"not confirmed: {reason}")

    def trial(steps: Sequence[Step], environ: Mapping[str, str]) -> str | None:
        seen = _load(scenario, context, options, steps, environ)
        return None if seen.succeeded else seen.ending

    _log.debug("confirming with a real load of %s", scenario.path)
    seen = _load(scenario, context, options, scenario.assumed, {})
    if seen.succeeded:
        diagnoses = _after_success(scenario, diagnoses, seen)
        if not could_use_a_plan(diagnoses):
            plan = None
    else:
        diagnoses = _with_failure(scenario, diagnoses, seen)
    # A load that passes in spite of a fault would pass with any remedy, too.
    passed_despite_a_fault = seen.succeeded and any(diagnosis.stops_load for diagnosis in diagnoses)
    if not passed_despite_a_fault:
        diagnoses, plan = proof.tried(diagnoses, plan, scenario.assumed, trial)
    return Confirmed(diagnoses, plan, _what_was_done(scenario, seen))


def _confirm_through(
    package: str, scenario: Scenario, options: Options, diagnoses: list[Diagnosis], plan: Plan | None
) -> Confirmed:
    """For a file that ends any process but its package's. All that comes before it is loaded, and it is not."""
    steps = plan.steps if plan is not None and plan.trusted else scenario.assumed
    seen = try_in_python(scenario.host, Job("name", package), steps, {}, options.seconds)
    what_was_done = f"only {package} can load it, on a GPU; all that comes before it was loaded for real"
    if seen.succeeded:
        return Confirmed(diagnoses, plan, f"{what_was_done}: that worked")
    failure = observed.abnormal_end(scenario.host, package, seen)
    return Confirmed([*proof.predicted(diagnoses, None), failure], None, f"{what_was_done}: that failed")


def _runs_on_musl(program: Binary) -> bool:
    return is_musl_loader(loading_process.dynamic_linker_of(program) or "")


def _what_was_done(scenario: Scenario, seen: Observation) -> str:
    result = "that worked" if seen.succeeded else "that failed"
    if scenario.in_python:
        return f"loaded for real in a child process: {result}"
    return f"linked by the real loader, without running it: {result}"


def _after_success(scenario: Scenario, diagnoses: list[Diagnosis], seen: Observation) -> list[Diagnosis]:
    """Those that a real load which worked has not disproved."""
    if _has_set_up_a_python_bridge(seen):
        diagnoses = [diagnosis for diagnosis in diagnoses if diagnosis.cause != Cause.FRAMEWORK_NOT_IMPORTED_FIRST]
    if scenario.in_python and scenario.host.process.real_load_is_lenient:
        return diagnoses
    untested: Sequence[Cause] = ()
    if scenario.program is not None and scenario.kind != "program":
        # For another host the loader takes the library in at the start, where it refuses less than in dlopen.
        untested = _ONLY_IN_DLOPEN
    return [diagnosis for diagnosis in diagnoses if not diagnosis.stops_load or diagnosis.cause in untested]


def _has_set_up_a_python_bridge(seen: Observation) -> bool:
    """A module may import its framework by itself as it starts, which only a real load shows."""
    return any(framework.python_bridge and name in seen.frameworks for name, framework in FRAMEWORKS.items())


def _with_failure(scenario: Scenario, diagnoses: list[Diagnosis], seen: Observation) -> list[Diagnosis]:
    if _foresaw_a_failure(diagnoses):
        first, *rest = diagnoses
        return [first.with_evidence(f"the real load failed: {seen.ending}"), *rest]
    path = scenario.path or ""
    if seen.raised:
        failure = observed.failed_load(scenario.host, _load_that_raised(seen, path), seen)
    else:
        failure = observed.abnormal_end(scenario.host, path, seen)
    return engine.ranked([failure, *diagnoses])


def _foresaw_a_failure(diagnoses: Sequence[Diagnosis]) -> bool:
    if not diagnoses or diagnoses[0].severity != "error":
        return False
    return any(diagnosis.stops_load or diagnosis.cause == Cause.PYTHON_VERSION_MISMATCH for diagnosis in diagnoses)


def _load_that_raised(seen: Observation, path: str) -> Load:
    for load in seen.loads:
        if load.error in seen.raised:
            return load
    return Load("library", path, module=None, flags=0, error=seen.raised[0])


def _load(
    scenario: Scenario, context: PackageContext, options: Options, steps: Sequence[Step], environ: Mapping[str, str]
) -> Observation:
    if scenario.program is not None:
        return _link(scenario, scenario.program, options, steps, environ)
    return try_in_python(scenario.host, _job(scenario, context, options), steps, environ, options.seconds)


def _link(
    scenario: Scenario, program: Binary, options: Options, steps: Sequence[Step], environ: Mapping[str, str]
) -> Observation:
    """Have the program's own loader link it, with the target preloaded if that is a library."""
    variables = {**scenario.host.environ, **environ}
    if scenario.kind != "program":
        steps = [*steps, Step("preload", scenario.path or "")]
        if not options.load_flags.is_lazy:
            variables[settings.LD_BIND_NOW.name] = "1"
    variables |= start_variables(scenario.platform, steps, variables)
    linker = loading_process.dynamic_linker_of(program) or ""
    return try_in_loader(linker, program.file.path, variables, options.seconds)


def _job(scenario: Scenario, context: PackageContext, options: Options) -> Job:
    host, path = scenario.host, scenario.path or ""
    flags = loading_process.flags_for_real_load(host, scenario.kind, options)
    if scenario.kind == "library":
        return Job("library", None, path, flags)
    name = context.module or module_stem(path)
    stems = (name.rpartition(".")[2], "__init__")
    importable_files = tuple(stem + suffix for stem in stems for suffix in host.python.suffixes)
    # A module of an installed package may import that package while it starts, so it is imported through it.
    if context.module is not None and path.endswith(importable_files):
        return Job("name", name, path, flags)
    return Job("extension", name, path, flags)
