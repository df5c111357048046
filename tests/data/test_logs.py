"""A model's answers as studies leave them: printed, in a second file, beside other models', or misread."""

import gzip
import json
import zipfile

import numpy as np
import pytest
from exports import CLASSES, ROWS, each, first_message, in_file_order, json_lines, load, proposed, scores, table, told

import secondguess

HEADER = "text,label,prediction,confidence"
ANSWERS, CONFIDENCE = [row[2] for row in ROWS], [row[3] for row in ROWS]


def logged(path, *options):
    """The answers, and the model's confidence in them, with what the first message proposes."""
    dataset = load("audit", path, *options, *proposed(first_message("audit", path, *options)))
    given = in_file_order(dataset).logged
    said = dataset.schema.naming.as_labels(given.answers, CLASSES)
    shares = given.shares(said)
    return said, shares["scores"].max(1) if "scores" in shares else shares.get("confidence")


@pytest.mark.parametrize(
    ("answer", "number"),
    [
        ("np.str_('{}')", "np.float32({})"),
        ("array(['{}'], dtype='<U8')", "tensor({}, device='cuda:0', grad_fn=<MaxBackward0>)"),
        ("['{}']", "tensor([{}], dtype=torch.float16)"),
    ],
)
def test_printed_values(write, answer, number):
    path = write(table(HEADER, ((t, y, answer.format(a), number.format(p)) for t, y, a, p in ROWS)))
    assert logged(path) == (ANSWERS, pytest.approx(CONFIDENCE))


@pytest.mark.parametrize("printed", [str, repr, lambda row: f"tensor([{row.tolist()}])"])
def test_a_printed_array_is_proposed_as_scores(write, printed):
    rows = ((t, y, a, printed(np.array([*scores(a, p).values()]))) for t, y, a, p in ROWS)
    assert logged(write(table("text,label,prediction,probabilities", rows))) == (ANSWERS, pytest.approx(CONFIDENCE))


def test_reasoning_is_proposed_to_be_skipped(write):
    rows = each(lambda n, t, y, a, p: (t, y, f"<think>\nPerhaps {CLASSES[n % 3]}?\n</think>\n\n{a}", p))
    assert logged(write(table(HEADER, rows)))[0] == ANSWERS


CHANCE = np.random.RandomState(0).beta(0.4, 0.6, len(ROWS)).clip(0.02, 0.98).round(3)
SPAM = [
    ("ham", "spam")[int(draw < chance)] for draw, chance in zip(np.random.RandomState(1).rand(120), CHANCE, strict=True)
]


@pytest.mark.parametrize("written", [lambda p: p, lambda p: 100 * p, lambda p: np.log(p / (1 - p))])
def test_a_probability_without_answers(write, written):
    path = write(table("text,label,score", each(lambda n, text, *_: (text, SPAM[n], written(CHANCE[n])))))
    assert proposed(first_message("audit", path)) == ["dataset.positive=spam"]
    assert logged(path) == (
        [("ham", "spam")[int(p >= 0.5)] for p in CHANCE],
        pytest.approx(np.fmax(CHANCE, 1 - CHANCE)),
    )
    assert "must be one of two classes" in first_message("audit", path, "dataset.positive=junk")


def test_a_later_table_of_probabilities(write, no_report, tmp_path):
    path = write(table("text,label,score", each(lambda n, text, *_: (text, SPAM[n], CHANCE[n]))))
    model = secondguess.audit(path, output=tmp_path / "run", overrides=["dataset.positive=SPAM"])
    found = model.predict_frame({"text": ["a", "b", "c"], "score": [0.5, 0.49, None]})
    assert found["prediction"].tolist()[:2] == ["spam", "ham"]


TEXTS = table("id,text,label", each(lambda n, text, label, *_: (n, text, label)))
APART = each(lambda n, text, label, answer, confidence: (n, answer, confidence))[::-1]


def test_answers_beside_the_texts_are_proposed_and_joined(write):
    texts, answers = write(TEXTS), write(table("id,prediction,confidence", APART[:-1]), "answers.csv")
    write(table("id,text,prediction", APART), "another log.csv")
    assert proposed(first_message("audit", texts)) == [f"dataset.join={answers}", "dataset.join_on=id"]
    assert logged(texts) == (["", *ANSWERS[1:]], pytest.approx([np.nan, *CONFIDENCE[1:]], nan_ok=True))
    dataset = load("audit", texts, f"dataset.join={answers}")
    assert ("line 2" in told(dataset), "join" in dataset.checksums) == (True, True)


def test_a_batchs_output_is_joined_to_its_input(write):
    def request(n, text, label, *_):
        messages = [{"role": "system", "content": "Name the team."}, {"role": "user", "content": text}]
        return {"custom_id": f"r-{n}", "body": {"messages": messages}, "label": label}

    def response(n, text, label, answer, _):
        return {"custom_id": f"r-{n}", "response": {"body": {"choices": [{"message": {"content": answer}}]}}}

    output = write("\n".join(map(json.dumps, each(response)[::-1])), "output.jsonl")
    options = "dataset.text=body.messages.role:user.content", f"dataset.join={output}", "dataset.join_on=custom_id"
    assert logged(write(json_lines(request), "input.jsonl"), *options)[0] == ANSWERS


