"""The one-dimensional device mesh of data parallelism."""

from collections.abc import Sequence

import jax
from jax.sharding import Mesh, PartitionSpec

DATA_AXIS = "devices"
REPLICATED, BATCH_SHARDED = PartitionSpec(), PartitionSpec(DATA_AXIS)


def make_data_mesh(devices: Sequence[jax.Device]) -> Mesh:
    # Not `jax.make_mesh`: under its explicit axes, the gradient of an embedding lookup raises.
    return Mesh(devices, DATA_AXIS)
