import pytest

from tests.marian_directories import LANGUAGES, write_marian_directory
from tests.pretrained_directories import write_t5_directory


@pytest.fixture(scope="session")
def marian_directory(tmp_path_factory):
    """Copy it before changing it."""
    return write_marian_directory(tmp_path_factory.mktemp("marian"))


@pytest.fixture(scope="session")
def multilingual_directory(tmp_path_factory):
    return write_marian_directory(tmp_path_factory.mktemp("multilingual"), languages=LANGUAGES)


@pytest.fixture(scope="session")
def t5_directory(tmp_path_factory):
    return write_t5_directory(tmp_path_factory.mktemp("t5"), "t5")
