"""Multi-process training through `jax.distributed`. With one process, every function returns at once.

All processes run the same loop over a shared run directory. The primary process prepares it, logs and prunes.
"""

import ipaddress
import logging
import os
import socket
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import multihost_utils

from nmt_jax.errors import UserError

HEARTBEAT_TIMEOUT_SECONDS = 30


class DistributedConfig(NamedTuple):
    coordinator_address: str  # HOST:PORT of process 0
    process_count: int
    process_id: int


def initialize_distributed(config: DistributedConfig | None) -> None:
    """Joins the processes that `config` describes or, without it, the tasks that SLURM's `srun` has started."""
    options: dict[str, Any]
    if config:
        bind_address = choose_bind_address(config.coordinator_address) if config.process_id == 0 else None
        options = {"cluster_detection_method": "deactivate", "coordinator_bind_address": bind_address}
    elif int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        options = {"cluster_detection_method": "slurm"}
    else:
        return
    jax.config.update("jax_enable_preemption_service", False)  # it would replace our SIGTERM handler
    options |= dict.fromkeys(["heartbeat_timeout_seconds", "shutdown_timeout_seconds"], HEARTBEAT_TIMEOUT_SECONDS)
    jax.distributed.initialize(*config or (), **options)
    if not is_primary_process():
        logging.getLogger("nmt_jax").setLevel(logging.ERROR)


def choose_bind_address(coordinator_address: str) -> str:
    """Returns the address on which process 0 listens: `JAX_COORDINATOR_BIND_ADDRESS`, or else the given one.

    Debian maps a machine's own host name to 127.0.1.1, which other machines cannot reach. So a host name that resolves
    to loopback binds every interface. `localhost` and literal IP addresses are bound as given.
    """
    if override := os.environ.get("JAX_COORDINATOR_BIND_ADDRESS"):
        return override
    host, _, port = coordinator_address.rpartition(":")
    if host.lower().split(".")[0] in ("localhost", "ip6-localhost") or _is_ip_address(host.strip("[]")):
        return coordinator_address
    try:
        addresses = [ipaddress.ip_address(entry[4][0]) for entry in socket.getaddrinfo(host, None)]
    except socket.gaierror as error:
        raise UserError(f"Cannot resolve the host of --coordinator {coordinator_address}: {error.strerror}.") from error
    return f"[::]:{port}" if any(address.is_loopback for address in addresses) else coordinator_address


def is_primary_process() -> bool:
    return jax.process_index() == 0


def all_reduce_max(*values: float) -> list[float]:
    """Returns the maximum of each value over all processes. Every process must call it."""
    if jax.process_count() == 1:
        return list(values)
    return multihost_utils.process_allgather(np.array(values, np.float32)).max(0).tolist()


def wait_for_all_processes() -> None:
    all_reduce_max(0)


def gather_to_host(tree: Any) -> Any:
    """Returns `tree` as unsharded NumPy arrays. Every process must call it."""
    return jax.device_get(tree) if jax.process_count() == 1 else multihost_utils.process_allgather(tree, tiled=True)


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