def test_joins_that_are_refused(write, monkeypatch):
    def message(content, *options, name="b.csv"):
        (second := write("", name)).write_bytes(gzip.compress(content.encode()) if "gz" in name else content.encode())
        return first_message("audit", write(TEXTS), f"dataset.join={second}", *options)

    other_key = table("nr,prediction,confidence", APART)
    assert "line 122: the key '119' comes again" in message(table("id,prediction,confidence", [*APART, APART[0]]))
    assert "Name the key of each" in message(other_key)
    assert "answers are in 'prediction'" in message(other_key, "dataset.join_on=[id,nr]")
    assert "Check dataset.join_on" in message(other_key, "dataset.join_on=[text,nr]")
    monkeypatch.setattr("secondguess.files.selecting.MAX_ROWS", 100)
    assert "limit of 100 rows" in message(other_key, "dataset.join_on=[id,nr]")
    monkeypatch.setattr("secondguess.files.reading.MAX_BYTES", 100_000)
    assert "b.csv.gz is larger than the limit" in message(other_key * 100, name="b.csv.gz")


def test_a_zip_of_one_table(tmp_path, monkeypatch):
    def zipped(*names):
        with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name in names:
                archive.writestr(name, table(HEADER, ROWS))
        return tmp_path / "a.zip"

    assert logged(zipped("export/all.csv", "README.txt", "__MACOSX/export/._all.csv"))[0] == ANSWERS
    assert "several tables: a.csv, b.csv" in first_message("audit", zipped("a.csv", "b.csv"))
    monkeypatch.setattr("secondguess.files.reading.MAX_BYTES", zipped("a.csv").stat().st_size)
    assert "larger than the limit" in first_message("audit", tmp_path / "a.zip")


def test_records_by_their_id(write):
    records = dict(each(lambda n, *row: (n, dict(zip(HEADER.split(","), row, strict=True)))))
    assert logged(write(json.dumps(records), "a.json")) == (ANSWERS, pytest.approx(CONFIDENCE))


def test_several_models_in_columns(write):
    rows = each(lambda n, t, y, a, p: (t, y, a, CLASSES[n % 3], p, 100 * p))
    path, models = write(table("text,label,large,small,confidence,percent", rows)), "dataset.prediction=[small,large]"
    answers = in_file_order(load("audit", path, models, "dataset.confidence=[null,percent]")).answers
    assert (list(answers), answers["small"].numbers, answers["large"].answers) == (["small", "large"], {}, ANSWERS)
    assert answers["large"].shares(ANSWERS)["confidence"] == pytest.approx(CONFIDENCE)
    assert not any(given.numbers for given in load("audit", path, models).train.answers.values())
    assert "an entry for each of the 2" in first_message("audit", path, models, "dataset.confidence=[percent]")


@pytest.mark.parametrize("column", ["model", "variant"])
def test_several_models_in_rows_are_not_pooled(write, column):
    rows = [(t, y, "large", a) for t, y, a, _ in ROWS] + each(lambda n, t, y, *_: (t, y, "small", CLASSES[n % 3]))
    path = write(table(f"text,label,{column},prediction", rows))
    assert f"'{column}' is 'large', 'small'" in first_message("audit", path)
    assert logged(path)[0] == ANSWERS
    assert len(logged(path, f"dataset.where={{{column}:[large,small]}}")[0]) == 240


@pytest.mark.parametrize("order", [(1, 2, 0), (1, 0, 2)])
def test_misnamed_columns_of_scores_are_refused(write, order):
    header = "text,label,prediction," + ",".join(f"p_{CLASSES[index]}" for index in order)
    path = write(table(header, ((t, y, a, *scores(a, p).values()) for t, y, a, p in ROWS)))
    assert "named in another order" in first_message("audit", path, "dataset.scores=p_")
    assert logged(path, "dataset.scores=p_", "dataset.check_scores=false")[0] == ANSWERS


@pytest.mark.parametrize("threshold", [0.03, 0.5, 0.9])
def test_a_tuned_threshold_is_no_misnaming(write, threshold):
    said = [("ham", "spam")[int(p > threshold)] for p in CHANCE]
    rows = each(lambda n, text, *_: (text, SPAM[n], said[n], 1 - CHANCE[n], CHANCE[n]))
    assert logged(write(table("text,label,prediction,p_ham,p_spam", rows)), "dataset.scores=p_")[0] == said


def test_a_confidence_that_is_higher_on_errors_is_refused(write):
    path = write(table(HEADER, each(lambda n, t, y, a, p: (t, y, a, (0.9 if y != a else 0.2) + n / 2000))))
    assert "higher on its errors than on its right answers (AUROC 0.00)" in first_message("audit", path)
    assert logged(path, "dataset.check_scores=false")[0] == logged(path, "dataset.confidence=''")[0] == ANSWERS
    assert logged(write(table(HEADER, ((*row[:3], 0.9) for row in ROWS))))[0] == ANSWERS


def test_a_later_file_brings_its_own_second_file(write, cli, no_report, tmp_path):
    texts, answers = write(TEXTS), write(table("id,prediction,confidence", APART), "answers.csv")
    cli("audit", texts, f"dataset.join={answers}", f"hydra.run.dir={tmp_path / 'run'}")
    assert "add --join FILE" in cli("predict", tmp_path / "run", texts, fails=True).err
    later = write(table("id,prediction,confidence", [(n, "login", 0.9) for n, *_ in APART]), "later.csv")
    found = cli("predict", tmp_path / "run", texts, "--join", later, "--json").out
    assert {json.loads(line)["prediction"] for line in found.splitlines()} == {"login"}
