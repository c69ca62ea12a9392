import random
import sqlite3
import string
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from conversations import assert_sound, demo_messages, everything, random_facts, turns
from databases import only_sqlite, stored
from fakes import HashEmbedder, ScriptedReader

import xmem


def opened(location, embedder=None):
    return xmem.open(location, embedder=embedder or HashEmbedder(), reader=ScriptedReader())


def test_reopening_embeds_nothing_and_changes_nothing(location):
    with opened(location) as vault:
        memory = vault.memory("ana")
        memory.add(demo_messages()[:100])
        before = everything(memory), memory.growth(), memory.recall("pottery", gate=False)
    embedder = HashEmbedder()
    with opened(location, embedder) as vault:
        memory = vault.memory("ana")
        assert (everything(memory), memory.growth(), memory.recall("pottery", gate=False)) == before
    assert embedder.seen == ["pottery"]


@pytest.mark.parametrize("size", [64, 32])
def test_another_embedder_is_refused_until_the_vault_is_reembedded(location, size):
    with opened(location) as vault:
        vault.memory("ana").add([*random_facts(30), {"content": "I sold the van."}])
        before = everything(vault.memory("ana"))
        other = HashEmbedder("other", size)
        with pytest.raises(xmem.VaultError, match=r"hash, not other.*xmem reembed"):
            opened(location, other)
        assert other.seen == []
        xmem.reembed(location, other)
        with pytest.raises(xmem.VaultError, match="other, not hash"):
            vault.memory("ana").add("I keep bees.")
    with opened(location, other) as vault:
        assert everything(vault.memory("ana")) == before
        assert vault.memory("ana").search("van")[0].text == "I sold the van."
        vault.memory("ana").add("I keep bees.")
        assert_sound(vault.memory("ana"))


@only_sqlite
def test_a_foreign_or_newer_file_is_refused_untouched(location, tmp_path):
    opened(location).close()
    foreign, text = tmp_path / "foreign.db", tmp_path / "notes.txt"
    text.write_text("Dear diary. " * 50)
    for file, statement in (
        (location, "UPDATE xmem SET format = 3"),
        (foreign, "CREATE TABLE t (x)"),
    ):
        with closing(sqlite3.connect(file)) as db, db:
            db.execute(statement)
    for file, cause in (
        (location, "format 3"),
        (foreign, "not an xmem vault"),
        (text, "not a database"),
    ):
        before = file.read_bytes()
        with pytest.raises(xmem.VaultError, match=cause):
            opened(file)
        assert file.read_bytes() == before


def test_a_model_that_fails_midway_leaves_nothing(location):
    embedder = HashEmbedder()
    memory = opened(location, embedder).memory("ana")
    memory.add(random_facts(5))
    before = everything(memory)
    embedder.embed = lambda texts, kind: 1 / 0
    with pytest.raises(ZeroDivisionError):
        memory.add("I sold the van.")
    assert everything(memory) == everything(opened(location).memory("ana")) == before


def test_a_write_that_is_overtaken_starts_again(location):
    embedder, rival = HashEmbedder(), opened(location).memory("ana")
    embed = embedder.embed

    def overtaken(texts, kind):
        rival.add({"id": "rival", "content": "I keep bees."})
        return embed(texts, kind)

    embedder.embed = overtaken
    opened(location, embedder).memory("ana").add({"id": "slow", "content": "I sold the van."})
    assert [message.id for message in rival.messages()] == ["rival", "slow"]


def test_threads_lose_nothing(location):
    vaults = [opened(location), opened(location)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda m: random.choice(vaults).memory("ana").add(m), random_facts(60)))
    assert len(vaults[0].memory("ana").messages()) == 60
    assert_sound(vaults[1].memory("ana"))


