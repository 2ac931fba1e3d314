"""What the forms that name the version of a fix offer, and what they say of the one named."""

from tracing.analysis.jsontext import Json
from tracing.fixed_in import FixedIn, meant
from tracing.selection import Catalogue

_OFFERED = 30


def version_context(catalogue: Catalogue, agent: str | None, scope: FixedIn | None = None) -> Json:
    known = {each: catalogue.versions_run(agent, each) for each in ("prompt_version", "release")}
    own = known.get(scope.dimension, {}) if scope else {}
    version = meant(scope.version, own) if scope else ""
    return {
        "known_versions": {name: list(each)[:_OFFERED] for name, each in known.items()},
        "fix_version": version,
        "is_version_unseen": bool(version) and version not in own,
    }
