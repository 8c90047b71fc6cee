import os
import subprocess

import pytest
from winlab import Wine, WinLab


@pytest.fixture(scope="session")
def wine():
    wine = Wine()
    # Wine's services inherit the pipes of the first command, and starting them anew for each takes seconds.
    keeper = subprocess.Popen(
        ["wine", "cmd"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, **{k: str(v) for k, v in wine.variables.items()}},
    )
    keeper.stdout.read(1)
    yield wine
    keeper.stdin.close()
    keeper.stdout.close()
    keeper.wait(60)


@pytest.fixture
def lab(tmp_path):
    return WinLab(tmp_path)
