"""A column of labels as the numbers of clusters."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpumod.io.arguments import Locate, refusal, shown
from gpumod.io.table.cells import MISSING, TEXT
from gpumod.io.table.ids import checked_ids

# "3,100" is a number with a thousands separator, unless it stands among names such as "3,99".
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'’\s]\d{2,3})*[,.'’\s]\d{3}([.,]0+)?")
_SUBCLUSTER = re.compile(r"\d+([,.][1-9]\d?|,0)")


def label_codes(labels: pa.ChunkedArray, locate: Locate) -> tuple[np.ndarray, dict[str, int]]:
    """Whole numbers are kept however they are spelled, as "7" or 7.0. Other labels are names."""
    if pa.types.is_integer((labels := checked_ids(labels, "label", locate)).type):
        return labels.to_numpy().astype(np.int64), {}
    places = pc.index_in(labels, kinds := labels.unique().sort()).to_numpy()
    with suppress(pa.ArrowInvalid):
        whole = kinds.cast(TEXT).cast(pa.decimal128(38)).cast(pa.int64()).to_numpy()
        if len(set(whole)) == len(
            pc.replace_substring_regex(kinds.cast(TEXT), r"\.0*$", "").unique()
        ):
            return whole[places], {}  # or else "01" and "1" would become one cluster
    texts = [*map(str, kinds.to_pylist())]
    words = [text for text in texts if not re.fullmatch(r"-?[\d.]+", text)]
    gaps = len(words) < len(texts) and all(re.fullmatch(MISSING, word) for word in words)
    grouped = [] if any(map(_SUBCLUSTER.fullmatch, texts)) else filter(_GROUPED.fullmatch, texts)
    for odd in [*grouped, *words * gaps][:1]:
        cause = f"{locate(int((places == texts.index(odd)).argmax()))} has {shown(odd)}"
        remedy = "remove its thousands separator" if odd[:1].isdigit() else "give it a cluster"
        raise refusal(f"{cause} for its label", remedy)
    # Names come after the numbers beside them, as with Scanpy's "2" and "3,0".
    ids = {
        text: int(float(text)) for text in texts if re.fullmatch(r"(0|-?[1-9]\d{,8})(\.0)?", text)
    }
    first = max([-1, *ids.values()]) + 1
    named = {text: id for id, text in enumerate((x for x in texts if x not in ids), first)}
    return np.array([*map((ids | named).get, texts)], np.int64)[places], named
