import copy
import functools
import json
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import httpx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from libretranslatepy import LibreTranslateAPI

from nmt_jax import Translator
from tests.server.fakes import FakeTranslator, make_service
from tests.toys import WORDS

REQUEST = {"q": "cat dog hen", "source": "fr", "target": "en"}
RESPONSE = {"translatedText": "hen dog cat"}
FRENCH, GERMAN = "Je ne veux pas laver la voiture.", "Ich möchte das Auto nicht waschen."
ENGLISH = "I do not want to wash the car this morning."


@pytest.fixture(scope="module")
def service(trained_run):
    """Serves the model of the reverse task under three language pairs."""
    translator = Translator.load(trained_run)
    translators = [copy.copy(translator) for _ in range(3)]
    for item, pair in zip(translators, [("fr", "en"), ("de", "en"), ("en", "zh")], strict=True):
        item.source_lang, item.target_lang = pair
    return make_service(*translators)


@pytest.fixture
def connect(start_server, service):
    return functools.partial(start_server, service)


def test_libretranslate_client_is_compatible(connect):
    client = LibreTranslateAPI(str(connect(api_key="sésame").base_url), api_key="sésame")
    assert client.translate("cat dog hen", "fr", "en") == "hen dog cat"
    assert client.detect(GERMAN)[0]["language"] == "de"
    assert client.languages() == [
        {"code": "fr", "name": "French", "targets": ["en"]},
        {"code": "en", "name": "English", "targets": ["zh"]},
        {"code": "de", "name": "German", "targets": ["en"]},
        {"code": "zh", "name": "Chinese", "targets": []},
    ]


def test_translate_accepts_json_forms_and_query_strings(connect):
    client, body = connect(), REQUEST | {"q": "cat dog hen 😀"}
    for arguments in (
        {"json": body | {"format": None, "api_key": "unused", "secret": "ignored"}},
        {"json": body | {"source": "EN-gb", "target": "zh-Hans"}},
        {"data": body | {"format": "", "alternatives": "0"}},
        {"params": body},
        {"files": {name: (None, value) for name, value in body.items()}},
        {"content": json.dumps(body)},
        {"content": "q=cat dog hen 😀&source=fr&target=en"},
    ):
        assert client.post("/translate", **arguments).json() == {"translatedText": "hen dog cat 😀"}, arguments


def test_paths_accept_extra_slashes(connect):
    client = connect()
    base_url = str(client.base_url).rstrip("/")
    assert [client.post(base_url + path, json=REQUEST).json() for path in ("//translate", "/translate/")] == [
        RESPONSE
    ] * 2
    assert client.get(f"{base_url}//languages").json() == client.get("/languages").json()


def test_translate_supports_lists_alternatives_html_and_glossaries(connect):
    client, texts = connect(), ["cat dog hen", "", "ant bee fox"]
    for encoding in "json", "data":
        result = client.post("/translate", **{encoding: REQUEST | {"q": texts, "alternatives": 2}}).json()
        assert result["translatedText"] == ["hen dog cat", "", "fox bee ant"]
        assert [len({*others} - {"hen dog cat", "fox bee ant"}) for others in result["alternatives"]] == [2, 0, 2]
    html = REQUEST | {"q": "<p>cat&#32;dog\n hen</p><pre>ant bee fox</pre>", "format": "html", "alternatives": 1}
    assert client.post("/translate", json=html).json() == {
        "translatedText": "<p>hen dog cat</p><pre>ant bee fox</pre>",
        "alternatives": [],
    }
    constrained = client.post("/translate", data=REQUEST | {"glossary": '{"dog": "yak"}'})
    assert "yak" in constrained.json()["translatedText"].split()


def test_html_opt_out_ends_with_an_implied_end_tag(connect):
    html = '<ul><li translate="no">ant bee fox<li>cat dog hen</ul><p>owl pig rat</p>'
    result = connect().post("/translate", json=REQUEST | {"q": html, "format": "html"}).json()
    assert result == {"translatedText": '<ul><li translate="no">ant bee fox<li>hen dog cat</ul><p>rat pig owl</p>'}


