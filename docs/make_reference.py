"""Writes reference.md from the docstrings. `make reference` runs it."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import griffe

import xmem

HERE = Path(__file__).parent
HEAD = """\
# Reference

This page lists every public call, result, error and setting. It is made from the docstrings, so
edit those and run `make reference`. The examples are tested, and each starts from an empty memory:

```python
import xmem

vault = xmem.open(":memory:")
ana = vault.memory("ana")
```"""

# The paths start inside the package. A name that ends in a dot is shown without its methods.
SECTIONS = {
    "Vaults": "Vault check backup reembed storage.tokens.Tokens storage.tokens.Token.",
    "Memories": "Memory retrieval.request.Options where.Where",
    "LangGraph": "clients.langgraph.XmemStore",
    "Async and remote": "AsyncVault AsyncMemory RemoteVault RemoteMemory",
    "Chat files": "read_chat Chat",
    "Results": """Item Recall Decision Answer AgentPrompt results.Ids Added Forgotten
        results.Preview Mention Story RecentChange MappedTheme Finding results.Page Fault Growth
        Policy Operation""",
    "Errors": """XmemError InputError AccessError NotFoundError VaultError DamageError
        UnavailableError RefusedError ModelError errors.LoadError""",
    "Configuration": "Settings.",
    "Parts for writing": """hierarchy.builder.Builder hierarchy.builder.Fact LLMBuilder.
        models.classifier.Classifier models.classifier.Utterance models.classifier.Clause
        hierarchy.linking.Judge curation.relations.Pair curation.guards.Statement
        hierarchy.objective.Objective tree.theme_index.Partition""",
    "Parts for reading": """retrieval.ranker.Ranker retrieval.query.ParsedQuery
        retrieval.features.Candidates Scores load_ranker retrieval.selection.Selector
        retrieval.gate.Gate retrieval.context.Step retrieval.gate.Outcome
        retrieval.probe.Uncertainty retrieval.probe.ProbeReply retrieval.prompt.AnswerPrompt""",
    "Models and services": """models.embedder.Embedder models.reader.Reader models.reader.Reply
        models.llm.LanguageModel models.llm.Completion models.reranker.Reranker
        models.entailment.Entailment models.entailment.Reading outside.index.Index
        outside.cache.Cache""",
    "Benchmark": """bench.runner.bench bench.report.compare bench.finished.rescore
        bench.tuning.fit_ranker bench.tuning.calibrate_gate bench.memories.open_memory
        bench.metrics.Metric. bench.metrics.Result
        bench.systems.System bench.systems.Retrieved data.benchmark.Dataset
        data.benchmark.Question data.benchmark.Query""",
}
WIDTH = 100


def page() -> str:
    package = griffe.load("xmem", search_paths=[HERE.parent], docstring_parser="google")
    blocks, contents = [], []
    for title, paths in SECTIONS.items():
        entries = [(resolved(package[path.rstrip(".")]), path) for path in paths.split()]
        links = ", ".join(f"[{each.name}](#{each.name.lower()})" for each, _ in entries)
        contents.append((title, links))
        blocks.append(f"## {title}")
        for entry, path in entries:
            blocks += described(
                entry, f"xmem.{path.rstrip('.')}", with_methods=not path.endswith(".")
            )
    text = "\n\n".join([HEAD, table(("Section", "Names"), contents), *filter(None, blocks)])
    return re.sub(r"docs/(\w+\.md)(#[\w-]+)?", r"[\1](\1\2)", text) + "\n"


def resolved(entry: griffe.Object | griffe.Alias) -> griffe.Object:
    return entry.final_target if entry.is_alias else entry


def described(entry: griffe.Object, path: str, with_methods: bool) -> Iterator[str]:
    """A function, or a class with its fields, properties and methods."""
    yield f"### {entry.name}"
    if entry.is_function:
        yield signature(path, entry)
        yield from docstring(entry)
        return
    if "\nArgs:" in summary(entry):
        yield signature(path, entry["__init__"])
    else:
        bases = " and ".join(f"`{base}`" for base in entry.bases if "Error" in str(base))
        yield f"`{path}`, a subclass of {bases}" if bases else f"`{path}`"
    if "__call__" in entry.members:
        yield signature("__call__", entry["__call__"])
    yield from docstring(entry)
    if entry.name == "Settings":
        yield from settings(entry)
        return
    members = public(entry)
    properties = [each for each in members if each.labels & {"property", "cached"}]
    if "\nAttributes:" not in summary(entry):
        yield typed("Field", [m for m in members if m.is_attribute and m not in properties])
    yield typed("Property", properties)
    for method in members if with_methods else ():
        if method.is_function and (method.docstring or is_protocol(entry)):
            yield from (f"#### {entry.name}.{method.name}", signature(method.name, method))
            yield from docstring(method)


def public(entry: griffe.Class) -> list[griffe.Object]:
    """Its own methods and annotated attributes, and then the methods that it inherits."""
    own = [each for each in entry.members.values() if each.is_function or each.annotation]
    inherited = [
        each for each in map(resolved, entry.inherited_members.values()) if each.is_function
    ]
    return [each for each in own + inherited if not each.name.startswith("_")]


def typed(head: str, members: list[griffe.Attribute]) -> str:
    rows = [(f"`{each.name}`", f"`{each.annotation}`", summary(each)) for each in members]
    return table((head, "Type", "Meaning"), rows)


def is_protocol(entry: griffe.Class) -> bool:
    return "Protocol" in map(str, entry.bases)


def signature(name: str, function: griffe.Function) -> str:
    constants = vars(import_module(function.module.path))
    kinds, shown = griffe.ParameterKind, []
    for each in function.parameters:
        stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(each.kind, "")
        if each.kind is kinds.keyword_only and not any(old[0] == "*" for old in shown):
            shown.append("*")
        default = repr(constants[text]) if (text := str(each.default)) in constants else text
        given = "" if stars or each.default is None else f" = {default}"
        if each.name != "self":
            shown.append(f"{stars}{each.name}: {each.annotation}{given}")
    returns = "" if function.name == "__init__" else f" -> {function.returns}"
    line = f"{name}({', '.join(shown)}){returns}"
    if len(line) > WIDTH:
        line = "\n".join([f"{name}(", *(f"    {each}," for each in shown), f"){returns}"])
    return f"```text\n{line}\n```"


def docstring(entry: griffe.Object) -> Iterator[str]:
    for section in entry.docstring.parsed if entry.docstring else ():
        match section.kind.value:
            case "text":
                yield section.value
            case "parameters" | "attributes" as kind:
                rows = [(f"`{each.name}`", each.description) for each in section.value]
                yield table(("Argument" if kind == "parameters" else "Field", "Meaning"), rows)
            case "returns":
                yield "**Returns:** " + " ".join(each.description for each in section.value)
            case "raises":
                for each in section.value:
                    yield f"**Raises `{each.annotation}`:** {each.description}"
            case "examples":
                yield from (f"```pycon\n{code}\n```" for _, code in section.value)
            case other:
                raise ValueError(f"{entry.path} has a section of an unknown kind: {other}")


def settings(entry: griffe.Class) -> Iterator[str]:
    """A table of the plain settings, and then one for each section."""

    def rows(section: griffe.Class, values: dict, prefix: str = "") -> list[tuple[str, ...]]:
        plain = {name: value for name, value in values.items() if not isinstance(value, dict)}
        return [
            (f"`{prefix}{n}`", f"`{value!r}`", summary(section[n])) for n, value in plain.items()
        ]

    head, defaults = ("Setting", "Default", "Meaning"), xmem.Settings().model_dump()
    yield table(head, rows(entry, defaults))
    for name, values in defaults.items():
        if isinstance(values, dict):
            section = entry.module[str(entry[name].annotation)]
            yield from (f"#### Settings.{name}", summary(section))
            yield table(head, rows(section, values, f"{name}."))


def summary(entry: griffe.Object) -> str:
    return entry.docstring.value if entry.docstring else ""


def table(head: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    """Empty if there are no rows. A column with no text is left out."""

    def line(cells: list[str]) -> str:
        return f"| {' | '.join(' '.join(cell.split()) for cell in cells)} |"

    kept = [at for at in range(len(head)) if any(row[at] for row in rows)]
    first, *rest = (line([row[at].replace("|", r"\|") for at in kept]) for row in (head, *rows))
    return "\n".join([first, "|---" * len(kept) + "|", *rest]) if rows else ""


if __name__ == "__main__":
    (HERE / "reference.md").write_text(page(), "utf-8")
