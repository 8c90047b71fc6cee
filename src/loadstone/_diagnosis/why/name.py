"""`why` for an import name: import it in a child process, then replay its native loads on the model."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence

from loadstone._binaries.library_names import binds_an_add_on
from loadstone._diagnosis import merging
from loadstone._diagnosis.diagnosis import Diagnosis
from loadstone._diagnosis.options import Options
from loadstone._diagnosis.plans import proof
from loadstone._diagnosis.plans.planner import Plan, steps_to_show
from loadstone._diagnosis.reporting import make_report
from loadstone._diagnosis.rules import engine, observed
from loadstone._diagnosis.rules.python.absent_modules import absent_modules
from loadstone._diagnosis.rules.python.deleted_package import deleted_package
from loadstone._diagnosis.why import loading_process
from loadstone._diagnosis.why.late_loads import with_back_ends
from loadstone._diagnosis.why.real_import import RealImport
from loadstone._diagnosis.why.replay import ImportJudgement, replay
from loadstone._diagnosis.why.unloaded import with_unloaded_files
from loadstone._host.host import Host
from loadstone._host.trials import Job, Load, try_in_python
from loadstone._loaders.platform import UnmodelledError
from loadstone._report.cause import Cause
from loadstone._report.model import Report, Step
from loadstone._system import settings

_log = logging.getLogger(__name__)

_MOST_FAILURES = 20
_MOST_ROUNDS = 8


class _Importer:
    """Imports one name in child processes, and only once after the same steps with the same variables."""

    def __init__(self, host: Host, name: str, options: Options) -> None:
        self._host = host
        self._name = name
        self._job = Job("name", name, None, loading_process.flags_for_real_load(host, "name", options))
        self._seconds = options.seconds
        self._environ = {settings.NO_FIXES.name: "1"} if options.bare else {}
        self._done: dict[object, RealImport] = {}

    def run(self, steps: Sequence[Step], environ: Mapping[str, str]) -> RealImport:
        key = (tuple(steps), tuple(environ.items()))
        if key not in self._done:
            _log.debug("importing %s in a child process, after the steps %s", self._name, list(steps))
            seen = try_in_python(self._host, self._job, steps, {**self._environ, **environ}, self._seconds)
            self._done[key] = RealImport(self._host, self._name, seen)
        return self._done[key]

    def trial(self, steps: Sequence[Step], environ: Mapping[str, str]) -> str | None:
        """What went wrong, if anything. A failed load of the package's own counts, though the package hides it."""
        real = self.run(steps, environ)
        if not real.seen.succeeded:
            return real.seen.ending
        for load in real.failures():
            if real.is_own(load) and not binds_an_add_on(load.path):
                return load.error
        return None


def why_name(host: Host, name: str, options: Options, as_typed: str | None = None) -> Report:
    """`as_typed` may be a distribution's name."""
    real, report = import_and_judge(host, name, options)
    return with_unloaded_files(real, report, as_typed or name, options)


def import_and_judge(host: Host, name: str, options: Options) -> tuple[RealImport, Report]:
    """The import as it is before any repair, and the report on it."""
    assumed = loading_process.steps_before(host, options.after)
    importer = _Importer(host, name, options)
    real = importer.run(assumed, {})
    first = _judge(real, options)
    diagnoses, plan = _uncover_all_faults(importer, first, assumed, options)
    diagnoses = proof.predicted(engine.ranked(diagnoses), plan)
    diagnoses, plan = proof.tried(diagnoses, plan, assumed, importer.trial)
    assumptions = ["imported for real in a child process", *first.assumptions]
    assumptions += [loading_process.judged_after(step) for step in assumed]
    steps = steps_to_show(plan, assumed)
    diagnoses = merging.by_folder(diagnoses)
    return real, make_report(host, name, diagnoses, assumptions=assumptions, traces=first.traces, plan=steps)


def _uncover_all_faults(
    importer: _Importer, first: ImportJudgement, assumed: Sequence[Step], options: Options
) -> tuple[list[Diagnosis], Plan | None]:
    """An import stops at its first fault, so the next shows only once that is mended. One plan is for them all."""
    diagnoses = list(first.diagnoses)
    plan = None
    latest = first
    for _ in range(_MOST_ROUNDS):
        if latest.plan is None:
            break
        earlier = plan
        plan = _extended(earlier, latest.plan, assumed)
        if plan == earlier or not plan.trusted or importer.trial(plan.steps, {}) is None:
            break
        latest = _judge(importer.run(plan.steps, {}), options)
        diagnoses += [diagnosis for diagnosis in latest.diagnoses if diagnosis.cause != Cause.INIT_FAILED]
    return diagnoses, plan


def _extended(plan: Plan | None, addition: Plan, assumed: Sequence[Step]) -> Plan:
    """The replay holds the assumed steps' loads too, so its plan comes before them."""
    if plan is None:
        steps = list(addition.steps)
    else:
        steps = [step for step in (*plan.steps, *addition.steps) if step not in assumed]
    return Plan(tuple(dict.fromkeys([*steps, *assumed])), addition.trusted)


def _judge(real: RealImport, options: Options) -> ImportJudgement:
    failures = [load for load in real.failures() if real.matters(load)][:_MOST_FAILURES]
    judgement = _judge_loads(real, failures, options)
    absent = list(absent_modules(real.host, real.name, real.seen))
    if real.seen.raised and not any(map(real.is_fatal, failures)):
        absent = _with_library_named_in_error(real, absent, options)
    diagnoses = [*judgement.diagnoses, *absent]
    has_error = any(diagnosis.severity == "error" and diagnosis.stops_load for diagnosis in diagnoses)
    is_ending_explained = has_error and _ended_by_a_load(real, failures, absent)
    is_not_there = real.seen.missing_module == real.name.partition(".")[0]
    if (is_not_there or not is_ending_explained) and (deleted := deleted_package(real.host, real.name, real.seen)):
        if not real.seen.succeeded:
            deleted = deleted.with_evidence(f"the import ended with {real.seen.ending}")
        diagnoses = [deleted, *judgement.diagnoses]
    elif not real.seen.succeeded and not is_ending_explained:
        diagnoses.append(observed.abnormal_end(real.host, real.name, real.seen))
    return judgement._replace(diagnoses=engine.ranked(diagnoses))


def _with_library_named_in_error(real: RealImport, absent: list[Diagnosis], options: Options) -> list[Diagnosis]:
    """A module that a package did without on the way to that error is no fault, unless a file shows one."""
    from loadstone._diagnosis.why.named_in_error import library_named_in_error

    library = library_named_in_error(real, options)
    if library is None:
        return absent
    return [library, *(diagnosis for diagnosis in absent if diagnosis.file)]


def _judge_loads(real: RealImport, failures: Sequence[Load], options: Options) -> ImportJudgement:
    try:
        return with_back_ends(real, replay(real, failures, options), options)
    except UnmodelledError as error:
        diagnoses = [real.in_context(observed.failed_load(real.host, load, real.seen), load) for load in failures]
        return ImportJudgement(diagnoses, assumptions=[f"only what the import showed is reported: {error}"])


def _ended_by_a_load(real: RealImport, failures: Sequence[Load], absent: Sequence[Diagnosis]) -> bool:
    if not real.seen.raised:
        return any(not load.finished for load in real.seen.loads)  # it died in that load
    if absent or any(real.is_fatal(load) for load in failures):
        return True
    return real.may_have_ended_by_a_hidden_failure
