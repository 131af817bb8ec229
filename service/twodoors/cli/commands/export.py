"""`twodoors export`."""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer()

Format = Literal["csv", "jsonl", "parquet"]
_BY_SUFFIX: dict[str, Format] = {".jsonl": "jsonl", ".ndjson": "jsonl", ".parquet": "parquet"}


@app.command()
def export(
    key: Annotated[str, typer.Argument(help="The experiment's key.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write. [default: standard output]")
    ] = None,
    kind: Annotated[
        Format | None, typer.Option("--format", help="[default: by the file's suffix, or else csv]")
    ] = None,
    run: Annotated[int | None, typer.Option(min=1, help="Which of its runs. [default: the latest]")] = None,
) -> None:
    """Download an experiment's decisions, one a row, from TWODOORS_URL."""
    from twodoors.cli.remote import service
    from twodoors.errors import InvalidError

    kind = kind or _BY_SUFFIX.get(output.suffix.lower() if output else "", "csv")
    if output is None and kind == "parquet" and sys.stdout.isatty():
        raise InvalidError("binary_output", "Parquet is not text. Name a file with --output.")
    with service() as client:
        chunks = client.export(key, kind, run=run)
        if output is None:
            sys.stdout.buffer.writelines(chunks)
            return
        try:
            _save(chunks, output)
        except OSError as error:
            raise InvalidError("cannot_write", f"Cannot write {output}: {error.strerror}.") from None


def _save(chunks: Iterable[bytes], output: Path) -> None:
    """A download that fails leaves no file that looks whole, and spares the one that was there."""
    if output.exists() and not output.is_file():
        with output.open("wb") as device:
            device.writelines(chunks)
        return
    output = output.resolve()
    with tempfile.TemporaryDirectory(prefix=".twodoors-", dir=output.parent) as folder:
        partial = Path(folder, output.name)
        with partial.open("wb") as file:
            file.writelines(chunks)
        partial.replace(output)
