"""Fits and scores the clause classifier.

python experiments/training/classifier.py fit      writes xmem/models/classifier.safetensors
python experiments/training/classifier.py score    on the chats that `fit` leaves out

`fit 'later_*'` goes on from the present adapter, with the files named and a sample of the rest.
"""

import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import lora
import torch
from torch.nn import functional

import examples
from examples import Turn
from xmem.curation.clauses import STATEMENTS, label_of
from xmem.models.classifier import ADAPTER, ENCODER, LABELS, ClauseClassifier, Utterance
from xmem.text import last_question

DEPTH, EPOCHS, RATE = 12, 5, 2e-3
ROLE_PLAY = re.compile(r"(?i)role.?play|pretend|in character|you(?:'re| are| be) (?:a|the|my) ")
LEAD_IN = re.compile(
    rf"{ROLE_PLAY.pattern}|:$|imagin|suppos|hypothet|experiment|scenario|daydream"
    r"|let'?s say|what if"
)
CAPITALISED, JOINED = 0.25, 2000
WORD_DROPOUT, UNKNOWN = 0.02, 3
SMOOTHING = 0.03
NOT_OWN_WEIGHT = 0.7
"""A pasted passage has many sentences, and in doubt words are the speaker's."""
# The labels that each tag allows. The capitals stand for lines of pairs/ and requests/.
ALLOWED = {
    "f": ["fact"],
    "l": ["taste"],
    "r": ["rule"],
    "s": ["state"],
    "k": ["correction"],
    "j": ["retraction"],
    "x": ["not_own"],
    "t": ["small_talk"],
    "m": ["personal_question"],
    "c": ["command", "general_question"],
    "S": ["fact", "change", "taste", "rule", "state"],
    "T": ["command", "personal_question"],
    "G": ["general_question"],
}

classifier = ClauseClassifier()


def utterances(chat: list[Turn], blind: float = 0.0) -> Iterator[tuple[Utterance, Turn]]:
    """`blind` is the share that lose the speaker's last message, as after a pause."""
    is_assistants = {turn.speaker for turn in chat} <= {"U", "A"}
    for at, turn in enumerate(chat):
        other = chat[at - 1].text if at and chat[at - 1].speaker != turn.speaker else ""
        own = [each.text for each in chat[max(at - 2, 0) : at] if each.speaker == turn.speaker]
        # What goes on from the last message can't be told without it.
        is_needed = turn.clauses[0].tag == "x" and len(chat) < 6
        has_own = own and turn.speaker != "A" and (is_assistants or not other)
        earlier = own[-1] if has_own and (is_needed or random.random() >= blind) else ""
        question = other[slice(*last_question(other) or (0, 0))]
        yield Utterance(turn.text, turn.speaker == "A", question, earlier), turn


def restyled(said: Utterance, turn: Turn) -> tuple[Utterance, Turn]:
    """In casual chats only pasted text has capitals, which the model must not come to rely on.

    The length stays, so the clauses keep their places.
    """

    def capitalised(text: str) -> str:
        return re.sub(r"(?:^|(?<=[.!?] ))[a-z]|\bi\b", lambda letter: letter[0].upper(), text)

    style = capitalised if random.random() < CAPITALISED else str
    return said._replace(text=style(said.text), earlier=style(said.earlier)), turn


def joined(clauses: list[examples.Clause]) -> tuple[Utterance, Turn]:
    turn = Turn("U", "", [])
    for clause in clauses:
        turn.text += " " * bool(turn.text)
        turn.clauses.append(replace(clause, start=len(turn.text)))
        turn.text += clause.text
    return Utterance(turn.text), turn


def recombined(said: list[tuple[Utterance, Turn]]) -> Iterator[tuple[Utterance, Turn]]:
    """Ordinary facts after a lead-in, so that only the lead-in tells that they are not the
    speaker's, and pairs of messages as one, so that a paste doesn't taint all around it."""
    turns = [turn for _, turn in said if turn.speaker == "U"]
    own = [
        c
        for turn in turns
        for c in turn.clauses
        if c.tag in "fl" and re.match("(?i)(i|my|we) ", c.text)
    ]

    def played() -> list[examples.Clause]:
        texts = [each.text.rstrip(",.") + "." for each in random.sample(own, random.randint(1, 3))]
        return [examples.Clause(text, 0, "x", False, []) for text in texts]

    for utterance, turn in said:
        at = next((at for at, each in enumerate(turn.clauses) if each.tag == "x"), None)
        if at and LEAD_IN.search(turn.clauses[at - 1].text):
            yield joined([*turn.clauses[:at], *played(), *turn.clauses[at + 1 :]])
        elif at == 0 and ROLE_PLAY.search(utterance.earlier):
            for each, new in (joined(played()) for _ in range(2)):
                yield each._replace(earlier=utterance.earlier), new
    for _ in range(JOINED):
        first, second = random.sample(turns, 2)
        if (
            first.clauses[-1].tag in "flrs"
            and second.clauses[0].tag in "flrsc"
            and not second.clauses[0].leans
        ):
            ended = replace(first.clauses[-1], text=first.clauses[-1].text.rstrip(".") + ".")
            yield joined([*first.clauses[:-1], ended, *second.clauses])


