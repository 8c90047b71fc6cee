"""The words of compilers, linkers, build systems and installers."""

from __future__ import annotations

import re

from loadstone._logs.symptoms import (
    Circumstance,
    CompileError,
    Hit,
    MissingHeader,
    MissingLinkInput,
    MissingSymbol,
    MissingTool,
    Parser,
    Statement,
    Symptom,
    notes,
    says,
)

_SOURCE = r"\.(?:c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|inl|ipp|tcc|inc|mm|ii)"
_PLACE = re.compile(
    rf"(?:{_SOURCE}|/include/[\w/+.-]+|\\include\\\w+)(?::\d+(?::\d+)?|\s?\(\d+(?:,\d+)?\))\s*:\s*(?:fatal|catastrophic)?\s*\Z"
)
_HEADER = r"([\w./\\+-]{1,300})"
_QUOTED = r"[^'\"]{0,80}['\"] ([^'\"]{1,400}?) ['\"]"


def _file_before(hit: Hit) -> str:
    found = re.findall(r"([^\s'\"]{1,400}?)(?::\d+(?::\d+)?|\s?\(\d+(?:,\d+)?\))\s*:[^:]{0,40}\Z", hit.before[-450:])
    return str(found[-1]) if found else ""


def _compile_error(hit: Hit) -> Symptom | None:
    """gcc's and clang's file:1:2, and nvcc's and MSVC's file(1)."""
    has_place = _PLACE.search(hit.before[-200:]) is not None
    message = " ".join(hit.after[:300].partition("\n\n")[0].split()[:20])
    if (
        not has_place
        and not re.search(r"\[-(W|f)[\w=+-]+\]|\b(at|c10|torch|std|tensorflow)::", message)
        and "C" not in hit[0]
    ):
        return None
    return CompileError(
        _file_before(hit), " ".join(hit.after[:300].split()), " ".join(hit.after.split()) + " " + hit.before[-300:]
    )


def _architecture(hit: Hit) -> Symptom:
    """nvcc says the same of a GPU that it has dropped and of one that it has yet to learn."""
    number = int(hit[1])
    toolkit = re.findall(r"(?i)cuda[-_/\\]v?(\d+)\.\d", hit.before + hit.after)
    oldest = {"9": 30, "10": 30, "11": 35, "12": 50, "13": 75}.get(toolkit[0], 0) if toolkit else 75
    return Statement(("gpu-arch-too-old" if number < oldest else "cuda-toolkit-too-old",), f"sm_{hit[1]}")


def _linker_symbol(hit: Hit) -> Symptom:
    name, _, version = " ".join(hit[1].split()).partition("@")
    return MissingSymbol(name, "", version.lstrip("@"), linking=True)


def _msvc_symbol(hit: Hit) -> Symptom:
    found = re.search(r"\((?:__imp_)?(\?[\w?@$]+)\)", hit.after) or re.search(
        r'"([^"]+)"|(?:__imp_)?\b(_*[A-Za-z]\w*_\w+|[a-z]+[A-Z]\w+)', hit.after
    )
    return MissingSymbol(next(filter(None, found.groups())) if found else "a symbol", linking=True)


def _flag(hit: Hit) -> Symptom:
    too_old = re.search(r"std=(c|gnu)\+\+", hit[1])
    return Statement(
        ("compiler-unsupported-by-framework", "compiler-flag-unsupported")
        if too_old
        else ("compiler-flag-unsupported",),
        hit[1],
    )


def _link_line(hit: Hit) -> Symptom | None:
    is_whole = re.search(r"-o\s+[^:]{1,300}?\.so\b", hit.after) is not None
    return (
        Circumstance("linked-without-torch")
        if is_whole and not re.search("-l(torch|c10)", hit.after) and "-l" in hit.after
        else None
    )


def _tool_before(hit: Hit) -> Symptom:
    return MissingTool(hit.word_before())


def _each(cause: str, subject: str, *patterns: str, is_consequence: bool = False) -> list[Parser]:
    return [says(pattern, cause, subject=subject, is_consequence=is_consequence) for pattern in patterns]


