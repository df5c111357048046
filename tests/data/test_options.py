"""What the reading options do, and what is recognised without any."""

import json

import numpy as np
import pytest
from exports import CLASSES, ROWS, each, first_message, in_file_order, load, proposed, table, told
from hypothesis import given
from hypothesis import strategies as st

from secondguess import SecondguessError
from secondguess.classifiers.external import External
from secondguess.experiment.overrides import to_overrides
from secondguess.files.naming import Naming
from secondguess.files.nested import value_at
from secondguess.files.options import as_text, parse_list, parse_mapping
from secondguess.files.scales import Scale, find_scale

PAIRS, HEADER = [row[:2] for row in ROWS], "text,label,prediction,confidence"


def pairs(path, *options):
    rows = in_file_order(load("run", path, *options))
    return list(zip(rows.texts, rows.labels, strict=True))


def own_confidence(rows, labels=CLASSES):
    model = External().for_labels(labels)
    model.fit_rows(rows)
    return model.classify_rows(rows).posterior


WORD = st.text("ab 0é,:[]{}'$;", min_size=1, max_size=5).map(str.strip).filter(bool)


@given(st.dictionaries(WORD, WORD, min_size=1, max_size=3))
def test_any_words_survive_a_list_and_a_mapping(words):
    assert parse_mapping(as_text(words), "rename") == words
    assert parse_list(as_text(list(words))) == list(words)


def test_braces_survive_a_shell_and_a_sweep():
    assert to_overrides(["dataset.rename=0:a", "dataset.rename=007:b"]) == ["dataset.rename='{0:a,007:b}'"]
    swept = to_overrides(["dataset.where={a:1,b:2},{a:3}", "dataset.separator=,", "dataset.separator=~"], True)
    assert swept == ["dataset.where='{a:1,b:2}','{a:3}'", "dataset.separator=','", "dataset.separator='~'"]


def test_paths():
    cell = {"a": [{"b.c": 1}, '{"d": [2, 3]}']}
    found = [value_at(cell, path.split(".")) for path in ("a.0.b.c", "a.1.d.-1", "a.2", "a.x", "a.0.b")]
    assert found == [1, 3, None, None, None]


def test_a_real_column_wins_over_a_path(write):
    rows = ((json.dumps({"text": "the path"}), text, label) for text, label in PAIRS)
    assert pairs(write(table("data,data.text,label", rows)), "dataset.text=data.text") == PAIRS


@pytest.mark.parametrize("form", ['["{}"]', "['{}']", '{{"choices": ["{}"]}}'])
def test_a_list_of_one_label_in_a_cell_is_that_label(write, form):
    rows = [(text, form.format(label) if n % 2 else label) for n, (text, label) in enumerate(PAIRS)]
    assert pairs(write(table("text,label", [*rows, ("none", "[]")]))) == PAIRS


def test_a_bin_of_numbers_is_one_label(write):
    rows = [(text, "[0, 18]" if n % 2 else "[18, 65]") for n, (text, _) in enumerate(PAIRS)]
    assert pairs(write(table("text,label", rows))) == rows


@pytest.mark.parametrize("cell", ['{"choices": ["a", "b"]}', "['a', 'b']", "['a' 'b']", '{"a": 1, "b": 1, "c": 0}'])
def test_several_labels_in_a_cell_are_refused_with_their_line(write, cell):
    assert "line 4: 'label' holds 2 labels" in first_message(
        "run", write(table("text,label", [*PAIRS[:2], ("x", cell)]))
    )


def test_brackets_alone_make_no_list(write):
    rows = [(text, f"[{label}]") for text, label in PAIRS]
    assert pairs(write(table("text,label", rows))) == rows


def test_where_takes_paths_lists_and_any_letter_case(write):
    rows = each(lambda n, text, label, *_: (text, label, n % 3, json.dumps({"lang": ("EN", "de")[n % 2]})))
    path = write(table("text,label,n,meta", rows))
    assert pairs(path, "dataset.where={meta.lang:en,n:[0,1]}") == [
        one for n, one in enumerate(PAIRS) if n % 6 in (0, 4)
    ]
    assert "no row where 'n' is '5', only '0', '1', '2'" in first_message("run", path, "dataset.where={n:5}")
    assert "no 'm' column" in first_message("run", path, "dataset.where={m:5}")
    assert "Write pairs" in first_message("run", path, "dataset.where=accept")


