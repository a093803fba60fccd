"""One class that people have typed in several ways, as in female, Female and FEMALE."""

import unicodedata
import warnings

import pyarrow as pa
import pyarrow.compute as pc

from gplvm.tables.names import listed

_MOST = 1000  # different values: any more are ids or free text


def unified(present: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """Each class in its commonest spelling, with accents composed as most systems store them."""
    counts = pc.value_counts(present.drop_null())
    if len(counts) > _MOST:
        return present
    spellings = [own["values"] for own in sorted(counts.to_pylist(), key=lambda own: -own["counts"])]
    usual: dict[str, str] = {}
    chosen = [usual.setdefault(_key(own), _composed(own)) for own in spellings]
    if changes := [f"{own!r} as {to!r}" for own, to in zip(spellings, chosen, strict=True) if _composed(own) != to]:
        warnings.warn(f"In column {name!r}, these are read as one class: {listed(changes)}", stacklevel=4)
    positions = pc.index_in(present, pa.array(spellings, pa.string()))
    return pa.chunked_array([chosen], pa.string()).take(positions)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _key(text: str) -> str:
    """Case matters in short codes and inside words, as in the genotypes Aa and AaBb."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    word = text.removesuffix(".")
    is_word = len(word) > 2 or word.lower() == "no"
    return word.lower() if is_word and word in (word.lower(), word.upper(), word.title(), word.capitalize()) else text
