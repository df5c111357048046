"""What a run says of its guarantee."""

import toy

from secondguess.store.runs import Run


def test_a_test_file_that_contradicts_a_rate_withholds_the_certificate(cli, tickets, tmp_path):
    rows = [(text, "login" if n % 3 else label) for n, (text, label) in enumerate(toy.tickets(300, seed=2))]
    test = toy.write_csv(tmp_path / "test.csv", rows + [(f"my invoice {n}", "login") for n in range(90)])
    shown = cli("run", tickets, "model=lexical", f"dataset.test={test}", f"hydra.run.dir={tmp_path / 'run'}").out
    assert "No error rate can be certified, because the test rows contradict" in shown
    later = cli("predict", tmp_path / "run", tickets, "--max-error", 0.05)
    assert (",accept" in later.out, "the test rows contradict" in later.err) == (False, True)
    assert 'template, "my invoice 0", makes 90 of the 390 test rows' in shown
    page = (tmp_path / "run/report.html").read_text()
    assert ("the test rows contradict" in page, "errors: accept" in page) == (True, False)
    mistake = Run.open(tmp_path / "run").predictions.query("not correct").nlargest(1, "confidence").iloc[0]
    assert test.read_text().splitlines()[mistake["line"] - 1].startswith(mistake["text"])
    assert f"Line {mistake['line']}:" in page
