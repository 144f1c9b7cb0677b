"""`hierembed check-gpu`."""

import click

from hierembed.io.errors import InputError


@click.command("check-gpu")
@click.option("--device", default=0, type=click.IntRange(0), metavar="N", help="The number of the GPU.")
@click.option("--people", default=2_000, type=click.IntRange(30), metavar="N", help="The size of the simulated city.")
def check_gpu(device: int, people: int) -> None:
    """Check that training on your GPU is right, and how fast it is.

    Trains hier and hierplus on a simulated city, on the CPU and on the GPU. Fails if their scores disagree.
    """
    import torch

    from hierembed.device_check import compare_with_cpu

    if device >= torch.cuda.device_count():
        build = f"CUDA {torch.version.cuda}" if torch.version.cuda else "the CPU only"
        raise InputError(f"PyTorch {torch.__version__}, built for {build}, finds no GPU number {device}")
    gpu = {"accelerator": "cuda", "devices": [device]}
    trainers = {"GPU": gpu}
    if torch.cuda.is_bf16_supported(including_emulation=False):
        trainers["GPU, bf16"] = gpu | {"precision": "bf16-mixed"}
    table = compare_with_cpu(trainers, people)
    click.echo(f"{torch.cuda.get_device_name(device)}, on a simulated city of {people:,} people")
    click.echo(table.to_string(index=False, float_format="{:,.3f}".format))
    if not table["agrees"].all():
        raise InputError("the GPU's scores differ from the CPU's by more than chance explains; do not rely on it")


COMMANDS = [check_gpu]
