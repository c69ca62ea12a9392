"""A chat that remembers earlier runs, until Ctrl-D: python examples/chat_loop.py MODEL"""

import asyncio
import sys
import uuid

from openai import AsyncOpenAI

import xmem


async def chat(model: str, session: str):
    async with xmem.open_async("memory.db") as vault, AsyncOpenAI() as llm:
        me = vault.memory("me")
        while line := await asyncio.to_thread(sys.stdin.readline):
            if said := line.strip():
                await me.add(said, session)
                prompt = await me.prompt(session=session)  # its last turns, and what is recalled
                reply = await llm.chat.completions.create(model=model, messages=prompt.messages)
                print(text := reply.choices[0].message.content or "")
                await me.add({"role": "assistant", "content": text}, session)


asyncio.run(chat(sys.argv[1], uuid.uuid4().hex))
