"""Keeping users' text as text in each format. Jinja2 does it for the page."""

import re

from xmem.text import one_line

# Control characters drive terminals and break XML, and half a surrogate pair can't be encoded.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_FOLDERS = re.compile(r"""(?<![^\s'"(\[=])(?:[A-Za-z]:|~)?[/\\]+(?:[^\s'"/\\]+[/\\]+)+""")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # At the start of a row these would be read as arguments of the `\\` before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    }
)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", one_line(text))


def without_folders(text: str) -> str:
    """Cut each absolute path to its last part, as reports get shared."""
    return _FOLDERS.sub("", text)


def for_csv(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    text = printable(text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def for_latex(text: str) -> str:
    return printable(text).translate(_LATEX)


def for_markdown(text: str) -> str:
    """An underscore within a word means nothing, and names of systems are full of them."""
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def for_plot(text: str, longest: int = 32) -> str:
    """Matplotlib reads `$` as mathematics, and leaves a label like `_x` out of a legend."""
    text = printable(text)
    text = text if len(text) <= longest else f"{text[: longest - 9]}…{text[-8:]}"
    return re.sub("^_", " _", text).replace("$", r"\$")
