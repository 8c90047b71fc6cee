"""How shells, build systems and Python say that a program is not there."""

from __future__ import annotations

import re

from loadstone._logs.parsers.base import Hit, Parser
from loadstone._logs.symptoms import MissingTool, Symptom


def _named_tool(hit: Hit) -> Symptom | None:
    if re.search(r"checking\s*compiler\s*version", hit.before[-150:]):  # torch warns of this, and goes on
        return None
    return MissingTool(hit[1])


def _tool_before(hit: Hit) -> Symptom:
    return MissingTool(hit.word_before())


def _failed_lookup(hit: Hit) -> Symptom | None:
    """Python's CalledProcessError for `which` or `where`."""
    if "returned" in hit.after[:40]:
        return MissingTool(hit[1])
    return None


def _cmake_compiler(hit: Hit) -> Symptom:
    if hit[1] == "CUDA":
        return MissingTool("nvcc")
    if re.search(r"Visual Studio|NMake|[A-Z]:[/\\]", hit.before):
        return MissingTool("cl")
    return MissingTool("c++")


def _cmake_compiler_path(hit: Hit) -> Symptom:
    if "CUDA_COMPILER" in hit.before[-300:]:
        return MissingTool("nvcc")
    compiler = hit.word_before()
    if compiler.startswith("cl"):
        return MissingTool(compiler)
    return MissingTool("c++")


PARSERS = (
    Parser(r"command not found", _tool_before),
    Parser(r": not found", _tool_before),
    Parser(r"is not recognized as", _tool_before),
    Parser(r"bin/(nvcc): No such file", _named_tool),
    Parser(r"No such file or directory: '([^']{1,400})'", _named_tool),
    Parser(r"Permission denied: '([^']{1,400})'", _named_tool),
    Parser(r"command '([^']{1,400})' failed: (?:No such file|None|Permission denied)", _named_tool),
    Parser(r"unable to execute '?([^\s':]{1,400})'?: No such file", _named_tool),
    Parser(r"Command '\['wh(?:ere|ich)', '([^']{1,100})'\]'", _failed_lookup),
    Parser(r"exec(?:ute)? '(cc1plus|cc1)'", lambda hit: MissingTool("c++")),
    Parser(r"make(?:\[\d+\])?: (\S{1,300}): (?:No such file|Command not found)", _named_tool),
    Parser(r"ailed to find tool(?:\. Is `|\s\")([^`\"]{1,100})", _named_tool),
    Parser(r"execute_noreturn of (\S{1,300}) failed: No such file", _named_tool),  # ccache
    Parser(r'Could not find compiler "([^"]{1,300})" in PATH', _named_tool),
    Parser(r"linker `([\w.+-]{1,40})` not found", _named_tool),
    Parser(r"Cannot find compiler '([\w.]+)' in PATH", _named_tool),
    Parser(r"No CMAKE_(CXX|C|CUDA)_COMPILER could be found", _cmake_compiler),
    Parser(r"is not a full path (?:and was not found|to an existing)", _cmake_compiler_path),
)
