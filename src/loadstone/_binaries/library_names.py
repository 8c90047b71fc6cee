"""Well-known libraries by their names: CUDA's, the driver's, Windows' own, and who ships the rest."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from typing import Literal, NamedTuple

from loadstone._knowledge import cuda_libraries, rocm, windows_dlls
from loadstone._knowledge.framework_names import FRAMEWORK_NAMES
from loadstone._knowledge.openmp import OPENMP_RUNTIMES
from loadstone._knowledge.system_packages import SYSTEM_PROJECTS, SystemProject

GpuRuntime = Literal["CUDA", "ROCm"]

# How each platform puts a stem and a major version into a file name.
_VERSIONED_NAMES = (
    r"(?:lib)?(?P<stem>.+?)\.so\.(?P<major>\d+).*",
    r"(?:lib)?(?P<stem>.+?)64_(?P<major>\d+)[\d_.]*\.dll",
    r"(?P<stem>nvjitlink)_(?P<major>\d+)_0\.dll",
    r"(?:lib)?(?P<stem>.+?)\.(?P<major>\d+)[\d.]*\.dylib",
)


class LibraryName(NamedTuple):
    stem: str  # lower case, without "lib", a release or a suffix
    major: str | None


@lru_cache(maxsize=1 << 14)
def parse_name(name: str) -> LibraryName:
    file = re.split(r"[/\\]", name)[-1].lower()
    for pattern in _VERSIONED_NAMES:
        if match := re.fullmatch(pattern, file):
            return LibraryName(match["stem"], match["major"])
    return LibraryName(re.sub(r"^lib|\.(so|dll|dylib|pyd)$", "", file), None)


def cuda_family(name: str) -> str | None:
    """Such as "cudnn" for libcudnn_ops.so.9. None for a library that is not CUDA's."""
    stem = parse_name(name).stem
    if re.fullmatch(cuda_libraries.NPP_STEMS, stem):
        return "npp"
    family = stem.partition("_")[0]
    if family in cuda_libraries.CUDA_WHEELS:
        return family
    return None


def _wheel_component(name: str) -> str:
    return cuda_libraries.CUDA_WHEELS.get(cuda_family(name) or "", "")


def cuda_releases_with(name: str) -> list[str]:
    """The major releases of CUDA whose wheels hold a library of this name."""
    component, major = _wheel_component(name), parse_name(name).major
    if major is None or (name.lower().endswith(".dll") and component in cuda_libraries.WITHOUT_DLLS):
        return []
    major = major[:2]  # Windows' names run the minor version on, as in nvrtc64_120_0.dll
    releases = cuda_libraries.LIBRARY_MAJORS.get(component, {})
    return [release for release, majors in releases.items() if major in majors]


def cuda_library_name(stem: str, cuda_major: str) -> str | None:
    """Its name on Linux in that release, where all minor releases share one."""
    majors = cuda_libraries.LIBRARY_MAJORS[cuda_libraries.CUDA_WHEELS[stem]].get(cuda_major)
    if majors is None or cuda_major in cuda_libraries.NAMED_WITH_A_MINOR:
        return None
    return f"lib{stem}.so.{majors[-1]}"


def cuda_wheel(name: str, cuda_major: str | None) -> str | None:
    """The requirement that installs a CUDA library, given the CUDA release in use where its name does not tell."""
    releases, component = cuda_releases_with(name), _wheel_component(name)
    if len(releases) == 1:
        [cuda_major] = releases
    if cuda_major is None or cuda_major not in releases:
        return None
    wheel = f"nvidia-{component}"
    if cuda_major not in cuda_libraries.RELEASES_WITHOUT_SUFFIX or component in cuda_libraries.ALWAYS_SUFFIXED:
        wheel += f"-cu{cuda_major}"

    if match := re.match(cuda_libraries.NAMED_FOR_MINOR_RELEASE, os.path.basename(name)):
        if (int(match["major"]), int(match["minor"][:2])) < cuda_libraries.FIRST_RELEASE_WITH_WHEELS:
            return None
        return f"{wheel}=={match['major']}.{match['minor']}.*"
    if component in cuda_libraries.VERSIONED_APART:
        return wheel + cuda_libraries.LAST_VERSIONS.get(wheel, "")
    return f"{wheel}=={(parse_name(name).major or '')[:2]}.*"


