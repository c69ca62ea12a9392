"""A LangGraph assistant that remembers: python examples/langgraph_agent.py OPENAI_MODEL TEXT"""

import sys
import uuid

from langgraph.graph import MessagesState, StateGraph
from openai import OpenAI

import xmem
from xmem.clients.langgraph import XmemStore


def reply(state: MessagesState, runtime):
    said, mine = state["messages"][-1].content, ("me", "memories")  # "me" is xmem's actor
    known = "\n".join(item.value["text"] for item in runtime.store.search(mine, query=said))
    runtime.store.put(mine, uuid.uuid4().hex, {"text": said})
    chat = [{"role": "user", "content": f"<memory>\n{known}\n</memory>\n\n{said}"}]
    answer = client.chat.completions.create(model=sys.argv[1], messages=chat).choices[0].message
    return {"messages": [("assistant", answer.content or "")]}


with xmem.open("memory.db") as vault, OpenAI() as client:
    graph = StateGraph(MessagesState).add_node(reply).set_entry_point("reply")
    assistant = graph.compile(store=XmemStore(vault))
    print(assistant.invoke({"messages": [("user", sys.argv[2])]})["messages"][-1].content)
