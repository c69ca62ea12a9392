"""A chat whose memory is on a server: XMEM_TOKEN=… python examples/remote_chat.py MODEL URL"""

import os
import sys
import uuid

from openai import OpenAI

import xmem

model, url = sys.argv[1:]
with xmem.connect(url, token=os.environ["XMEM_TOKEN"]) as vault, OpenAI() as llm:
    me, session = vault.memory("me"), uuid.uuid4().hex
    for said in filter(None, map(str.strip, sys.stdin)):
        me.add(said, session)
        prompt = me.prompt(session=session)  # its last turns, and what is recalled
        reply = llm.chat.completions.create(model=model, messages=prompt.messages)
        print(text := reply.choices[0].message.content or "")
        me.add({"role": "assistant", "content": text}, session)
