import random
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import toy
from exports import told

from secondguess import SecondguessError
from secondguess.data.logs import Log
from secondguess.data.near_copies import near_copy_groups
from secondguess.data.splits import cross_fitting_folds
from secondguess.data.user import UserFiles
from secondguess.files.times import looks_like_dates, parse_times

DAYS = [datetime(2024, 1, 1, 9) + timedelta(hours=19 * n) for n in range(600)]
TICKETS = pd.DataFrame(toy.tickets(600), columns=["body", "label"]).assign(
    subject=[f"about {text.split()[0]}" for text, _ in toy.tickets(600, seed=1)],
    customer_id=[f"C{n % 100:04}" for n in range(600)],
    date=DAYS,
)


@pytest.fixture
def load(tmp_path):
    def call(frame=TICKETS, source=UserFiles, **settings):
        frame.sample(frac=1, random_state=0).to_csv(tmp_path / "a.csv", index=False)
        return source(name="file", path=str(tmp_path / "a.csv"), certify=0.5, **settings).load("classification")

    return call


def splits(dataset):
    return [rows for rows in (dataset.train, dataset.dev, dataset.certify, dataset.test) if len(rows)]


def test_notes_propose_the_options_and_are_silent_on_a_clean_file(load):
    notes = told(load())
    assert "'dataset.text=[body,subject]'" in notes
    assert "could be labels" not in notes
    clean = TICKETS[["body", "label", "date"]].assign(id=range(600), score=np.linspace(0, 1, 600).round(1))
    clean = clean.assign(user_rating=np.arange(600) % 5, session_duration=np.arange(600) % 90)
    for notes in (told(load(clean)), told(load(text="[subject, body]", group="customer_id"))):
        assert "dataset.group" not in notes
        assert "dataset.t" not in notes


def test_of_two_date_columns_the_row_s_own_is_taken_and_the_other_named(load):
    dataset = load(pd.concat([TICKETS["date"].rename("signup_date"), TICKETS], axis=1))
    assert (dataset.train.time_column, "by 'date' alone" in told(dataset)) == ("date", True)
    for useless in ("", "2024-01-01"):
        with pytest.raises(SecondguessError, match="cannot tell the latest rows"):
            load(TICKETS.assign(date=useless), time="date")


def test_several_columns_are_joined_unless_one_has_that_name(load):
    joined = set(TICKETS["subject"] + "\n" + TICKETS["body"])
    assert {text for rows in splits(load(text=["subject", "body"])) for text in rows.texts} == joined
    odd = TICKETS.assign(**{"[subject,body]": TICKETS["body"]})
    assert set(load(odd, text="[subject,body]").test.texts) <= set(TICKETS["body"])


def test_a_group_stays_in_one_split_and_one_fold_and_a_shared_text_merges_none(load):
    dataset = load(TICKETS.assign(body=TICKETS["body"].mask(TICKETS.index < 100, "thanks")), group="Customer_ID")
    assert [len(set(rows.groups)) for rows in splits(dataset)] == pytest.approx([64, 11, 10, 15], abs=1)
    assert sum(len(set(rows.groups)) for rows in splits(dataset)) == 100
    for fold in cross_fitting_folds(dataset.train, 3, True, dataset.key):
        assert set(dataset.train.groups[fold]).isdisjoint(dataset.train.groups[~fold])


@pytest.mark.parametrize("source", [UserFiles, Log])
def test_the_latest_rows_are_held_out(load, source):
    frame = TICKETS.assign(prediction=TICKETS["label"], date=TICKETS["date"].mask(TICKETS.index == 599))
    dataset = load(frame, source, time="date")
    times = np.concatenate([np.sort(rows.times[~np.isnan(rows.times)]) for rows in splits(dataset)])
    assert times.tolist() == DAYS[:599]
    assert sum(np.isnan(rows.times).sum() for rows in splits(dataset)) == 1
    assert len(dataset.test) == pytest.approx(90, abs=1)


def test_a_group_goes_by_its_latest_row(load):
    dataset = load(time="date", group="customer_id")
    assert sum(len(set(rows.groups)) for rows in splits(dataset)) == 100
    assert set(np.sort(dataset.test.times)[-15:].tolist()) == set(DAYS[-15:])
    assert len(dataset.test) == 90


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%dT%H:%M:%S+02:00", "%d/%m/%Y %H:%M", "%m/%d/%y %H:%M", "%d.%m.%Y %H:%M:%S", "%b %d, %Y %I:%M %p", "%s"],
)
def test_dates_as_people_write_them(form):
    cells = [day.strftime(form) for day in DAYS[::-7]]
    assert looks_like_dates("created", cells)
    assert (np.diff(parse_times(cells, np.arange(len(cells)), "a").astype(float)) < 0).all()


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["01/02/2024", "02/01/2024"], "day or the month first"), (["2024-01-02", "soon"], "line 3: cannot read 'soon'")],
)
def test_unclear_dates_are_refused(cells, message):
    with pytest.raises(SecondguessError, match=message):
        parse_times(cells, np.array([2, 3]), "a.csv")


def test_near_copies_form_groups_whatever_the_order_and_other_texts_do_not(load):
    draw, words = random.Random(0), [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in "aeiou" for c in "bdfgklmnprstvz"]
    tickets = [" ".join(draw.sample(words, 12)) for _ in range(200)]
    texts = [form.format(text) for text in tickets for form in ("{}", "Re: {}", "{} regards Ann", "Fwd: {} thanks")]
    groups, share = near_copy_groups(texts)
    assert (len(set(groups)), share) == (200, 1)
    assert (groups.reshape(200, 4) == groups[::4, None]).all()
    assert np.array_equal(near_copy_groups(texts[::-1])[0], groups[::-1])
    assert near_copy_groups([*tickets, "", "?"])[1] == 0
    dataset = load(pd.DataFrame({"text": texts, "label": np.repeat(["a", "b"], 400)}), group="similar")
    assert sum(len(set(rows.groups)) for rows in splits(dataset)) == 200
    partly = load(pd.DataFrame({"text": texts, "label": ["a", "b", "a", ""] * 200}), group="similar")
    assert set(partly.unlabelled.groups) == set(groups)  # A trained thread's unlabelled reply is no new row.
    real = load(TICKETS.rename(columns={"customer_id": "similar"}), group="similar")
    assert sum(len(set(rows.groups)) for rows in splits(real)) == 100
