import json
from unittest.mock import patch

import pytest

from attempts.dispatch import retries
from tests.support.cast import command

HEADER = "id,comment_text,toxic,severe_toxic,obscene,threat,insult,identity_hate\n"
PRICE = {"model": "jev-latest", "currency": "USD", "perMillion": "0.042"}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """No test here may ask for the database, unless it compares with the ledger."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BENCHMARK_ROOT", str(tmp_path / "bench"))
    monkeypatch.setenv("BENCHMARK_RUN_ID", "one")
    monkeypatch.setenv("JEV_EVAL_API_KEY", "evaluation-key")
    with patch.object(retries, "FIRST_DELAY_SECONDS", 0.01):
        yield tmp_path / "bench"


@pytest.fixture
def run_folder(root):
    (root / "runs/one").mkdir(parents=True)
    return root / "runs/one"


@pytest.fixture
def prepare_text(tmp_path):
    def prepare(count):
        rows = "".join(f"{n},Comment {n},{n % 2},0,0,0,0,0\n" for n in range(count))
        (tmp_path / "text.csv").write_text(HEADER + rows)
        return command("benchmark", "prepare", "--text", "text.csv", "--text-cases", count)

    return prepare


def read_json(path):
    return json.loads(path.read_text())
