"""Reads the tensors of a `pytorch_model.bin` without torch, and without running anything from the file.

The file is a pickle that names a function to rebuild each tensor. Only substitutes for those few names are resolved.
"""

import collections
import pickle
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

from nmt_jax.errors import UserError

_DTYPES = {
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "BFloat16Storage": ml_dtypes.bfloat16,
    "DoubleStorage": "<f8",
    "LongStorage": "<i8",
}


class _Tensor(NamedTuple):
    """A view of a storage, counted in elements."""

    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.dtypes: dict[str, np.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in _DTYPES:
            return name
        if (module, name) == ("collections", "OrderedDict"):
            return collections.OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *fields: _Tensor(*fields[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")

    def persistent_load(self, reference: Any) -> str:
        _, storage_type, storage, *_ = reference
        self.dtypes[storage] = np.dtype(_DTYPES[storage_type])
        return storage


def read_torch_file(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        try:
            tensors, storages = _read_archive(file) if file.peek(2)[:2] == b"PK" else _read_stream(file)
            return {name: _create_view(tensor, storages[tensor.storage]) for name, tensor in tensors.items()}
        except Exception as error:  # a corrupt pickle can raise any exception
            raise UserError(
                f"{path} is corrupt, or more than a file of weights ({error}). Download or save it again."
            ) from error


def _read_archive(file: IO[bytes]) -> tuple[dict[str, _Tensor], dict[str, np.ndarray]]:
    """Reads the format of torch 1.6 and later: a zip file of the pickle and the storages."""
    with zipfile.ZipFile(file) as archive:
        root = archive.namelist()[0].partition("/")[0]
        unpickler = _Unpickler(archive.open(f"{root}/data.pkl"))
        tensors, dtypes = unpickler.load(), unpickler.dtypes
        return tensors, {key: np.frombuffer(archive.read(f"{root}/data/{key}"), dtypes[key]) for key in dtypes}


def _read_stream(file: IO[bytes]) -> tuple[dict[str, _Tensor], dict[str, np.ndarray]]:
    """Reads the earlier format: three header pickles, the tensors, the storage keys, and length-prefixed storages."""
    for _ in range(3):
        _Unpickler(file).load()
    unpickler = _Unpickler(file)
    tensors, storages = unpickler.load(), {}
    for key in _Unpickler(file).load():
        dtype, length = unpickler.dtypes[key], int.from_bytes(file.read(8), "little")
        storages[key] = np.frombuffer(file.read(length * dtype.itemsize), dtype, length)
    return tensors, storages


def _create_view(tensor: _Tensor, storage: np.ndarray) -> np.ndarray:
    """NumPy refuses a view that reaches outside the storage."""
    size = storage.itemsize
    strides = [stride * size for stride in tensor.strides]
    return np.ndarray(tensor.shape, storage.dtype, storage.view(np.uint8), tensor.offset * size, strides)
