"""What makes a build quick never makes it wrong or stale."""

import os
import re
import shutil
from pathlib import Path

import pytest
from building import CATCH, PRELUDE, module, objects, wait_for_precompiling
from lab import SOURCE, cli_json, tool
from varied import SOURCES

pytestmark = pytest.mark.wheels
SMALL = "#include <c10/util/ArrayRef.h>\n"
LOAD = "load('m', 'm.cpp', extra_include_paths=['a', 'b'])"
NO_PROCESS = "import sys, torch\nsys.addaudithook(lambda event, _: 1 / (event not in ('subprocess.Popen', 'os.fork', 'os.posix_spawn')))\n"


@pytest.fixture(autouse=True)
def cache(lab, monkeypatch, _plain_environment):
    monkeypatch.chdir(lab.folder)
    return Path(os.environ["LOADSTONE_CACHE_DIR"])


def test_nothing_changed_starts_no_process_and_any_change_is_seen(cpu, lab):
    def answer(before="", **env):
        code = f"{before}from loadstone.cpp_extension import load\nimport sys\nprint({LOAD}.answer(), any(name.startswith(('loadstone._build.engine', 'loadstone._build.toolchain', 'loadstone._build.accelerate')) for name in sys.modules))"
        return cpu.output(code, env=env)

    lab.write("m.cpp", module("#include <v.h>", "V"))
    header = lab.write("b/v.h", "#define V 1")
    assert answer() == "1 True"
    assert answer(NO_PROCESS, RANK=3) == "1 False"
    before = header.stat()
    header.write_text("#define V 2")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert answer() == "2 True"
    lab.write("a/v.h", "#define V 3")
    assert answer() == "3 True"
    assert answer(CXX="g++") == "3 True"
    cli_json("cache", "prune")
    assert answer() == "3 True"


def test_a_source_that_appears_in_the_working_directory_takes_the_place_of_the_callers(cpu, lab):
    lab.write("project/m.cpp", module(answer="1"))
    lab.write("project/ext.py", PRELUDE + "print(load('m', 'm.cpp').answer())")
    assert cpu.output("import ext", lab / "project") == "1"
    lab.write("m.cpp", module(answer="2"))
    assert cpu.output("import ext", lab / "project") == "2"


@pytest.fixture
def precompiled(cpu, lab, cache):
    """Builds m.cpp, whose headers have been precompiled."""

    def precompiled(body, call="load('m', 'm.cpp', is_python_module=False, extra_cflags=['-Werror'])"):
        lab.write("m.cpp", SMALL + body)
        return cpu.run(PRELUDE + CATCH.format(call), env={"LOADSTONE_PCH_GB": 1})

    precompiled("")
    wait_for_precompiling(cache)
    return precompiled


def test_an_error_in_the_code_is_raised_with_no_second_build(precompiled, cache):
    done = precompiled("int x = misspelt;")
    (log,) = cache.glob("builds/m-*/build.log")
    assert done.stdout.split()[-1] == "source-error"
    assert "headers.h" in log.read_text()
    assert done.stderr == ""


def test_a_compile_on_the_last_header_counts_only_if_that_is_still_the_right_one(cpu, precompiled, lab):
    def built(head):
        lab.write("m.cpp", head + '\nextern "C" int answer() { return ANSWER; }')
        call = "load('m', 'm.cpp', is_python_module=False, extra_cflags=['-Werror'])"
        code = f"{PRELUDE}import ctypes, logging\nlogging.basicConfig(level=10)\nprint(ctypes.CDLL({call}).answer())"
        done = cpu.run(code, env={"LOADSTONE_PCH_GB": 1})
        return int(done.stdout), "on the header that it had last" in done.stderr

    assert built(SMALL + "#define ANSWER 1") == (1, False)
    assert built(SMALL + "#define ANSWER 2") == (2, True)
    asking = "#ifdef C10_API\n#define ANSWER 3\n#else\n#define ANSWER 4\n#endif\n"
    assert built(asking + SMALL) == (4, False)
    assert built(SMALL + asking) == (3, False)
    assert built(asking) == (4, False)


def test_a_simpler_header_serves_until_the_one_with_instantiated_templates_is_made(cpu, lab, cache):
    """The compiler holds the second header back for as long as the file `hold` is there."""
    hold, waiting = lab.write("hold"), lab / "waiting"
    wait = f"touch {waiting}; while [ -e {hold} ]; do sleep 0.1; done"
    compiler = lab.write(
        "bin/c++", f'#!/bin/sh\ncase "$*" in *instantiating.h*) {wait};; esac\nexec {tool("g++")} "$@"'
    )
    compiler.chmod(0o755)

    def strategy_for(value):
        lab.write("m.cpp", f'{SMALL}extern "C" int answer() {{ return {value}; }}')
        one_core = "import ctypes, os\nos.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        code = f"{PRELUDE}{one_core}print(ctypes.CDLL(load('m', 'm.cpp', is_python_module=False)).answer())"
        assert int(cpu.run(code, env={"LOADSTONE_PCH_GB": 1, "CXX": compiler}).stdout) == value
        return objects(cache)[-1].stem.rpartition("-")[2]

    try:
        strategy_for(1)
        wait_for_precompiling(cache, unless=waiting.exists)
        assert strategy_for(2) == "precompiled"
    finally:
        hold.unlink()
    wait_for_precompiling(cache)
    assert strategy_for(3) == "instantiated"
    assert len(list(cache.glob("builds/*/results/*/headers.h.gch"))) == 1


@pytest.mark.slow
def test_a_damaged_header_is_passed_over(precompiled, cache):
    (header,) = cache.glob("builds/*/results/*/headers.h.gch")
    with header.open("r+b") as file:
        file.write(bytes(4096))
    assert precompiled("int x = 1;").stdout == ""
    assert not objects(cache)[-1].stem.endswith("-instantiated")


