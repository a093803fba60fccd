"""Whether a spreadsheet has a file open. Its next save would then wipe out any rows that were added meanwhile."""

from pathlib import Path


def require_closed(path: Path) -> None:
    """Raise an error if Excel's or LibreOffice's lock file lies beside the file."""
    for file in dict.fromkeys([path, path.resolve()]):
        lock_names = {"Excel": f"~${file.name}", "LibreOffice": f".~lock.{file.name}#"}
        for program, name in lock_names.items():
            lock = file.with_name(name)
            if lock.exists():
                raise ValueError(
                    f"{path} is open in {program}, and is left as it is. Save and close it, and run the command again. "
                    f"If nobody has it open, delete {lock}."
                )
