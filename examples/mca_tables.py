"""Reproduce both tables of Jiang and Meyer's slides on MCA and PCA.

    python examples/mca_tables.py mnist-157.npz

The file holds X and y for the digits 1, 5 and 7 of Kaggle's MNIST training set (LeCun, Bottou,
Bengio and Haffner, 1998). Each pixel is scaled to unit norm, and the images are split in three by
k-means on three unit eigenvectors.
"""

import sys
import warnings

import numpy as np
from scipy.optimize import linear_sum_assignment

from gpumod import mca

PUBLISHED = {
    "MCA": [[4487, 196, 1], [203, 3526, 66], [870, 101, 3430]],
    "PCA": [[4480, 203, 1], [429, 3290, 76], [787, 112, 3502]],
}


def confusion(digits, labels):
    """A row for each digit and a column for each cluster, matched to fill the diagonal."""
    counts = np.array([np.bincount(labels[digits == d], minlength=3) for d in np.unique(digits)])
    return counts[:, linear_sum_assignment(counts, maximize=True)[1]]


def tables(images, digits):
    modular = mca.analyze(images, 3, scale=True)
    # PCA is MCA of centred data.
    with warnings.catch_warnings(action="ignore", category=mca.ZeroMeanWarning):
        principal = mca.analyze((images - modular.mean) * modular.feature_weights, 3)
    return {
        "MCA": confusion(digits, modular.cluster(3)),
        "PCA": confusion(digits, principal.cluster(3)),
    }


def main(path):
    with np.load(path) as data:
        images, digits = data["X"], data["y"]
    for name, table in tables(images, digits).items():
        print(f"{name}: {table.trace() / table.sum():.1%} of the images are with their own digit")
        print(f"digit {'found':>18} {'published':>21}")
        for digit, *rows in zip(np.unique(digits), table, PUBLISHED[name], strict=True):
            print(f"{digit:>5}", "    ".join("".join(f"{n:6}" for n in row) for row in rows))


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
