import io
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi.testclient import TestClient
from PIL import Image

from tirg.web.app import MAX_UPLOAD, create_app

SOURCE, TEXT = "test/red-bar-0.jpeg", "replace red with blue"


@pytest.fixture
def client(server):
    with httpx.Client(base_url=server, trust_env=False, timeout=60) as client:
        yield client


def ids(response):
    return [hit["id"] for hit in response.raise_for_status().json()["results"]]


def test_an_upload_and_an_id_find_what_python_finds(client, index):
    photo, expected = index.path(SOURCE).read_bytes(), index.search(index.path(SOURCE), TEXT, 180).ids
    assert ids(client.post("/api/search", params={"text": TEXT, "k": 500}, content=photo)) == expected
    expected.remove(SOURCE)
    assert ids(client.post("/api/search", params={"text": TEXT, "k": 500, "id": SOURCE})) == expected


def test_clients_at_once_each_get_their_own_answer(client, index):
    def ask(id_):
        return ids(client.post("/api/search", params={"id": id_, "text": TEXT}))

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, index.gallery.ids[:32])) == [ask(id_) for id_ in index.gallery.ids[:32]]


def test_only_indexed_images_are_served(client):
    assert Image.open(io.BytesIO(client.get("/api/image", params={"id": SOURCE}).content)).size == (40, 48)
    for id_ in ("private.jpeg", "../t.csv", "test/../private.jpeg", ""):
        assert client.get("/api/image", params={"id": id_}).status_code == 404
        assert client.post("/api/search", params={"id": id_}).status_code == 404


def test_a_foreign_host_header_is_refused(client):
    assert client.get("/api/about", headers={"Host": "shop.example"}).status_code == 400
    assert client.get("/api/about", headers={"Host": "localhost:1"}).json()["images"] == 180


def test_results_are_capped(index, monkeypatch):
    client = TestClient(create_app(index, ["testserver"]))
    monkeypatch.setattr("tirg.web.app.MAX_RESULTS", 100)
    assert len(ids(client.post("/api/search", params={"id": SOURCE, "k": 100}))) == 100
    assert "at most 100" in client.post("/api/search", params={"id": SOURCE, "k": 101}).json()["detail"]


def test_uploads_are_capped_with_and_without_a_stated_length(client):
    assert client.post("/api/search", content=bytes(MAX_UPLOAD + 1)).status_code == 413
    assert client.post("/api/search", content=(bytes(2**20) for _ in range(65))).status_code == 413


@pytest.mark.parametrize(
    ("params", "content", "message"),
    [
        ({}, b"not a photo", "The photo: empty, or in no image format"),
        ({"text": "blue"}, b"", "a text alone is not enough"),
        ({"id": SOURCE}, b"x", "not both"),
        ({"id": SOURCE, "where": "size=9"}, b"", "no column size"),
    ],
)
def test_a_bad_request_gets_its_cause(params, content, message, client):
    response = client.post("/api/search", params=params, content=content)
    assert response.status_code == 400
    assert message in response.json()["detail"]


def test_a_port_that_is_taken_is_a_plain_error(server, index, cli):
    status, _, errors = cli("serve", index.folder, "--port", server.rpartition(":")[2])
    assert status == 2
    assert "Try another --port" in errors
