"""What every installation must do: a reduction, and a fit of a Gaussian process."""

import os
from pathlib import Path

import numpy as np

import kreduce


def main():
    x = np.arange(200)[:, None] * 0.03
    y = np.sin(x) + np.resize([0.1, -0.1], x.shape)
    op = kreduce.Reduction("Exp(-SqDist(x,y)) * b", "x=Vi(1), y=Vj(1), b=Vj(1)")
    np.testing.assert_allclose(op(x, x, y), np.exp(-((x - x.T) ** 2)) @ y, rtol=0, atol=1e-10)
    assert kreduce.statistics()["compilations"] > 0

    model = kreduce.GaussianProcess().fit(x, y[:, 0])
    np.testing.assert_allclose(model.predict(x[10:-10]), np.sin(x[10:-10, 0]), rtol=0, atol=0.03)

    mappings = Path("/proc/self/maps").read_text(encoding="utf-8").splitlines()
    print(f"kreduce {kreduce.__version__} works on {os.confstr('CS_GNU_LIBC_VERSION')}")
    print(
        "library:", next(line[line.index("/") :] for line in mappings if "/libkreduce.so" in line)
    )
    print(next(line for line in kreduce.diagnostics().splitlines() if line.startswith("LAPACK")))


if __name__ == "__main__":
    main()
