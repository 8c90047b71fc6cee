"""`run`: a failed build that the command catches without printing it, with torch's builder and with ours."""

import json
import os

import pytest
from environments import environment
from lab import cli

pytestmark = pytest.mark.wheels

WITH_A_FALLBACK = """
import sys
from torch.utils.cpp_extension import load
for source in sys.argv[1:]:
    try:
        load("ops", [source], is_python_module=False)
        print("built")
        break
    except Exception:
        pass
"""


def ran(lab, options, *sources):
    python = environment("cpu").python
    variables = {"TORCH_EXTENSIONS_DIR": lab / "extensions", "PATH": f"{python.parent}:{os.environ['PATH']}"}
    command = [python, lab.write("train.py", WITH_A_FALLBACK), *sources]
    done = cli("run", *options, "--report", lab / "report.json", "--", *command, env=variables)
    assert done.returncode == 0, done.stderr
    return done, json.loads((lab / "report.json").read_text())["findings"]


@pytest.mark.parametrize("options", [[], ["--redirect"]])
def test_a_hidden_build_error_is_a_warning(lab, options):
    done, findings = ran(lab, options, lab.write("bad.cpp", "int x = ;"))
    assert [finding["cause"] for finding in findings] == ["source-error"]
    assert "warning[source-error]" in done.stderr


def test_a_hidden_cuda_build_for_a_cpu_torch(lab):
    _, findings = ran(lab, [], lab.write("kernel.cu", "__global__ void k() {}"))
    assert [finding["cause"] for finding in findings] == ["cpu-only-framework"]


@pytest.mark.parametrize("options", [[], ["--redirect"]])
def test_a_build_that_works_at_the_second_try_is_no_fault(lab, options):
    done, findings = ran(lab, options, lab.write("bad.cpp", "int x = ;"), lab.write("good.cpp", "int x = 1;"))
    assert done.stdout == "built\n"
    assert findings == []
