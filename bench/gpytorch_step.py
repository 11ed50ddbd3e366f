"""Times a GPyTorch training step through kreduce's KeOps layer, beside the real pykeops.

Both go by the name pykeops, so each has a process of its own. They take turns, and each step starts
from the same parameters and draws the same probe vectors.
"""

import argparse
import json
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from timing import PAUSE, table

import kreduce.keops

RIVALS = ("kreduce", "pykeops")
KERNELS = {"RBF": "RBFKernel", "Matern 5/2": "MaternKernel"}
WARM_UP_POINTS = 2000  # the fewest at which GPyTorch takes the same path, with a preconditioner


def train_once(kernel_name: str, points: int, dim: int) -> dict[str, Any]:
    """One step of Adam on the marginal likelihood, in float32, with GPyTorch's default settings."""
    import gpytorch
    import torch

    torch.manual_seed(0)
    x = torch.rand(points, dim)
    y = (6 * x).sin().sum(1) + 0.1 * torch.randn(points)
    likelihood = gpytorch.likelihoods.GaussianLikelihood()
    model = gpytorch.models.ExactGP(x, y, likelihood)
    model.mean = gpytorch.means.ConstantMean()
    base = getattr(gpytorch.kernels.keops, KERNELS[kernel_name])(ard_num_dims=dim)
    model.kernel = gpytorch.kernels.ScaleKernel(base)
    model.forward = lambda x: gpytorch.distributions.MultivariateNormal(
        model.mean(x), model.kernel(x)
    )
    objective = gpytorch.mlls.ExactMarginalLogLikelihood(likelihood, model)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)

    start = time.perf_counter()
    loss = -objective(model(x), y)
    loss.backward()
    optimizer.step()
    seconds = time.perf_counter() - start
    gradient = torch.cat([parameter.grad.flatten() for parameter in model.parameters()])
    return {"seconds": seconds, "loss": loss.item(), "gradient": gradient.tolist()}


def serve(rival: str) -> None:
    if rival == "kreduce":
        kreduce.keops.install()
    import pykeops

    if Path(pykeops.__file__).is_relative_to(Path(kreduce.__file__).parent) != (rival == "kreduce"):
        sys.exit(f"{rival} was asked for, but pykeops is {pykeops.__file__}")
    for line in sys.stdin:
        print("\nresult", json.dumps(train_once(*json.loads(line))), flush=True)


def ask(worker: subprocess.Popen[str], *request: object) -> Any:
    assert worker.stdin and worker.stdout
    time.sleep(PAUSE)
    print(json.dumps(request), file=worker.stdin, flush=True)
    for line in worker.stdout:  # KeOps prints as it compiles.
        if line.startswith("result "):
            return json.loads(line.removeprefix("result "))
    sys.exit(f"{worker.args!r} failed")


def compare(workers: list[Any], kernel_name: str, points: int, dim: int, turns: int) -> list[str]:
    for worker in workers:
        ask(worker, kernel_name, min(points, WARM_UP_POINTS), dim)
    runs = [[ask(worker, kernel_name, points, dim) for worker in workers] for _ in range(turns)]
    ours, theirs = (min(own, key=lambda run: run["seconds"]) for own in zip(*runs, strict=True))
    pairs = zip(ours["gradient"], theirs["gradient"], strict=True)
    apart = max(abs(a - b) for a, b in pairs) / max(map(abs, theirs["gradient"]))
    return [
        kernel_name,
        f"{ours['seconds']:.3g} s",
        f"{theirs['seconds']:.3g} s",
        f"{theirs['seconds'] / ours['seconds']:.1f}x",
        f"{ours['loss']:.5f}, {theirs['loss']:.5f}",
        f"{apart:.0e}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=10_000)
    parser.add_argument("--dim", type=int, default=3)
    parser.add_argument("--turns", type=int, default=3, help="the best of these counts")
    parser.add_argument("--serve", choices=RIVALS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        return serve(arguments.serve)

    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    commands = [[sys.executable, __file__, "--serve", rival] for rival in RIVALS]
    with (
        subprocess.Popen(commands[0], **pipes) as ours,
        subprocess.Popen(commands[1], **pipes) as theirs,
    ):
        sizes = arguments.points, arguments.dim, arguments.turns
        rows = [compare([ours, theirs], name, *sizes) for name in KERNELS]
    peers = ", ".join(f"{name} {version(name)}" for name in ("gpytorch", "torch", "pykeops"))
    print(
        f"A GPyTorch training step on {arguments.points:,} points in {arguments.dim}-D ({peers})\n"
    )
    print(table(["Kernel", *RIVALS, "Speed-up", "Losses", "Gradients differ by"], rows))


if __name__ == "__main__":
    main()
