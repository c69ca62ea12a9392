"""What a speaker corrects or takes back at once: "Sorry, I meant Thursday", "Just kidding"."""

from collections.abc import Callable, Sequence

from xmem.english.claims import values
from xmem.hierarchy.builder import Fact
from xmem.nodes import Semantic, Span
from xmem.text import PASSAGE_CHARS, terms
from xmem.tree.tree import Tree

_REACH = 20
"""How many facts back an amendment looks."""


def amended(
    earlier: Sequence[Fact], facts: Sequence[Fact], quote: Callable[[Span], str], is_whole: bool
) -> list[Fact]:
    """The facts of a speaker's last message and of this one, as the amendments leave them.

    What is retracted was never meant, and goes. A correction leans on the fact that it corrects,
    which it will retire. Unless both messages are whole, what was amended may have been forgotten,
    and no other fact must be taken for it.
    """
    kept, reach = list(earlier), _REACH if is_whole else 0
    for fact in facts:
        near = kept[max(len(kept) - reach, 0) :]
        if fact.label == "retraction":
            taken = [
                f for f in near if (f.span.message, f.label) == (near[-1].span.message, "change")
            ]
            kept[len(kept) - len(near) :] = [f for f in near[:-1] if f not in taken]
        elif fact.label == "correction":
            kept.append(_correction(fact, near, quote))
        else:
            kept.append(fact)
    return kept


def _correction(fact: Fact, before: Sequence[Fact], quote: Callable[[Span], str]) -> Fact:
    """It takes over the words of the fact, with the right value in brackets for the wrong one."""
    said = quote(fact.span)
    new = {kind for kind, _ in values(said)}
    # A correction that runs on for a second clause doesn't correct its first.
    before = [f for f in before if (f.label, f.span.message) != ("correction", fact.span.message)]
    before = [f for f in before if len(f.text) <= PASSAGE_CHARS]
    if not before:
        return fact._replace(label="fact")

    def likeness(other: Fact) -> tuple[bool, int]:
        words = quote(other.span)
        shared = set(terms(said)) & set(terms(words))
        return any(kind in new for kind, _ in values(words)), len(shared)

    wrong = max(reversed(before), key=likeness)
    speaker, _, lead = wrong.text.partition(": ")
    text = f"{speaker}: {_with_value(lead, said)} {fact.text.partition(': ')[2]}"
    also = (*filter(None, [wrong.question]), *wrong.also)
    return Fact(text, fact.span, wrong.span, also, "correction")


def _with_value(lead: str, said: str) -> str:
    """Only where there is no doubt which value is meant."""
    old = [(kind, at, lead[slice(*at)].lower()) for kind, at in values(lead)]
    for kind, (start, end) in values(said):
        if all(said[start:end].lower() not in words for *_, words in old):
            rivals = [at for other, at, _ in old if other == kind]
            if len(rivals) == 1:
                return f"{lead[: rivals[0][0]]}[{said[start:end]}]{lead[rivals[0][1] :]}"
    return lead


def declared_ended(tree: Tree, row: Semantic) -> list[int]:
    """The wordings that a statement retires by its speaker's word, so that no judge is asked."""
    graph = tree.semantics
    ended = [key for key in row.marks.replaces if key in graph]
    if row.label == "correction" and (wrong := row.question):
        ended += [key for key in graph.by_message[wrong.message] if graph[key].span.overlaps(wrong)]
    return [each.key for key in ended for each in graph.wordings(key) if each.order < row.order]
