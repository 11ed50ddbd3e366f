"""Writes the fuzzer's first inputs into a folder: the corpus's cases, as formulas and as plans."""

import json
import sys
from pathlib import Path

CORPUS = Path(__file__).parents[2] / "data" / "keops-2.3.jsonl"
DERIVATIONS = ["", "vjp 0\n", "jvp 1\n", "vjp 1\njvp 0\n"]
# What the corpus lacks.
EXTRAS = [
    "r = Norm2(x-y); (1+r)*Exp(-r) * 1.5e-3\nx=Vi(3), y=Vj(3)",
    "Tanh(x)+Erf(y)+Log1p(x)+Expm1(y)+Sigmoid(x)+Minimum(x,y)+Maximum(x,y)\nx=Vi(2), y=Vj(1)",
    "KMin_Reduction(SqDist(Var(0,3,0),Var(1,3,1)),5,1)",
]


def seeds():
    yield from EXTRAS
    for number, line in enumerate(CORPUS.read_text().splitlines()):
        case = json.loads(line)
        formula, aliases, weight = case["formula"], ", ".join(case["aliases"]), case.get("formula2")
        yield f"{formula}\n{aliases}\n{weight or ''}"
        yield (
            f'kreduce plan 1\nformula "{formula}"\naliases "{aliases}"\n'
            f'reduction "{case["reduction"]}"\naxis {case["axis"]}\nk {case.get("k") or 0}\n'
            + (f'formula2 "{weight}"\n' if weight else "")
            + DERIVATIONS[number % len(DERIVATIONS)]
        )


for number, seed in enumerate(seeds()):
    Path(sys.argv[1], f"seed-{number}").write_text(seed)
