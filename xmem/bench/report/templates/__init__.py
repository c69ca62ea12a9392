"""The page's HTML, style and script."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from xmem.bench.report.escape import printable

templates = Environment(
    loader=PackageLoader(__name__, ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters["printable"] = printable
templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