PARSERS = (
    # Compilers
    Parser(
        rf"error: {_HEADER}: No such file",
        lambda h: (
            MissingHeader(h[1], _file_before(h))
            if re.search(r"fatal\s*\Z", h.before) and not h[1].endswith((".cpp", ".cu", ".cc", ".c"))
            else MissingLinkInput(h[1])
            if re.search(r"(\+\+|cc|clang|cc1plus)[\d.-]*:\s*(fatal)?\s*\Z", h.before)
            else None
        ),
    ),
    Parser(rf"error: '{_HEADER}' file not found", lambda h: MissingHeader(h[1], _file_before(h))),
    Parser(rf"cannot open source file \"{_HEADER}\"", lambda h: MissingHeader(h[1], _file_before(h))),
    Parser(rf"C1083 :{_QUOTED}", lambda h: MissingHeader(h[1], _file_before(h))),
    Parser(r"error(?: #\d+(?:-D)?| C[1-3]\d{3}| C7\d{3})? :", _compile_error),
    Parser(
        r"C1083 :[^'\"\n]{0,80}['\"]['\"] : Invalid argument", lambda h: Statement(("path-too-long",), "an object file")
    ),
    *(
        Parser(rf"{words} ['\"`]?(-[^\s'\"]{{1,100}})", _flag)
        for words in (
            r"error: unrecognized command[-\s]*line option",
            "error: unsupported option",
            "error: unknown argument:",
            "error: the clang compiler does not support",
        )
    ),
    says(r"fatal : Unknown option '([^']{1,100})", "compiler-flag-unsupported"),
    Parser(
        r"fatal : Value '(c\+\+\w+)' is not defined for option 'std",
        lambda h: Statement(("cuda-toolkit-too-old", "compiler-unsupported-by-framework"), h[1]),
    ),
    says(rf"D8021 :{_QUOTED}", "compiler-flag-unsupported"),
    says(r"error: bad value \(?'?([\w-]+)'?\)? for '?-m", "compiler-flag-unsupported"),
    *_each(
        "compiler-out-of-memory",
        "the compiler",
        r"Killed signal terminated program",
        r"internal compiler error: Killed",
        "virtual memory exhausted",
        r"cc1plus: out of memory",
        r"C10(?:60|02|76) :",
        r"died due to signal 9",
        r"unable to execute command: Killed",
        "catastrophic error: out of memory",
        "terminated with signal 9",
        r"LLVM ERROR: out of memory",
    ),
    Parser(
        r"Killed\b",
        lambda h: (
            Statement(("compiler-out-of-memory",), "the compiler")
            if re.search(r"nvcc|cicc|ninja: build stopped|FAILED:|-gencode|\.o\b", h.before + h.after[:200])
            else None
        ),
    ),
    *_each(
        "nvcc-host-compiler-unsupported",
        "the host compiler",
        r"unsupported (?:GNU|clang|Microsoft Visual Studio) version",
        r"STL1002",
        r"than the maximum required version by CUDA",
        r"Host compiler targets unsupported OS",
        r"version \('[\d.]+'\) of the host compiler",
    ),
    says(
        r"'cudafe\+\+' died with status 0xC0000005",
        "msvc-env-misconfigured",
        "nvcc-host-compiler-unsupported",
        subject="cudafe++",
    ),
    Parser(r"Unsupported gpu architecture '(?:compute|sm)_(\d{2,3})", _architecture),
    Parser(r"Value 'sm_(\d{2,3})[af]?' is not defined for option", _architecture),
    says(r"requires \.target (sm_\d+) or higher", "gpu-arch-too-old"),
    says(r"only supported (?:for|on) (sm_\d+) and up", "gpu-arch-too-old"),
    says(r"Unsupported \.version ([\d.]+); current version", "cuda-toolkit-mismatch"),
    says(r"CUDA compiler and CUDA toolkit headers are incompatible", "cuda-toolkit-mismatch", subject="nvcc"),
    # Linkers
    Parser(r"cannot find (-l[\w:.+-]{0,200}\w|[\w./+-]{1,400}\.(?:o|so|a)\b)", lambda h: MissingLinkInput(h[1])),
    Parser(r"library not found for (-l[\w:.+-]{1,200})", lambda h: MissingLinkInput(h[1])),
    Parser(r"unable to find library (-l[\w:.+-]{1,200})", lambda h: MissingLinkInput(h[1])),
    Parser(r"ld: library '([\w.+-]{1,200})' not found", lambda h: MissingLinkInput("-l" + h[1])),
    Parser(r"error: could not open '([^']{1,400}\.(?:lib|obj))'", lambda h: MissingLinkInput(h[1])),
    Parser(rf"LNK11(?:81|04) :{_QUOTED}", lambda h: MissingLinkInput(h[1].replace("\n", ""))),
    Parser(r"undefined reference to (?:symbol )?[`']([^']{1,3000})'", _linker_symbol),
    Parser(r"Undefined symbols for architecture \w+: \"([^\"]{1,3000})\"", _linker_symbol),
    Parser(r"LNK20(?:01|19) :", _msvc_symbol),
    says(r"LNK(?:1112|4272) :", "wrong-architecture", "msvc-env-misconfigured", subject="a library"),
    says(r"skipping incompatible (\S{1,400}) when searching", "wrong-architecture", is_consequence=True),
    says(r"file format not recognized", "file-corrupt", "wrong-architecture"),
    says(r"multiple definition of [`']([^']{1,300})'", "source-error"),
    # Programs that are not there
    Parser(r"command not found", _tool_before),
    Parser(r": not found", _tool_before),
    Parser(r"is not recognized as", lambda h: MissingTool(h.word_before())),
    Parser(r"No such file or directory: '([^']{1,400})'", lambda h: MissingTool(h[1])),
    Parser(r"command '([^']{1,400})' failed: (?:No such file|None)", lambda h: MissingTool(h[1])),
    Parser(r"unable to execute '?([^\s':]{1,400})'?: No such file", lambda h: MissingTool(h[1])),
    Parser(
        r"Command '\['wh(?:ere|ich)', '([^']{1,100})'\]'",
        lambda h: MissingTool(h[1]) if "returned" in h.after[:40] else None,
    ),
    Parser(r"exec(?:ute)? '(cc1plus|cc1)'", lambda h: MissingTool("c++")),
    Parser(r"make(?:\[\d+\])?: (\S{1,300}): (?:No such file|Command not found)", lambda h: MissingTool(h[1])),
    Parser(r"ailed to find tool(?:\. Is `|\s\")([^`\"]{1,100})", lambda h: MissingTool(h[1])),
    Parser(r"linker `([\w.+-]{1,40})` not found", lambda h: MissingTool(h[1])),
    Parser(r"Cannot find compiler '([\w.]+)' in PATH", lambda h: MissingTool(h[1])),
    Parser(
        r"No CMAKE_(CXX|C|CUDA)_COMPILER could be found",
        lambda h: MissingTool(
            "nvcc" if h[1] == "CUDA" else "cl" if re.search("Visual Studio|NMake|[A-Z]:[/\\\\]", h.before) else "c++"
        ),
    ),
    Parser(
        r"is not a full path (?:and was not found|to an existing)",
        lambda h: MissingTool(
            "nvcc"
            if "CUDA_COMPILER" in h.before[-300:]
            else h.word_before()
            if h.word_before().startswith("cl")
            else "c++"
        ),
    ),
    *_each(
        "cxx-compiler-missing",
        "c++",
        r"Could not find compiler set in environment variable (?:CXX|CC)",
        r"xcrun: error: invalid active developer path",
        r"Failed to find C(?:\+\+)? compiler",
        r"No working C\+\+ compiler found",
        r"Unknown compiler\(s\)",
    ),
    *_each(
        "msvc-not-found",
        "cl.exe",
        r"Microsoft Visual C\+\+ \d+\.\d(?: or greater)? is required",
        r"Unable to find vcvarsall",
        r"Could not find MSVC/GCC/CLANG",
        r"Compiler: cl is not found",
        r"could not find any instance of Visual Studio",
        r"'nmake' '-\?'",
        r"Unable to find a compatible Visual Studio",
    ),
    *_each(
        "msvc-env-misconfigured",
        "Visual Studio",
        r"DISTUTILS_USE_SDK is not set",
        r"No CUDA toolset found",
        r"CUDA \d+\.\d\.props\"? was not found",
        r"The CUDA Toolkit (?:v[\d.]+ )?directory '' does not exist",
        r"LNK1158 :",
        r"Could not set up the environment for Microsoft Visual Studio",
        r"MSB8036",
    ),
    *_each("ninja-not-found", "ninja", "Ninja is required to load", r"build program corresponding to \"Ninja"),
    # The frameworks' build helpers, CMake and the installers
    *_each(
        "cuda-toolkit-not-found",
        "nvcc",
        "CUDA_HOME environment variable is not set",
        "CUDA_HOME does not exist",
        "Failed to find nvcc",
        r"Could not find (?:`nvcc`|nvcc)",
        "CUDA_TOOLKIT_ROOT_DIR not found",
        "Specify CUDA_TOOLKIT_ROOT_DIR",
        r"Could NOT find CUDA(?:Toolkit)? \(missing",
        "CUDA Toolkit not found",
        "cannot find the CUDA libraries",
        "but nvcc was not found",
        "nvcc binary could not be located",
        r"CMakeCUDACompilerId\.cu\" failed\.[^\"]{0,300}?No such file",
        is_consequence=True,
    ),
    says(
        r"Failed to detect a default CUDA architecture",
        "cuda-toolkit-not-found",
        "nvcc-host-compiler-unsupported",
        subject="nvcc",
        is_consequence=True,
    ),
    *_each(
        "cuda-toolkit-mismatch",
        "nvcc",
        r"mismatches the version that was used to compile",
        r"does not match the version torch was compiled with",
        r"version of Cuda that does not match",
        r"Found two conflicting CUDA",
    ),
    says(r"only supported on CUDA ([\d.]+) and above", "cuda-toolkit-too-old"),
    *_each(
        "cuda-component-missing",
        "nvToolsExt",
        "Failed to find nvToolsExt",
        r"CUDA::nvToolsExt but the target was not found",
    ),
    says(r"CUDA_(\w+?)_LIBRARY \(ADVANCED\)", "cuda-component-missing"),
    says(r"cannot find the cuDNN libraries", "cuda-component-missing", subject="cudnn"),
    says(r"Unknown CUDA (?:arch \(|Architecture Name )([\w.+]*)", "cuda-arch-unknown-to-framework"),
    Parser(
        r"IndexError: list index out of range",
        lambda h: (
            Statement(("no-gpu-at-build-time",), "TORCH_CUDA_ARCH_LIST")
            if re.search(r"arch_list\[-1\]|_get_cuda_arch_flags", h.before)
            else None
        ),
    ),
    Parser(
        r"UnicodeDecodeError",
        lambda h: (
            Statement(("compiler-output-encoding",), "the compiler")
            if re.search(r"cpp_extension|compiler_info|_msvccompiler|cpp_builder|SUBPROCESS_DECODE", h.before)
            else None
        ),
    ),
    Parser(
        r"file_baton\.py",
        lambda h: Statement(("stale-build-lock",), "lock") if re.match(r"[^/\\]{0,40}\bwait\b", h.after) else None,
    ),
    *_each(
        "path-too-long",
        "a path",
        r"Filename longer than 260",
        r"WinError 206\]",
        "Windows Long Path support",
        "Filename too long",
        r"exceeds the OS max path limit",
    ),
    *_each(
        "stale-build-artifacts",
        "the build folder",
        r"is different than the directory",
        r"does not match the source \"",
        r"Does not match the generator used previously",
    ),
    Parser(
        r"missing and no known rule to make it",
        lambda h: Statement(("stale-build-artifacts", "file-not-found"), h.near(r"error: '([^']+)'")),
    ),
    says(
        r"Could NOT find Python\w* \(missing: [^)]{0,200}(?:INCLUDE|Development|LIBRAR)",
        "python-dev-files-missing",
        subject="Python.h",
    ),
    *_each("submodule-missing", "a submodule", r"run ['`\"]?git submodule update", is_consequence=True),
    Parser(
        r"does not contain a CMakeLists\.txt",
        lambda h: Statement(("submodule-missing",), h.word_before()) if "add_subdirectory" in h.before else None,
    ),
    # Circumstances
    *(
        notes(words, "isolated")
        for words in (
            "pip-build-env",
            "builds-v",
            "build-env-",
            "Getting requirements to build",
            "get_requires_for_build",
            "build backend returned an error",
        )
    ),
    *(notes(words, "installer") for words in ("egg_info", "pip-install-", "pip-req-build", "Preparing metadata")),
    *(
        notes(words, "built")
        for words in (
            r"Successfully (?:built|installed)",
            r"100%\] Built target",
            r"Finished [`\w]+ (?:profile )?\[",
            "Build succeeded",
            "Finished processing dependencies",
            "Build files have been written",
        )
    ),
    *(
        notes(words, "failed")
        for words in (
            "Failed to build",
            r"Failed building",
            "ninja: build stopped",
            r"\*\*\* \[",
            "could not compile",
            "Build FAILED",
        )
    ),
    notes(r"MAX_JOBS=N\) (\d\.\d+\.\d)", "ninja-version"),
    notes(r"'ninja', '(--version|--v|-V)'", "ninja-edited"),
    notes(r"load_(?:op_)?library", "loaded-as-library"),
    Parser(r"-shared\s", _link_line),
    notes(r"File \"([^\"<]{1,400}\.py)\"", "frame"),
    notes(r"torch-?(?:==)?(\d\.\d+\.\d+\+cpu)", "cpu-torch"),
    notes(r"Ignore above cudart dlerror", "no-gpu-wanted"),
    Parser(
        r"Error(?::|\n)",
        lambda h: (
            notes("", "exception").read(h)
            if re.search(
                r"(Key|Value|Type|Index|Attribute|Name|Syntax|Assertion|ZeroDivision|Runtime|OutOfMemory|Import|ModuleNotFound|FileNotFound|Permission|Connection|InvalidArgument)\Z",
                h.before[-30:],
            )
            else None
        ),
    ),
    notes(r"KMP_DUPLICATE_LIB_OK(?:['\"]\] = ['\"]|=)(?:TRUE|[Tt]rue|1)\b(?! to allow)", "harmful-kmp"),
    notes(r"ln -s\w* \S*lib(\w+)\.so\.(\d+)\S* \S*lib\1\.so\.(?!\2\b)\d", "harmful-link"),
    notes(r"dll-files\.com", "harmful-download"),
    Parser(
        r"libc\.so\.6",
        lambda h: (
            notes("", "harmful-glibc").read(h)
            if re.search(r"\b(ln -s\w*|cp|mv)\s+\S+\s+/(usr/)?lib\S*/\Z", h.before[-200:])
            else None
        ),
    ),
)
