"""Writing files so that a failure or an interruption leaves the earlier ones intact."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def replacing(*targets: Path) -> Iterator[list[Path]]:
    """Give a draft path for each target. Only if the block finishes do the drafts take the targets' places."""
    for target in targets:
        if target.is_dir():
            raise IsADirectoryError(f"{target} is a folder. Give the name of a file to write.")
        if target.exists() and not target.is_file():
            raise OSError(f"{target} is not an ordinary file. Give the name of a file to write.")
    places = [target.resolve() for target in targets]
    with ExitStack() as stack:
        drafts = []
        for place in places:
            place.parent.mkdir(parents=True, exist_ok=True)
            # A folder beside the target is on the same disk, and lets the draft keep its name and suffix.
            drafts.append(Path(stack.enter_context(TemporaryDirectory(prefix=".gplvm-", dir=place.parent)), place.name))
        yield drafts
        for draft in drafts:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        for draft, place in zip(drafts, places, strict=True):
            draft.replace(place)
