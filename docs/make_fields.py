"""Rewrites schema.json and the list of fields in reports.md from the tables' declarations."""

import json
import re
from pathlib import Path

from kernelpair.reports import as_json
from kernelpair.tables import TABLES
from kernelpair.tables.core.common import TIMES
from kernelpair.tables.summary import MEASURES

MANUAL = Path(__file__).with_name("reports.md")
SCHEMA = Path(__file__).parents[1] / "analysis/kernelpair/reports/schema.json"
ABOUT = (
    "Times are microseconds. For one trace alone, the fields about B and about the comparison are"
    " absent. With scope.table set, there is no other table but the warnings. Fields may be added"
    " within a schema version, so an older report may lack some."
)


def value(field):
    kind = field.kind
    if kind.choices:
        found = {"enum": [*kind.choices, *[None] * kind.nullable]}
    else:
        found = {"type": [kind.json, "null"] if kind.nullable else kind.json}
    return ({"type": "array", "items": found} if kind.is_list else found) | {
        "description": field.doc
    }


def record(fields=(), more=None, **named):
    properties = {field.name: value(field) for field in fields} | named | (more or {})
    return {"type": "object", "properties": properties}


def ref(name, description):
    return {"$ref": f"#/$defs/{name}", "description": description}


def array(name, description):
    return {"type": "array", "items": {"$ref": f"#/$defs/{name}"}, "description": description}


def schema():
    tables = [table for table in TABLES.values() if table.in_json != "never"]

    def rows(wanted):
        asked = {"asked": " Only where scope.table names it."}
        return {
            t.name: array(t.name, f"One for each {t.each}.{asked.get(t.in_json, '')}")
            for t in tables
            if wanted(t)
        }

    def judged(tables, **more):
        times = record(**{name: ref("times", doc) for name, (_, doc) in MEASURES.items()})
        verdict = ref("verdict", "Who is faster.")
        return record(as_json.PHASE, rows(tables), verdict=verdict, times=times, **more)

    report = record(
        schema_version={"const": as_json.SCHEMA_VERSION},
        verdict=ref(
            "verdict", "The verdict of the training iteration, or else of the first phase."
        ),
        scope=record(as_json.SCOPE),
        traces=record(a=ref("trace", "A."), b=ref("trace", "B.")),
        **rows(lambda table: not table.per_phase),
        iteration=judged(lambda table: table.iteration),
        phases=array("phase", "The one with the most time first.") | {"minItems": 1},
    )
    definitions = {
        "verdict": record(as_json.VERDICT, wall=ref("times", "Its wall time.")),
        "trace": record(as_json.PROFILE + as_json.COUNTED),
        "phase": judged(
            lambda table: table.per_phase,
            stacks=array("stack", "Each stack of layers added up, in running order."),
        ),
        "times": record(TIMES),
        "stack": record(as_json.STACK),
    } | {table.name: record(table.fields) for table in tables}
    draft = "https://json-schema.org/draft/2020-12/schema"
    head = {"$schema": draft, "title": "kernelpair report", "description": ABOUT}
    head["required"] = ["schema_version", "verdict", "scope", "traces", "warnings", "phases"]
    return laid_out(head | report | {"$defs": definitions}, "") + "\n"


def laid_out(node, indent):
    """One field a line."""
    nested = isinstance(node, dict) and any(isinstance(each, dict) for each in node.values())
    if not nested or node.get("type") == "array":
        return json.dumps(node)
    lines = (f'{indent}  "{key}": {laid_out(each, indent + "  ")}' for key, each in node.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def manual():
    def names(fields):
        return ", ".join(f"`{field.name}`" for field in fields)

    head = "| Table | One row for each | Fields |\n|---|---|---|\n"
    rows = "".join(
        f"| `{table.name}` | {table.each} | {'`phase`, ' * table.per_phase}"
        f"{names(table.fields).replace(names(TIMES), '*times*')} |\n"
        for table in TABLES.values()
    )
    return re.sub(re.escape(head) + r"(\|.*\n)*", lambda _: head + rows, MANUAL.read_text("utf-8"))


if __name__ == "__main__":
    SCHEMA.write_text(schema(), "utf-8")
    MANUAL.write_text(manual(), "utf-8")
