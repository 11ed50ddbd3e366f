"""GPyTorch's KeOps kernels on kreduce, against the same processes in dense PyTorch."""

import contextlib
import functools
import math

import pytest
import torch

import kreduce.keops

kreduce.keops.install()

import gpytorch  # noqa: E402
from gpytorch import kernels, settings  # noqa: E402

N, DIM, NOISE = 24, 3, 0.2
CG_TOLERANCE = 1e-5  # GPyTorch's solver stalls just below this, on dense matrices too
KERNELS = {
    "rbf": ("RBFKernel", {}),
    "matern 1/2": ("MaternKernel", {"nu": 0.5}),
    "matern 3/2": ("MaternKernel", {"nu": 1.5}),
    "matern 5/2": ("MaternKernel", {"nu": 2.5}),
    "periodic": ("PeriodicKernel", {}),
}
assert_close = functools.partial(torch.testing.assert_close, rtol=1e-6, atol=1e-8)


class Process(gpytorch.models.ExactGP):
    def __init__(self, name, family=kernels.keops, batch=()):
        generator = torch.Generator().manual_seed(1)
        x = torch.rand(*batch, N, DIM, dtype=torch.float64, generator=generator)
        super().__init__(x, (5 * x).sin().sum(-1), gpytorch.likelihoods.GaussianLikelihood())
        kind, arguments = KERNELS[name]
        base = getattr(family, kind)(ard_num_dims=DIM, batch_shape=torch.Size(batch), **arguments)
        self.name, self.kernel = name, kernels.ScaleKernel(base, batch_shape=base.batch_shape)
        self.double()
        base.lengthscale = 0.3 + torch.rand(base.lengthscale.shape, generator=generator).double()
        self.likelihood.noise = NOISE

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(x.new_zeros(x.shape[:-1]), self.kernel(x))

    def marginal_likelihood(self):
        mll = gpytorch.mlls.ExactMarginalLogLikelihood(self.likelihood, self)
        return mll(self(*self.train_inputs), self.train_targets).sum()

    def dense(self, x, y):
        """The kernel from its definition."""
        base = self.kernel.base_kernel
        difference, scale = x[..., None, :] - y[..., None, :, :], base.lengthscale[..., None, :]
        if self.name == "periodic":
            angles = math.pi * difference / base.period_length[..., None, :]
            matrix = (-2 * angles.sin().square() / scale).sum(-1).exp()
        elif self.name == "rbf":
            matrix = (-(difference / scale).square().sum(-1) / 2).exp()
        else:
            r = math.sqrt(2 * base.nu) * (difference / scale).norm(dim=-1)
            matrix = {0.5: 1, 1.5: 1 + r, 2.5: 1 + r + r * r / 3}[base.nu] * (-r).exp()
        return self.kernel.outputscale[..., None, None] * matrix

    def dense_covariance(self):
        (x,) = self.train_inputs
        return self.dense(x, x) + self.likelihood.noise * torch.eye(N)


@contextlib.contextmanager
def as_for_many_points():
    """Below these sizes, GPyTorch would leave KeOps out and factorise the dense matrix."""
    with (
        settings.max_cholesky_size(2),
        settings.min_preconditioning_size(0),
        settings.max_preconditioner_size(5),
        settings.cg_tolerance(CG_TOLERANCE),
        settings.eval_cg_tolerance(CG_TOLERANCE),
        settings.fast_computations(True, True, True),
    ):
        yield


def with_gradients(value, model):
    return value, *torch.autograd.grad(value, list(model.parameters()))


@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize("name", KERNELS)
def test_the_exact_marginal_likelihood_and_its_gradients(name, batch, options_used):
    model = Process(name, batch=batch)
    with as_for_many_points(), settings.fast_computations(log_prob=False):
        actual = with_gradients(model.marginal_likelihood(), model)
    normal = torch.distributions.MultivariateNormal(
        0 * model.train_targets, model.dense_covariance()
    )
    assert_close(actual, with_gradients(normal.log_prob(model.train_targets).sum() / N, model))
    assert options_used


@pytest.mark.parametrize("name", KERNELS)
def test_their_estimates_by_conjugate_gradients_with_the_same_probes(name, options_used):
    def estimate(family):
        model = Process(name, family)
        torch.manual_seed(0)
        with as_for_many_points():
            return with_gradients(model.marginal_likelihood(), model)

    expected = estimate(kernels)
    assert not options_used
    assert_close(estimate(kernels.keops), expected)
    assert len(options_used) > 10


@pytest.mark.parametrize("name", KERNELS)
def test_predictions(name, options_used):
    model, new = Process(name).eval(), torch.rand(7, DIM, dtype=torch.float64)
    with torch.no_grad(), as_for_many_points():
        posterior = model(new)
        actual = posterior.mean, posterior.variance
    cross = model.dense(new, *model.train_inputs)
    weights = torch.linalg.solve(model.dense_covariance(), cross.T).T
    variance = (model.dense(new, new) - weights @ cross.T).diagonal()
    assert_close(actual, (weights @ model.train_targets, variance), atol=10 * CG_TOLERANCE)
    assert options_used
