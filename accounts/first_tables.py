from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations import SeparateDatabaseAndState
from django.db.migrations.state import ProjectState
from django.db.models import Model


class CreateTogether(SeparateDatabaseAndState):
    """All of an app's first migration as one step.

    After each step Django builds every related model again, which would be most of a first start.
    """

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        vars(state).pop("apps", None)  # built again when next asked for
        super().state_forwards(app_label, state)

    def database_forwards(
        self, app: str, editor: BaseDatabaseSchemaEditor, _old: ProjectState, new: ProjectState
    ) -> None:
        for model in self._models(app, editor, new):
            editor.create_model(model)

    def database_backwards(
        self, app: str, editor: BaseDatabaseSchemaEditor, old: ProjectState, _new: ProjectState
    ) -> None:
        for model in reversed(self._models(app, editor, old)):
            editor.delete_model(model)

    def _models(
        self, app: str, editor: BaseDatabaseSchemaEditor, state: ProjectState
    ) -> list[type[Model]]:
        found = (state.apps.get_model(*key) for key in state.models if key[0] == app)
        return [each for each in found if self.allow_migrate_model(editor.connection.alias, each)]
