"""The processor time and memory of each step of the place encoder, on one thread.

python scripts/benchmarks/embeddings_speed.py VISITS
"""

import resource
import time
from contextlib import contextmanager

import torch
from timing import parser_of

from hierembed.data.protocol import Protocol
from hierembed.data.visits import load_visits
from hierembed.models.embeddings import encoded_atlas
from hierembed.models.hierplus.place_encoder.encoder import PlaceEncoder
from hierembed.models.method import PlaceEncoding
from hierembed.training.place_encoder import train_place_encoder
from hierembed.training.trainer import quiet_lightning

WIDTH = 64


@contextmanager
def timed(step):
    started = time.process_time()
    yield
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1_024 / 1e9
    print(f"{time.process_time() - started:6.1f} s CPU {peak_gb:6.2f} GB so far  {step}", flush=True)


def main():
    parser = parser_of(__doc__)
    parser.add_argument("visits")
    source, settings = parser.parse_args().visits, PlaceEncoding()
    torch.set_num_threads(1)
    with timed("reading and splitting"):
        visits = Protocol().prepare(load_visits(source)[0])
        training = visits.training
    with timed("describing the training visits"):
        encoder, survey = PlaceEncoder.for_visits(training, WIDTH, settings.hidden, (), None)
    with timed("training"), quiet_lightning():
        train_place_encoder(encoder, survey, settings.steps, settings.learning_rate, 0, torch.device("cpu"))
    with timed("embedding the training places"):
        encoder.embed(survey)
    del survey
    with timed("describing and embedding all visits"):
        encoded_atlas(encoder, visits, None, simulated=False)


if __name__ == "__main__":
    main()
