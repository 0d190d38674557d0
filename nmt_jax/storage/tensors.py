"""Reads and writes safetensors files. Those that we write carry a checksum in their metadata."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import ml_dtypes  # noqa: F401 (registers bfloat16 with NumPy)
import numpy as np
import safetensors.numpy

from nmt_jax.errors import UserError

type Tensors = dict[str, np.ndarray]

_CHECKSUM_KEY = "nmt_jax_crc32"


def read_tensors(path: Path) -> Tensors:
    """Returns the tensors in float32. Each is read and converted in turn, so the file is never in memory as well."""
    try:
        with safetensors.safe_open(path, "numpy", backend="pread") as file:
            tensors = {name: file.get_tensor(name).astype(np.float32, copy=False) for name in file.keys()}  # noqa: SIM118
            checksum = (file.metadata() or {}).get(_CHECKSUM_KEY)
    except safetensors.SafetensorError as error:
        raise UserError(f"{path} is corrupt ({error}). Copy, download or export it again.") from error
    if checksum is not None and checksum != _compute_checksum(tensors):
        raise UserError(f"{path} is corrupt: its weights fail their checksum. Copy, download or export it again.")
    return tensors


def write_tensors(path: Path, tensors: Mapping[str, np.ndarray], **metadata: str) -> None:
    # safetensors ignores strides, and would write a transposed view in the order of its memory.
    contiguous = {name: np.ascontiguousarray(array, np.float32) for name, array in tensors.items()}
    path.touch()
    mode = path.stat().st_mode  # by the umask; safetensors replaces the file with a private one
    try:
        safetensors.numpy.save_file(contiguous, path, metadata | {_CHECKSUM_KEY: _compute_checksum(contiguous)})
    except safetensors.SafetensorError as error:
        raise UserError(f"{path} cannot be written ({error}).") from error
    path.chmod(mode)


def _compute_checksum(tensors: Tensors) -> str:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].data, checksum)
    return f"{checksum:08x}"
