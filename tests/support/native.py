import json
import re
from pathlib import Path

PAGE = Path(__file__).parent.parent.parent / "docs" / "native-format.md"


def documented_trace():
    """The body of the curl example in the docs."""
    return json.loads(re.search(r"-d '(.*?)'\n```", PAGE.read_text("utf-8"), re.DOTALL)[1])
