"""The main table: pairs per second beside each peer, and against the machine's limit."""

from dataclasses import replace

from contenders import with_kreduce
from timing import race, race_on, table
from workloads import Workload

GAUSSIAN = Workload("Gaussian product, D=3", "gaussian", 20_000, 3)
WIDE_GAUSSIAN = Workload("Gaussian product, D=64", "gaussian", 10_000, 64)
NEIGHBOURS = Workload("10 nearest neighbours, D=3", "neighbours", 20_000, 3, 10)
CLOUDS = (1500, 4100, 2376, 900, 3300, 2800, 5000, 1000)

# Each workload, with the ratio that it should reach against each peer.
TARGETS: list[tuple[Workload, dict[str, float | None]]] = [
    (GAUSSIAN, {"KeOps": 15, "PyTorch": 3.5}),
    (
        Workload("The same in float64", "gaussian", 10_000, 3, dtype="float64"),
        {"KeOps": 4.5, "PyTorch": 2.5},
    ),
    (Workload("Its gradient in x, float32", "gradient", 10_000, 3), {"KeOps": 12}),
    (
        Workload("Matern 5/2, D=10, 11 right-hand sides", "matern", 10_000, 10, 11),
        {"KeOps": 15, "PyTorch": 4},
    ),
    (WIDE_GAUSSIAN, {"KeOps": 25, "PyTorch": 1.5}),
    (Workload("Its gradient in x", "gradient", 3_000, 64), {"KeOps": None}),
    (
        Workload("Gaussian product, D=1536, 20 right-hand sides", "gaussian", 4_000, 1536, 20),
        {"PyTorch": 1.05},
    ),
    (Workload("LogSumExp, D=3", "logsumexp", 20_000, 3), {"KeOps": 14, "PyTorch": 4}),
    (NEIGHBOURS, {"KeOps": 6, "FAISS": 4}),
    (
        Workload("10 nearest neighbours, D=128", "neighbours", 10_000, 128, 10),
        {"FAISS": 1.2},
    ),
    (
        Workload("5 nearest within 8 groups, D=3", "neighbours", sum(CLOUDS), 3, 5, groups=CLOUDS),
        {"KeOps": 4},
    ),
]

SPELLINGS = [
    "Exp(-g*SqDist(x,y))*b",
    "b*Exp(Minus(Sum(Square(x-y)))*g)",
    "Exp(-(x-y|x-y)/Inv(g))*b",
    "Exp(-g*SqDist(x/s,y/s))*b",
    "Exp(-g*SqNorm2((x-y)/s))*b",
]


def against_peers(peak: float) -> str:
    """`peak` is in float32 multiply-adds per second, on all threads."""
    rows = []
    for work, targets in TARGETS:
        timings = race_on(work, targets)
        ours = timings["kreduce"]
        rate = work.pairs / ours.seconds
        limit = peak / work.multiply_adds / (2 if work.dtype == "float64" else 1)
        first = [work.title, f"{work.n:,}", f"{rate / 1e9:.3g}", f"{rate / limit:.0%}"]
        first.append(f"{work.error(ours.result):.0e}")
        for peer, target in targets.items():
            theirs = timings[peer]
            ratio = theirs.seconds / ours.seconds
            goal = "" if target is None else f"{target:g}x{'' if ratio >= target else ', MISSED'}"
            peer_rate = f"{work.pairs / theirs.seconds / 1e9:.3g}"
            error = f"{work.error(theirs.result):.0e}"
            rows.append([*first, peer, peer_rate, error, f"**{ratio:.3g}x**", goal])
            first = [""] * len(first)
    header = ["Workload", "M = N", "kreduce", "Of limit", "Error", "Peer", "Its rate", "Its error"]
    return table([*header, "Ratio", "Target"], rows)


def spellings() -> str:
    """Other ways to write one formula, each relative to the first."""
    columns = []
    for work in (GAUSSIAN, WIDE_GAUSSIAN):
        rivals = {text: with_kreduce(replace(work, spelling=text)) for text in SPELLINGS}
        timings = race(rivals)
        first = timings[SPELLINGS[0]].seconds
        columns.append([f"{first / timings[text].seconds:.0%}" for text in SPELLINGS])
    names = ["`" + text.replace("|", "\\|") + "`" for text in SPELLINGS]
    return table(["Spelling", "D=3", "D=64"], [list(r) for r in zip(names, *columns, strict=True)])


def many_neighbours() -> str:
    rows = []
    for k in (1, 10, 30, 100, 300, 1000):
        work = replace(NEIGHBOURS, width=k, rows=5_000)
        timings = race_on(work, ["FAISS"], turns=3)
        ours, theirs = timings["kreduce"].seconds, timings["FAISS"].seconds
        rows.append([str(k), f"{work.pairs / ours / 1e9:.3g}", f"{theirs / ours:.3g}x"])
    return table(["K (D=3, 5,000 x 20,000)", "kreduce", "Ratio to FAISS"], rows)
