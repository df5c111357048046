import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import toy

import secondguess
from secondguess.classifiers.lexical import Lexical
from secondguess.store import provenance
from secondguess.store.cache import Cache
from secondguess.store.runs import Run

pytestmark = pytest.mark.usefixtures("no_report")


def changed(settings):
    """A copy for each setting, with that one changed."""
    for name, value in settings:
        if isinstance(value, bool):
            yield name, settings.model_copy(update={name: not value})
        elif isinstance(value, int | float) or name == "hard_negatives":
            yield name, settings.model_copy(update={name: (value or 0) + 1})


def test_every_setting_of_a_member_is_in_its_key(few_tickets, tmp_path, monkeypatch):
    job, second = toy.jobs(few_tickets, tmp_path)
    design, recipe = job.architecture, job.trainer
    cells = [toy.ARCHITECTURES["gru"][0], *dict(changed(design.cell)).values()]
    others = [
        second,
        *(replace(job, architecture=one) for _, one in changed(design)),
        *(replace(job, architecture=design.model_copy(update={"cell": cell})) for cell in cells),
        *(replace(job, trainer=one) for _, one in changed(recipe)),
        *(replace(job, trainer=recipe.model_copy(update=one)) for one in ({"monitor": "loss"}, {"accelerator": "mps"})),
        replace(job, train=job.dev),
        replace(job, dev=job.train),
        replace(job, vectors=few_tickets),
        *(toy.jobs(few_tickets, tmp_path, one)[0] for one in ("seed=1", "tokens.max_length=3", "tokens.max_words=9")),
    ]
    assert len({one.key for one in (job, *others)}) == len(others) + 1 > 30
    assert replace(job, name="renamed", cache=Cache(tmp_path / "elsewhere")).key == job.key
    monkeypatch.setattr(provenance, "version", lambda _: "0")
    assert replace(job).key != job.key


def test_every_setting_of_an_opinion_is_in_its_fingerprint():
    assert [name for name, one in changed(Lexical()) if one.fingerprint() != Lexical().fingerprint()] == [
        *Lexical.model_fields
    ]


def test_scores_and_passes_follow_their_settings_and_not_the_cache(train, few_tickets):
    first = Run.open(train(file=few_tickets)).predictions
    other = Run.open(train("opinions.lexical.c=0.01", "mc.pool=true", file=few_tickets)).predictions
    assert other["first_member"].equals(first["first_member"])
    assert not other["alone_lexical"].equals(first["alone_lexical"])
    assert not other["mc_dropout"].equals(first["mc_dropout"])


def test_the_key_holds_the_precision_that_auto_chose(few_tickets, tmp_path, monkeypatch):
    def key(precision):
        return replace(toy.jobs(few_tickets, tmp_path, f"trainer.precision={precision}")[0]).key

    for native, chosen in ((True, "bfloat16"), (False, "float32")):
        monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda native=native: native)
        assert key("auto") == key(chosen)
    assert key("bfloat16") != key("float32")


def test_an_edit_of_our_code_leaves_the_cached_results_behind(tmp_path):
    package = shutil.copytree(Path(secondguess.__file__).parent, tmp_path / "secondguess")
    script = "from secondguess.store.cache import Cache; print(Cache.default().entry('members', 'key').path)"

    def entry_after_editing(name):
        with (package / name).open("a") as file:
            file.write("# edited\n")
        return subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True).stdout

    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    ours = f"{Cache.default().entry('members', 'key').path}\n".encode()
    assert entry_after_editing("cli/cache.py") == ours
    assert entry_after_editing("classifiers/lexical.py") not in (ours, b"")


def test_clearing_the_cache_spares_other_files(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("SECONDGUESS_CACHE", str(tmp_path))
    mine = ["data/mine.csv", "entries-v1/notes/2020/a.txt", "entries-vacation/photos/a/b.jpg"]
    todays = Cache.default().entry("members", "b" * 32).path / "weights"
    for name in (f"entries-v1/members/{'a' * 32}/weights", todays, *mine):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(bytes(300_000))
    cleared = cli("cache", "--clear").out
    assert sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()) == mine
    assert cleared == f"{tmp_path}: 0.6 MB cleared\n"
