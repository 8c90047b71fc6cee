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
    r"(\berror\b ?[:#]|\b(C[12]\d{3}|C3\d{3}|LNK[12]\d{3}|D8\d{3})\b ?:|"
    r"fatal +:|cannot find -l|undefined reference|multiple definition).*"
)


def explain_failure(toolchain: Toolchain, log: str, sources: Sequence[str]) -> list[Diagnosis]:
    match = _ERROR.search(log)
    line = match[0].strip() if match else log.strip().rpartition("FAILED")[2][-600:]
    context = log[match.end() :].split("\n")[1:3] if match else []
    evidence = [line, *(text for text in context if re.match(r" +\d* *\|", text))]

    def found(cause: str, subject: str, fix: str) -> list[Diagnosis]:
        return [Diagnosis(cause, subject, re.sub(r"^\S*/", "", line)[:200], evidence, [Remedy(fix)], "likely")]

    # MSVC's words are localised, and its codes are not.
    quoted = r"[^\n]*?['\"“«]\s?([^'\"”»]+?)\s?['\"”»]"
    if header := re.search(r"error: '?([^\s:']+)(: No such file|' file not found)", line) or re.search(
        "C1083" + quoted, line
    ):
        if re.match(r"(torch|ATen|c10|TH\w*|tensorflow)/", header[1]):
            return found("framework-api-changed", header[1], f"port the source to {toolchain.kit.framework}")
        if re.match(r"cu(da|blas|sparse|solver|fft|rand|dnn)|nv|thrust/|cub/", header[1]):
            diagnosis = found("cuda-component-missing", header[1], "")[0]
            return [diagnosis._replace(remedies=[cuda.install_toolkit(toolchain.host, toolchain.kit)])]
        return found("include-not-found", header[1], "add its folder to the include paths")
    if library := re.search(r"cannot find (-l[^\s:]+)", line) or re.search(
        "(?:LNK1181|LNK1104|could not open)" + quoted, line
    ):
        return found("link-library-not-found", library[1], "add its folder with -L, or install its development files")
    if re.search(r"LNK20(01|19)|undefined symbol", line):
        cause = "non-portable-source" if "data_ptr<long>" in line else "symbol-missing"
        return found(
            cause,
            os.path.basename(sources[0]),
            "write int64_t for long" if "portable" in cause else "build or link what defines it",
        )
    if "DeprecatedTypeProperties" in line:
        return found("framework-api-changed", "Tensor::type", "write x.scalar_type() for x.type()")
    if "Killed" in line or "out of memory" in line:
        return found("compiler-out-of-memory", toolchain.cxx.command[0], "lower MAX_JOBS")
    return found("source-error", os.path.basename(sources[0]), "mend this error first; later ones often follow from it")
