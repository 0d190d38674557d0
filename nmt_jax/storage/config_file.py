"""`config.json`: the settings of a run or an exported model, its metadata, and the version of its format."""

import json
import zlib
from pathlib import Path
from typing import Any

from nmt_jax.config.migration import migrate_settings
from nmt_jax.config.schema import Config, Settings
from nmt_jax.errors import UserError
from nmt_jax.file_io.atomic_write import open_atomic_file

FORMAT_VERSION = 1
CONFIG_FILE = "config.json"


def write_config_file(directory: Path, config: Config, **metadata: Any) -> None:
    settings = config.settings()
    checksum = _compute_checksum(settings)
    content = {"format_version": FORMAT_VERSION, **metadata, "settings_checksum": checksum, "settings": settings}
    with open_atomic_file(directory / CONFIG_FILE) as file:
        file.write(json.dumps(content, indent=2).encode() + b"\n")


def read_config_file(directory: Path) -> tuple[Config, dict[str, Any]]:
    """Returns the config, and the metadata that was written with it."""
    path = directory / CONFIG_FILE
    try:
        metadata = json.loads(path.read_bytes())
        if metadata["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{directory} has format version {metadata['format_version']}, and this nmt-jax reads up to "
                f"{FORMAT_VERSION}. Upgrade nmt-jax."
            )
        settings = metadata.pop("settings")
        # Settings are valid when written, so only an edited file pays for importing the validator.
        is_edited = metadata.pop("settings_checksum", None) != _compute_checksum(settings)
        return Config().replace(migrate_settings(settings), validate=is_edited), metadata
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is corrupt, or nmt-jax did not write it. Name another directory.") from error


def _compute_checksum(settings: Settings) -> int:
    return zlib.crc32(json.dumps(settings).encode())
