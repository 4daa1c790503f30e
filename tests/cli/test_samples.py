"""mca."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def samples():
    """Groups of 30, 20 and 10 samples, in table.csv with a name and a column of text."""
    rng = np.random.default_rng(0)
    values = rng.random((3, 6)).repeat([30, 20, 10], axis=0) + 0.02 * rng.random((60, 6))
    values *= np.arange(1, 7)
    frame = pd.DataFrame(values, columns=list("pqrstu")).assign(site="north")
    frame.rename(index="s{}".format).rename_axis("name").to_csv("table.csv")
    return values


@pytest.mark.parametrize("scale", [False, True])
def test_scores_are_the_scaled_eigenvectors_of_the_modularity_matrix(command, samples, scale):
    line = "mca table.csv --id-column name --drop site --summary s.json" + " --scale" * scale
    scores = pd.read_csv(io.StringIO(command(line).out), index_col="id")
    data = samples / np.linalg.norm(samples, axis=0) if scale else samples
    degrees = data @ data.sum(axis=0)
    values, vectors = np.linalg.eigh(data @ data.T - np.outer(degrees, degrees) / degrees.sum())
    assert (list(scores), scores.index[59]) == (["component_1", "component_2"], "s59")
    np.testing.assert_allclose(abs(scores), abs(vectors[:, :-3:-1]) * values[:-3:-1] ** 0.5, 1e-6)
    assert json.loads(Path("s.json").read_text())["eigenvalues"] == pytest.approx(values[:-3:-1])


def test_clusters_and_a_plot(command, samples, device):
    np.save("table.npy", samples)
    done = command(f"mca table.npy -k 3 -o scores.parquet --plot plot.SVG --device {device}")
    assert pd.read_parquet("scores.parquet").cluster.tolist() == [0] * 30 + [1] * 20 + [2] * 10
    assert "<svg" in Path("plot.SVG").read_text("utf-8")
    assert "3 components of 60 samples and 6 features" in done.err


def test_centred_data_is_said_to_be_pca_once_even_when_quiet(command, samples):
    np.save("centred.npy", samples - samples.mean(axis=0))
    assert command("mca centred.npy -q").err.count("same as PCA") == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--id-column name", "site"),
        ("--drop name --drop site -n 7", "too many components"),
        ("--plot plot.bmp", "must end in .png"),
        ("-k 0", "at least 1"),
    ],
)
def test_bad_input(command, samples, options, cause):
    assert cause in command(f"mca table.csv {options}", status=2).err


def test_an_unconverged_solve_writes_no_scores(command):
    np.save("noise.npy", np.random.default_rng(0).random((300, 600)))
    done = command("mca noise.npy -k 3 --max-products 2 --summary s.json", status=3)
    assert done.out == ""
    assert json.loads(Path("s.json").read_text())["converged"] is False


def test_the_option_that_a_message_names_exists(command):
    Path("inches.csv").write_text('id,x,y\na,1,9\n"b,9,1\nc,8,1\n')
    assert "--ignore-quotes" in command("mca inches.csv", status=2).err
    assert '"""b",' in command("mca inches.csv --ignore-quotes").out
