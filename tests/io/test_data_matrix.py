import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from gpumod import InputError
from gpumod.io import read_data_matrix

VALUES = np.array([[1.5, -2, 3], [4, 5, 0], [0, 8, 9]])
ROWS = "1.5,-2,3\n4,5,0\n0,8,9\n"


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (ROWS, "123"),
        ("a,b,c\n" + ROWS, "abc"),
        ("€,b,c\n" + ROWS, "€bc"),
        ("0,1,2\n" + ROWS, "012"),
        ("# a b c\n" + ROWS.replace(",", "   "), "abc"),
        ("Results\n\na;b;c\n" + ROWS.replace(",", ";").replace(".", ","), "abc"),
        (("a,b,c\n" + ROWS).replace("\n", ",\r\n"), "abc"),
    ],
)
def test_text_in_any_dialect(saved, text, columns):
    data = read_data_matrix(saved(text))
    assert (data.values.tolist(), data.columns, data.ids) == (VALUES.tolist(), list(columns), None)


@pytest.mark.parametrize("write", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_a_frames_index_names_the_samples(tmp_path, write):
    frame = pd.DataFrame(VALUES, ["007", "7", "NA"], list("abc")).assign(kind=list("xyz"))
    write(frame, tmp_path / "table")
    data = read_data_matrix(tmp_path / "table", drop="Kind")
    assert (data.values.tolist(), data.columns) == (VALUES.tolist(), list("abc"))
    assert data.ids.tolist() == ["007", "7", "NA"]
    write(frame, tmp_path / "table", index=False)
    data = read_data_matrix(tmp_path / "table", id_column="kind", drop=[2])
    assert (data.ids.tolist(), data.columns) == (list("xyz"), list("ac"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,x\n2,y\n", "line 2 .* 'x' .* column 'b'.*--drop"),
        ("a,b\n1,2\n\n3,\n", "line 4 .* no value in column 'b'"),
        ("1,2\n3,NaN\n", "line 2 .* nan in column '2'"),
        ("a,b\n1,2\n#DIV/0!,4\n", "line 3 .* column 'a'"),
        ("0,1,2\n3,4,5\n", "header or a sample"),
    ],
)
def test_a_bad_cell_is_named_by_column_and_line(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_data_matrix(saved(text))


def test_numpy_and_scipy_files(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(VALUES, ">f4"))
    np.savez(tmp_path / "b.npz", X=VALUES, other=np.eye(2))
    np.savez_compressed(tmp_path / "c.npz", labels=np.arange(3), points=VALUES)
    for name in ("a.npy", "b.npz", "c.npz"):
        assert (read_data_matrix(tmp_path / name).values == VALUES).all()
    sparse.save_npz(tmp_path / "d.npz", sparse.coo_array(VALUES))
    data = read_data_matrix(tmp_path / "d.npz", id_column=3, drop=1)
    assert (data.values.format, data.columns, data.ids.tolist()) == ("csr", ["2"], [3, 0, 9])
    assert (data.values.toarray() == VALUES[:, 1:2]).all()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda file: np.savez(file, a=VALUES, b=VALUES), "just one 2-D"),
        (lambda file: np.save(file, VALUES[0]), "2-D array"),
        (lambda file: np.save(file, VALUES.astype(object)), "pickled"),
        (lambda file: np.save(file, [[1, 2], [np.inf, 3]]), "row 2 .* column 1"),
        (lambda file: sparse.save_npz(file, sparse.csr_array([[0, 0], [0, np.nan]])), "row 2 .* 2"),
        (lambda file: pd.DataFrame({"a": [1, None]}).to_parquet(file), "row 2 .* column 'a'"),
    ],
)
def test_a_bad_array_is_refused(tmp_path, write, message):
    with (tmp_path / "data").open("wb") as file:
        write(file)
    with pytest.raises(InputError, match=message):
        read_data_matrix(tmp_path / "data")
