"""How `explain` weighs a log: its several failures, its machine and its packages."""

import shlex
import sys

import pytest
from lab import causes, cli, only, python, run, tool

from loadstone import explain
from loadstone._report.cause import Cause

SITE = "/srv/env/lib/python3.11/site-packages"


def explained(log):
    return explain(log, log_only=True)


def failure_of(*command, **options):
    done = run(*command, check=False, **options)
    assert done.returncode != 0, done.stdout
    return done.stdout + done.stderr


def first_causes(report):
    """The first of each failure."""
    return list({finding.evidence: finding.cause for finding in reversed(report.findings)}.values())[::-1]


def commands_of(finding):
    return [fix.command for fix in finding.fixes if fix.command]


def advice_of(report):
    return " ".join(fix.summary for finding in report.findings for fix in finding.fixes)


def failed_load(lab, needed):
    name = needed.partition(".")[0]
    dependency = lab.library(f"{name}/gone/{needed}")
    top = lab.library(f"{name}/libtop.so", needs=[dependency])
    return python(f"import ctypes; ctypes.CDLL({str(top)!r})", check=False).stderr


@pytest.fixture
def failed_build(lab):
    return failure_of(tool("c++"), "-c", lab.write("op.cpp", "#include <THC/THC.h>"))


@pytest.mark.parametrize("separator", ["\n", " "])
def test_each_failure_of_a_thread_comes_once_and_in_order(lab, failed_build, separator):
    no_driver = failed_load(lab, "libnvidia-absent.so.1")
    posts = [
        no_driver,
        "Same here:",
        no_driver,
        "I get this:",
        failed_build,
        "And I:",
        failed_load(lab, "libdemo.so.4"),
    ]
    report = explained("\n".join(posts).replace("\n", separator))
    assert first_causes(report) == ["gpu-driver-not-visible", "framework-api-changed", "dependency-not-installed"]


def test_two_missing_libraries_are_two_failures_and_two_releases_of_one_are_not(lab):
    log = "".join(failed_load(lab, name) for name in ("libone.so.1", "libone.so.2", "libtwo.so.1"))
    assert list(dict.fromkeys(finding.subject for finding in explained(log).findings)) == ["libone.so.1", "libtwo.so.1"]


def test_an_exception_that_is_raised_from_another_is_the_same_failure(lab):
    top = lab.library("libtop.so", needs=[lab.library("gone/libnvidia-absent.so.1")])
    code = f"import ctypes\ntry: ctypes.CDLL({str(top)!r})\nexcept OSError: ctypes.CDLL('libfallback.so.1')"
    assert causes(explained(python(code, check=False).stderr)) == ["gpu-driver-not-visible"]


def test_the_module_that_a_failed_build_did_not_make_is_no_second_failure(lab, failed_build):
    afterwards = python(f"import ctypes; ctypes.CDLL({str(lab / 'op.so')!r})", check=False).stderr
    log = f"{failed_build}ninja: build stopped: subcommand failed.\n{afterwards}"
    assert causes(explained(log)) == ["framework-api-changed"]


def test_an_unknown_failure_is_called_that_and_its_error_is_shown():
    log = python("import json; json.loads('{')", check=False).stderr + "error: subprocess-exited-with-error\n"
    report = explained(log)
    assert report.findings == ()
    assert "does not recognise" in report.assumptions[0]
    assert report.assumptions[1].endswith(log.splitlines()[-2])
    assert "loadstone why" in report.assumptions[2]


@pytest.mark.parametrize("before", [0, (1 << 20) - 30, 1 << 20, (1 << 20) + 1, 3 << 20])
@pytest.mark.parametrize("after", [0, 2 << 20])
def test_an_error_among_megabytes_of_empty_lines(failed_build, before, after):
    assert explained("\n" * before + failed_build + "\n" * after).findings == explained(failed_build).findings


@pytest.mark.parametrize("following", ["cleaning up", "RuntimeError: it failed"])
def test_evidence_never_joins_two_lines_of_the_log(following):
    line = "OSError: libdemo.so.3: cannot open shared object file: No such file or directory"
    assert len(line) == 80, "which is a terminal's width"
    evidence = explained(f"{line}\n{following}\n").findings[0].evidence
    assert evidence[0] == line
    assert set(evidence) <= {line, following}


