"""One likelihood and gradient of a Gaussian process, beside GPyTorch with pykeops.

Both get float32, a Matern 5/2 kernel with a length scale per coordinate, and the same probes,
tolerance and rank of the preconditioner. A last row lets kreduce choose the rank.
"""

import argparse
import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
from timing import race, table
from workloads import Array

import kreduce

PROBES, TOLERANCE, RANK = 10, 0.01, 100
VARIANCE, NOISE = 1.0, 0.05


def make_data(n: int, dim: int) -> tuple[Array, Array, Array]:
    """The points, the targets and the length scales."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((n, dim))
    y = np.sin(x @ rng.standard_normal(dim) / dim**0.5) + NOISE**0.5 * rng.standard_normal(n)
    scale = dim**0.5 * rng.uniform(0.75, 1.25, dim)
    return x.astype(np.float32), y.astype(np.float32), scale.astype(np.float32)


def with_kreduce(x: Array, y: Array, scale: Array, **options: Any) -> Callable[[], Array]:
    """Each call gives the likelihood, and then its gradients in the scales, variance and noise."""

    def call() -> Array:
        parameters: dict[str, Any] = {"scale": scale, "variance": VARIANCE}
        result = kreduce.gp_likelihood(
            "matern52", x, y, parameters, NOISE, probes=PROBES, tolerance=TOLERANCE, **options
        )
        assert result.converged, result.message
        return np.concatenate([[result.value], *result.gradients.values()])

    return call


def with_gpytorch(x: Array, y: Array, scale: Array) -> Callable[[], Array]:
    import gpytorch
    import torch

    matern = gpytorch.kernels.keops.MaternKernel(nu=2.5, ard_num_dims=len(scale))
    kernel = gpytorch.kernels.ScaleKernel(matern)
    likelihood = gpytorch.likelihoods.GaussianLikelihood()
    matern.lengthscale = torch.from_numpy(scale)
    kernel.outputscale, likelihood.noise = VARIANCE, NOISE
    raws = [matern.raw_lengthscale, kernel.raw_outputscale, likelihood.noise_covar.raw_noise]
    points, targets = torch.from_numpy(x), torch.from_numpy(y)
    settings = gpytorch.settings

    def call() -> Array:
        torch.manual_seed(0)
        with contextlib.ExitStack() as stack:
            stack.enter_context(settings.num_trace_samples(PROBES))
            stack.enter_context(settings.cg_tolerance(TOLERANCE))
            stack.enter_context(settings.max_preconditioner_size(RANK))
            prior = gpytorch.distributions.MultivariateNormal(0 * targets, kernel(points))
            value = likelihood(prior).log_prob(targets)
            slopes = torch.autograd.grad(value, raws)
        # Each value is the softplus of its raw parameter.
        parts = [slope / torch.sigmoid(raw) for slope, raw in zip(slopes, raws, strict=True)]
        return np.concatenate([part.detach().numpy().ravel() for part in [value, *parts]])

    return call


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=10_000)
    parser.add_argument("--dims", type=int, nargs="+", default=[10, 23])
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    rows = []
    for dim in arguments.dims:
        data = make_data(arguments.points, dim)
        rivals = {
            "GPyTorch": [with_gpytorch(*data)],
            "kreduce": [with_kreduce(*data, method="cg", preconditioner_rank=RANK)],
            "kreduce, its own rank": [with_kreduce(*data, method="cg")],
        }
        timings = race(rivals, arguments.turns)
        exact = with_kreduce(*data, method="cholesky")()
        for name, timing in timings.items():
            error = timing.result - exact
            figures = [
                f"{timing.seconds:.2f}",
                f"{timings['GPyTorch'].seconds / timing.seconds:.1f}x",
                f"{error[0]:+.1f} in {exact[0]:.0f}",
                f"{np.linalg.norm(error[1:]) / np.linalg.norm(exact[1:]):.1%}",
            ]
            rows.append([str(dim), name, *figures])
    print(f"Likelihood and gradient on {arguments.points:,} points, with errors against Cholesky\n")
    print(table(["D", "Library", "Seconds", "Speed", "Likelihood error", "Gradient error"], rows))


if __name__ == "__main__":
    main()
