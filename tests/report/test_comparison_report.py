import re

import jupytext
import numpy as np
import pandas as pd
import pytest

import mvstudy as mv
from mvstudy.course.files import list_solution_files
from mvstudy.report import ComparisonReport, DataSource
from mvstudy.report.blocks import TextBlock
from mvstudy.report.model_results import ModelResults


def run_notebook_cells(**parameters):
    """Run notebook 12's cells up to its lesson in this process, and return their variables."""
    solution = next(path for path in list_solution_files() if path.name.startswith("12"))
    namespace = {}
    for cell in jupytext.read(solution).cells:
        tags = cell.metadata.get("tags", ())
        if "lesson" in tags:
            break
        if cell.cell_type == "code":
            exec(cell.source, namespace)
        if "parameters" in tags:
            namespace |= parameters
    return namespace


def test_text_block_escapes_markup():
    html = TextBlock("<b>a</b>", "b & c", tag="li")._repr_html_()
    assert "<ul><li>&lt;b&gt;a&lt;/b&gt;</li><li>b &amp; c</li></ul>" in html


def test_precomputed_report_renders_without_fitting(monkeypatch):
    source = DataSource.read_files(None, None, {})
    options = {"n_folds": 2, "n_repeats": 1, "jobs": 1, "progress": False}
    result = mv.compare(source.X, source.y, imputers="MC", classifiers="compact rules", **options)
    report = ComparisonReport(source, result, models=ModelResults(source, result))
    with report.provide_precomputed():
        assert ComparisonReport.load_precomputed() is report
    assert ComparisonReport.load_precomputed() is None

    monkeypatch.setattr(mv.CompactRulesClassifier, "fit", None)
    assert repr(next(report.render_verdict())) == result.verdict
    assert "MC + compact rules" in repr(next(report.render_rules()))
    assert "MC + compact rules" in repr(next(report.render_performance()))
    assert next(report.render_quality()).content.index.tolist() == ["MC"]


def test_stated_rule_decision_reproduces_the_balanced_candidate():
    source = DataSource.read_files(None, None, {})
    options = {"n_folds": 2, "n_repeats": 1, "jobs": 1, "progress": False}
    result = mv.compare(source.X, source.y, imputers="DNI", classifiers="compact rules", **options)
    text = repr(list(ComparisonReport(source, result).render_rules())[-1])
    # Of hepatitis's 155 rows, 32 have class 1.
    assert "The frequencies are 0.206 for '1' and 0.794 for '2'." in text
    model = result.best_rule_model[1]
    expected = np.where(model.predict_proba(source.X)[:, 0] > 32 / 155, "1", "2")
    assert result.best_estimator_.predict(source.X).tolist() == expected.tolist()
    assert (expected != model.predict(source.X)).any()


def test_notebook_advises_without_flags_and_saves_predictions(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    y = np.arange(90) % 3
    noise = np.random.default_rng(0).normal(size=(2, 90))
    frame = pd.DataFrame({"leak": noise[0] + 20 * y, "confidence": noise[1], "y": y})
    frame.to_csv("train.csv", index=False)
    frame.head(3).drop(columns="y").to_csv("new.csv", index=False)
    (tmp_path / "predictions.csv").write_text("other content")
    parameters = {"path": "train.csv", "target": "y", "predict": "new.csv"}
    namespace = run_notebook_cells(**parameters, classifiers=["logistic regression"])

    output = capsys.readouterr().out
    assert "leakage" in output
    assert f"saved in {tmp_path / 'predictions-2.csv'}" in output
    assert re.findall(r"--[a-z]+", output) == []
    assert (tmp_path / "predictions.csv").read_text() == "other content"
    saved = pd.read_csv("predictions-2.csv")
    assert saved["predicted"].tolist() == [0, 1, 2]
    probabilities = saved.filter(like="probability_").to_numpy()
    np.testing.assert_allclose(probabilities.diagonal(), saved["confidence (new)"])
    namespace["report"].save_predictions("predictions.csv")
    assert not (tmp_path / "predictions-3.csv").exists()


def test_notebook_errors_name_its_parameters(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FileNotFoundError, match=re.escape(f"paths start in {tmp_path}")):
        run_notebook_cells(path="absent.csv")
    (tmp_path / "a.csv").write_text("a,b,y\n1,2,p\n3,4\n5,6,q\n")
    with pytest.raises(ValueError, match="reading = {'pad_rows': True}") as error:
        run_notebook_cells(path="a.csv", target="y")
    assert "--" not in str(error.value)
    with pytest.raises(ValueError, match="with target = "):
        run_notebook_cells(path="a.csv", reading={"pad_rows": True})
