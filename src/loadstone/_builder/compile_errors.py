"""The first real error of a failed compile or link, and its cause."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from loadstone._builder import cuda
from loadstone._builder.toolchain import Toolchain
from loadstone._diagnosis.case import Diagnosis, Remedy

_ERROR = re.compile(
    r"(?m)^(?!FAILED|ninja:|\[\d+/|collect2).*?"
    r"(\berror\b ?[:#]|fatal +:|cannot find -l|undefined reference|multiple definition).*"
)


def explain_failure(toolchain: Toolchain, log: str, sources: Sequence[str]) -> list[Diagnosis]:
    match = _ERROR.search(log)
    line = match[0].strip() if match else log.strip().rpartition("FAILED")[2][-600:]
    context = log[match.end() :].split("\n")[1:3] if match else []
    evidence = [line, *(text for text in context if re.match(r" +\d* *\|", text))]

    def found(cause: str, subject: str, fix: str) -> list[Diagnosis]:
        return [Diagnosis(cause, subject, re.sub(r"^\S*/", "", line)[:200], evidence, [Remedy(fix)], "likely")]

    if header := re.search(r"error: '?([^\s:']+)(: No such file|' file not found)", line):
        if re.match(r"(torch|ATen|c10|TH\w*|tensorflow)/", header[1]):
            return found("framework-api-changed", header[1], f"port the source to {toolchain.kit.framework}")
        if re.match(r"cu(da|blas|sparse|solver|fft|rand|dnn)|nv|thrust/|cub/", header[1]):
            diagnosis = found("cuda-component-missing", header[1], "")[0]
            return [diagnosis._replace(remedies=[cuda.install_toolkit(toolchain.host, toolchain.kit)])]
        return found("include-not-found", header[1], "add its folder to the include paths")
    if library := re.search(r"cannot find (-l[^\s:]+)", line):
        return found("link-library-not-found", library[1], "add its folder with -L, or install its development files")
    if "DeprecatedTypeProperties" in line:
        return found("framework-api-changed", "Tensor::type", "write x.scalar_type() for x.type()")
    if "Killed" in line or "out of memory" in line:
        return found("compiler-out-of-memory", toolchain.cxx.command[0], "lower MAX_JOBS")
    return found("source-error", os.path.basename(sources[0]), "mend this error first; later ones often follow from it")
