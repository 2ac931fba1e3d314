from typing import Any

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS
from django.db.models import Model


def inbox_alias() -> str:
    return "inbox" if "inbox" in settings.DATABASES else DEFAULT_DB_ALIAS


class InboxRouter:
    def db_for_read(self, model: type[Model], **_: Any) -> str:
        return self._home_of(model._meta.model_name)

    db_for_write = db_for_read

    def allow_migrate(
        self, db: str, app_label: str, model_name: str | None = None, **_: Any
    ) -> bool:
        return db == self._home_of(model_name)

    @staticmethod
    def _home_of(model_name: str | None) -> str:
        return inbox_alias() if model_name == "inboxrow" else DEFAULT_DB_ALIAS
