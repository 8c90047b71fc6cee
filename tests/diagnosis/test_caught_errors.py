"""`run`: a failed load that the command catches without printing it."""

import json
import os
import sys

import pytest
from checking import USES, Site
from lab import cli, run

LOAD = "import ctypes\ndef load(path):\n try: ctypes.CDLL(path)\n except OSError: pass\n"
HIDDEN_IMPORT = "try: from . import _m\nexcept ImportError: _m = None"


@pytest.fixture
def site(lab):
    return Site(lab)


@pytest.fixture
def hiding(site):
    """Package `a` hides that its module's library is not on the path."""
    module = site.module("a/_m", needs=[site.library("a/lib/libdep.so")])
    site.package("a", [module], HIDDEN_IMPORT)
    return site


def ran(site, *command, options=(), **more):
    done = cli("run", *options, "--report", site.lab / "report.json", "--", *command, **more)
    return done, json.loads((site.lab / "report.json").read_text())


def causes_of(site, code):
    done, report = ran(site, site.python, "-c", code)
    assert done.returncode == 0, done.stderr
    return [finding["cause"] for finding in report["findings"]]


def test_a_hidden_import_error_is_a_warning_with_the_certain_cause(hiding):
    done, report = ran(hiding, hiding.python, "-c", "import a; print('slow')")
    assert done.returncode == 0
    assert done.stdout == "slow\n"
    assert "warning[library-not-on-path]" in done.stderr
    assert report["verdict"] == "ok"
    assert [finding["confidence"] for finding in report["findings"]] == ["certain"]


def test_a_hidden_error_of_ctypes(site):
    library = site.library("libtop.so", "int f(void); int g(void){return f();}")
    assert causes_of(site, f"{LOAD}load({str(library)!r})") == ["symbol-missing"]


def test_an_error_that_only_its_text_explains_is_put_down_to_the_modules_package(site):
    init = 'return PyErr_Format(PyExc_ValueError, "numpy.dtype size changed, may indicate binary incompatibility")'
    site.package("a", [site.module("a/_m", init=init)], "try: from . import _m\nexcept ValueError: pass")
    _, report = ran(site, site.python, "-c", "import a")
    assert [finding["subject"] for finding in report["findings"]] == ["a"]


def test_an_error_that_is_printed_too_is_told_once(hiding):
    code = "import a, importlib\ntry: importlib.import_module('a._m')\nexcept ImportError as error: print(error)"
    assert causes_of(hiding, code) == ["library-not-on-path"]


def test_an_error_of_many_forks_is_told_once(hiding):
    assert causes_of(hiding, "import os\nchild = os.fork()\nimport a\nif child: os.wait()") == ["library-not-on-path"]


def test_a_later_failure_that_says_nothing_of_loading_gets_the_hidden_error(hiding):
    done, report = ran(hiding, hiding.python, "-c", "import a; a._m.answer()")
    assert done.returncode == 1
    assert "warning[library-not-on-path]" in done.stderr
    assert report["verdict"] == "unknown"


def test_a_script_of_another_environment_is_judged_by_its_own_python(hiding, lab):
    script = lab.write("train", f"#!{hiding.python}\nimport a")
    script.chmod(0o755)
    _, report = ran(hiding, script)
    assert [finding["confidence"] for finding in report["findings"]] == ["certain"]


def test_under_the_redirect_every_python_is_watched(hiding):
    _, report = ran(hiding, "sh", "-c", f"{hiding.python} -c 'import a'", options=["--redirect"])
    assert [finding["cause"] for finding in report["findings"]] == ["library-not-on-path"]


def test_probes_for_what_is_not_there_are_no_fault(site):
    code = f"{LOAD}load('libnowhere.so.1'); load('/nowhere/libx.so')\ntry: import absent\nexcept ImportError: pass"
    assert causes_of(site, code) == []


def test_a_module_that_only_lacks_a_python_module_is_no_fault(site):
    site.package("a", [site.module("a/_m", init='if (!PyImport_ImportModule("absent")) return NULL')], HIDDEN_IMPORT)
    assert causes_of(site, "import a") == []


def test_a_load_that_works_at_the_second_try_is_no_fault(site):
    dependency = site.library("elsewhere/libdep.so")
    top = str(site.library("libtop.so", needs=[dependency]))
    assert causes_of(site, f"{LOAD}load({top!r}); load({str(dependency)!r}); load({top!r})") == []


