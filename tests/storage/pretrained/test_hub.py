"""Hub names, against a mock hub on a loopback port."""

import hashlib
import http.server
import json
import threading

import pytest
from huggingface_hub import constants, hf_api, hf_hub_download

from nmt_jax import UserError
from nmt_jax.storage.saved_model import load_model


@pytest.fixture
def hub(marian_directory, tmp_path, monkeypatch):
    """Serves `hub.files` as owner/model, and lists in `hub.requested` the requested file names."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requested.append(name := self.path.split("/")[-1])
            content = server.files.get(name) if self.path.startswith("/owner/model/") else None
            if self.path.startswith("/api/models/owner/model/tree/"):
                entries = [{"type": "file", "path": path, "size": 1, "oid": "0"} for path in server.files]
                content = json.dumps(entries).encode()
            is_gated = self.path.startswith("/owner/gated/")
            self.send_response(403 if is_gated else 404 if content is None else 200)
            if is_gated:
                self.send_header("X-Error-Code", "GatedRepo")
            elif content is None:
                self.send_header("X-Error-Code", "EntryNotFound" if "/model/" in self.path else "RepoNotFound")
            self.send_header("X-Repo-Commit", "1" * 40)
            self.send_header("ETag", hashlib.sha1(content or b"").hexdigest())
            self.send_header("Content-Length", str(len(content or b"")))
            self.end_headers()
            return content or b""

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.requested = {path.name: path.read_bytes() for path in marian_directory.iterdir()}, []
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    endpoint = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", endpoint)
    monkeypatch.setattr(hf_api.api, "endpoint", endpoint)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.chdir(tmp_path)
    yield server
    server.shutdown()
    server.server_close()


def test_model_is_fetched_once_with_one_copy_of_its_weights(hub, marian_directory):
    hub.files["pytorch_model.bin"] = b"unused"
    assert load_model("owner/model").fingerprint() == load_model(marian_directory).fingerprint()
    assert "pytorch_model.bin" not in hub.requested
    hub.requested.clear()
    load_model("owner/model")
    assert hub.requested == []


def test_torch_file_is_requested_if_safetensors_is_missing(hub):
    del hub.files["model.safetensors"]
    with pytest.raises(UserError, match=r"owner/model lacks model\.safetensors or pytorch_model\.bin"):
        load_model("owner/model")
    hub.files["pytorch_model.bin"] = b"corrupt"
    with pytest.raises(UserError, match=r"pytorch_model\.bin is corrupt"):
        load_model("owner/model")


def test_unsupported_architecture_is_refused_before_its_weights_are_fetched(hub):
    hub.files["config.json"] = b'{"model_type": "bert"}'
    with pytest.raises(UserError, match="type bert"):
        load_model("owner/model")
    assert set(hub.requested) == {"config.json"}


def test_unknown_name_and_network_failure_have_different_messages(hub, monkeypatch):
    with pytest.raises(UserError, match="owner/modle does not exist, as a local directory or as a public model"):
        load_model("owner/modle")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"cannot be fetched.*\n.*network"):
        load_model("owner/model")


@pytest.mark.parametrize("name", ["runs/bsae", "models/mine", "./owner/model", "a/b/c", "mine"])
def test_mistyped_path_makes_no_request(hub, name, tmp_path):
    (tmp_path / "models").mkdir()
    with pytest.raises(UserError, match=r"does not exist\. Train"):
        load_model(name)
    assert hub.requested == []


def test_gated_model_has_its_own_message(hub):
    with pytest.raises(UserError, match="gated model"):
        load_model("owner/gated")


def test_model_from_hf_download_opens_offline(hub, marian_directory, monkeypatch):
    """`hf download` leaves no markers for the optional files that the repository lacks."""
    for name in hub.files:
        hf_hub_download("owner/model", name)
    expected = load_model(marian_directory).fingerprint()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert load_model("owner/model").fingerprint() == expected


def test_license_is_printed_on_the_first_fetch_only(hub, command):
    hub.files["README.md"] = b'---\nlanguage:\n- fr\nlicense: "cc-by-nc-4.0"\n---\n# Model\n'
    arguments = "export", "--model", "owner/model", "--output"
    assert "cc-by-nc-4.0, which forbids commercial use" in command(*arguments, "first")[2]
    assert "license" not in command(*arguments, "second")[2]


def test_sharded_model_is_fetched_whole(hub, t5_directory):
    hub.files = {path.name: path.read_bytes() for path in t5_directory.iterdir()}
    assert "model.safetensors.index.json" in hub.files
    assert load_model("owner/model").fingerprint() == load_model(t5_directory).fingerprint()
