"""Reads datasets of tensorflow-datasets."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Any

from nmt_jax.data.corpus import Corpus
from nmt_jax.data.readers.direction import DirectionRequest
from nmt_jax.data.readers.layout import LayoutOverrides
from nmt_jax.data.readers.records import open_records
from nmt_jax.errors import UserError

_RECORDS_PER_BATCH = 1_000


def open_tfds(corpus_name: str, request: DirectionRequest, overrides: LayoutOverrides) -> Corpus:
    """Opens `tfds:NAME/CONFIG`, or another split than train as `tfds:NAME/CONFIG@validation`."""
    try:
        import tensorflow_datasets as tfds
    except ImportError:
        raise UserError(
            f'{corpus_name} needs the tfds extra. In the clone, with Python 3.14: pip install ".[tfds]"'
        ) from None

    name, _, split = corpus_name.removeprefix("tfds:").partition("@")
    split = split or "train"
    try:
        with redirect_stdout(sys.stderr):  # where the library reports its progress
            builder = tfds.builder(name)
            if not builder.is_prepared():
                builder.download_and_prepare(file_format="array_record")
        if split.partition("[")[0] not in builder.info.splits:
            raise UserError(
                f"{corpus_name} has no split '{split}'. Name one after @: {', '.join(builder.info.splits)}."
            )
        is_tfrecord = builder.info.file_format == tfds.core.FileFormat.TFRECORD  # which only TensorFlow reads
        dataset = tfds.as_numpy(builder.as_dataset(split)) if is_tfrecord else builder.as_data_source(split)
    except ImportError as error:
        raise UserError(
            f"{corpus_name} needs a package that is missing ({error}). Try: pip install tensorflow"
        ) from None
    except (tfds.core.DatasetNotFoundError, tfds.download.DownloadError, ValueError, OSError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(f"{corpus_name}: {cause}\nCheck the name, the network and TFDS_DATA_DIR.") from None

    def read_examples() -> Iterator[dict[str, Any]]:
        if is_tfrecord:
            yield from dataset
        else:
            for start in range(0, len(dataset), _RECORDS_PER_BATCH):
                yield from dataset.__getitems__(range(start, min(start + _RECORDS_PER_BATCH, len(dataset))))

    # Features come in alphabetical order; the supervised keys declare the direction.
    ordered_keys = dict.fromkeys(key for key in builder.info.supervised_keys or () if isinstance(key, str))
    return open_records(
        f"tfds:{name}@{split}", lambda: (ordered_keys | example for example in read_examples()), request, overrides
    )
