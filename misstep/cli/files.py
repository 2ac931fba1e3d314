"""Commands that take trace files."""

import sys
from pathlib import Path

import click

from misstep.cli.store import open_store, project_named

_FILES = click.argument(
    "paths",
    metavar="FILE...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path),
)


@click.command()
@_FILES
@click.option("--json", "as_json", is_flag=True, help="Print one verdict a line.")
def analyze(paths: tuple[Path, ...], as_json: bool) -> None:
    """Diagnose the traces in files. Needs no server and no database."""
    from misstep.cli.reading import FileReader
    from misstep.cli.verdicts import diagnose, print_json, print_table
    from misstep.logs import log_to_stderr
    from tracing.analysis.masking import Masker

    log_to_stderr()
    reader = FileReader(paths, Masker())
    (print_json if as_json else print_table)(diagnose(reader.spans()))
    sys.exit(reader.exit_code())


@click.command("import")
@_FILES
@click.option("--project", required=True, help="The project's name. It is made if it is new.")
def import_files(paths: tuple[Path, ...], project: str) -> None:
    """Store and diagnose the traces in files. Importing a file twice changes nothing."""
    open_store()
    from misstep.cli.reading import FileReader
    from tracing.importing import import_spans
    from tracing.ingest.door import masker

    reader = FileReader(paths, masker())
    count = import_spans(project_named(project).pk, reader.spans())
    click.echo(f"Imported {count:,} {'trace' if count == 1 else 'traces'} into {project}.")
    sys.exit(reader.exit_code())
