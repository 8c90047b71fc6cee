"""`why`, `check` and `run` against the real use of popular packages, in their newest releases."""

import shutil
import sys
from functools import cache

import pytest
from checking import found
from environments import Environment, once
from lab import cli, cli_json, python, run, tool
from popular import (
    BY_PIP,
    FROM_CONDA_FORGE,
    LAST_BY_PIP,
    LAST_FROM_CONDA_FORGE,
    LATER_BY_PIP,
    LATER_FROM_CONDA_FORGE,
    MORE_BY_PIP,
    MORE_FROM_CONDA_FORGE,
)

from loadstone import diagnose

pytestmark = [pytest.mark.wheels, pytest.mark.slow]

PACKAGES = {
    "pip": BY_PIP,
    "more-pip": MORE_BY_PIP,
    "later-pip": LATER_BY_PIP,
    "last-pip": LAST_BY_PIP,
    "conda-forge": FROM_CONDA_FORGE,
    "more-conda-forge": MORE_FROM_CONDA_FORGE,
    "later-conda-forge": LATER_FROM_CONDA_FORGE,
    "last-conda-forge": LAST_FROM_CONDA_FORGE,
}
# paddlepaddle brings Intel's OpenMP runtime, and needs GNU's too.
TRUE_WARNINGS = {source: set() for source in PACKAGES} | {"more-pip": {"duplicate-openmp-runtime"}}
CASES = [
    pytest.param(source, package, id=f"{source}-{package.distribution}", marks=pytest.mark.xdist_group(source))
    for source, packages in PACKAGES.items()
    for package in packages
]


def make_by_pip(folder, names):
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/python", "-m", "pip", "install", "-q", "--only-binary", ":all:", *names, timeout=1500)


def make_from_conda_forge(folder, names):
    specs = ["python=3.11", "libblas=*=*mkl", *names]
    if "faiss-cpu" in names:
        specs.append("mkl<2026")  # it needs libmkl_core.so.2, and does not say so
    run(tool("micromamba"), "create", "-q", "-y", "-p", folder, "-c", "conda-forge", *specs, timeout=1500)


@cache
def environment_from(source):
    make = make_by_pip if source.endswith("pip") else make_from_conda_forge
    names = [package.distribution for package in PACKAGES[source]]
    with once(f"popular-{source}", names) as (folder, stale):
        if stale:
            shutil.rmtree(folder, ignore_errors=True)
            make(folder, names)
    return Environment(folder)


def use_of(package):
    return f"import numpy as np, {package.module} as m; {package.use}"


@pytest.mark.parametrize(("source", "package"), CASES)
def test_why_finds_nothing_in_a_package_that_works(source, package):
    interpreter = environment_from(source).python
    python(use_of(package), interpreter)
    findings = diagnose(package.module, python=interpreter).findings
    assert [each.summary for each in findings if each.severity == "error"] == []
    assert {each.cause for each in findings} <= TRUE_WARNINGS[source]


@pytest.mark.parametrize(("source", "package"), CASES)
def test_run_finds_no_caught_error_in_its_use(source, package):
    done = cli("run", "--", environment_from(source).python, "-c", use_of(package))
    assert done.returncode == 0, done.stderr
    assert "warning[" not in done.stderr


@pytest.mark.parametrize("source", PACKAGES)
def test_check_finds_nothing_in_them_all(source):
    report = cli_json("check", "--python", environment_from(source).python)
    assert [each for each in found(report) if each[1] not in TRUE_WARNINGS[source]] == []
    assert report["verdict"] == "ok"
