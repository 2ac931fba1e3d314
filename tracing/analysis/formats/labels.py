"""Find a trace's agent, session, release and other labels among its spans' attributes."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from msgspec.structs import fields

from tracing.analysis.formats.dialect import Dialect
from tracing.analysis.jsontext import Json, as_object, as_text
from tracing.analysis.spans import Span
from tracing.analysis.trace import Labels, Step

_NAMES = [field.name for field in fields(Labels)]
_STANDARD = {
    "environment": ("deployment.environment.name", "deployment.environment"),
    "release": ("service.version",),
    "session_id": ("session.id",),
    "user_id": ("user.id", "enduser.id"),
}
# What applications call each label in their own metadata.
_IN_METADATA = {name: name for name in _NAMES} | {
    "env": "environment",
    "sessionId": "session_id",
    "thread_id": "session_id",
    "userId": "user_id",
    "promptVersion": "prompt_version",
    "lc_agent_name": "agent",
}


class LabelFinder:
    def __init__(self, dialects: Iterable[Dialect]) -> None:
        sources: list[Mapping[str, tuple[str, ...]]] = [
            {name: (f"misstep.{name}",) for name in _NAMES},
            *(dialect.labels for dialect in dialects),
            _STANDARD,
        ]
        self._label_of = {
            key: name for source in sources for name, keys in source.items() for key in keys
        }
        self._rank = {key: rank for rank, key in enumerate(self._label_of)}

    def find(self, spans: list[Span], steps: list[Step]) -> Labels:
        """`spans` are in tree order, so that the outermost value wins."""
        found: dict[str, str] = {}
        for span in spans:
            self._take(span.attributes, found)
        for span in spans:
            if metadata := span.attributes.get("metadata"):
                found = _metadata_labels(as_text(metadata)) | found
        resource = spans[0].resource
        self._take(resource, found)
        if "agent" not in found:
            service = as_text(resource.get("service.name")) or ""
            service = "" if service.startswith("unknown_service") else service
            found["agent"] = next((step.name for step in steps if step.type == "agent"), service)
        return Labels(**found)

    def _take(self, attributes: Json, found: dict[str, str]) -> None:
        for key in sorted(attributes.keys() & self._label_of.keys(), key=self._rank.__getitem__):
            if value := as_text(attributes[key]):
                found.setdefault(self._label_of[key], value)


@lru_cache(maxsize=256)
def _metadata_labels(metadata: str) -> dict[str, str]:
    return {
        _IN_METADATA[key]: str(value)
        for key, value in as_object(metadata).items()
        if key in _IN_METADATA and isinstance(value, str | int | float) and value != ""
    }
