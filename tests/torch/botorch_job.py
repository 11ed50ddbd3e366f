"""Fits and samples a BoTorch model through the KeOps layer: botorch_job.py DIMENSION RESULT_FILE.

It says when it has loaded, and then waits for a line, so that several can start at one moment.
"""

import sys

import gpytorch
import torch
from botorch.models import SingleTaskGP
from botorch.optim.fit import fit_gpytorch_mll_scipy

import kreduce


def fit_and_sample(matern, dim):
    torch.manual_seed(dim)
    x, new = torch.rand(30, dim, dtype=torch.float64), torch.rand(6, dim, dtype=torch.float64)
    kernel = gpytorch.kernels.ScaleKernel(matern(nu=2.5, ard_num_dims=dim))
    model = SingleTaskGP(x, (3 * x[:, :4]).sin().sum(-1, keepdim=True), covar_module=kernel)
    mll = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    before = mll(model(x), model.train_targets).item()
    fit = fit_gpytorch_mll_scipy(mll, options={"maxiter": 6})
    with torch.no_grad():
        posterior = model.posterior(new)
        return {
            "improvement": -float(fit.fval) - before,
            "scales": kernel.base_kernel.lengthscale,
            "mean": posterior.mean,
            "samples": posterior.rsample(torch.Size([4])),
        }


def main(dim, result_file):
    print("loaded", flush=True)
    sys.stdin.readline()
    with gpytorch.settings.max_cholesky_size(2):  # or it would leave KeOps out at this size
        ours = fit_and_sample(gpytorch.kernels.keops.MaternKernel, int(dim))
    dense = fit_and_sample(gpytorch.kernels.MaternKernel, int(dim))
    torch.save((ours, dense, kreduce.statistics()), result_file)


if __name__ == "__main__":
    main(*sys.argv[1:])
