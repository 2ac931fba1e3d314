from typing import Any

from django.core.management.commands import migrate
from django.db import DEFAULT_DB_ALIAS

from tracing.storage.router import inbox_alias


class Command(migrate.Command):
    """On SQLite the inbox is a second database, which `migrate` keeps in step with the first."""

    def handle(self, *args: Any, **options: Any) -> None:
        super().handle(*args, **options)
        if options["database"] == DEFAULT_DB_ALIAS != inbox_alias() and not options["plan"]:
            super().handle(*args, **options | {"database": inbox_alias(), "verbosity": 0})