def module_stem(path: str) -> str:
    """The last part of the name by which the file is imported. A compiled __init__ has its folder's."""
    stem = os.path.basename(path).partition(".")[0]
    if stem == "__init__":
        return os.path.basename(os.path.dirname(os.path.abspath(path)))
    return stem


def binds_an_add_on(path: str) -> bool:
    """Whether the file is a module that is named for a library of NVIDIA's which few of a package's users want."""
    return os.path.basename(path).lstrip("_").partition(".")[0] in cuda_libraries.ADD_ONS


def is_add_on(name: str) -> bool:
    return parse_name(name).stem.startswith(cuda_libraries.ADD_ONS)


def is_cuda_wheel(distribution: str) -> bool:
    return re.fullmatch(cuda_libraries.CUDA_DISTRIBUTIONS, distribution) is not None


def is_driver(name: str) -> bool:
    return re.match(cuda_libraries.DRIVER_LIBRARIES, os.path.basename(name)) is not None


def is_openmp(name: str) -> bool:
    return re.match(OPENMP_RUNTIMES, os.path.basename(name)) is not None


def is_musl_loader(path: str) -> bool:
    return os.path.basename(path).startswith("ld-musl-")


def is_api_set(name: str) -> bool:
    return re.fullmatch(windows_dlls.API_SETS, name.lower()) is not None


def is_visual_cxx_runtime(name: str) -> bool:
    return re.fullmatch(windows_dlls.VISUAL_CXX_RUNTIME, name.lower()) is not None


def comes_with_windows(name: str) -> bool:
    return name.lower() in windows_dlls.SYSTEM_DLLS


def python_release(name: str) -> str | None:
    """Such as "3.9" for libpython3.9.so.1.0 or python39.dll."""
    match = re.match(r"(?i)(?:lib)?python(?P<major>[23])\.?(?P<minor>\d+)[a-z_]*\.", os.path.basename(name))
    if match is None:
        return None
    return f"{match['major']}.{match['minor']}"


def system_project(name: str) -> SystemProject | None:
    for project in SYSTEM_PROJECTS:
        if any(re.fullmatch(pattern, name) for pattern in project.debian):
            return project
    return None


def debian_package(name: str) -> str | None:
    project = system_project(name)
    if project is None:
        return None
    return next(package for pattern, package in project.debian.items() if re.fullmatch(pattern, name))


def framework_with_library(name: str) -> str | None:
    """The name of the framework that has a library of this name."""
    file = os.path.basename(name)
    for names in FRAMEWORK_NAMES.values():
        if re.match(names.libraries, file):
            return names.name
    return None


def framework_with_entity(qualified_name: str) -> str | None:
    """The name of the framework that a C++ entity or a C function belongs to."""
    namespace, separator, _ = qualified_name.partition("::")
    for names in FRAMEWORK_NAMES.values():
        if separator and namespace in names.namespaces:
            return names.name
        if not separator and qualified_name.startswith(names.c_prefixes):
            return names.name
    return None


def is_frameworks_cuda_library(name: str) -> bool:
    """Whether only a CUDA build of a framework has a library of this name."""
    patterns = (names.cuda_libraries for names in FRAMEWORK_NAMES.values())
    return any(re.match(pattern, name) for pattern in patterns if pattern)


def is_rocm(name: str) -> bool:
    return re.fullmatch(rocm.LIBRARY_STEMS, parse_name(name).stem) is not None


def is_frameworks_rocm_library(name: str) -> bool:
    patterns = (names.rocm_libraries for names in FRAMEWORK_NAMES.values())
    return any(re.match(pattern, name) for pattern in patterns if pattern)


def gpu_runtime_of(name: str) -> GpuRuntime | None:
    """The one that a library belongs to, or that a framework's library is the back end for."""
    if is_rocm(name) or is_frameworks_rocm_library(name):
        return "ROCm"
    if cuda_family(name) or is_driver(name) or is_frameworks_cuda_library(name):
        return "CUDA"
    return None
