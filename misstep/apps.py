from importlib import import_module

from django.apps import AppConfig


class MisstepConfig(AppConfig):
    name = "misstep"

    def ready(self) -> None:
        # Not in the package's __init__, so that `misstep analyze` starts without Celery.
        import_module("misstep.celery")
