import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from hierembed.cli import main
from hierembed.simulation.city import simulate_city
from tests.hierembed.training.probes import TINY


@pytest.fixture
def train(tmp_path, monkeypatch):
    """The real command, in this process, on a tiny simulated city."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        keys = {argument.partition("=")[0] for argument in arguments}
        defaults = [each for each in TINY if each.partition("=")[0] not in keys]
        if "city.visits" in keys:
            defaults = [each for each in defaults if not each.startswith("city.simulate")]
        result = CliRunner().invoke(main, ["train", *defaults, *arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture
def metrics():
    return lambda run: json.loads(Path(run, "metrics.json").read_text())


@pytest.fixture(scope="session")
def small_city():
    return simulate_city(130.4, 33.59, people=30, days=10)
