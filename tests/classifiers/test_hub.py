"""Models by name, from a hub of our own on loopback."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import huggingface_hub
import numpy as np
import pytest
import tiny
import toy
from huggingface_hub import constants, hf_api

from secondguess import SecondguessError
from secondguess.classifiers import pretrained
from secondguess.classifiers.encoder import Encoder, shared
from secondguess.classifiers.transformer.ensemble import TransformerEnsemble
from secondguess.data.tokens import Tokenizer
from secondguess.store.files import read_json

NAME, OLD, NEW = "somebody/model", "a" * 40, "b" * 40
COMMITS = {"v1": OLD, "main": NEW, OLD: OLD, NEW: NEW}
STATES = ["silent", "behind a proxy that refuses", "offline"]
TEXTS = [text for text, _ in toy.tickets(4)]


class Handler(BaseHTTPRequestHandler):
    """It is a hub, or a proxy that refuses."""

    def do_GET(self):
        self.server.agents.append(self.headers["User-Agent"])
        if self.server.silent:
            self.server.closing.wait(20)
            return None
        path = unquote(urlsplit(self.path).path).strip("/").removeprefix("api/models/")
        action, revision, *file = [*path.removeprefix(NAME).strip("/").split("/"), "main"][:3]
        if not path.startswith(NAME) or revision not in COMMITS:
            return self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
        commit = COMMITS[revision]
        files = {file.name: file.read_bytes() for file in self.server.folders[commit].iterdir()}
        if action in ("", "revision"):
            listed = {"id": NAME, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
        elif action == "tree" and file == ["main"]:
            listed = [
                {"type": "file", "path": name, "size": len(data), "oid": oid(data)} for name, data in files.items()
            ]
        elif action == "resolve" and file[0] in files:
            return self.answer(200, files[file[0]], {"X-Repo-Commit": commit, "ETag": oid(files[file[0]])})
        else:
            return self.answer(404, b"", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        return self.answer(200, json.dumps(listed).encode(), {})

    do_HEAD = do_GET

    def do_CONNECT(self):
        self.answer(403, b"", {})

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def oid(data):
    return hashlib.sha1(data).hexdigest()


def new_process():
    for remembered in (shared, pretrained._commit, pretrained._failure):
        remembered.cache_clear()
    huggingface_hub.close_session()


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {
        commit: tiny.transformer(tmp_path_factory.mktemp("hub"), seed=seed) for seed, commit in enumerate((OLD, NEW))
    }


@pytest.fixture
def hub(folders, tmp_path, monkeypatch):
    """The server. Its `become` makes it fail in one way from then on."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.folders, server.agents, server.silent, server.closing = folders, [], False, threading.Event()
    address = f"127.0.0.1:{server.server_port}"

    def point_at(endpoint):
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(hf_api.api, "endpoint", endpoint)
        monkeypatch.setattr("transformers.utils.hub._hf_api", None, raising=False)  # It remembers its endpoint.

    def become(state):
        if state == "silent":
            server.silent = True
            monkeypatch.setattr(pretrained, "PATIENCE", 0.1)
        elif state == "behind a proxy that refuses":
            point_at(f"https://{address}")
        else:
            monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
        server.agents.clear()
        new_process()

    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("https_proxy", f"http://{address}")  # So no request can leave this machine.
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    point_at(f"http://{address}")
    server.become = become
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    new_process()
    yield server
    server.closing.set()
    server.shutdown()
    server.server_close()
    new_process()


def embedded(kind, name, revision=None):
    if kind != "transformer":
        return Encoder(model=str(name), revision=revision, int8=kind == "int8").vectors(TEXTS)
    model = TransformerEnsemble(name=str(name), revision=revision)
    model.prepare(Tokenizer(), [], [])
    return model.with_networks([model.build(classes=2).eval()]).embed(TEXTS)


@pytest.mark.parametrize(
    ("kind", "state"), [*(("int8", state) for state in STATES), ("torch", "silent"), ("transformer", "silent")]
)
def test_a_cached_model_loads_at_its_revision_without_the_hub(hub, folders, kind, state, capsys):
    expected = {commit: embedded(kind, folder) for commit, folder in folders.items()}
    assert not np.allclose(*expected.values())
    for revision in ("v1", None):
        assert embedded(kind, NAME, revision) == pytest.approx(expected[COMMITS[revision or "main"]], abs=1e-6)

    hub.become(state)
    for revision in ("v1", OLD, None):
        shared.cache_clear()
        assert embedded(kind, NAME, revision) == pytest.approx(expected[COMMITS[revision or "main"]], abs=1e-6)
    assert len(hub.agents) <= 1
    assert ("uses the copy in its cache" in capsys.readouterr().err) == (state != "offline")


@pytest.mark.parametrize("state", STATES)
def test_without_the_hub_or_a_copy_the_cause_is_named(hub, state):
    hub.become(state)
    cause = {"silent": "timed out", "behind a proxy that refuses": "403", "offline": "offline"}[state]
    with pytest.raises(SecondguessError, match=f"Cannot load the model '{NAME}' .*{cause}"):
        embedded("int8", NAME)


def test_a_commit_loads_offline_from_a_cache_that_another_program_filled(hub, folders, tmp_path):
    """Such a cache has neither the hub's list of the model's files nor a branch's name."""
    shutil.copytree(folders[OLD], tmp_path / "cache/models--somebody--model/snapshots" / OLD)
    hub.become("offline")
    for kind in ("int8", "torch", "transformer"):
        assert embedded(kind, NAME, OLD) == pytest.approx(embedded(kind, folders[OLD]), abs=1e-6)


def test_a_second_attempt_asks_the_hub_again(hub, folders, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(SecondguessError, match="Cannot load"):
            embedded("int8", NAME)
    assert embedded("int8", NAME) == pytest.approx(embedded("int8", folders[NEW]))


def test_a_download_reports_nothing_of_the_environment(hub):
    embedded("int8", NAME)
    assert hub.agents
    assert "torch" not in " ".join(hub.agents)


def test_a_run_and_the_cache_know_the_commit(hub, tmp_path):
    encoder = Encoder(model=NAME, revision="v1", int8=True)
    encoder.vectors(TEXTS)
    transformer = TransformerEnsemble(name=NAME, revision="v1")
    transformer.prepare(Tokenizer(), [], [])
    for index, model in enumerate((encoder, transformer)):
        model.save(tmp_path / str(index))
        assert read_json(tmp_path / str(index) / "source.json")["revision"] == OLD
        assert OLD in str(model.fingerprint())