@pytest.mark.parametrize("options", [{}, {"alternatives": 1}, {"format": "html"}])
def test_translate_reports_failed_checks_per_text(start_server, options):
    client = start_server(make_service(FakeTranslator("fr", "en")))
    results = [
        client.post("/translate", json=REQUEST | options | {"q": q}).json() for q in (["a b", "a 1"], "a 1", "a")
    ]
    assert [result.get("failedChecks") for result in results] == [[[], ["numbers"]], ["numbers"], None]


def test_auto_detects_the_source_and_keeps_text_in_the_target_language(connect):
    client = connect()
    for text, language in (FRENCH, "fr"), (GERMAN, "de"), (ENGLISH, "en"), ("😀", "fr"):
        result = client.post("/translate", json={"q": [text], "source": "auto", "target": "en"}).json()
        assert [detection["language"] for detection in result["detectedLanguage"]] == [language]
        assert (result["translatedText"] == [text]) == (text in (ENGLISH, "😀"))


def test_concurrent_requests_match_sequential_translation(connect, service):
    client, generator = connect(), random.Random(0)
    texts = [" ".join(generator.sample(WORDS, generator.randint(3, 6))) for _ in range(200)]
    texts = [*texts[:40], "\n".join(texts), "<b>cat</b> dog %s hen. Ant bee fox!"]
    expected = service.registry.get_translator("fr", "en").translate(texts)
    with ThreadPoolExecutor(16) as executor:
        results = executor.map(lambda text: client.post("/translate", json=REQUEST | {"q": text}).json(), texts)
        assert [result["translatedText"] for result in results] == expected


def test_align_links_words_per_sentence(connect):
    body = REQUEST | {"q": "cat dog hen owl\n…\nant bee fox", "translation": "owl hen dog cat\n…\nfox bee ant"}
    assert connect().post("/align", json=body).json() == [
        {"source": ["cat", "dog", "hen", "owl"], "target": ["owl", "hen", "dog", "cat"], "links": [3, 2, 1, 0]},
        {"source": ["ant", "bee", "fox"], "target": ["fox", "bee", "ant"], "links": [2, 1, 0]},
    ]


def test_invalid_request_returns_400_with_its_cause(connect):
    client = connect()
    for arguments, message in (
        ({}, "Invalid request: missing q parameter"),
        ({"json": REQUEST | {"q": []}}, "Invalid request: missing q parameter"),
        ({"data": REQUEST | {"target": ""}}, "Invalid request: missing target parameter"),
        ({"json": REQUEST | {"q": ["cat", 1]}}, "a string or a list of strings"),
        ({"json": REQUEST | {"source": "ja"}}, "ja is not supported"),
        ({"json": REQUEST | {"target": "zh"}}, "Chinese (zh) is not available as a target language from French (fr)"),
        ({"json": REQUEST | {"source": "auto", "target": "fr"}}, "French (fr) is not available as a target"),
        ({"json": REQUEST | {"format": "pdf"}}, "pdf format is not supported"),
        ({"json": REQUEST | {"alternatives": "some"}}, "Invalid request: alternatives parameter is not a number"),
        ({"json": REQUEST | {"glossary": ["cat"]}}, "glossary parameter"),
        ({"json": [REQUEST]}, "Invalid JSON format"),
        ({"content": '{"q": "\\ud800"}'}, "Invalid JSON format"),
        ({"content": '{"q": ' + "[" * 50_000}, "Invalid JSON format"),
        ({"content": "q=caf%E9"}, "not UTF-8"),
        ({"files": {"q": ("text.txt", b"cat")}}, "the form is malformed"),
        ({"content": "cat", "headers": {"Content-Type": "multipart/form-data; boundary=x"}}, "the form is malformed"),
    ):
        response = client.post("/translate", **arguments)
        assert response.status_code == 400 and message in response.json()["error"], arguments


def test_arbitrary_parameters_never_return_500(connect):
    client = connect()
    leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=12)
    values = leaves | st.lists(leaves, max_size=2) | st.dictionaries(st.text(max_size=3), leaves, max_size=2)
    names = st.sampled_from([*REQUEST, "format", "alternatives", "glossary", "api_key", "translation"])

    @settings(max_examples=200, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(["/translate", "/detect", "/align"]), st.dictionaries(names, values, max_size=2))
    def check_response(path, changes):
        response = client.post(path, content=json.dumps(REQUEST | {"translation": "hen"} | changes))
        assert response.status_code == 200 or (response.status_code == 400 and response.json()["error"])

    check_response()


