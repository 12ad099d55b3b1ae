"""The manual's pages, and the examples in them."""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jsonschema

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .+? -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Example:
    """`<!-- not run: REASON -->` on the line above an example keeps the tests from running it."""

    page: Path
    line: int
    language: str
    text: str
    is_run: bool

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    def execute(self, names):
        """Blank lines are put first, so that a traceback points into the page."""
        exec(compile("\n" * (self.line - 1) + self.text, self.page, "exec"), names)


def examples(language=None, pages=PAGES):
    return [
        Example(page, text.count("\n", 0, found.start(3)) + 1, found[2], found[3], not found[1])
        for page in pages
        for text in [page.read_text("utf-8")]
        for found in BLOCK.finditer(text)
        if language in (None, found[2])
    ]


@cache
def schema_validator():
    schema = json.loads((ROOT / "docs/recipe.schema.json").read_text("utf-8"))
    return jsonschema.Draft202012Validator(schema)
