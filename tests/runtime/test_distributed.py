"""The resolver and `jax.distributed` are mocked: no test here opens a socket."""

import socket
from unittest import mock

import jax
import pytest

from nmt_jax import UserError
from nmt_jax.runtime.distributed import DistributedConfig, choose_bind_address, initialize_distributed

HOSTS = {"debian": "127.0.1.1", "node0": "192.0.2.7"}


@pytest.fixture(autouse=True)
def fake_resolver(monkeypatch):
    def resolve(host, _):
        if host not in HOSTS:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (HOSTS[host], 0))]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.delenv("JAX_COORDINATOR_BIND_ADDRESS", raising=False)


@pytest.mark.parametrize("address", ["node0:9000", "localhost:9000", "127.0.0.1:9000", "[::1]:9000", "192.0.2.7:9000"])
def test_choose_bind_address_keeps_a_reachable_or_explicitly_local_address(address):
    assert choose_bind_address(address) == address


def test_choose_bind_address_binds_every_interface_for_a_host_name_on_loopback():
    assert choose_bind_address("debian:9000") == "[::]:9000"


def test_choose_bind_address_names_an_unknown_host():
    with pytest.raises(UserError, match="--coordinator nowhere:9000"):
        choose_bind_address("nowhere:9000")


def test_initialize_distributed_prefers_the_environment_variable(monkeypatch):
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", "127.0.0.1:9001")
    with mock.patch.object(jax.distributed, "initialize") as initialize, mock.patch.object(jax.config, "update"):
        initialize_distributed(DistributedConfig("debian:9000", 2, 0))
    assert initialize.call_args.kwargs["coordinator_bind_address"] == "127.0.0.1:9001"