def test_internal_error_is_logged_without_the_text(connect, service, monkeypatch):
    def raise_error(batch_key, function, texts):
        raise KeyError(texts)

    logged = []
    monkeypatch.setattr(service.batcher, "submit", raise_error)
    monkeypatch.setattr("nmt_jax.server.app.log.error", logged.append)
    assert connect().post("/translate", json=REQUEST).status_code == 500
    assert "KeyError" in logged[0] and REQUEST["q"] not in logged[0]


def test_oversized_body_returns_413_with_or_without_content_length(connect):
    client, body = connect(request_limit=100), json.dumps(REQUEST).ljust(100).encode()
    assert client.post("/translate", content=body).json() == RESPONSE
    for content in body + b" ", iter([body, b" "]):
        response = client.post("/translate", content=content)
        assert response.status_code == 413 and "100 bytes" in response.json()["error"]


def test_stalled_body_returns_408(connect, monkeypatch):
    monkeypatch.setattr("nmt_jax.server.request_parsing._BODY_TIMEOUT_SECONDS", 0.1)
    with socket.create_connection(("127.0.0.1", connect().base_url.port), timeout=60) as connection:
        connection.sendall(b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nq=")
        assert connection.recv(12) == b"HTTP/1.1 408"


@pytest.mark.parametrize(("padding", "capacity"), [(0, 8), (30_000, 1)])
def test_full_queue_returns_429_and_recovers(connect, service, padding, capacity):
    client, release_event = connect(queue_limit=8), threading.Event()
    with ThreadPoolExecutor(10) as executor:
        service.batcher.submit(None, lambda texts: [release_event.wait(60)], ["busy"])
        body = json.dumps(REQUEST).ljust(padding)
        responses = as_completed(
            [executor.submit(client.post, "/translate", content=body) for _ in range(capacity + 1)]
        )
        rejected, health = next(responses).result(), client.get("/health").json()
        release_event.set()
        assert [response.result().json() for response in responses] == [RESPONSE] * capacity
    assert (
        rejected.status_code == 429 and rejected.json()["error"].startswith("Slowdown") and health == {"status": "ok"}
    )
    assert client.post("/translate", content=body).json() == RESPONSE


def test_client_disconnect_cancels_a_long_request(connect, service, monkeypatch):
    cancel_seen = threading.Event()

    def wait_for_cancellation(batch_key, function, items, get_size, cancel_event):
        if cancel_event.wait(30):
            cancel_seen.set()
        return function(items)

    monkeypatch.setattr(service.batcher, "run_in_chunks", wait_for_cancellation)
    with pytest.raises(httpx.ReadTimeout):
        connect().post("/translate", json=REQUEST | {"q": ["cat dog hen"] * 500}, timeout=httpx.Timeout(30, read=0.3))
    assert cancel_seen.wait(30)


def test_api_key_is_required_by_every_post_endpoint(connect):
    client = connect(api_key="right")
    for path in "/translate", "/detect", "/align":
        bodies = (REQUEST | {"translation": "hen", "api_key": key} for key in ("right", "wrong", ["right"], ""))
        assert [client.post(path, json=body).status_code for body in bodies] == [200, 403, 403, 400]


def test_cross_origin_request_is_rejected_unless_allowed(connect):
    client = connect(origins=["https://allowed.example"])
    for headers, status in (
        ({"Origin": str(client.base_url).rstrip("/")}, 200),
        ({"Origin": "http://localhost:5000", "Host": "localhost:5000"}, 200),
        ({"Origin": "moz-extension://0123"}, 200),
        ({"Origin": "https://allowed.example"}, 200),
        ({"Host": "allowed.example"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://other.example:5000", "Host": "other.example:5000"}, 403),
        ({"Host": "localhost.other.example"}, 403),
    ):
        response = client.post("/translate", data=REQUEST, headers=headers)
        assert response.status_code == status, headers
        has_cors_header = "access-control-allow-origin" in response.headers
        assert has_cors_header == (headers.get("Origin") in ("https://allowed.example", "moz-extension://0123"))


def test_translate_file_uses_the_model(connect):
    client = connect()
    response = client.post("/translate_file", data=REQUEST, files={"file": ("a.json", b'["cat dog hen"]')})
    assert client.get(response.json()["translatedFileUrl"]).json() == ["hen dog cat"]