@pytest.mark.slow
def test_an_error_that_the_header_could_cause_is_shown_at_once_and_raised_from_the_plain_build(precompiled, cache):
    done = precompiled("[[deprecated]] int old();\nint x = old();")
    (log,) = cache.glob("builds/m-*/build.log")
    assert done.stderr.count("provisional") == 1
    assert "deprecated" in log.read_text()
    assert "headers.h" not in log.read_text()
    assert done.stdout


@pytest.mark.slow
def test_one_precompiled_header_serves_two_extensions(cpu, lab, cache):
    def built(name, source, **variables):
        text, expression, expected = SOURCES[source]
        lab.write(f"{name}.cpp", text)
        code = f"{PRELUDE}import torch\nm = load('{name}', '{name}.cpp', extra_include_paths=['{name}'])\nprint({expression})"
        done = cpu.run(code, env={"LOADSTONE_PCH_GB": 4, **variables})
        assert done.stdout.strip() == str(expected)
        return done

    built("one", "optional")
    wait_for_precompiling(cache)
    built("two", "lists")
    assert objects(cache)[-1].stem.endswith("-instantiated")
    assert "verified" in built("three", "autograd", LOADSTONE_VERIFY_BUILD=1).stderr
    assert objects(cache)[-1].stem.endswith("-instantiated")
    assert "precompiled-headers" in [entry["name"] for entry in cli_json("cache", "prune")["removed"]]


KERNEL = "#include <c10/util/Half.h>\nnamespace { __global__ void k(c10::Half* x) { *x = *x + 1; } }\n"


def test_nvccs_steps_give_the_object_that_nvcc_gives(cuda, lab):
    source = KERNEL + "const char* f() { k<<<1, 1>>>(nullptr); return __FILE__; }"
    code = f"{PRELUDE}load_inline('m', [], {source!r}, is_python_module=False, no_implicit_headers=True)"
    done = cuda.run(code, env={"LOADSTONE_VERIFY_BUILD": 1, "TORCH_CUDA_ARCH_LIST": "8.0;9.0+PTX"})
    assert "cuda.cu (steps): its symbols and all" in done.stderr


def test_two_sources_of_one_name_get_different_module_ids_whatever_their_order(cuda, lab, cache):
    for folder in "ab":
        lab.write(f"{folder}/k.cu", f"namespace {{ __global__ void k() {{}} }}\nvoid {folder}() {{ k<<<1, 1>>>(); }}")
    calls = [f"load('m', {sources}, is_python_module=False)" for sources in (["a/k.cu"], ["b/k.cu", "a/k.cu"])]
    cuda.run(PRELUDE + "\n".join(calls))
    ids = {re.search(rb"_GLOBAL__N__\w+?_k_cu_\w{8}", path.read_bytes())[0] for path in objects(cache)}
    assert len(ids) == 2


def test_host_code_that_differs_only_in_text_like_a_kernels_body_is_compiled_again(cuda, lab):
    code = f"{PRELUDE}import ctypes\nprint(ctypes.CDLL(load('m', 'm.cu', is_python_module=False)).letter())"
    for letter in "ab":
        lab.write("m.cu", f'extern "C" int letter() {{ return R"(\n#if 0\n{letter}\n#endif\n)"[7]; }}')
        assert cuda.output(code) == str(ord(letter))


def test_an_edit_to_a_kernel_reuses_the_hosts_compile(cuda, lab, cache):
    source = "#include <c10/util/Half.h>\n__global__ void k(c10::Half* x) { *x = *x + %d; }\nvoid f() { k<<<1, 1>>>(nullptr); }\n"
    binaries = set()
    for value, kernels_compiled in ((3, 1), (5, 2)):
        lab.write("m.cu", source % value)
        path = cuda.output(f"{PRELUDE}print(load('m', 'm.cu', is_python_module=False))")
        kept = [each.read_bytes() for each in cache.glob("builds/*/steps/*")]
        assert sum(b".include" in each for each in kept) == 1  # the host's assembly
        assert sum(each.startswith(b"\x7fELF") for each in kept) == kernels_compiled
        binaries.add(Path(path).read_bytes())
    assert len(binaries) == 2


@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs a GPU")
def test_edited_kernels_run(lab):
    import torch

    from loadstone.cpp_extension import load

    text = (Path(SOURCE).parent / "examples/scale/scale.cu").read_text()
    for extra in (0, 1, 2):
        lab.write("scale.cu", text.replace("x[i] * factor", f"x[i] * factor + {extra}.f"))
        for dtype in (torch.half, torch.float, torch.double):
            x = torch.arange(300, device="cuda", dtype=dtype)
            assert torch.equal(load("scale", "scale.cu").scale(x, 2), x * 2 + extra)


@pytest.mark.slow
def test_an_edit_to_the_host_code_of_a_cuda_source_uses_a_precompiled_header(cuda, lab, cache):
    text = (
        (Path(SOURCE).parent / "examples/scale/scale.cu").read_text().replace("m.def(", 'm.attr("v") = VALUE; m.def(')
    )
    script = lab.write("bin/cxx", f'#!/bin/sh\nc++ "$@" && echo "$*" >> {lab / "succeeded"}\n')
    script.chmod(0o755)
    for value in "12":
        lab.write("m.cu", text.replace("VALUE", value))
        assert cuda.output(f"{PRELUDE}print(load('m', 'm.cu').v)", env={"LOADSTONE_PCH_GB": 4, "CC": script}) == value
        wait_for_precompiling(cache)
    assert (lab / "succeeded").read_text().count(".rest.cpp") == 1