@pytest.mark.parametrize("level", ["messages", "semantics"])
def test_what_is_forgotten_is_nowhere(location, level):
    memory = opened(location).memory("ana")
    batch = turns("Ana: My locker word is QUILLFERN.", "Ana: I swim on Fridays.")
    memory.add(batch)
    assert b"quillfern" in stored(location)
    assert memory.forget(getattr(memory, level)()[0].id) == 1
    opened(location).memory("ana").add(batch)
    assert "quillfern" not in repr([everything(memory), memory.recall("locker word")]).lower()
    assert b"quillfern" not in stored(location)
    assert "swim" in memory.search("swim", "semantic")[0].text


@only_sqlite
def test_no_copy_stays_in_pages_that_were_split_and_rebuilt(location):
    draw, memory = random.Random(0), opened(location).memory("ana")
    secrets = ["".join(draw.choices(string.ascii_lowercase, k=12)) for _ in range(300)]
    for secret in secrets:
        memory.add(
            {"id": secret[:6], "content": f"My word is {secret}, {'ha ' * draw.randrange(99)}."}
        )
    for secret in draw.sample(secrets, 200):
        memory.forget(secret[:6])
        assert secret.encode() not in stored(location)


def test_forgetting_a_semantic_keeps_the_rest_of_its_message(fake_memory):
    fake_memory.add(turns("Ana: I keep bees. My locker word is QUILLFERN. I sold the van."))
    first, secret, last = fake_memory.semantics()
    fake_memory.forget(secret.id)
    assert fake_memory.messages()[0].text == "I keep bees. […] I sold the van."
    assert fake_memory.semantics() == [first, last]


def test_forgetting_a_question_takes_it_out_of_the_reply(fake_memory):
    fake_memory.add(turns("Ben: Did you tell QUILLFERN?", "Ana: Yes, I wrote to the landlord."))
    (joined,) = fake_memory.semantics()
    assert "QUILLFERN" in joined.text
    fake_memory.forget("m0")
    assert "QUILLFERN" not in repr(everything(fake_memory))
    assert fake_memory.get(joined.id).text == "Ana: Yes, I wrote to the landlord."


def test_forgetting_a_reply_takes_the_question_that_it_confirms(fake_memory):
    fake_memory.add(turns("Ben: I keep bees. Is your locker word QUILLFERN?", "Ana: Yes."))
    fake_memory.forget(fake_memory.semantics()[1])
    assert "QUILLFERN" not in repr(everything(fake_memory))
    assert [fact.text for fact in fake_memory.semantics()] == ["Ben: I keep bees."]


def test_a_forgotten_id_takes_no_other_text(fake_memory):
    fake_memory.forget(fake_memory.add({"id": "m", "content": "I keep bees."}))
    with pytest.raises(xmem.InputError, match="other text"):
        fake_memory.add({"id": "m", "content": "I keep goats."})


def test_forgetting_is_all_or_nothing(fake_memory):
    ids = fake_memory.add(random_facts(257))
    with pytest.raises(xmem.NotFoundError, match="m999"):
        fake_memory.forget([*ids, "m999"])
    assert fake_memory.forget(ids) == 257
    assert everything(fake_memory) == []


def test_actors_are_apart_and_one_can_be_dropped(location):
    vault, elsewhere = opened(location), opened(location).memory("ana")
    ana, ben = vault.memory("ana"), vault.memory("ben")
    ben.add({"id": "m", "content": "I met Pim in Oslo."})
    ana.add({"id": "m", "content": "I owe Pim a QUILLFERN."})
    assert "QUILLFERN" not in ben.recall("Pim").text
    before, _ = everything(ben), elsewhere.messages()
    assert vault.drop("ana")
    assert not vault.drop("ana")
    assert b"quillfern" not in stored(location)
    assert (vault.actors(), everything(ana), everything(ben)) == (["ben"], [], before)
    ana.add("I keep bees.")
    assert [message.text for message in elsewhere.messages()] == ["I keep bees."]


def test_a_closed_vault_says_so(location):
    with opened(location) as vault:
        memory = vault.memory("ana")
    with pytest.raises(xmem.VaultError, match="closed"):
        memory.add("I keep bees.")
