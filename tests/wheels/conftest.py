import pytest
from environments import environment


@pytest.fixture(scope="session")
def cpu():
    return environment("cpu")


@pytest.fixture(scope="session")
def cuda():
    return environment("cuda")
