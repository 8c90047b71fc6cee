"""The program that Ninja runs for a compile behind ccache or sccache.

It keeps this machine's paths out of the launcher's key, adds to that key what the launcher would overlook, and compiles
without a launcher that fails.
"""

from __future__ import annotations

import glob
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from loadstone._build.cache.inputs import dependencies
from loadstone._build.description import GNU_FILES
from loadstone._build.running import launcher_keys
from loadstone._build.running.folder_links import FolderLinks
from loadstone._system import settings
from loadstone._system.child import own_python
from loadstone._system.files import content_digest, read_text
from loadstone._system.writing import write_atomically

STEM = "compiled"  # of the command's outputs. A unit's number would change the key when the sources are reordered
FAILURE = "launcher-failure"  # in the work folder: the first line that a launcher said, where the compiler succeeded

_LISTINGS = (f"{STEM}.o.d", f"{STEM}.assembled")
_ERROR_IN_THE_CODE = re.compile(r"(?::\d+:\d+|\(\d+\)): (?:fatal |catastrophic )?error\b")
_SAME_EVERYWHERE = "/proc/self/cwd"  # compilers take PWD's word for the folder that debugging data names
_NVCC_FOR_SCCACHE = """#!/bin/sh
case " $* " in *" --dryrun "*) ;; *) exec {nvcc} "$@";; esac
steps=$({nvcc} "$@" 2>&1)
status=$?
echo '#$ PWD={folder}' >&2
printf '%s\\n' "$steps" | sed {substitution} >&2
exit $status
"""

Result = subprocess.CompletedProcess[str]


class Launcher(NamedTuple):
    program: str
    is_shared: bool  # between machines or checkouts

    @property
    def is_sccache(self) -> bool:
        return os.path.basename(self.program) == "sccache"


def running(launcher: Launcher, unit: str, command: Sequence[str]) -> list[str]:
    """The words that run a plain command for STEM, and leave its outputs in the work folder as the unit's."""
    reach = "shared" if launcher.is_shared else "local"
    return [*own_python(__name__), reach, unit, launcher.program, *command]


def main(arguments: Sequence[str]) -> None:
    reach, unit, program, *command = arguments
    launcher = Launcher(program, is_shared=reach == "shared")
    failure = os.path.abspath(FAILURE)
    folder = f"{unit}.launched"
    shutil.rmtree(folder, ignore_errors=True)
    os.mkdir(folder)
    os.chdir(folder)
    result = _compile(launcher, command, failure)
    sys.stdout.buffer.write(os.fsencode(result.stdout))
    if result.returncode != 0:
        raise SystemExit(1)
    for name in glob.glob(f"{STEM}.*"):
        os.replace(name, os.path.join(os.pardir, unit + name.removeprefix(STEM)))


def _compile(launcher: Launcher, command: Sequence[str], failure: str) -> Result:
    if os.path.exists(failure):
        return _run(command)
    launched = _launch(launcher, command)
    if launched is None:
        return _run(command)
    if launched.returncode == 0 or _ERROR_IN_THE_CODE.search(launched.stdout):
        return launched
    result = _run(command)
    if result.returncode == 0:
        write_atomically(failure, os.fsencode(launched.stdout.strip().partition("\n")[0]))
    return result


def _launch(launcher: Launcher, command: Sequence[str]) -> Result | None:
    """None if the launcher could not be trusted with it."""
    variables = {"CCACHE_BASEDIR": ""}  # ccache would make the paths relative to this folder, and so change __FILE__
    links = FolderLinks(command, is_wanted=launcher.is_shared)
    if not (links or launcher.is_sccache or _is_for_nvcc(command)):
        return _run([launcher.program, *command], variables)
    links.create()
    read = _files_read(links.command())
    if read is None or not links.keeps_the_names_of(read):
        return None
    variables |= _adding_to_the_key(read)
    command = links.command(read)
    if links:
        variables["PWD"] = _SAME_EVERYWHERE
        if launcher.is_sccache:
            command = _for_sccache(command)
    result = _run([launcher.program, *command], variables)
    result.stdout = links.with_real_paths(result.stdout)
    for listing in filter(os.path.exists, _LISTINGS):
        write_atomically(listing, os.fsencode(links.with_real_paths(read_text(listing))))
    return result


def _files_read(command: Sequence[str]) -> list[str] | None:
    """By all of nvcc's passes. None if the preprocessor fails."""
    source = _source_of(command)
    files = _files_in(command)
    if _run([*command[: files.start], *command[files.stop :], "-M", "-MF", "read.d", source]).returncode != 0:
        return None
    return sorted({source, *dependencies(read_text("read.d"))})


def _adding_to_the_key(read: Sequence[str]) -> dict[str, str]:
    """ccache sees only one of nvcc's passes, and so misses an edit to the host's code. sccache sees no line numbers."""
    path = os.path.abspath("read.digests")
    lines = [*(f"{content_digest(file)} {file}" for file in read), *map(repr, flags_from_variables())]
    write_atomically(path, os.fsencode("\n".join(lines)))
    return launcher_keys.with_files([path])


def flags_from_variables() -> list[str]:
    """nvcc reads them by itself, so no launcher sees them."""
    return [each.text() for each in (settings.NVCC_PREPEND_FLAGS, settings.NVCC_APPEND_FLAGS, settings.NVCC_CCBIN)]


def _for_sccache(command: Sequence[str]) -> list[str]:
    """It does not pass PWD on, and its key holds all flags but the preprocessor's."""
    compiler, *words = command
    if _is_for_nvcc(command):
        return [_nvcc_for_sccache(compiler, _source_of(command)), *words]
    return [*command, "-Xpreprocessor", f"-fdebug-prefix-map={os.getcwd()}={_SAME_EVERYWHERE}"]


def _nvcc_for_sccache(nvcc: str, source: str) -> str:
    """sccache's keys hold the steps that nvcc lists, which name the source by its real path. This one's do not."""
    real = os.path.realpath(source)
    if not re.fullmatch(r"[\w./+@~-]+", real + source):
        return nvcc
    substitution = shlex.quote(f's|"{real}"|"{source}"|g')
    path = os.path.abspath("nvcc")
    script = _NVCC_FOR_SCCACHE.format(nvcc=shlex.quote(nvcc), substitution=substitution, folder=_SAME_EVERYWHERE)
    write_atomically(path, os.fsencode(script))
    os.chmod(path, 0o700)
    return path


def _files_in(command: Sequence[str]) -> slice:
    """Where it has the words of GNU_FILES."""
    end = command.index(f"{STEM}.o") + 1
    return slice(end - len(GNU_FILES), end)


def _source_of(command: Sequence[str]) -> str:
    return command[_files_in(command)][GNU_FILES.index("{source}")]


def _is_for_nvcc(command: Sequence[str]) -> bool:
    return tuple(command[: _files_in(command).start][-2:]) == ("-x", "cu")


def _run(command: Sequence[str], variables: Mapping[str, str] | None = None) -> Result:
    environ = {**os.environ, **(variables or {})}
    try:
        done = subprocess.run(command, env=environ, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    except OSError as error:
        return subprocess.CompletedProcess(command, 1, f"{error}\n")
    output = os.fsdecode(done.stdout)
    if done.returncode < 0:
        output += f"{command[0]}: {signal.strsignal(-done.returncode)}\n"  # as a shell would say
    return subprocess.CompletedProcess(command, done.returncode, output)
