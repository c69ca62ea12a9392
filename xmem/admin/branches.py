"""Short-term memory: the branches of a session, and the last turns of each."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from xmem.errors import InputError, NotFoundError
from xmem.nodes import Branch, Message
from xmem.results import Item
from xmem.tree import items
from xmem.tree.order import Thread
from xmem.tree.tree import Tree


def fork(tree: Tree, session: str, name: str, parent: str | None) -> None:
    if _exists(tree, (session, name)):
        raise InputError(f"The session {session!r} has a branch {name!r} already.")
    if not _exists(tree, (session, parent)):
        where = f"the branch {parent!r} of " if parent else ""
        raise NotFoundError(f"There is nothing to fork in {where}the session {session!r}.")
    call, *results = next(_turns(tree, (session, parent)), [None])
    if call and len(results) < len(call.tool_calls):
        raise InputError("A tool call is waiting for its result. Add that before you fork.")
    start = tree.last_keys[Message.__name__]
    branch = Branch(tree.last_keys.new(Branch), session, name, parent, start)
    tree.put(branch)
    tree.changes.note("fork", ids=[f"branch:{branch.key}"])


def recent(tree: Tree, thread: Thread, turns: int) -> list[Item]:
    """Chat APIs refuse a call without its result, so only the last turn may have such a call."""
    shown = (_shown(tree, turn, not at) for at, turn in enumerate(_turns(tree, thread)))
    return [item for turn in reversed(list(islice(filter(None, shown), turns))) for item in turn]


def _shown(tree: Tree, turn: list[Message], is_last: bool) -> list[Item]:
    first, *results = (items.item(tree, "message", message.key) for message in turn)
    if is_last or not first.tool_calls:
        return [first, *results]
    answered = {result.tool_call_id for result in results}
    calls = tuple(call for call in first.tool_calls if call["id"] in answered)
    return [replace(first, tool_calls=calls), *results] if calls or first.text else []


def _turns(tree: Tree, thread: Thread) -> Iterator[list[Message]]:
    """Latest first. A result follows its call at once, and is left out if it has none."""
    results: dict[str, Message] = {}
    for message in _backwards(tree, thread):
        if message.role == "tool" and message.tool_call_id:
            results.setdefault(message.tool_call_id, message)
        else:
            own = [results.pop(c["id"]) for c in message.tool_calls if c["id"] in results]
            yield [message, *sorted(own, key=lambda result: result.key)]


def _backwards(tree: Tree, thread: Thread) -> Iterator[Message]:
    start: int | None = None
    while True:
        key = tree.log.last_of.get(thread)
        while key:
            if start is None or key <= start:
                yield tree.log.messages[key]
            key = tree.log.before.get(key)
        if not (branch := _branch(tree, thread)):
            return
        thread, start = (branch.session, branch.parent), branch.start


def _branch(tree: Tree, thread: Thread) -> Branch | None:
    return next((b for b in tree.log.branches.values() if (b.session, b.name) == thread), None)


def _exists(tree: Tree, thread: Thread) -> bool:
    forked = {(each.session, each.parent) for each in tree.log.branches.values()}
    return thread in tree.log.last_of or bool(_branch(tree, thread)) or thread in forked
