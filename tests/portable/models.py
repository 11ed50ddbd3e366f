"""Python's part of the suite. check.py describes it."""

import sys
from pathlib import Path

import numpy as np

import kreduce
from kreduce.covariance import Gaussian, Matern, Periodic

x, y, new = (np.fromfile(f"{name}.bin") for name in ("x", "y", "new"))
x, new = x.reshape(-1, 2), new.reshape(-1, 2)


def write():
    kernel = Matern(nu=1.5, columns=0) + Gaussian(columns=1) * Periodic(period=3, columns=1)
    estimators = {
        "composite": kreduce.GaussianProcess(kernel, trend="linear", random_state=1),
        "default": kreduce.GaussianProcess(random_state=1),
        "ridge": kreduce.NystromRidge(centers=40, random_state=1),
    }
    for name, estimator in estimators.items():
        Path(f"python.{name}").write_bytes(estimator.fit(x, y).model_.to_bytes())
    plan = kreduce.Reduction("Exp(-g * SqDist(x, y)) * b", "x=Vi(2), y=Vj(2), b=Vj(1), g=Pm(1)")
    Path("python.plan").write_text(plan.to_text(), "ascii")


def read(writer):
    def model(name):
        return kreduce.Model.from_bytes(Path(f"{writer}.{name}").read_bytes())

    results = []
    for name in ("composite", "default"):
        mean, variance = model(name).predict(new, variance=True)
        results += [mean, np.sqrt(variance)]
    plan = kreduce.Reduction.from_text(Path(f"{writer}.plan").read_text("ascii"))
    results += [model("ridge").predict(new), plan(new, x, y[:, None], 0.5)]
    np.concatenate(results).tofile(f"python-{writer}.bin")


for job in sys.argv[1:]:
    if job == "write":
        write()
    else:
        read(job)
