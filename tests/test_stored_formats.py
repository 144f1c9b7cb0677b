"""Folders written by each format version still open, and give what they gave then. Never regenerate them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hierembed

STORED = Path(__file__).parent / "stored"
VERSIONS = sorted(STORED.iterdir())


@pytest.mark.parametrize("method", ["hier", "hierplus"])
@pytest.mark.parametrize("stored", VERSIONS, ids=lambda path: path.name)
def test_a_stored_run_predicts_as_it_did_and_can_be_saved_again(stored, method, tmp_path):
    hierembed.PlaceEmbedder.load(stored / method).save(tmp_path / "again")
    expected = pd.read_csv(stored / f"{method}_next.csv", dtype={"user_id": str, "place_id": str})
    vectors = pd.read_parquet(stored / method / "embeddings.parquet")
    for embedder in map(hierembed.PlaceEmbedder.load, (stored / method, tmp_path / "again")):
        found = embedder.predict_next(stored / "simulated_visits.csv", k=3)
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-4)
        pd.testing.assert_frame_equal(embedder.embeddings, vectors, check_dtype=False)


def test_a_stored_place_encoder_embeds_as_it_did():
    embedder = hierembed.PlaceEmbedder.load(STORED / "version_2/hierplus")
    again = embedder.embed(STORED / "version_2/simulated_visits.csv")
    np.testing.assert_allclose(np.stack(again.embedding), embedder.atlas.vectors, atol=1e-4)


def test_a_run_of_version_1_remembers_how_its_visits_were_read(tmp_path):
    run = shutil.copytree(STORED / "version_1/hierplus", tmp_path / "run")
    (run / ".hydra").mkdir()
    (run / ".hydra/config.yaml").write_text("{split: sequence, city: {datum: gcj02, source_timezone: null}}")
    embedder = hierembed.PlaceEmbedder.load(run)
    embedder.predict_next(pd.read_csv(STORED / "version_1/simulated_visits.csv").eval("lon = lon - 10"))
    assert "gcj" in embedder.ledger.summary().lower() and embedder.settings.protocol.split == "sequence"


def test_a_loaded_run_trains_again_with_its_own_settings():
    embedder = hierembed.PlaceEmbedder.load(STORED / "version_1/hierplus")
    assert embedder.fit(STORED / "version_1/simulated_visits.csv").atlas.vectors.shape[1] == 8
