"""glibc 2.41 from Debian 13, unpacked beside this system's, as the judge of what only newer loaders do."""

import lzma
import platform
import re
import shutil
import sys
import urllib.request

import pytest
from environments import once
from lab import cli_json, only, run, tool

from loadstone import diagnose

pytestmark = [
    pytest.mark.wheels,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="fetches the amd64 package"),
]
MIRROR = "http://deb.debian.org/debian"


@pytest.fixture(scope="module")
def glibc():
    with once("glibc-trixie", MIRROR) as (folder, stale):
        if stale:
            with urllib.request.urlopen(f"{MIRROR}/dists/trixie/main/binary-amd64/Packages.xz", timeout=120) as index:
                name = re.search(r"Filename: (\S+/libc6_\S+)", lzma.decompress(index.read()).decode())[1]
            package, _ = urllib.request.urlretrieve(f"{MIRROR}/{name}")
            run(tool("dpkg-deb"), "-x", package, folder)
    return folder / "usr/lib/x86_64-linux-gnu"


def test_an_executable_stack_is_refused_and_the_fix_works(glibc, lab):
    interpreter, _ = lab.environment()
    interpreter.unlink()
    shutil.copy(sys.executable, interpreter)
    rpath = f"{glibc}:{sys.base_prefix}/lib"
    run(tool("patchelf"), "--set-interpreter", glibc / "ld-linux-x86-64.so.2", interpreter)
    run(tool("patchelf"), "--force-rpath", "--set-rpath", rpath, interpreter)
    dep = lab.library("libdep.so", flags=["-Wl,-z,execstack"])
    top = lab.library("libtop.so", "", [dep], runpath="$ORIGIN")
    load = (interpreter, "-c", f"import ctypes; ctypes.CDLL({str(top)!r})")
    assert "cannot enable executable stack" in run(*load, check=False).stderr
    finding = only(diagnose(top, python=interpreter), "executable-stack-refused")
    assert finding.subject == "libdep.so"
    assert cli_json("fix", dep, "--python", interpreter, "--apply")["repair"]["state"] == "applied"
    run(*load)
    cli_json("fix", dep, "--undo")
    assert run(*load, check=False).returncode == 1
    run("bash", "-c", finding.fixes[0].command.replace("patchelf", tool("patchelf")))
    run(*load)
    assert diagnose(top, python=interpreter, confirm=True).verdict == "ok"