def test_renaming_is_done_once_and_can_merge_or_swap(write):
    rows = in_file_order(load("audit", write(table(HEADER, ROWS)), "dataset.rename={billing:login,Login:billing}"))
    swap = {"billing": "login", "login": "billing", "delivery": "delivery"}
    assert [*zip(rows.labels, rows.logged.answers, strict=True)] == [(swap[row[1]], swap[row[2]]) for row in ROWS]


def test_a_text_may_hold_an_unusual_separator_and_quotes(write):
    rows = [(f'"Hi" @ann, {text} @ once' if n % 9 == 1 else text, label) for n, (text, label) in enumerate(PAIRS)]
    path = write("".join(f"{text}@{label}\n" for text, label in rows), "a.txt")
    assert proposed(first_message("run", path)) == ["dataset.separator=@"]
    assert (
        pairs(path, "dataset.separator=@")
        == pairs(path, "dataset.separator=@", "dataset.text=#1", "dataset.label=#2")
        == rows
    )
    assert pairs(write(table("text,label", PAIRS, delimiter="\t")), r"dataset.separator=\t") == PAIRS


def test_one_file_of_a_folder_in_another_encoding(write, tmp_path):
    for n, (text, label) in enumerate(PAIRS[:36]):
        write(f"{text} café" if n < 2 else text, f"all/{label}/{n}.txt", "utf-8" if n else "cp1252")
    message = first_message("run", tmp_path / "all")
    assert f"{PAIRS[0][1]}/0.txt" in message
    assert "Excel" not in message
    found = pairs(tmp_path / "all", *proposed(message))
    assert (len(found), sum(text.endswith(" café") for text, _ in found)) == (36, 2)
    assert "no encoding 'nope'" in first_message("run", tmp_path / "all", "dataset.encoding=nope")


@pytest.mark.parametrize("text", ["Hello, it is late, and I am away.\nHold it, please?", "It cost 1,000\nthanks"])
def test_a_text_of_two_lines_is_no_stray_quote(write, text):
    assert "quote" not in first_message("run", write(table("text,label", [*PAIRS, (text, "login")])))


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        ("The category is: Card_Arrival.", "card arrival"),
        ("This is not spam.", "not spam"),
        ("Spam, I think", "spam"),
        ('Sure!\n{"label": "spam", "why": "no card arrival", "confidence": 1}', "spam"),
        ("{'class': 0, 'score': 1}", "0"),
        ("Answer: 1 (confidence 0.9)", "1"),
        ("It is a B", "B"),
        ("类别是账单问题", "账单"),
        ("I would say junk", "spam"),
        ("spam or card arrival", None),
        ("This isn't a card arrival", None),
        ("spammy", None),
        ("<think>card arrival? No.</think>\nspam", "spam"),
        ("<seed:mull>Answer: card arrival? No.</seed:mull> It is spam.", "spam"),
        ("[THINK]card arrival?[/THINK]spam</s>", "spam"),
        ("◁think▷card arrival?◁/think▷spam", "spam"),
        ("<|begin_of_thought|>card arrival?<|end_of_thought|><|begin_of_solution|>spam<|end_of_solution|>", "spam"),
        ("card arrival? No.\n</think>\nspam", "spam"),
        ('<think>{"label": "card arrival"}</think>{"label": "spam"}', "spam"),
        ("<why>no card arrival</why><answer>spam</answer>", "spam"),
        ("<topic>spam</topic><why>it is like a card arrival</why>", "spam"),
        ("<pad> It is <b>spam</b>.</s>", "spam"),
        ("<think>At first sight this is spam, but", None),
        ("<think>Answer: spam, unless", None),
        ("<think>This looks like spam.</think>", None),
        ("**Label:** spam\nReason: it is no nearer to card arrival", "spam"),
        ("Reason: card arrival fits less.\nTeam: spam", "spam"),
        ("Answer: card arrival? Hm. Final answer: spam", "spam"),
        ("card arrival fits less, so \\boxed{\\text{spam}}", "spam"),
        ("card arrival fits less.\n#### spam", "spam"),
        ("card arrival fits less.\n\n**spam**", "spam"),
        ("spam\nIt is no nearer to card arrival.", "spam"),
        ("<|channel|>analysis<|message|>card arrival?<|end|><|channel|>final<|message|>spam<|return|>", "spam"),
        ("Perhaps:\nspam\ncard arrival", None),
        ("Label: spam, not card arrival", "spam"),
        ("Label: spam or card arrival", None),
        ("Label: spam, card arrival", None),
        ("Label: spam\nLabel: card arrival", None),
    ],
)
def test_extracting_the_one_class_that_is_named(answer, label):
    classes = ["card arrival", "spam", "not spam", "0", "1", "A", "B", "账单"]
    assert Naming.of("{junk:spam}", True).as_labels([answer], classes) == [label or answer]
    assert Naming().as_labels([answer], classes) == [answer]


