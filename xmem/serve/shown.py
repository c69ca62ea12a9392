"""An item as a person or a model reads it."""

from dataclasses import replace

from xmem.calls import indexed_text
from xmem.nodes import Message
from xmem.results import Item


def whole_text(item: Item) -> str:
    """With a message's speaker, and its tool calls as a context quotes them."""
    if item.tool_calls:
        message = Message(0, item.id, item.text, item.time, tool_calls=item.tool_calls)
        item = replace(item, text=indexed_text(message).lstrip("\n"))
    return item.attributed
