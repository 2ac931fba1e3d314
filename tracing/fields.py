from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

from tracing.analysis import jsontext


class OrderedJSONField(models.Field[Any, Any]):
    """JSON kept as text. PostgreSQL's jsonb reorders keys, and a model notices their order."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else jsontext.load_own(value)

    def get_prep_value(self, value: Any) -> str:
        return jsontext.dumps(value)


class TermsField(models.Field[Any, Any]):
    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return "tsvector" if connection.vendor == "postgresql" else "blob"