def test_punctuation_around_an_answer_needs_no_option():
    found = Naming().as_labels(["cards!", "login。", "**Login**", "a (b).", "C+"], ["cards", "login", "a (b)", "C"])
    assert found == ["cards", "login", "login", "a (b)", "C+"]


CHANCE = np.random.RandomState(0).beta(0.3, 0.5, len(ROWS)).clip(1e-4, 1 - 1e-4)


@pytest.mark.parametrize("threshold", [0.5, 0.25])
@pytest.mark.parametrize("written", [lambda p: p, lambda p: 100 * p, np.log, lambda p: np.log(p / (1 - p))])
def test_the_probability_of_one_class_whatever_the_answer(write, written, threshold):
    said = threshold < CHANCE
    rows = each(lambda n, text, *_: (text, "ab"[bool(said[n]) == (n % 9 > 0)], "ab"[int(said[n])], written(CHANCE[n])))
    found = own_confidence(in_file_order(load("audit", write(table(HEADER, rows)))), ["a", "b"])
    assert found == pytest.approx(np.where(said, CHANCE, 1 - CHANCE))


def test_the_percentage_of_a_rare_class():
    values = np.r_[np.linspace(0.1, 12.3, 95), np.linspace(60, 99, 5)]
    assert find_scale(values, ["a"] * 95 + ["b"] * 5) == Scale("percent", "b")


def test_a_model_that_is_surer_of_one_class_gives_a_plain_confidence():
    values = np.r_[np.linspace(0.55, 0.7, 50), np.linspace(0.8, 1, 50)]
    assert find_scale(values, ["a"] * 50 + ["b"] * 50) == Scale("shares")


@pytest.mark.parametrize("below", [[-0.4], [-0.4, -0.1, -2]])
def test_log_probabilities_that_are_nearly_all_zero(below):
    values = np.r_[np.zeros(500), below]
    assert find_scale(values, ["a"] * len(values)).shares(values) == pytest.approx(np.exp(values))


@pytest.mark.parametrize(("factor", "stray"), [(100, 0.9), (1, 85), (1, -1)])
def test_a_value_on_another_scale_is_missing(write, factor, stray):
    dataset = load(
        "audit", write(table(HEADER, each(lambda n, *row: (*row[:3], factor * row[3] if n != 3 else stray))))
    )
    expected = [np.nan if n == 3 else row[3] for n, row in enumerate(ROWS)]
    assert own_confidence(in_file_order(dataset)) == pytest.approx(expected, nan_ok=True)
    assert any("line 5" in note.text and "counts as missing" in note.text for note in dataset.notes)


def test_a_scale_that_is_given_is_used(write):
    rows = in_file_order(load("audit", write(table(HEADER, ROWS)), "dataset.scale=logits"))
    assert own_confidence(rows) == pytest.approx([1 / (1 + np.exp(-row[3])) for row in ROWS])


def test_junk_in_rows_without_a_label_does_no_harm(write):
    junk = [(f"new {n}", "", "['a', 'b']", ("high", "inf", 85, -3)[n % 4]) for n in range(200)]
    dataset = load("audit", write(table(HEADER, [*ROWS, *junk])))
    model = External().for_labels(CLASSES)
    model.fit_rows(dataset.train)
    assert np.isnan(model.classify_rows(dataset.unlabelled).posterior).sum() == 200
    assert "missing" not in told(dataset)


def test_a_list_of_mistakes_is_no_log(write):
    rows = [(text, label, CLASSES[CLASSES.index(label) - 1], p) for text, label, _, p in ROWS]
    with pytest.raises(SecondguessError, match=r"Every answer is wrong.*whole log"):
        load("audit", write(table(HEADER, rows)))
