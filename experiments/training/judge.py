"""Fits and scores the judge. Fit the classifier first, as the screen reads its labels.

    python experiments/training/judge.py screen   writes xmem/curation/weights.json
    python experiments/training/judge.py fit      writes xmem/models/entailment.safetensors
    python experiments/training/judge.py score    on the chats and pairs that these leave out

`fit 'later_*'` goes on from the present adapter, with the pairs named and a sample of the rest.
The pairs of a chat are those that a memory puts to its judge, when it is told the written clauses.
"""

import json
import random
import sys
from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path

import lora
import torch
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from torch.nn import functional

import examples
import xmem
from xmem.curation import relations
from xmem.curation.clauses import label_of
from xmem.curation.guards import Statement, Wording
from xmem.curation.relations import RELATIONS, Pair
from xmem.models.classifier import Clause, Utterance, built_in_classifier
from xmem.models.embedder import SentenceEmbedder, unit_vectors
from xmem.models.entailment import ADAPTER, DEFAULT_ENTAILMENT, CrossEncoderEntailment
from xmem.tree.scale import measure_scale

WEIGHTS = Path(relations.__file__).with_name("weights.json")
EPOCHS, RATE, FIRST_LAYER = 2, 7e-4, 3
EASY = 2500
"""How many unrelated pairs that fail the screen an epoch has, beside all that pass it."""
LEAST_USES = 8
"""A word that fewer statements have gets no weight in the screen."""
LETTERS = dict(zip("upen", RELATIONS, strict=True))
TAGS = {"f": "fact", "l": "taste", "r": "rule", "s": "state", "k": "correction", "j": "retraction"}

Example = tuple[Pair, str]
embedder, model = SentenceEmbedder(), CrossEncoderEntailment()


def labels_of(texts: list[str]) -> dict[str, str]:
    """Whether the classifier takes each text, as a whole, for a change, a rule and so on."""
    found = built_in_classifier()([Utterance(text) for text in texts])
    given = ([label_of(clause) for clause in clauses] for clauses in found)
    order = ("change", "rule", "taste", "state", "fact")
    return {
        text: next((label for label in order if label in own), "fact")
        for text, own in zip(texts, given, strict=True)
    }


def of_chat(chat: list[examples.Turn], missed: list[Example]) -> Iterator[Example]:
    """`missed` collects the written links that the memory never put to its judge."""
    turns, asked = {turn.text: turn for turn in chat}, []
    written = {clause.text: clause for turn in chat for clause in turn.clauses}

    def as_written(utterances: list[Utterance]) -> Iterator[list[Clause]]:
        for said, found in zip(utterances, built_in_classifier()(utterances), strict=True):
            clauses = []
            for each in turns[said.text].clauses if said.text in turns else ():
                end, label = each.start + len(each.text), TAGS.get(each.tag, "not_own")
                own = [label_of(c) for c in found if c.start < end and each.start < c.end]
                label = "change" if label == "fact" and "change" in own else label
                clauses.append(Clause(each.start, end, {label: 1.0}, each.leans))
            yield clauses

    def judge(pairs: list[Pair]) -> list[str]:
        asked.extend(pairs)
        return ["unrelated"] * len(pairs)

    with xmem.open(":memory:", embedder=embedder, classifier=as_written, judge=judge) as vault:
        vault.memory("a").add(
            {"content": turn.text, "time": datetime(2024, 1, 1) + timedelta(minutes=at)}
            | ({"role": "assistant"} if turn.speaker == "A" else {"name": turn.speaker})
            for at, turn in enumerate(chat)
        )
    turn_of = {clause: at for at, turn in enumerate(chat) for clause in turn.clauses}
    links = {(old, new): sign for new in turn_of for sign, old in new.links}
    ended: dict[examples.Clause, int] = {}
    for (old, new), sign in links.items():
        if sign == ">":
            ended.setdefault(old, turn_of[new])
    repeats = {clause for pair, sign in links.items() if sign == "=" for clause in pair}
    for pair in asked:
        old, new = written.get(pair.earlier.said), written.get(pair.later.said)
        if sign := links.pop((old, new), None):
            yield pair, "update" if sign == ">" else "paraphrase"
        # Nobody marked what bears on a clause that has ended already, or on each of its wordings.
        elif old and new and turn_of[new] < ended.get(old, len(chat)):
            yield from [] if old in repeats and new.links else [(pair, "unrelated")]
    missed += [
        (Pair(Statement("", old.text), Statement("", new.text), 0), "update")
        for (old, new), sign in links.items()
        if sign == ">" and new.tag != "k" and not (old.leans or new.leans)
    ]


def of_groups(unseen: bool) -> list[Example]:
    rows = [
        (earlier, later, LETTERS[letter])
        for earlier, lines in examples.all_groups("pairs", unseen)
        for letter, later in lines
    ]
    for name in () if unseen else ("train", "dev"):
        lines = (examples.FOLDER.parent / f"pairs/{name}.jsonl").read_text("utf-8").splitlines()
        rows += [(row["earlier"], row["later"], row["label"]) for row in map(json.loads, lines)]
    texts = sorted({text for row in rows for text in row[:2]})
    vectors = unit_vectors(embedder, [f"User: {text}" for text in texts], "passage")
    vector, label = dict(zip(texts, vectors, strict=True)), labels_of(texts)
    scale = measure_scale(embedder)

    def statement(text: str, row: int) -> Statement:
        # A speaker for each row, so that a text which recurs makes no two rows rivals.
        return Statement(str(row), text, date(2024, 1, 1), label=label[text])

    return [
        (Pair(statement(a, at), statement(b, at), scale.closeness(vector[a] @ vector[b])), relation)
        for at, (a, b, relation) in enumerate(rows)
    ]


