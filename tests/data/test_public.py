import hashlib
import io
import json
import tarfile
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pandas as pd
import pytest
import toy

from secondguess import SecondguessError
from secondguess.data import public
from secondguess.data.downloads import Remote, fetch
from secondguess.data.splits import split


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("SECONDGUESS_DATA", str(tmp_path / "data"))

    def put(name, content):
        path = tmp_path / "data" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())

    return put


def test_a_download_is_verified_made_once_and_explained_when_it_fails(tmp_path, data):
    (tmp_path / "file").write_bytes(b"rows")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    remote = Remote("set/a.csv", f"http://127.0.0.1:{server.server_port}/file", hashlib.sha256(b"rows").hexdigest())
    with pytest.raises(SecondguessError, match="checksum is wrong"):
        fetch(remote._replace(sha256="0" * 64))
    assert not (tmp_path / "data/set/a.csv").exists()
    assert fetch(remote).read_bytes() == b"rows"
    with pytest.raises(SecondguessError, match=f"Get {remote.url}-gone and save it as {tmp_path}/data/set/b.csv"):
        fetch(remote._replace(name="set/b.csv", url=f"{remote.url}-gone"))
    server.shutdown()
    server.server_close()
    assert fetch(remote).read_bytes() == b"rows"


def test_splits_are_stratified_and_ignore_the_order_of_rows():
    rows = pd.DataFrame({"text": [f"t{n}" for n in range(1101)], "label": ["a"] * 1000 + ["b"] * 100 + ["c"]})
    rest, taken = split(rows, 0.2)
    assert Counter(taken.labels) == {"a": 200, "b": 20}
    assert "c" in rest.labels
    assert set(split(rows[::-1], 0.2)[1].texts) == set(taken.texts)


def test_rotten_tomatoes_needs_no_download():
    dataset = public.RottenTomatoes(name="x", certify=0.5).load("classification")
    assert dataset.sizes() == pytest.approx({"train": 5971, "dev": 640, "certify": 640, "test": 1279}, abs=2)
    assert dataset.test.labels.count("positive") / 1279 == pytest.approx(0.5, abs=0.002)


def test_imdb_skips_other_members_and_ignores_their_order(data):
    names = [f"aclImdb/{s}/{c}/{n}_1.txt" for s in ("train", "test") for c in ("pos", "neg") for n in range(10)]
    loaded = []
    for order in (names, [*names[::-1], "aclImdb/train/unsup/0_0.txt", "aclImdb/train/urls_pos.txt"]):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for name in order:
                info = tarfile.TarInfo(name)
                info.size = len(name)
                archive.addfile(info, io.BytesIO(name.encode()))
        data("imdb/aclImdb_v1.tar.gz", buffer.getvalue())
        loaded.append(public.Imdb(name="imdb").load("classification"))
    assert loaded[0].sizes() == {"train": 16, "dev": 4, "certify": 0, "test": 20}
    assert loaded[0].dev.texts == loaded[1].dev.texts
    assert loaded[0].checksums != loaded[1].checksums
    assert set(loaded[0].test.to_frame().query("label == 'positive'")["name"].str[:8]) == {"test/pos"}


def test_other_formats(data):
    rows = toy.tickets(60)
    for name in ("train", "test"):
        data(f"hwu64/{name}.json", {"rasa_nlu_data": {"common_examples": [{"text": t, "intent": c} for t, c in rows]}})
        data(f"banking77/{name}.csv", ("text,category\n" + "\n".join(map(",".join, rows))).encode())
    for name in ("train", "dev", "test"):
        data(f"disfl_qa/{name}.json", {"id": {"original": "Who?", "disfluent": "Where no who?"}})
    for source in (public.Hwu64, public.Banking77):
        assert list(source(name="x").load("classification").test.to_frame().itertuples(index=False)) == rows
    assert public.DisflQa(name="x").load("rewriting").dev.to_frame().to_numpy().tolist() == [["Where no who?", "Who?"]]


def test_clinc_domains_and_novelty(data, cli, no_report, tmp_path):
    outside = [[f"zebra{n} quartz violin", "oos"] for n in range(20)]
    splits = {"train": toy.tickets(600), "val": toy.tickets(200, 1), "test": toy.tickets(200, 2)}
    data("clinc150/data_full.json", splits | dict.fromkeys(("oos_train", "oos_val", "oos_test"), outside))
    data("clinc150/domains.json", {"shop": ["billing", "delivery"], "site": ["login"]})
    assert set(public.Clinc150(name="x", domains=True).load("classification").dev.labels) == {"shop", "site"}
    cli("run", "dataset=clinc150", *toy.SMALL, f"hydra.run.dir={tmp_path / 'run'}")
    assert json.loads((tmp_path / "run/metrics.json").read_text())["novelty"]["novelty"]["auroc"] > 0.8


def test_snips_rewrites_are_judged_by_their_meaning(data, cli, no_report, tmp_path):
    """The references differ in a last word that the input does not tell, and that is no slot."""
    for name, count in (("train", 700), ("valid", 20), ("test", 20)):
        rows = [(("play", "find")[n % 2], f"song{n % 7}", ("now", "please", "ok")[n % 3]) for n in range(count)]
        for part, texts in (("asr", [f"{v} <unk> {s}" for v, s, _ in rows]), ("gold", map(" ".join, rows))):
            lines = [f"{n},{text},{row[0]}" for n, (text, row) in enumerate(zip(texts, rows, strict=True))]
            data(f"snips_asr/{name}.{part}.csv", "\n".join(["id,text,label", *lines]).encode())
        data(f"snips_asr/{name}.slots.txt", b"O B-track O \n" * count)
    intents = public.Snips(name="x").load("classification")
    assert (intents.test.texts[1], intents.test.labels[1], intents.shifted["asr"][1]) == (
        "find song1 please",
        "find",
        "find <unk> song1",
    )
    assert intents.sizes() == {"train": 560, "dev": 140, "certify": 0, "test": 40}
    cli(
        "run",
        "dataset=snips_asr",
        *toy.SMALL,
        "features=ensemble",
        "trainer.max_epochs=5",
        f"hydra.run.dir={tmp_path / 'run'}",
    )
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["tagger"] == {"intent_accuracy": 1.0, "slot_f1": 1.0}
    assert metrics["accuracy"] > 0.9 > 0.5 > metrics["exact_match"] > metrics["copy_input"]["exact_match"] == 0
