"""`why` for a file, which is judged on the model and run only with --confirm."""

from __future__ import annotations

import logging
import os
from typing import NamedTuple

from loadstone._binaries.base import Binary, BinaryError, ForeignError, LimitError
from loadstone._binaries.reader import ScriptError
from loadstone._binaries.stamp import read_stamp
from loadstone._diagnosis.diagnosis import Diagnosis
from loadstone._diagnosis.options import Options, absolute
from loadstone._diagnosis.packages.context import PackageContext, package_context
from loadstone._diagnosis.plans import proof
from loadstone._diagnosis.plans.planner import could_use_a_plan, make_plan, steps_to_show
from loadstone._diagnosis.projects import refuse_a_project
from loadstone._diagnosis.remedies.remedy import Remedy
from loadstone._diagnosis.reporting import make_report
from loadstone._diagnosis.rules import engine
from loadstone._diagnosis.scenario import GpuQuestion, Kind, Outcome, Scenario
from loadstone._diagnosis.why import loading_process
from loadstone._host.host import Host
from loadstone._loaders.platform import UnmodelledError
from loadstone._loaders.trace import BadFile
from loadstone._report.cause import Cause
from loadstone._report.model import Report

_log = logging.getLogger(__name__)

_ANY_EXECUTE_BIT = 0o111


class Judgement(NamedTuple):
    """What the model says of a file. There is no scenario for one that cannot be opened or started."""

    diagnoses: list[Diagnosis]
    scenario: Scenario | None = None
    context: PackageContext = PackageContext()
    outcome: Outcome | None = None
    unsure: bool = False


def why_path(host: Host, target: str, options: Options) -> Report:
    path = absolute(target)
    refuse_a_project(path)
    _log.debug("judging %s on the model", path)
    binary = host.binaries.get(path)
    try:
        if binary is not None and (not host.platform.is_native(binary) or binary.is_managed):
            from loadstone._diagnosis.why.foreign import why_foreign

            return why_foreign(host, target, binary, options)
        return _report(host, target, judge(host, path, options), options)
    except LimitError as error:
        return make_report(host, target, assumptions=[f"not judged: the file {error}"], unsure=True)
    except BinaryError as error:
        return make_report(host, target, [_cannot_be_opened(host, path, error)])
    except UnmodelledError as error:
        return make_report(host, target, assumptions=[f"not judged: {error}"], unsure=True)


def judge(host: Host, path: str, options: Options, shared: Scenario | None = None) -> Judgement:
    """For a file of this system. `shared` is given where it is one of many. Raises UnmodelledError."""
    try:
        binary = host.binaries.open(path)
        kind = loading_process.kind_of(binary, path, options)
        if kind == "program" and (refusal := _refused_by_the_kernel(host, binary, path)):
            return Judgement([refusal])
        return _judge_on_the_model(host, path, kind, options, shared)
    except (OSError, BinaryError) as error:
        return Judgement([_cannot_be_opened(host, path, error)])


def _cannot_be_opened(host: Host, path: str, error: OSError | BinaryError) -> Diagnosis:
    from loadstone._diagnosis.rules import files
    from loadstone._host.finder import is_native_name

    if isinstance(error, OSError):
        return files.file_not_found(host, path)
    if isinstance(error, LimitError):
        raise UnmodelledError(f"the file {error}")
    if isinstance(error, ScriptError) and not is_native_name(path):
        raise UnmodelledError("it is a script; ask about the program or module that it starts")
    if isinstance(error, ForeignError):
        _ = host.process  # on its own system the file is no fault, and that system may have no model
    return files.unreadable(host, os.path.basename(path), path, error)


def _refused_by_the_kernel(host: Host, program: Binary, path: str) -> Diagnosis | None:
    """What stops a program before any loader runs."""
    # A system tells a program by its suffix, or else by its permissions.
    if not host.platform.program_suffix and not program.file.status.st_mode & _ANY_EXECUTE_BIT:
        return _not_executable(path)
    linker = loading_process.dynamic_linker_of(program)
    if linker is not None and not os.path.exists(linker):
        return _dynamic_linker_missing(host, program, path, linker)
    return None


def _not_executable(path: str) -> Diagnosis:
    from loadstone._diagnosis.remedies import actions

    name = os.path.basename(path)
    evidence = [f"{path} has no x permission"]
    remedy = Remedy("allow it", actions.run("chmod", "+x", path))
    return Diagnosis(Cause.FILE_NOT_EXECUTABLE, name, f"{name} may not be run", evidence, [remedy])


