"""Time a published network in its fused and its plain form, on synthetic shapes.

python benchmarks/plain_vs_fused.py [--model convpoint-cls] [--batch 32] [--points 1024]
"""

import argparse
import time

import numpy as np
import torch

from pyptk import registry


def step(name: str, points: torch.Tensor, *, native: bool, train: bool):
    settings = {"native": native}
    if name.startswith("convpoint"):
        settings = {"layer_settings": {"convpoint": settings}}
    model = registry.models.create(name, in_channels=0, num_classes=40, **settings).train(train)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def job() -> None:
        with torch.set_grad_enabled(train):
            logits = model(points).flatten(0, -2)
            if train:
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(logits, torch.randint(40, logits.shape[:1])).backward()
                optimizer.step()

    return job


def seconds(job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="convpoint-cls")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--points", type=int, default=1024)
    arguments = parser.parse_args()

    items = registry.datasets.create("shapes", points=arguments.points).splits["train"][: arguments.batch]
    points = torch.from_numpy(np.stack([item.source().positions for item in items])).float()
    for train in (True, False) if arguments.batch > 1 else (False,):
        jobs = [step(arguments.model, points, native=native, train=train) for native in (True, False)]
        fused, plain = np.min([[seconds(job) for job in jobs] for _ in range(5)], axis=0)
        name = "training step" if train else "inference"
        print(f"{name:14}{plain / fused:5.1f}x  fused {fused * 1e3:.1f} ms, plain {plain * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
