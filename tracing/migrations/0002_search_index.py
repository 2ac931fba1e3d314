from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

_CREATE = {
    "sqlite": "CREATE VIRTUAL TABLE tracing_search USING fts5(terms, content='', columnsize=0, "
    "detail=none, tokenize=\"ascii tokenchars '_'\")",
    # The function is only there to have a cost. Or the planner splits every row's terms.
    "postgresql": "CREATE FUNCTION tracing_words(text) RETURNS text[] IMMUTABLE PARALLEL SAFE "
    "COST 500 LANGUAGE plpgsql AS $$BEGIN RETURN string_to_array($1, ' '); END$$; "
    "CREATE INDEX tracing_search ON tracing_searchterms USING gin (tracing_words(terms)) "
    "WITH (gin_pending_list_limit = 8192)",
}
_DROP = {"sqlite": "DROP TABLE tracing_search", "postgresql": "DROP FUNCTION tracing_words CASCADE"}


def create(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    editor.execute(_CREATE[editor.connection.vendor])


def drop(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    editor.execute(_DROP[editor.connection.vendor])


class Migration(migrations.Migration):
    dependencies = [("tracing", "0001_initial")]
    operations = [migrations.RunPython(create, drop)]