def test_an_error_in_a_published_package_is_not_put_down_to_its_author(lab):
    log = failure_of(tool("c++"), "-c", lab.write("pip-install-x1/demo/op.cpp", "int f() { return x; }"))
    report = explained(log)
    assert causes(report)[0] != Cause.SOURCE_ERROR
    assert {finding.confidence for finding in report.findings} == {"possible"}


def test_an_error_in_the_toolkits_header_is_not_put_down_to_the_author(lab):
    log = failure_of(tool("nvcc"), "-c", "-Ddim3=1", lab.write("op.cu"), cwd=lab.folder)
    assert causes(explained(log))[0] != Cause.SOURCE_ERROR


def test_a_dropped_target_is_certain_only_with_nvccs_release(lab):
    refusal = failure_of(tool("nvcc"), "-c", "-arch=compute_35", lab.write("op.cu"))
    assert only(explained(refusal), Cause.CUDA_TOOLKIT_TOO_NEW).confidence == "likely"
    assert (
        only(explained(run("nvcc", "--version").stdout + refusal), Cause.CUDA_TOOLKIT_TOO_NEW).confidence == "certain"
    )


@pytest.mark.parametrize(("release", "target", "confidence"), [("11.8", 120, "certain"), ("13.0", 85, "likely")])
def test_an_unknown_target_is_certain_only_if_nvcc_predates_it(release, target, confidence):
    log = f"/usr/local/cuda-{release}/bin/nvcc -c op.cu\nnvcc fatal   : Unsupported gpu architecture 'compute_{target}'"
    assert only(explained(log), Cause.CUDA_TOOLKIT_TOO_OLD).confidence == confidence


@pytest.mark.parametrize(
    ("pasted", "cause"),
    [
        ("PyTorch version: 2.5.1+cu124", Cause.CUDA_LIBRARY_MAJOR_MISMATCH),
        ("nvidia-cuda-runtime-cu11   11.8.89", Cause.LIBRARY_NOT_ON_PATH),
        ("torch                      2.5.1+cpu", Cause.CPU_ONLY_FRAMEWORK),
        ("ROCM used to build PyTorch: 6.2.41133", Cause.GPU_VENDOR_MISMATCH),
    ],
)
def test_pasted_versions_rank_the_causes(lab, pasted, cause):
    assert causes(explained(failed_load(lab, "libcudart.so.11.0") + "\n" * 3 + pasted))[0] == cause


@pytest.mark.parametrize(
    ("log", "unwanted"),
    [
        ("ImportError: DLL load failed while importing op: The specified module could not be found.", "rpath"),
        ("RuntimeError: HIP error: invalid device function", "TORCH_CUDA_ARCH_LIST"),
        ("[TRT] [E] Cuda Runtime (no kernel image is available for execution on the device)", "TORCH_CUDA_ARCH_LIST"),
        ("OSError: libtensorflow_framework.so.2: cannot open shared object file", "libtorch_python"),
        ("CUDA error: no kernel image is available\nHIP runtime version: N/A", "ROCm"),
        ('File "/mnt/c/Users/me/train.py"\nRuntimeError: Found no NVIDIA driver on your system.', "macOS"),
    ],
)
def test_advice_is_not_for_another_platform_or_project(log, unwanted):
    report = explained(log)
    assert report.findings
    assert unwanted not in advice_of(report)


def test_the_install_command_is_given_for_a_published_package_alone():
    log = "ImportError: " + SITE + "/{}.cpython-311-x86_64-linux-gnu.so: undefined symbol: _ZN2at1fEi"
    assert commands_of(explained(log.format("flash_attn_2_cuda")).findings[0]) == ["loadstone install flash-attn"]
    assert commands_of(explained(log.format("my_own_op")).findings[0]) == []


