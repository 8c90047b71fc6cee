"""Every environment variable that loadstone reads, each declared once. A test holds the manual's list to this one.

A variable is read from this process, or from the mapping that is given: that of an examined interpreter, say.
"""

from __future__ import annotations

import os
from collections.abc import Mapping

Environ = Mapping[str, str]


class Variable:
    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return self.name

    def get(self, environ: Environ | None = None) -> str | None:
        """None if it is not set, which for some variables differs from being empty."""
        if environ is None:
            environ = os.environ
        return environ.get(self.name)

    def text(self, environ: Environ | None = None) -> str:
        return self.get(environ) or ""


class Switch(Variable):
    """One of ours, which any value turns on but "" and "0". Other programs' switches are read as they read them."""

    def is_on(self, environ: Environ | None = None) -> bool:
        return self.text(environ) not in ("", "0")


class FolderList(Variable):
    def folders(self, environ: Environ | None = None) -> list[str]:
        return [folder for folder in self.text(environ).split(os.pathsep) if folder]


# Our own
CACHE_DIR = Variable("LOADSTONE_CACHE_DIR")
DATA_DIR = Variable("LOADSTONE_DATA_DIR")
DEBUG = Switch("LOADSTONE_DEBUG")
NO_FIXES = Switch("LOADSTONE_NO_FIXES")
NO_LINK_CHECK = Switch("LOADSTONE_NO_LINK_CHECK")
PLAIN_BUILD = Switch("LOADSTONE_PLAIN_BUILD")
VERIFY_BUILD = Switch("LOADSTONE_VERIFY_BUILD")
PCH_GB = Variable("LOADSTONE_PCH_GB")
COMPILER_LAUNCHER = Variable("LOADSTONE_COMPILER_LAUNCHER")
TORCH_INDEX = Variable("LOADSTONE_TORCH_INDEX")
CONDA_CHANNEL = Variable("LOADSTONE_CONDA_CHANNEL")
REDIRECT = Variable("LOADSTONE_REDIRECT")
WITNESS = Variable("LOADSTONE_WITNESS")

# The user's environment, folders and terminal
PATH = FolderList("PATH")
PYTHONPATH = FolderList("PYTHONPATH")
PYTHONUSERBASE = Variable("PYTHONUSERBASE")
VIRTUAL_ENV = Variable("VIRTUAL_ENV")
CONDA_PREFIX = Variable("CONDA_PREFIX")
XDG_CACHE_HOME = Variable("XDG_CACHE_HOME")
XDG_DATA_HOME = Variable("XDG_DATA_HOME")
LOCALAPPDATA = Variable("LOCALAPPDATA")
TMPDIR = Variable("TMPDIR")
TERM = Variable("TERM")
NO_COLOR = Variable("NO_COLOR")
WT_SESSION = Variable("WT_SESSION")

# The installers'. pip is asked for its own
PIP_NO_BUILD_ISOLATION = Variable("PIP_NO_BUILD_ISOLATION")
UV_NO_BUILD_ISOLATION = Variable("UV_NO_BUILD_ISOLATION")
NETRC = Variable("NETRC")
REQUESTS_CA_BUNDLE = Variable("REQUESTS_CA_BUNDLE")
CURL_CA_BUNDLE = Variable("CURL_CA_BUNDLE")
UV_DEFAULT_INDEX = Variable("UV_DEFAULT_INDEX")
UV_INDEX = Variable("UV_INDEX")
UV_INDEX_URL = Variable("UV_INDEX_URL")
UV_EXTRA_INDEX_URL = Variable("UV_EXTRA_INDEX_URL")
UV_FIND_LINKS = Variable("UV_FIND_LINKS")
UV_INDEX_STRATEGY = Variable("UV_INDEX_STRATEGY")
UV_CONSTRAINT = Variable("UV_CONSTRAINT")
UV_PRERELEASE = Variable("UV_PRERELEASE")
UV_INSECURE_HOST = Variable("UV_INSECURE_HOST")
UV_CONFIG_FILE = Variable("UV_CONFIG_FILE")
UV_NO_CONFIG = Variable("UV_NO_CONFIG")
XDG_CONFIG_HOME = Variable("XDG_CONFIG_HOME")
XDG_CONFIG_DIRS = FolderList("XDG_CONFIG_DIRS")
APPDATA = Variable("APPDATA")
PROGRAMDATA = Variable("PROGRAMDATA")

# The loaders'
LD_LIBRARY_PATH = FolderList("LD_LIBRARY_PATH")
LD_PRELOAD = Variable("LD_PRELOAD")
LD_BIND_NOW = Variable("LD_BIND_NOW")
LD_HWCAP_MASK = Variable("LD_HWCAP_MASK")
GLIBC_TUNABLES = Variable("GLIBC_TUNABLES")
ASAN_OPTIONS = Variable("ASAN_OPTIONS")
DYLD_LIBRARY_PATH = FolderList("DYLD_LIBRARY_PATH")
DYLD_FRAMEWORK_PATH = FolderList("DYLD_FRAMEWORK_PATH")
DYLD_FALLBACK_LIBRARY_PATH = FolderList("DYLD_FALLBACK_LIBRARY_PATH")
DYLD_FALLBACK_FRAMEWORK_PATH = FolderList("DYLD_FALLBACK_FRAMEWORK_PATH")
SYSTEMROOT = Variable("SYSTEMROOT")
WINDIR = Variable("WINDIR")
WINEDLLOVERRIDES = Variable("WINEDLLOVERRIDES")