def tagged(said: Utterance, turn: Turn, size: int) -> Iterator[tuple]:
    """For each window: its ids, the tokens and targets of each clause, and those of the cuts."""
    for window in classifier.windows(said, size):
        parts, cuts = [], {}
        for first, places in window.sentences:
            owners = [next(c for c in reversed(turn.clauses) if c.start < end) for _, end in places]
            for at, owner in enumerate(owners):
                is_cut = at > 0 and owner is not owners[at - 1]
                if not at or is_cut:
                    is_change = owner.tag == "f" and any(sign == ">" for sign, _ in owner.links)
                    # A request that comes with more is seldom one that anyone might make.
                    tag = "T" if owner.tag == "c" and len(turn.clauses) > 1 else owner.tag
                    allowed = ["change"] if is_change else ALLOWED[tag]
                    leans = owner.leans if owner.tag in "flrscm" else None
                    parts.append(([], [label in allowed for label in LABELS], leans))
                parts[-1][0].append(first + at)
                if at and owner.tag != "S":
                    cuts[first + at] = is_cut
        ids = [
            UNKNOWN if at and random.random() < WORD_DROPOUT else token
            for at, token in enumerate(window.ids)
        ]
        yield ids, parts, cuts


def epoch() -> list[tuple]:
    def alone(text: str, tag: str) -> tuple[Utterance, Turn]:
        return Utterance(text), Turn("U", text, [examples.Clause(text, 0, tag, False, [])])

    said = [
        each
        for chat in examples.all_chats(unseen=False)
        for each in utterances(chat, blind=0.6 if len(chat) > 6 else 0.2)
    ]
    said += list(recombined(said))
    requests = examples.all_groups("requests")
    said += [alone(request, "T" if lines else "G") for request, lines in requests]
    stated = [
        text for first, lines in examples.all_groups("pairs") for _, text in [("", first), *lines]
    ]
    said += [alone(text, "S") for text in random.sample([t for t in stated if "?" not in t], 600)]
    # Small windows stand for the later parts of a long message.
    return [
        each for pair in said for each in tagged(*restyled(*pair), random.choice([160] * 5 + [48]))
    ]


def fit(new: str | None = None) -> None:
    random.seed(0)
    encoder = lora.Encoder(ENCODER, DEPTH)
    size = encoder.frozen["deberta.embeddings.LayerNorm.bias"].numel()
    encoder.learn("tags.weight", torch.zeros(len(LABELS) + 2, size))
    encoder.learn("tags.bias", torch.tensor([0.0] * len(LABELS) + [-3.0, -2.0]))

    def loss(batch: list[tuple], states: torch.Tensor) -> torch.Tensor:
        tags = encoder.head(states, "tags")
        parts = [(row, *part) for row, (_, own, _) in enumerate(batch) for part in own]
        pooling = torch.zeros(len(parts), *tags.shape[:2])
        for at, (row, tokens, *_) in enumerate(parts):
            pooling[at, row, tokens] = 1 / len(tokens)
        means = pooling.flatten(1) @ tags.flatten(0, 1)
        allowed = torch.tensor([part[2] for part in parts])
        logs = means[:, :-2].log_softmax(1)
        costs = -logs.masked_fill(~allowed, -1e4).logsumexp(1) - SMOOTHING * logs.mean(1)
        labels = costs @ torch.where(allowed[:, LABELS.index("not_own")], NOT_OWN_WEIGHT, 1.0)
        leans = {at: part[3] for at, part in enumerate(parts) if part[3] is not None}
        cuts = {
            row * tags.shape[1] + at: is_cut
            for row, (*_, own) in enumerate(batch)
            for at, is_cut in own.items()
        }
        binary = _binary(means[:, -1], leans) + _binary(tags[..., -2].flatten(), cuts)
        return (labels + binary / 2) / len(parts)

    if new is None:
        return lora.fit(encoder, [epoch() for _ in range(EPOCHS)], loss, RATE, ADAPTER)
    encoder.resume(ADAPTER)
    said = [each for chat in examples.all_chats(False, new) for each in utterances(chat)]
    added = [each for pair in 3 * said for each in tagged(*restyled(*pair), 160)]
    lora.fit(encoder, [added + random.sample(epoch(), lora.REHEARSED)], loss, RATE / 3, ADAPTER)


def _binary(logits: torch.Tensor, targets: dict[int, bool]) -> torch.Tensor:
    wanted = torch.tensor(list(targets.values()), dtype=torch.float)
    return functional.binary_cross_entropy_with_logits(
        logits[list(targets)], wanted, reduction="sum"
    )


def score() -> None:
    """Each written clause counts once, with the label that is given to its middle."""
    said = [each for chat in examples.all_chats(unseen=True) for each in utterances(chat)]
    found: dict[str, Counter[str]] = {tag: Counter() for tag in ALLOWED if tag.islower()}
    for (_, turn), clauses in zip(said, classifier([each for each, _ in said]), strict=True):
        for wanted in turn.clauses:
            middle = wanted.start + len(wanted.text) // 2
            given = next((each for each in clauses if each.end > middle), clauses[-1])
            found[wanted.tag][label_of(given)] += 1
    for tag, counts in found.items():
        kept = sum(counts[label] for label in STATEMENTS) / max(counts.total(), 1)
        print(f"{tag}: {counts.total()} clauses, {kept:.1%} kept: {dict(counts.most_common())}")


if __name__ == "__main__":
    _, name, *arguments = [*sys.argv, ""] if len(sys.argv) < 2 else sys.argv
    {"fit": fit, "score": score}.get(name, lambda *_: sys.exit(__doc__))(*arguments)
