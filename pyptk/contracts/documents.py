"""How results are laid out as JSON, on the terminal and in files."""

import json
from typing import Any


def json_text(document: Any) -> str:
    """A list has a line for each row, since a row may hold thousands of numbers."""
    if not (isinstance(document, list) and document):
        return json.dumps(document, indent=2)
    return "[\n" + ",\n".join(f"  {json.dumps(row)}" for row in document) + "\n]"