def _dynamic_linker_missing(host: Host, program: Binary, path: str, linker: str) -> Diagnosis:
    from loadstone._diagnosis.rules import c_library, files

    name = os.path.basename(path)
    if program.architecture != host.process.architecture:
        diagnosis = files.wrong_architecture(host, name, path, program.architecture, host.process.architecture)
        return diagnosis.with_evidence(f"its loader, {linker}, is not installed")
    if host.process.c_library == "musl" and c_library.is_linked_to_glibc(program):
        return c_library.glibc_on_musl(host, path, f"{path} names {linker} as its loader, which is not installed")
    summary = f"the loader of {name} is not installed"
    evidence = [f"{path} names {linker} as its loader", 'the shell says "No such file or directory" of that']
    remedy = Remedy("take a build for this system's C library, or install that loader")
    return Diagnosis(Cause.DEPENDENCY_NOT_INSTALLED, linker, summary, evidence, [remedy])


def _judge_on_the_model(host: Host, path: str, kind: Kind, options: Options, shared: Scenario | None) -> Judgement:
    context = PackageContext()
    if kind != "program" and options.host is None and not options.bare:
        context = package_context(host, path)
    question = GpuQuestion(options.judges_gpu, options.cuda, options.gpu)
    scenario = loading_process.scenario_for(host, path, kind, context, options, gpu_question=question, shared=shared)
    outcome = scenario.run(scenario.assumed)
    if outcome.failed and context.folder is not None:
        from loadstone._diagnosis.packages import own_loading

        scenario, outcome = own_loading.with_cuda_as_it_finds_it(scenario, outcome)
        scenario, outcome = own_loading.with_what_it_takes_from_the_prefix(scenario, outcome, context.folder)
        scenario, outcome = own_loading.with_what_it_has_renamed(scenario, outcome, context.folder)
    # Of many files each user is judged before what it needs, so there is then none to look for.
    if outcome.failed and context.folder is not None and shared is None:
        from loadstone._diagnosis.packages import own_loading

        scenario, outcome = own_loading.as_its_package_loads_it(scenario, outcome)
    _refuse_past_limits(outcome)
    diagnoses = engine.diagnose(scenario, outcome)
    if outcome.failed and context.folder is not None:
        from loadstone._diagnosis.packages import own_loading

        if faults := own_loading.faults_it_may_mend(scenario, diagnoses, context):
            diagnoses = own_loading.with_warnings_for(faults, scenario, diagnoses, context)
            return Judgement(diagnoses, scenario, context, outcome, unsure=True)
    return Judgement(diagnoses, scenario, context, outcome)


def _refuse_past_limits(outcome: Outcome) -> None:
    for fault in outcome.faults():
        if isinstance(fault, BadFile) and isinstance(fault.error, LimitError):
            raise UnmodelledError(f"{fault.path} {fault.error}")


def _report(host: Host, target: str, judgement: Judgement, options: Options) -> Report:
    """With a plan, and with the real loader's word where that is asked for."""
    scenario, outcome = judgement.scenario, judgement.outcome
    if scenario is None or outcome is None:
        return make_report(host, target, judgement.diagnoses)
    assumptions = _assumptions(scenario, judgement.context)
    plan = make_plan(scenario, outcome) if could_use_a_plan(judgement.diagnoses) else None
    diagnoses = proof.predicted(judgement.diagnoses, plan)
    unsettled = outcome.unsettled()
    if options.confirm and scenario.in_python:
        unsettled = []  # the real load settles them
    assumptions += unsettled
    if options.confirm:
        from loadstone._diagnosis.why.confirm import confirm

        confirmed = confirm(scenario, judgement.context, options, diagnoses, plan)
        diagnoses, plan = confirmed.diagnoses, confirmed.plan
        assumptions.append(confirmed.what_was_done)
    return make_report(
        host,
        target,
        diagnoses,
        assumptions=assumptions,
        traces=outcome.target_traces,
        plan=steps_to_show(plan, scenario.assumed),
        unsure=bool(unsettled) or (judgement.unsure and not options.confirm),
    )


def _assumptions(scenario: Scenario, context: PackageContext) -> list[str]:
    assumptions = list(loading_process.assumptions_of(scenario, context))
    for folder in scenario.partly_searched_folders:
        assumptions.append(f"{folder} has too many files to be looked through whole")
    if stamp := read_stamp(scenario.host.binaries.open(scenario.path or "")):
        assumptions.append(str(stamp))
    if isinstance(scenario.gpu, int):
        assumptions.append(f"judged for an sm_{scenario.gpu} GPU, with any driver")
    elif scenario.gpu:
        assumptions.append(f"judged for a {scenario.gpu} GPU, with any ROCm")
    return assumptions