@pytest.mark.parametrize(
    ("start", "commands"),
    [
        ("Downloading demo_op-1.0.tar.gz", ["loadstone install demo-op"]),
        (
            "Using cached other-2.0.tar.gz\nDownloading https://mirror.example/demo_op-1.0.tar.gz",
            ["loadstone install demo-op"],
        ),
        ("Failed to build `demo-op==1.0`", ["loadstone install demo-op"]),
        ("Collecting https://example.org/demo_op-1.0.tar.gz\nDownloading https://example.org/demo_op-1.0.tar.gz", []),
        ("Collecting git+https://example.org/demo_op.git", []),
    ],
)
def test_the_install_command_names_only_a_source_from_an_index(start, commands):
    log = f"{start}\nGetting requirements to build wheel\nModuleNotFoundError: No module named 'torch'"
    assert commands_of(only(explained(log), Cause.BUILD_ISOLATION_NO_TORCH)) == commands


def test_a_command_for_a_log_from_windows_is_quoted_for_windows():
    log = r'OSError: [WinError 126] Not found. Error loading "C:\my app\op.dll" or one of its dependencies.'
    assert commands_of(explained(log).findings[0])[0] == r'loadstone why "C:\my app\op.dll"'


def test_error_lines_that_are_pasted_apart_are_failures_of_their_own():
    log = (
        "ImportError: libGL.so.1: cannot open shared object file\n\nI get:\n\nCUDA error: no kernel image is available"
    )
    assert first_causes(explained(log)) == [Cause.DEPENDENCY_NOT_INSTALLED, Cause.CUDA_ARCH_MISSING]


def test_an_inner_message_decides_over_its_wrapper():
    log = (
        "System.TypeInitializationException: The type initializer for 'TorchSharp.torch' threw an exception.\n"
        " ---> System.NotSupportedException: This application or script uses TorchSharp but doesn't contain a reference "
        "to libtorch-cpu-win-x64, Version=2.2.1.1.\n"
        "Trace from LoadNativeBackend:\n"
        "System.DllNotFoundException: Unable to load DLL 'LibTorchSharp' or one of its dependencies: "
        "The specified procedure could not be found. (0x8007007F)\n"
    )
    assert first_causes(explained(log)) == [Cause.FRAMEWORK_VERSION_MISMATCH]


def test_a_wheel_for_another_python(lab):
    wheel = lab.write("op-1.0-cp27-cp27m-win32.whl")
    log = failure_of(sys.executable, "-m", "pip", "install", "--no-index", "--dry-run", wheel)
    only(explained(log), Cause.WHEEL_NOT_FOR_THIS_PLATFORM)


def test_cmake_without_libtorch(lab):
    lab.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.18)\nproject(p NONE)\nfind_package(Torch REQUIRED)")
    log = failure_of(tool("cmake"), "-B", "build", cwd=lab.folder)
    only(explained(log), Cause.LIBTORCH_NOT_FOUND_BY_BUILD)


def test_a_build_that_renames_a_file_to_another_file_system(lab):
    lab.write("op.whl")
    setup = lab.write("setup.py", "import os; os.rename('op.whl', '/dev/op.whl')")
    only(explained(failure_of(sys.executable, setup, cwd=lab.folder)), Cause.CROSS_DEVICE_RENAME)


def test_a_compiler_that_crashes(lab):
    lab.write("cc1plus", "#!/bin/sh\nkill -SEGV $$").chmod(0o755)
    only(explained(failure_of(tool("g++"), "-B.", "-c", lab.write("op.cpp"), cwd=lab.folder)), Cause.COMPILER_CRASHED)


def test_a_library_for_glibc_in_a_program_for_musl(lab):
    source = '#include <stdio.h>\nvoid f(int n) { printf("%d", n); }'
    library = lab.library("libop.so", source, flags=["-O2", "-D_FORTIFY_SOURCE=2"])
    main = f'#include <dlfcn.h>\n#include <stdio.h>\nint main() {{ dlopen("{library}", RTLD_NOW); puts(dlerror()); return 1; }}'
    run(tool("musl-gcc"), lab.write("main.c", main), "-o", lab / "main")
    only(explained(failure_of(lab / "main")), Cause.GLIBC_BINARY_ON_MUSL)


