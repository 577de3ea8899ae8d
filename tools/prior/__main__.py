"""Train AutoForecaster's gate on made-up series, and write its weights into the package."""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from .examples import make_examples
from .training import train

SHIPPED = Path(__file__).parents[2] / "python/echolift/models/forecasting/auto/gate.npz"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.prior", description=__doc__)
    parser.add_argument("--origins", type=int, default=2_000_000, help="each takes 3 kB of memory")
    parser.add_argument("--steps", type=int, default=30_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=SHIPPED)
    arguments = parser.parse_args()
    begun = time.monotonic()
    with ProcessPoolExecutor() as pool:
        examples = make_examples(arguments.origins, arguments.seed, pool.map)
    print(f"{len(examples.targets):,} origins after {time.monotonic() - begun:.0f} s", flush=True)
    network = train(examples, arguments.steps, arguments.seed)
    np.savez_compressed(arguments.output, *network.arrays())
    print(f"wrote {arguments.output} after {time.monotonic() - begun:.0f} s")


if __name__ == "__main__":
    main()
