"""Run in a fresh environment: uses the installed wheel, and only that."""

import sys
from importlib import metadata
from pathlib import Path

import main_job

import kreduce

package = Path(kreduce.__file__).resolve().parent
assert package.is_relative_to(Path(sys.prefix).resolve()), package
assert f"{package}/libkreduce.so" in Path("/proc/self/maps").read_text(encoding="utf-8")

distribution = metadata.distribution("kreduce")
assert distribution.version == kreduce.__version__
assert "Tag: py3-none-" in distribution.read_text("WHEEL")
assert [need for need in distribution.requires if "extra ==" not in need] == ["numpy>=1.24"]
names = [file.name for file in distribution.files]
assert {"py.typed", "LICENSE", "THIRD-PARTY-NOTICES"} <= set(names), names
assert "kreduce/_torch/autograd.py" in map(str, distribution.files)
assert sum("libkreduce.so" in name for name in names) == 1, names

main_job.main()
