"""`make model`: builds the shipped network anew from a seed."""

import time
from pathlib import Path

import torch
import typer

from testbed.predictor.scorer import Scorer
from testbed.predictor.shipped import SHIPPED, save_scorer
from testbed.pretraining.practice import WalkTally
from testbed.pretraining.training import pretrain, work_alone

_REPORT_EVERY = 25  # rounds


def main(out: Path = SHIPPED, seed: int = 0, rounds: int = 800, steps: int = 105) -> None:
    """Train the network in generated worlds, and write it to OUT at the end."""
    work_alone()
    torch.manual_seed(seed)
    network, started_s = Scorer(), time.monotonic()
    recent, losses = WalkTally(), []
    for done, (loss, tally) in enumerate(pretrain(network, seed, rounds, steps), start=1):
        recent.add(tally)
        losses.append(loss)
        if done % _REPORT_EVERY == 0 or done == rounds:
            minutes = (time.monotonic() - started_s) / 60
            loss = sum(losses) / len(losses)
            typer.echo(f"{done}/{rounds}, {minutes:.1f} min: loss {loss:.3f}, {recent}")
            recent, losses = WalkTally(), []
    save_scorer(network, out)
    typer.echo(f"Wrote {out}")


if __name__ == "__main__":
    typer.run(main)