# torch's
MAX_JOBS = Variable("MAX_JOBS")
SLURM_JOB_ID = Variable("SLURM_JOB_ID")
PYTORCH_NVCC = Variable("PYTORCH_NVCC")
PYTORCH_ROCM_ARCH = Variable("PYTORCH_ROCM_ARCH")
TORCH_CUDA_ARCH_LIST = Variable("TORCH_CUDA_ARCH_LIST")
TORCH_EXTENSIONS_DIR = Variable("TORCH_EXTENSIONS_DIR")
TORCH_NO_COMPILER_WRAPPER = Variable("TORCH_NO_COMPILER_WRAPPER")
TORCH_USE_RTLD_GLOBAL = Variable("TORCH_USE_RTLD_GLOBAL")

# bitsandbytes'
BNB_CUDA_VERSION = Variable("BNB_CUDA_VERSION")

# CUDA's
CUDA_HOME = Variable("CUDA_HOME")
CUDA_PATH = Variable("CUDA_PATH")
CUDA_ROOT = Variable("CUDA_ROOT")
CUDA_INC_PATH = Variable("CUDA_INC_PATH")
CUDA_VISIBLE_DEVICES = Variable("CUDA_VISIBLE_DEVICES")
NVTOOLSEXT_PATH = Variable("NVTOOLSEXT_PATH")
CUDACXX = Variable("CUDACXX")
CUDNN_HOME = Variable("CUDNN_HOME")
CUDNN_PATH = Variable("CUDNN_PATH")
NVCC_CCBIN = Variable("NVCC_CCBIN")
NVCC_PREPEND_FLAGS = Variable("NVCC_PREPEND_FLAGS")
NVCC_APPEND_FLAGS = Variable("NVCC_APPEND_FLAGS")

# The compilers' and build tools'
CC = Variable("CC")
CXX = Variable("CXX")
CFLAGS = Variable("CFLAGS")
CPPFLAGS = Variable("CPPFLAGS")
CXXFLAGS = Variable("CXXFLAGS")
LDFLAGS = Variable("LDFLAGS")
CPATH = FolderList("CPATH")
C_INCLUDE_PATH = FolderList("C_INCLUDE_PATH")
CPLUS_INCLUDE_PATH = FolderList("CPLUS_INCLUDE_PATH")
LIBRARY_PATH = FolderList("LIBRARY_PATH")
COMPILER_PATH = FolderList("COMPILER_PATH")
GCC_EXEC_PREFIX = Variable("GCC_EXEC_PREFIX")
LD_RUN_PATH = FolderList("LD_RUN_PATH")
SOURCE_DATE_EPOCH = Variable("SOURCE_DATE_EPOCH")
CCACHE_EXTRAFILES = Variable("CCACHE_EXTRAFILES")
SCCACHE_EXTRAFILES = Variable("SCCACHE_EXTRAFILES")
SCCACHE_BASEDIRS = Variable("SCCACHE_BASEDIRS")
CMAKE_CXX_COMPILER_LAUNCHER = Variable("CMAKE_CXX_COMPILER_LAUNCHER")

# Visual Studio's
CL = Variable("CL")
CL_APPENDED = Variable("_CL_")
LINK = Variable("LINK")
LINK_APPENDED = Variable("_LINK_")
INCLUDE = FolderList("INCLUDE")
LIB = FolderList("LIB")
LIBPATH = FolderList("LIBPATH")
VSCMD_ARG_TGT_ARCH = Variable("VSCMD_ARG_TGT_ARCH")
COMSPEC = Variable("COMSPEC")
PROGRAMFILES = Variable("PROGRAMFILES")
PROGRAMFILES_X86 = Variable("PROGRAMFILES(X86)")


def cuda_path_of(release: str) -> Variable:
    """NVIDIA's installer for Windows sets one for each toolkit, such as CUDA_PATH_V12_8."""
    return Variable(f"CUDA_PATH_V{release.replace('.', '_')}")


def uv_index_login(index_name: str, part: str) -> Variable:
    """For an index that has a name, uv reads such a pair as UV_INDEX_WORK_USERNAME and UV_INDEX_WORK_PASSWORD."""
    name = index_name.upper().replace("-", "_").replace(".", "_")
    return Variable(f"UV_INDEX_{name}_{part}")


def starting_with(prefixes: tuple[str, ...]) -> list[tuple[str, str]]:
    """The names and values of this process's variables that begin with one of these, in order."""
    return sorted((name, os.environ[name]) for name in os.environ if name.startswith(prefixes))