def test_a_declaration_of_a_newer_glibc(lab):
    source = lab.write("op.cu", 'extern "C" double cospi(double) noexcept(true);')
    only(explained(failure_of(tool("nvcc"), "-c", source, cwd=lab.folder)), Cause.CUDA_HEADERS_VS_NEW_GLIBC)


def test_a_deployment_target_that_is_too_low(lab):
    source = lab.write("op.cpp", "struct alignas(64) T {}; T *f() { return new T; }")
    log = failure_of(
        tool("clang-19", "clang"), "--target=x86_64-apple-macos10.9", "-std=c++17", "-fsyntax-only", source
    )
    only(explained(log), Cause.MACOS_DEPLOYMENT_TARGET_TOO_LOW)


def test_a_build_for_amd_without_rocm(lab):
    log = failure_of(tool("clang-19", "clang"), "--rocm-path=absent", "-c", lab.write("op.hip"), cwd=lab.folder)
    only(explained(log), Cause.ROCM_TOO_OLD_OR_INCOMPLETE)


def test_cudas_headers_refuse_the_traditional_preprocessor():
    """Only MSVC makes this fault."""
    log = "preprocessor.h(23): fatal error C1189: #error: MSVC/cl.exe with traditional preprocessor is used."
    only(explained(log), Cause.MSVC_CONFORMING_PREPROCESSOR_REQUIRED)


def test_run_looks_for_the_toolkit_that_a_wrong_cuda_home_missed(lab):
    tool("nvcc")
    lab.write("op.cpp", "#include <cuda_runtime.h>")
    lab.write("include/other.h")
    build = 'c++ -nostdinc -I"$CUDA_HOME/include" -c op.cpp'
    said = cli("run", "--", "sh", "-c", build, cwd=lab.folder, env={"CUDA_HOME": str(lab.folder)}).stderr
    assert said.count("error[") == 1
    assert "error[cuda-toolkit-not-found]" in said
    assert "the machine where it failed" not in said
    (export,) = [line for line in said.splitlines() if "export CUDA_HOME=" in line]
    run("sh", "-c", f"{export}; {build.replace('-nostdinc', '')}", cwd=lab.folder)


def test_run_explains_a_load_that_the_command_caught(lab):
    top = lab.library("libtop.so", needs=[lab.library("gone/libnvidia-absent.so.1")])
    code = f"import ctypes\ntry: ctypes.CDLL({str(top)!r})\nexcept OSError as error: print('falling back:', error)"
    done = cli("run", "--", sys.executable, "-c", code)
    assert done.returncode == 0
    assert "warning[" in done.stderr
    assert "libnvidia-absent.so.1" in done.stderr


def test_run_is_silent_after_what_healthy_programs_print_without_a_gpu():
    done = cli("run", "--", *shlex.split("echo 'Cannot dlopen some GPU libraries.'"))
    assert done.stderr == ""


def test_a_build_that_follows_another_builds_exception_is_a_failure_of_its_own(failed_build):
    first = "arch_list[-1] += '+PTX'\nIndexError: list index out of range\n" + "a second attempt\n" * 20
    assert first_causes(explained(first + failed_build)) == [Cause.NO_GPU_AT_BUILD_TIME, Cause.FRAMEWORK_API_CHANGED]


def test_a_torch_for_the_cpu_is_behind_its_complaint_of_cuda_home():
    log = "torch.__version__ = 2.13.0+cpu\nOSError: CUDA_HOME environment variable is not set."
    only(explained(log), Cause.CPU_ONLY_FRAMEWORK)


def test_run_gives_the_command_to_run_under_the_redirect(lab):
    lab.write("op.cpp", "#include <THC/THC.h>")
    lab.write("jit.sh", "echo 'Error building extension'; c++ -c op.cpp")
    assert "loadstone run --redirect -- sh jit.sh\n" in cli("run", "--", "sh", "jit.sh", cwd=lab.folder).stderr


@pytest.mark.parametrize("compiler", ["/nowhere/g++", "g++-99"])
def test_a_compiler_that_ccache_cannot_find(lab, compiler):
    log = run(tool("ccache"), compiler, "-c", lab.write("op.cpp"), check=False).stderr
    assert [finding.cause for finding in explained(log).findings] == ["cxx-compiler-missing"]
