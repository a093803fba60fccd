"""Saving and loading fitted models. A file is a NumPy .npz archive with a JSON header, and holds no pickle."""

from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

from sklearn.utils.validation import check_is_fitted

from gplvm.io.models import migrations
from gplvm.io.models.catalogue import form_of
from gplvm.io.models.conversion import from_saved, to_saved
from gplvm.io.models.encoding import Arrays, decode_model, encode_model
from gplvm.runtime import npz
from gplvm.runtime.atomic import replacing

VERSION = 5


def save(model: Any, path: str | PathLike[str]) -> None:
    """Write a fitted model to a file. If that fails or is interrupted, an earlier file is left intact.

    Examples
    --------
    >>> import tempfile, gplvm
    >>> model = gplvm.PPCA(1).fit([[i, 2 * i] for i in range(30)])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gplvm.save(model, f"{folder}/line.gplvm")
    ...     gplvm.load(f"{folder}/line.gplvm")
    PPCA(n_components=1)
    """
    data = to_bytes(model)
    with replacing(Path(path)) as (draft,):
        draft.write_bytes(data)


def load(path: str | PathLike[str]) -> Any:
    """Read a model that `save` wrote, in this or any earlier version. Loading never runs code from the file."""
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name the model's file, such as {Path(path) / 'model.gplvm'}.")
    with Path(path).open("rb") as file:
        return read(file, str(path))


def to_bytes(model: Any) -> bytes:
    """The contents of a model file."""
    form = form_of(model)
    check_is_fitted(model)
    arrays: Arrays = {}
    description = encode_model(to_saved(model), arrays)
    file = BytesIO()
    npz.write(file, {"format": "gplvm", "version": VERSION, "class": form.name, "model": description}, arrays)
    return file.getvalue()


def read(file: BinaryIO, name: str) -> Any:
    """Read the model in an open file. Errors call the file `name`."""
    try:
        header, arrays = npz.read(file, name)
        if header["format"] != "gplvm":
            raise KeyError("format")
        if header["version"] <= VERSION:
            saved = decode_model(header["class"], header["model"], arrays)
            migrations.upgrade(saved)
            return from_saved(saved)
    except npz.TooLargeError:
        raise
    except npz.DAMAGE as error:
        raise ValueError(
            f"{name} is damaged, or is not a gplvm model file. Use a file that `gplvm fit` or gplvm.save "
            "wrote: copy it again, or fit the model again."
        ) from error
    raise ValueError(
        f"{name} was saved by a newer gplvm, in format {header['version']}; this one reads up to {VERSION}. "
        "Upgrade gplvm to open it."
    )
