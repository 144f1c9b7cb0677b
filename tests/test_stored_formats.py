"""Folders written by each format version still open, and give what they gave then. Never regenerate them."""

from pathlib import Path

import pandas as pd
import pytest

import hierembed

VERSIONS = sorted(run.parent for run in Path(__file__).parent.glob("stored/*/hier"))


@pytest.mark.parametrize("method", ["hier", "hierplus"])
@pytest.mark.parametrize("stored", VERSIONS, ids=lambda path: path.name)
def test_a_stored_run_predicts_as_it_did(stored, method):
    embedder = hierembed.PlaceEmbedder.load(stored / method)
    expected = pd.read_csv(stored / f"{method}_next.csv", dtype={"user_id": str, "place_id": str})
    found = embedder.predict_next(stored / "simulated_visits.csv", k=3)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-4)
    assert len(embedder.embeddings) == embedder.metrics["data"]["places"]
