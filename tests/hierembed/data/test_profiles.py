import numpy as np
import pandas as pd

from hierembed.data.profiles import profile_places
from hierembed.data.sequences import Sequences
from hierembed.places.vocabulary import Vocabulary
from tests.made_up import visits_at


def test_places_used_alike_have_like_profiles_wherever_they_are():
    towns = {
        f"{town}-{person}": [(0, town * 800), (0, town * 800 + 32)] * 5 for town in range(2) for person in range(4)
    }
    visits = visits_at(towns)
    nights_and_days = pd.to_timedelta(np.tile(np.arange(10) * 12 + 1, len(towns)), "h")
    sequences = Sequences.of(visits.assign(started_at=pd.Timestamp("2024-03-04") + nights_and_days))
    vocabulary = Vocabulary.of(sequences.scheme, sequences.places)
    home, job, far_home, far_job = profile_places(sequences, vocabulary)[np.argsort(vocabulary.cells[:, 1])]
    apart = np.linalg.norm(home - job)
    assert max(np.linalg.norm(home - far_home), np.linalg.norm(job - far_job)) < 0.05 * apart
