"""Telling a memory things, and reading back what it believes."""

from datetime import datetime, timedelta

START = datetime(2024, 3, 1, 9)
DAY, MINUTE = timedelta(days=1), timedelta(minutes=1)


def tell(memory, *said, apart=DAY, start=START, **fields):
    """One at a time. Text is Ana's, and a dict may say otherwise."""
    for at, each in enumerate(said):
        given = {"name": "Ana", "content": each} if isinstance(each, str) else each
        memory.add({"time": start + at * apart} | fields | given)


def assistant(text):
    return {"role": "assistant", "content": text}


def current(memory):
    return "\n".join(fact.text for fact in memory.semantics())


def system(memory, **options):
    sent = memory.prompt("What next?", session="new", **options).messages
    return "\n".join(each["content"] for each in sent if each["role"] == "system")
