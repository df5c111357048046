from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import toy
from made_up import FILES

import secondguess
from secondguess.explain.heatmap import PALETTES
from secondguess.guarantee.outcomes import summary
from secondguess.report.confidence_figures import acceptance_figure
from secondguess.report.guarantee_text import certified_sentences, percent
from secondguess.store.runs import Run


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_opens_with_the_answer_and_needs_no_network(run):
    page, rate = Page(run / "report.html"), Run.open(run).metrics["guarantee"]["rates"][2]
    order = [
        "the texts are in 'text'",
        "Always guessing the commonest class",
        f"At most 5% errors: accept {percent(rate['certified_share'])}",
        "by class",
        "mistakes",
        "doubtful",
        "For researchers",
    ]
    places = [page.text.index(part) for part in order]
    assert places == sorted(places)
    assert {link[:15] for link in page.links} == {"data:image/png;"}


def test_markup_in_texts_and_labels_stays_text(train, tmp_path):
    rows = [(f"{text} <script>alert(1)</script>", f"<script>{label} $\\x$") for text, label in toy.tickets(300)]
    page = Page(train("mc.passes=2", file=toy.write_csv(tmp_path / "<img>.csv", rows), report=True) / "report.html")
    assert "script" not in page.tags
    assert "<script>alert(1)</script>" in page.text
    assert "<script>billing $\\x$" in page.text


@pytest.mark.parametrize("text", ["", " My PARCEL,\tis  late!<br /> ", "late " * 402])
def test_colours_fall_on_the_original_text(run, text):
    found = secondguess.load(run).explain(text, passes=2)._pieces("relevance")
    assert "".join(piece.text for piece in found) == text
    assert [piece.text for piece in found if piece.unread] == ([" late late "] if len(text) > 2000 else [])
    for piece in found:
        if abs(piece.strength) == 1:
            assert piece.background("relevance", "paper") == PALETTES["paper"]["relevance"][piece.word.relevance > 0]


@pytest.mark.parametrize(("threshold", "shown"), [(0.81234567, "0.8123"), (0.99996123, "0.9999612"), (1.0, "1.0000")])
def test_a_threshold_near_1_keeps_its_digits(threshold, shown):
    rate = {"max_error": 0.05, "threshold": threshold, "certified_share": 0.5}
    (sentence,) = certified_sentences({"rates": [rate], "lowest_rate": 0.05, "test_certified": True, "reason": None})
    assert f"a confidence of {shown} or more" in sentence


def test_a_test_file_of_the_users_is_named(cli, tmp_path):
    toy.log(600).to_csv(tmp_path / "log.csv", index=False)
    toy.log(300, seed=1).to_csv(test := tmp_path / "later.csv", index=False)
    shown = cli("audit", tmp_path / "log.csv", f"dataset.test={test}", f"hydra.run.dir={tmp_path / 'run'}").out
    assert "test rows of later.csv" in shown
    assert "The 300 test rows came from later.csv" in (tmp_path / "run/report.html").read_text()


def test_the_acceptance_figure_shows_the_shares_that_the_text_gives():
    """Its axis reaches 20%, and a grid of rates for that would miss 2% and 1%."""
    certificate = FILES["clean"](np.random.default_rng(0), 12_000).certified()
    rows = pd.DataFrame({"confidence": certificate.rows.confidence, "correct": certificate.rows.correct})
    (line,) = [line for line in acceptance_figure(rows, certificate).axes[0].lines if line.get_label() == "certified"]
    for rate in summary(certificate, certificate.rows, True, FILES["LABELS"])["rates"]:
        drawn = line.get_ydata()[np.searchsorted(line.get_xdata(), rate["max_error"], side="right") - 1]
        assert (line.get_drawstyle(), drawn) == ("steps-post", rate.get("certified_share", 0))
    assert drawn > 0.5
