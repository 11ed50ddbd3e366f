"""Labels each of 1,797 handwritten digits by a vote of its nearest neighbours among the others."""

import numpy as np
from sklearn.datasets import load_digits

import kreduce

NEIGHBOURS = 3

images, labels = load_digits(return_X_y=True)

# Each image is its own nearest neighbour, so ask for one more and drop the first.
nearest = kreduce.Reduction("SqDist(x,y)", "x=Vi(64), y=Vj(64)", "ArgKMin", k=NEIGHBOURS + 1)
neighbours = nearest(images, images)[:, 1:]

votes = np.eye(10)[labels[neighbours]].sum(axis=1)
right = int((votes.argmax(axis=1) == labels).sum())
print(
    f"Digits: a vote of the {NEIGHBOURS} nearest neighbours labels {right:,} of {len(labels):,} "
    f"images rightly (accuracy {right / len(labels):.2%})"
)