def test_a_variant_that_failed_before_one_that_loaded_is_no_fault(site):
    newer = site.library("a/libcore9.so", needs=[site.lab.library("gone/libav.so.9")])
    older = site.library("a/libcore8.so")
    assert causes_of(site, f"{LOAD}load({str(newer)!r}); load({str(older)!r})") == []


def test_a_library_that_loads_from_the_next_folder_is_no_fault(site):
    first = site.library("a/libfoo.so", needs=[site.lab.library("gone/libdep.so")])
    second = site.library("b/libfoo.so")
    assert causes_of(site, f"{LOAD}load({str(first)!r}); load({str(second)!r})") == []


def test_a_module_whose_variant_is_imported_next_is_no_fault(site):
    modules = [site.module("a/_C_cuda12", **USES), site.module("a/_C_cuda11")]
    site.package("a", modules, "try: from . import _C_cuda12\nexcept ImportError: from . import _C_cuda11")
    assert causes_of(site, "import a") == []


def test_a_library_for_another_dimension_is_no_variant(site):
    broken = site.library("libconv1d.so", "int f(void); int g(void){return f();}")
    healthy = site.library("libconv2d.so")
    assert causes_of(site, f"{LOAD}load({str(broken)!r}); load({str(healthy)!r})") == ["symbol-missing"]


def test_a_library_that_is_cut_short(site):
    library = site.library("libcut.so")
    library.write_bytes(library.read_bytes()[:100])
    assert causes_of(site, f"{LOAD}load({str(library)!r})") == ["file-corrupt"]


def test_a_library_that_the_command_had_loaded_first_is_not_blamed(site):
    preloaded = site.library("elsewhere/libdep.so")
    top = site.library("libtop.so", needs=[preloaded, gone := site.lab.library("gone/libgone.so")])
    gone.unlink()
    _, report = ran(site, site.python, "-c", f"{LOAD}load({str(preloaded)!r}); load({str(top)!r})")
    assert [finding["subject"] for finding in report["findings"]] == ["libgone.so"]


def test_a_framework_that_is_in_sys_modules_and_not_installed(hiding):
    assert causes_of(hiding, "import sys; sys.modules['torch'] = sys; import a") == ["library-not-on-path"]


@pytest.mark.parametrize("body", ["def __str__(self): 1 / 0", "def __setattr__(self, *_): 1 / 0"])
def test_the_command_gets_its_own_exception_however_odd(site, body):
    site.lab.write(site.folder / "odd.py", f"class Odd(Exception):\n {body}\nraise Odd")
    site.module("m", init='if (!PyImport_ImportModule("odd")) return NULL')
    assert causes_of(site, "try: import m\nexcept Exception as error: assert type(error).__name__ == 'Odd'") == []


def test_warnings_are_put_down_to_the_same_lines(site):
    site.lab.write(site.folder / "old.py", "import warnings\nwarnings.warn('old', stacklevel=2)")
    site.module(
        "m",
        init='PyErr_WarnEx(NULL, "size changed", 1); PyErr_WarnEx(NULL, "as audioop", 7); PyImport_ImportModule("old")',
    )
    command = [site.python, "-c", "import m"]
    plain = run(*command).stderr
    assert plain.count("Warning") == 3
    assert cli("run", "--", *command).stderr == plain


@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="needs a machine without a GPU")
def test_a_part_for_the_gpu_is_no_fault_without_one(site):
    library = site.library("a/libgpu.so", needs=[site.lab.library("gone/libcuda.so.1")])
    assert causes_of(site, f"{LOAD}load({str(library)!r})") == []


@pytest.mark.parametrize("path", [None, "/one::/two"])
def test_the_command_and_its_children_see_the_variables_that_they_were_given(lab, path):
    (lab / "python-tools").mkdir()
    (lab / "python-tools/sh").symlink_to("/bin/sh")
    script = lab.write("script", f"#!{lab / 'python-tools/sh'}\nenv | sort")
    script.chmod(0o755)
    code = "import os, sys; print(sorted(os.environ.items()), sys.path, flush=True); os.system('env | sort')"
    for command in ([sys.executable, "-c", code], [sys.executable, "-uI", "-c", code], [script]):
        given = {"PYTHONPATH": path} if path else {}
        assert cli("run", "--", *command, env=given).stdout == run(*command, env=given).stdout


@pytest.mark.skipif(sys.version_info < (3, 11), reason="one of our frames stays in older releases")
def test_a_traceback_is_unchanged(site):
    site.package("a", [site.module("a/_m", **USES)], "from . import _m")
    command = [site.python, "-c", "import a"]
    assert cli("run", "--", *command).stderr.startswith(run(*command, check=False).stderr)
