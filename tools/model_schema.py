"""Rewrite tests/persist/schema.md from the declarations: python tools/model_schema.py"""

from pathlib import Path

from unknot._storable import DECLARATIONS
from unknot.persist import _schema
from unknot.persist._types import spell

PAGE = Path(__file__).parents[1] / "tests/persist/schema.md"
HEAD = """# The model file's schema

Every class that a [model file](../../docs/formats.md#model-files) of format 3 may hold.
`python tools/model_schema.py` writes this page, and a test compares it with the code.

`[n × k]` is an array's shape, where a name means one size throughout the object. `< n` bounds an
array of positions. An estimator also stores its arguments, and lacks the fields that `fit` did not
set. The names under `persist` are parts of earlier formats' models, once loaded and saved again.

| Name | Fields |
|---|---|
"""


def field(declared, name, hint):
    shape, bound = declared.shapes.get(name), declared.indices.get(name)
    limits = f" [{' × '.join(shape.split())}]" if shape else ""
    return f"`{name}: {spell(hint)}{limits}{f' < {bound}' if bound else ''}`"


def row(declared):
    arguments = _schema.arguments_of(declared.cls)
    parts = [f"`({', '.join(arguments)})`"] if arguments else []
    for name, hint in _schema.fields_of(declared.cls).items():
        if name not in arguments:
            parts.append(field(declared, name, hint))
    return f"| `{declared.name}` | {'<br>'.join(parts)} |\n"


def page():
    for package in _schema.PACKAGES:
        _schema.import_all(package)
    ours = [d for _, d in sorted(DECLARATIONS.items()) if d.cls.__module__.startswith("unknot.")]
    return HEAD + "".join(map(row, ours))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
