import pytest

from nmt_jax.data.readers import open_corpus


@pytest.fixture(scope="module")
def read_table(tmp_path_factory):
    """Writes a text to a file of the given name, and returns its pairs. Module scope suits property-based tests."""
    directory = tmp_path_factory.mktemp("tables")

    def write_and_read(name, text, *languages, **options):
        (directory / name).write_bytes(text.encode())
        return list(open_corpus([str(directory / name)], *languages, **options).read())

    return write_and_read
