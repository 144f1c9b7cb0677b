"""Training steps at the paper's size, 312,112 places, beside the paper's model in plain PyTorch.

    python scripts/benchmarks/training_steps.py [--device cuda] [--bf16] [--visits FILE] [KIND ...]

Kinds: plain, lstm (no output layer: the ceiling), hier, hierplus. Each runs in a process of its own, on random walks or
on FILE. The steps are taken without Lightning.
"""

import resource
import sys
import time
from pathlib import Path

import torch
from timing import apart, parser_of

sys.path.append(str(Path(__file__).parents[2]))  # a checkout is enough

PLACES, PEOPLE = 312_112, 94_204
KINDS = ("plain", "lstm", "hier", "hierplus")


def plain_steps(device, with_output):
    rows, columns = (32 if device == "cpu" else 256), 32
    table = torch.nn.Embedding(PLACES if with_output else 1, 64)
    output = torch.nn.Linear(64, table.num_embeddings)
    table.weight = output.weight
    layers = [torch.nn.LSTM(width, 128, batch_first=True) for width in (80, 128)]
    readout = torch.nn.Linear(256, 64)
    model = torch.nn.ModuleList([table, output, *layers, readout]).to(device)
    adam = torch.optim.Adam(model.parameters())
    places = torch.randint(table.num_embeddings, (rows, columns + 1), device=device)
    clock = torch.randn(rows, columns, 16, device=device)
    while True:
        lower = layers[0](torch.cat([table(places[:, :-1]), clock], 2))[0]
        states = readout(torch.cat([lower, layers[1](lower)[0]], 2)).flatten(0, 1)
        loss = (
            torch.nn.functional.cross_entropy(output(states), places[:, 1:].flatten()) if with_output else states.std()
        )
        descend(loss, adam)
        yield rows * columns


def our_steps(device, name, bf16, visits):
    from hierembed import PlaceEmbedder
    from hierembed.data.batches import TrainingBatches
    from hierembed.data.tokens import Tokens
    from hierembed.data.windows import Windows
    from hierembed.models.trained import Model
    from hierembed.places.vocabulary import Vocabulary

    settings = PlaceEmbedder(name).settings
    method, sequences = settings.method, settings.protocol.prepare(visits_table(visits)).training
    tokens = Tokens.of(sequences, Vocabulary.of(sequences.scheme, sequences.visited(), method.regions_m))
    network = Model.untrained(settings.of_model, tokens).network.to(device)
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimiser, windows = torch.optim.Adam(weights, fused=True), Windows.for_training(sequences, method.window, 2_048)
    batches = TrainingBatches(network.head.reader(tokens, training=True), windows, 0.0, None, seed=0)
    loader = torch.utils.data.DataLoader(
        list(range(len(batches))) * 100,
        batch_size=None,
        collate_fn=batches.get,
        num_workers=0 if device == "cpu" else 8,
        pin_memory=device != "cpu",
    )
    for count, batch in enumerate(loader, 1):
        with torch.autocast(device, torch.bfloat16, enabled=bf16):
            loss = network.loss({key: values.to(device, non_blocking=True) for key, values in batch.items()})
        descend(loss, optimiser)
        if method.output == "tree":
            network.head.softmax.table.update(method.place_learning_rate)
        elif count % method.average_every == 0:
            network.head.average_slices()
        yield len(batch["targets"])


def visits_table(file):
    from walks import random_walks

    from hierembed.io.readers import read_visits

    return random_walks(PLACES, PEOPLE) if file is None else read_visits(file)[0]


def descend(loss, optimiser):
    optimiser.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(optimiser.param_groups[0]["params"], 1.0)
    optimiser.step()


def rate_and_peak_gb(kind, device="cpu", bf16=False, visits=None, seconds=15):
    def now():
        if device != "cpu":
            torch.cuda.synchronize()
        return time.perf_counter()

    steps = plain_steps(device, kind == "plain") if kind in ("plain", "lstm") else our_steps(device, kind, bf16, visits)
    next(steps)
    started, targets = now(), 0
    while time.perf_counter() - started < seconds:
        targets += next(steps)
    peak = (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1_024
        if device == "cpu"
        else torch.cuda.max_memory_allocated()
    )
    return targets / (now() - started), peak / 1e9


def main():
    parser = parser_of(__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--bf16", action="store_true", help="for hier and hierplus; plain stays in float32")
    parser.add_argument("--seconds", type=float, default=15, help="how long to time each kind")
    parser.add_argument("--visits", help="a file of visits to 312,112 places")
    args = parser.parse_args()
    if unknown := set(args.kinds) - set(KINDS):
        parser.error(f"unknown kind {min(unknown)}")
    plain = None
    for kind in dict.fromkeys(["plain", *args.kinds]):
        rate, peak_gb = apart(rate_and_peak_gb, kind, args.device, args.bf16, args.visits, args.seconds)
        plain = plain or rate
        print(f"{kind:9}{rate:12,.0f} targets/s{rate / plain:8.1f}x plain{peak_gb:7.2f} GB", flush=True)


if __name__ == "__main__":
    main()
