"""Native files that an installer recorded, and that are gone."""

import shutil

import pytest
from checking import DEFINES, USES, Site, found
from lab import cli, only, python

from loadstone import diagnose

LOADS_IT = "import ctypes; ctypes.CDLL(__path__[0] + '/libcore.so')"


@pytest.fixture
def site(lab):
    return Site(lab)


@pytest.fixture
def libraries(site):
    """The private folder of the package a, whose own import loads nothing."""
    needs = [site.library(f"a.libs/lib{name}-12345678.so.1", DEFINES) for name in ("png", "tiff", "webp")]
    site.package("a", [*needs, site.module("a/_m", needs=needs, runpath="$ORIGIN/../a.libs", **USES)])
    return needs[0].parent


@pytest.mark.parametrize("others", [[], ["a/libother.so"]])
@pytest.mark.parametrize(("start", "severity"), [(LOADS_IT, "error"), ("", "warning")])
def test_a_library_is_missed_if_the_code_names_it(site, start, severity, others):
    library = site.library("a/libcore.so")
    site.package("a", [library, *map(site.library, others)], start)
    library.unlink()
    assert (python("import a", site.python, check=False).returncode == 0) is (severity == "warning")
    assert found(site.check()) == [("a 1.0", "file-not-found", severity)]
    assert found(site.check("a")) == [("a 1.0", "file-not-found", severity)]


def test_a_variant_that_was_deleted_to_save_room(site):
    files = [site.library(f"a/libcore_{name}.so") for name in ("cpu", "cuda12")]
    site.package("a", files, "NAMES = 'libcore_cpu.so', 'libcore_cuda12.so'")
    files[1].unlink()
    assert found(site.check()) == [("a 1.0", "file-not-found", "warning")]


def test_all_that_one_package_has_lost_is_one_finding(site, libraries):
    shutil.rmtree(libraries)
    only(diagnose("a._m", python=site.python), "dependency-not-installed")
    assert found(site.check()) == [("a 1.0", "dependency-not-installed", "error")]


def test_the_files_behind_an_import_that_loads_none_are_judged(site, libraries):
    assert diagnose("a", python=site.python).verdict == "ok"
    next(libraries.iterdir()).unlink()
    python("import a", site.python)
    only(diagnose("a", python=site.python), "dependency-not-installed")


def test_fix_sees_the_fault_that_why_does(site, libraries):
    next(libraries.iterdir()).unlink()
    done = cli("fix", "a", "--python", site.python)
    assert done.returncode == 1
    assert "dependency-not-installed" in done.stdout


def test_the_files_that_an_import_leaves_out_are_judged_once_one_is_gone(site):
    lazy = site.module("a/_lazy")
    site.package("a", [site.module("a/_m"), lazy], "from . import _m")
    assert "`loadstone check a`" in diagnose("a", python=site.python).assumptions[1]
    lazy.unlink()
    only(diagnose("a", python=site.python), "file-not-found")
