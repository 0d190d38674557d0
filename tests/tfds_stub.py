"""A stub dataset for tensorflow-datasets, which needs no network."""

import pytest


def register_local_dataset(dataset_and_config, splits, directory, monkeypatch):
    """Serves lists of records by split as `tfds:NAME/CONFIG`, where CONFIG is a direction such as fr-en."""
    monkeypatch.setenv("TFDS_DATA_DIR", str(directory))
    tfds = pytest.importorskip("tensorflow_datasets", reason="needs the tfds extra, which has no build for Python 3.15")
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    dataset_name, direction = dataset_and_config.split("/")
    languages = tuple(direction.split("-"))

    class StubBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        name = dataset_name
        VERSION = tfds.core.Version("1.0.0")
        BUILDER_CONFIGS = (tfds.core.BuilderConfig(name=direction),)

        def _info(self):
            features = tfds.features.Translation(languages)
            return tfds.core.DatasetInfo(builder=self, features=features, supervised_keys=languages)

        def _split_generators(self, _):
            return {split: self._generate_examples(records) for split, records in splits.items()}

        def _generate_examples(self, records):
            yield from enumerate(records)

    monkeypatch.setitem(tfds.core.registered._DATASET_REGISTRY, dataset_name, StubBuilder)
