import json

import pytest
import toy


def test_swapped_labels_come_first_with_their_own_columns_and_line(cli, tmp_path):
    words = {name: set(words.split()) for name, words in toy.TOPICS.items()}
    clear = [row for row in toy.tickets(500) if sum(bool(one & set(row[0].split())) for one in words.values()) == 1]
    swapped = {number: "login" if clear[number][1] != "login" else "billing" for number in range(7, 200, 20)}
    rows = [(f"00{number}", text, swapped.get(number, label)) for number, (text, label) in enumerate(clear)]
    file = toy.write_csv(tmp_path / "a.csv", [*rows, ("x", "no label", "")], ("line", "Message", "Topic"))
    found = [json.loads(line) for line in cli("check-labels", file, "--json").out.splitlines()]
    assert len(found) == len(rows)
    assert {row["line"] - 2 for row in found[:10]} == set(swapped)
    for row in found[:10]:
        assert (row["input_line"], row["Message"], row["Topic"]) == rows[row["line"] - 2]
        assert row["suggestion"] == clear[row["line"] - 2][1]
    assert [row["label_probability"] for row in found] == sorted(row["label_probability"] for row in found)
    assert "would replace the input" in cli("check-labels", file, "--output", file, fails=True).err


def test_mislabelled_rows_that_differ_in_a_number_do_not_vouch_for_each_other(cli, tmp_path):
    wrong = [(f"zebra refund invoice {number}", "login") for number in range(12)]
    found = cli("check-labels", toy.write_csv(tmp_path / "a.csv", toy.tickets(300) + wrong), "--json").out
    assert {row["suggestion"] for row in map(json.loads, found.splitlines()) if "zebra" in row["text"]} == {"billing"}


@pytest.mark.parametrize("setting", ["ensemble.size=2", "trainer.max_epochs=1", "model.hidden_size=8"])
def test_a_setting_without_effect_is_refused(cli, few_tickets, setting):
    assert "has no such setting" in cli("check-labels", few_tickets, setting, fails=True).err