def gathered(unseen: bool) -> tuple[list[Example], list[Example], list[Example]]:
    """From the chats, from the links that no search found, and from the groups."""
    missed: list[Example] = []
    chats = [chat for chat in examples.all_chats(unseen) if len(chat) > 5]
    return [each for chat in chats for each in of_chat(chat, missed)], missed, of_groups(unseen)


def screen(chats: list[Example], _: list[Example], groups: list[Example]) -> None:
    """The groups' unrelated pairs are left out: they look related, and the model must tell."""
    known = chats + [each for each in groups if each[1] != "unrelated"]
    candidates = [each for own in relations.sift([pair for pair, _ in known])[1] for each in own]
    wordings = {wording for each in candidates for wording in (each.old, each.new)}
    uses = Counter(word for wording in wordings for word in set(wording.words))
    cased = Counter(word for wording in wordings for word in set(wording.text.split()))
    common = {word for word, count in uses.items() if count >= LEAST_USES and cased[word] > 2}
    rows = [
        each.features
        | {
            name: 0.5
            for side, wording in (("old", each.old), ("new", each.new))
            for name in relations.word_features(side, wording)
            if name.partition(":")[2] in common
        }
        for each in candidates
    ]
    names = DictVectorizer()
    fitted = LogisticRegression(C=0.7, fit_intercept=False, max_iter=1000).fit(
        names.fit_transform(rows),
        [known[each.row][1] != "unrelated" for each in candidates],
        [1 if each.row < len(chats) else 0.3 for each in candidates],
    )
    weights = {
        name: round(weight * (0.5 if ":" in name else 1), 2)
        for name, weight in zip(names.feature_names_, fitted.coef_[0].tolist(), strict=True)
    }
    kept = {name: weight for name, weight in weights.items() if abs(weight) >= 0.05}
    WEIGHTS.write_text(json.dumps(kept, indent=0, ensure_ascii=False) + "\n", "utf-8")


def passing(known: list[Example], lift: float = 0.0) -> set[int]:
    """The rows that the screen lets through, with its odds raised by `lift`."""
    weights = json.loads(WEIGHTS.read_text("utf-8"))
    weights["bias"] += lift
    candidates = relations.sift([pair for pair, _ in known])[1]
    return {each.row for each in relations.screened(candidates, weights)}


def fit(
    chats: list[Example], _: list[Example], groups: list[Example], new: str | None = None
) -> None:
    random.seed(0)
    passed = passing(chats, 1.5)
    hard, easy = (
        [
            each
            for row, each in enumerate(chats)
            if each[1] == "unrelated" and (row in passed) == passes
        ]
        for passes in (True, False)
    )
    sure = [each for each in chats if each[1] != "unrelated"] + groups
    print(Counter(relation for _, relation in sure), len(hard), "hard", flush=True)
    tokenizer = model._tokenizer()

    def encoded(pair: Pair, relation: str) -> tuple[list[int], int]:
        texts = [Wording(side).text for side in pair[:2]]
        return tokenizer.encode(*texts).ids, RELATIONS.index(relation)

    encoder = lora.Encoder(DEFAULT_ENTAILMENT, 12, FIRST_LAYER)
    # The head starts as the model's own: an update contradicts, and a paraphrase is entailed.
    contradiction, entailment, neutral = model._columns()
    rows = [contradiction, entailment, neutral, neutral]
    encoder.learn("relations.weight", encoder.frozen["classifier.weight"][rows])
    encoder.learn("relations.bias", torch.tensor([0.0, 0.0, -2.0, 0.0]))

    def loss(batch: list[tuple], states: torch.Tensor) -> torch.Tensor:
        pooled = functional.gelu(encoder.linear(states[:, 0], "pooler.dense"))
        wanted = torch.tensor([relation for _, relation in batch])
        return functional.cross_entropy(encoder.head(pooled, "relations"), wanted)

    epochs = [sure + hard + random.sample(easy, EASY) for _ in range(EPOCHS)]
    if new:
        encoder.resume(ADAPTER)
        added = [
            (Pair(Statement("", earlier), Statement("", later), 0), LETTERS[letter])
            for earlier, lines in examples.all_groups("pairs", False, new)
            for letter, later in lines
        ]
        epochs = [2 * added + random.sample(epochs[0], lora.REHEARSED)]
    inputs = [[encoded(*each) for each in epoch] for epoch in epochs]
    lora.fit(encoder, inputs, loss, RATE / 3 if new else RATE, ADAPTER)


def score(chats: list[Example], missed: list[Example], groups: list[Example]) -> None:
    print(f"{len(missed)} updates of the chats were not among the nearest.")
    for name, known in (("chats", chats), ("pairs", groups)):
        passed, found = passing(known), relations.relate([pair for pair, _ in known], model)
        for wanted in RELATIONS:
            rows = [row for row, (_, relation) in enumerate(known) if relation == wanted]
            counts = dict(Counter(found[row] for row in rows).most_common())
            read = len(passed.intersection(rows))
            print(f"{name}, {wanted}: {len(rows)}, of which {read} pass the screen: {counts}")


if __name__ == "__main__":
    commands = {"screen": screen, "fit": fit, "score": score}
    if len(sys.argv) < 2 or not (command := commands.get(sys.argv[1])):
        sys.exit(__doc__)
    command(*gathered(unseen=command is score), *sys.argv[2:])
