import io
import zipfile

import pytest

from nmt_jax.server import downloads
from tests.server.fakes import FakeTranslator, make_service

LANGUAGES = {"source": "fr", "target": "en"}


@pytest.fixture(scope="module")
def service():
    return make_service(FakeTranslator("fr", "en"))


def upload(client, name, content, **fields):
    return client.post("/translate_file", data=LANGUAGES | fields, files={"file": (name, content)})


def make_docx(text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", f'<document xmlns="w"><p><r><t>{text}</t></r></p></document>')
    return content.getvalue()


@pytest.mark.parametrize("source", ["fr", "auto"])
def test_translated_file_can_be_downloaded_once(start_server, service, source):
    client = start_server(service)
    url = upload(client, "C:\\docs\\été.txt", "voiture rouge\r\n".encode("utf-16"), source=source).json()[
        "translatedFileUrl"
    ]
    response = client.get(url)
    assert response.content.decode("utf-16") == "rouge voiture\r\n"
    assert response.headers["content-disposition"] == "attachment; filename*=UTF-8''%C3%A9t%C3%A9_en.txt"
    assert client.get(url).status_code == 404


def test_translated_docx_is_valid(start_server, service):
    client = start_server(service)
    content = client.get(upload(client, "a.docx", make_docx("un mot")).json()["translatedFileUrl"]).content
    assert b"mot un" in zipfile.ZipFile(io.BytesIO(content)).read("word/document.xml")
    assert ".docx" in client.get("/frontend/settings").json()["supportedFilesFormat"]


def test_translated_file_expires(start_server, service, monkeypatch):
    monkeypatch.setattr(downloads, "EXPIRY_SECONDS", 0)
    client = start_server(service)
    assert client.get(upload(client, "a.md", b"un mot").json()["translatedFileUrl"]).status_code == 404


def test_full_download_store_refuses_files_until_one_is_downloaded(start_server, service, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_STORED_BYTES", 1)
    client = start_server(service)
    url = upload(client, "a.md", b"un mot").json()["translatedFileUrl"]
    assert upload(client, "a.md", b"un mot").status_code == 429
    client.get(url)
    assert upload(client, "a.md", b"un mot").status_code == 200


def test_invalid_upload_is_refused_with_its_cause(start_server, service):
    client = start_server(service, request_limit=10_000)
    for response, status, cause in (
        (client.post("/translate_file", data=LANGUAGES), 400, "missing file parameter"),
        (client.post("/translate_file", json=LANGUAGES | {"file": "a"}), 400, "must be a file"),
        (upload(client, "a.md", b""), 400, "empty file"),
        (upload(client, "a.pdf", b"a"), 400, "file format not supported"),
        (upload(client, "a.json", b"{"), 400, "a.json, line 1: not valid JSON"),
        (upload(client, "a.md", b"a" * 10_001), 413, "10,000 bytes"),
        (upload(client, "a.docx", make_docx("a" * 10_001)), 413, "characters of text"),
        (upload(client, "a.docx", make_docx(" " * 200_000)), 413, "when unpacked"),
        (upload(start_server(service, api_key="key"), "a.md", b"a", api_key="other"), 403, "Invalid API key"),
    ):
        assert response.status_code == status and cause in response.json()["error"]
