"""Time xmem on text that it wasn't profiled on. It needs LongMemEval and BEAM under $XMEM_DATA."""

import argparse
import json
import subprocess
from functools import partial
from itertools import chain, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from command_line import XMEM
from library import warm_models
from timing import each, once

import xmem
from xmem.data import beam, longmemeval
from xmem.data.benchmark import Dataset

_LONG_CHARS = 500
_QUESTIONS = 20


def row(name: str, messages: list[Any], seconds: float, path: Path, data: Dataset) -> str:
    """`seconds` is what the messages took to add. The reads are medians."""
    asked = [each.query.text for each in islice(chain(*data.questions.values()), _QUESTIONS + 1)]
    with xmem.open(path) as vault:
        memory = vault.memory("default")
        reads = memory.search, partial(memory.recall, gate=False), memory.ask
        times = [median(each(read, asked, least=_QUESTIONS)) for read in reads]
        times.append(median(each(memory.forget, memory.messages()[10:20], least=9)))
    chars = sum(len(message["content"]) for message in messages)
    cells = [f"{len(messages):,}", f"{chars / len(messages):,.0f}", f"{seconds:.0f} s"]
    return f"| {' | '.join([name, *cells, *(f'{time * 1000:.0f} ms' for time in times)])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--export", type=int, default=5000, help="messages (%(default)s)")
    count = parser.parse_args().export
    histories = longmemeval.part(path=None, split="all", oracle=False, sessions=35, seed=0)
    chats, models = beam.part(path=None, split="all"), warm_models()
    print("| Text | Messages | Characters each | `add` | `search` | `recall` | `ask` | `forget` |")
    print("|---" * 8 + "|")
    with TemporaryDirectory() as scratch:
        for name, data in (("A LongMemEval history", histories), ("A BEAM chat", chats)):
            messages = data.messages(next(iter(data.questions)))
            with xmem.open(path := Path(scratch, name), **models) as vault:
                seconds = once(vault.memory("default").add, messages)
            print(row(name, messages, seconds, path, data), flush=True)
        said = chain.from_iterable(map(histories.messages, histories.questions))
        long = {each["content"]: each for each in said if len(each["content"]) >= _LONG_CHARS}
        messages = [
            {key: message[key] for key in ("role", "content", "time")}
            for message in islice(long.values(), count)
        ]
        (file := Path(scratch, "export.json")).write_text(json.dumps(messages, default=str))
        command = [XMEM, "add", file, "--vault", path := Path(scratch, "export.db")]
        seconds = once(partial(subprocess.run, command, check=True, capture_output=True))
        print(row("An export, by `xmem add`", messages, seconds, path, histories))


if __name__ == "__main__":
    main()
