"""One of two ranks that train an edge convolution: distributed_job.py RANK FOLDER."""

import datetime
import itertools
import sys
from pathlib import Path

import torch
from torch import distributed

CLOUDS = [(9, 14), (6, 21, 8)]  # the number of points in each cloud of each rank
K, STEPS = 5, 3


def clouds_of(rank):
    generator, sizes = torch.Generator().manual_seed(rank), CLOUDS[rank]
    return torch.rand(sum(sizes), 3, dtype=torch.float64, generator=generator), sizes


def lazy_neighbours(features, sizes):
    from pykeops.torch import LazyTensor

    ends = itertools.accumulate(sizes, initial=0)
    blocks = torch.tensor(list(itertools.pairwise(ends)), dtype=torch.int32)
    distances = ((LazyTensor(features[:, None]) - LazyTensor(features[None])) ** 2).sum(-1)
    distances.ranges = (blocks, torch.arange(1, len(sizes) + 1, dtype=torch.int32), blocks) * 2
    return distances.argKmin(K=K, dim=1)


def dense_neighbours(features, sizes):
    together = torch.block_diag(*(torch.ones(size, size) for size in sizes)).bool()
    distances = (features[:, None] - features).square().sum(-1).where(together, torch.inf)
    return distances.topk(K, largest=False).indices


class Network(torch.nn.Module):
    def __init__(self, neighbours):
        super().__init__()
        torch.manual_seed(0)
        self.neighbours = neighbours
        self.embed, self.edge = torch.nn.Linear(3, 4).double(), torch.nn.Linear(4, 3).double()

    def forward(self, points, sizes):
        features = self.embed(points).tanh()
        edges = features[self.neighbours(features, sizes)] - features[:, None]
        return (self.edge(edges).cumsum(1).mean(1) - points).square().mean()


def train(network, ranks):
    for _ in range(STEPS):
        network.zero_grad()
        torch.stack([network(*clouds_of(rank)) for rank in ranks]).mean().backward()
        with torch.no_grad():
            for parameter in network.parameters():
                parameter.sub_(0.1 * parameter.grad)
    return [parameter.detach() for parameter in network.parameters()]


def main(rank, folder):
    store, timeout = Path(folder, "store").as_uri(), datetime.timedelta(minutes=5)
    distributed.init_process_group("gloo", store, timeout, world_size=len(CLOUDS), rank=rank)
    network = torch.nn.parallel.DistributedDataParallel(Network(lazy_neighbours))
    torch.save(train(network, [rank]), Path(folder, f"{rank}.pt"))
    distributed.barrier()
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
