"""What Python's import asks of an extension module."""

from checking import Site
from faults import F, failing
from lab import SUFFIX, only, python, text_of

from loadstone import diagnose


def test_another_python_by_tag_by_symbol_and_by_library(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    tagged = lab.extension("old", suffix=".cpython-37m-x86_64-linux-gnu.so")
    assert "Python 3.7" in only(diagnose(tagged), "python-version-mismatch").summary
    only(diagnose("old"), "python-version-mismatch")
    failing(lab.extension("calls", "long _PyUnicode_Gone(void);", "_PyUnicode_Gone()"), "python-version-mismatch")
    libpython = lab.library("libpython3.6m.so.1.0", F)
    failing(lab.extension("links", needs=[libpython]), "python-version-mismatch")


def test_a_module_under_another_name(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    assert "PyInit_other" in text_of(only(diagnose(lab.extension("m", defines="other")), "module-init-missing"))
    only(diagnose("m"), "module-init-missing")
    plain = lab.library("plain" + SUFFIX, F)
    only(diagnose("plain"), "module-init-missing")
    assert diagnose(plain).verdict == "ok"  # as a path it is a library for ctypes


def test_a_module_with_a_name_outside_ascii(lab):
    path = lab.library("модуль" + SUFFIX, f"void PyInitU_{'модуль'.encode('punycode').decode()}(){{}}")
    report = diagnose(path)
    assert report.verdict == "ok"
    assert "imported" in report.assumptions[0]


def test_a_library_that_holds_another_files_init_function_is_no_module(lab):
    assert diagnose(lab.extension("lib_shared", suffix=".so", defines="other")).verdict == "ok"
    only(diagnose(lab.extension("libmyop", suffix=".so", defines="myop")), "module-init-missing")


def test_a_compiled_init_has_the_name_of_its_package(lab):
    site = Site(lab)
    module = site.module("pkg/__init__", defines="pkg")
    lab.installed(site.folder, "pkg", "1.0", [module])
    assert site.check()["findings"] == []
    assert diagnose(module, python=site.python, confirm=True).findings == ()
    assert diagnose(lab.extension("loose/__init__", defines="loose"), confirm=True).findings == ()
    assert "PyInit_wrong" in text_of(only(diagnose(lab.extension("wrong/__init__")), "module-init-missing"))


def test_a_library_that_its_package_opens_under_another_name_than_its_soname(lab):
    site = Site(lab)
    library = site.library("a/libdep.so", soname="libdep.so.28")
    files = [library, site.module("a/_m", needs=[library])]
    site.package("a", files, "import ctypes\nctypes.CDLL(__path__[0] + '/libdep.so')\nfrom . import _m")
    python("import a", site.python)
    assert site.check()["findings"] == []
    lab.write(site.folder / "a/__init__.py", "from . import _m")
    assert site.check()["verdict"] == "fails"
