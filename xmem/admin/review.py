"""The review. It makes its changes as it goes, so a plan is a review that isn't committed."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

import numpy as np

from xmem.hierarchy import forgetting
from xmem.hierarchy.linking import find_links, nearest
from xmem.hierarchy.parts import WriteParts
from xmem.hierarchy.pipeline import derive
from xmem.hierarchy.summaries import summarise
from xmem.nodes import Policy
from xmem.results import Finding
from xmem.tree.categories import category_of
from xmem.tree.items import semantic_ids
from xmem.tree.small_talk import is_pleasantry, is_small_talk
from xmem.tree.tree import Tree

_WORTH_A_SUMMARY = 4


def review(tree: Tree, parts: WriteParts, now: datetime) -> list[Finding]:
    plan = list(_compare(tree, parts))
    enforcers = {"close": _close, "archive": _archive, "delete_small_talk": _delete}
    # Closing goes first, as it has nothing to summarise once its facts are archived.
    for policy in sorted(tree.policies.values(), key=lambda each: each.action != "close"):
        plan += enforcers[policy.action](tree, parts, policy, now)
        derive(tree, parts)
    plan += _stale(tree, parts, now)
    derive(tree, parts)
    for finding in plan:
        if finding.action != "stale":
            ids = () if finding.action == "delete" else finding.ids
            tree.changes.note(f"review:{finding.action}", len(finding.ids), ids)
    return plan


def _compare(tree: Tree, parts: WriteParts) -> Iterator[Finding]:
    """Compare each semantic once with the nearest current ones, which no old wording crowds out."""
    settings, current = parts.settings.curation, sorted(tree.themes.theme_of)
    if not (parts.judge and (settings.supersede or settings.consolidate)):
        return
    new = [key for key in current if not tree.semantics[key].reviewed]
    among = np.isin(tree.semantics.vectors.keys, current)
    links = find_links(tree, nearest(tree, new, among, settings.neighbours), parts.judge, settings)
    for key in new:
        tree.semantics.put(replace(tree.semantics[key], reviewed=True))
        for later, link in links.get(key, ()):
            tree.semantics.link(later, link)
            tree.changes.to_replay.add(later)
    derive(tree, parts)
    for row in filter(None, map(tree.semantics.get, current)):  # a summary may have gone
        if row.same_as:
            yield Finding("consolidate", "they say the same", semantic_ids([row.same_as, row.key]))
        elif row.superseded_by:
            ids = semantic_ids([row.key, tree.semantics.canonical(row.superseded_by)])
            yield Finding("supersede", "the second replaces the first", ids)


def _archive(tree: Tree, parts: WriteParts, policy: Policy, now: datetime) -> Iterator[Finding]:
    due = [k for k in _governed(tree, policy) if tree.semantics.idle_days(k, now) >= policy.days]
    for key in due:
        tree.semantics.mark(key, archived=True)
    if due:
        yield Finding("archive", f"untouched for {policy.days:g} days", semantic_ids(due))


def _close(tree: Tree, parts: WriteParts, policy: Policy, now: datetime) -> Iterator[Finding]:
    """A preference outlasts the session that it came up in, and what was restored stays so."""
    facts = [
        key
        for key in _governed(tree, policy)
        if not tree.semantics[key].marks.restored
        and (policy.category or tree.semantics.kind(key) != "preference")
    ]
    if facts and min(tree.semantics.idle_days(key, now) for key in facts) >= policy.days:
        summary = summarise(tree, parts, facts)
        for key in facts:
            tree.semantics.mark(key, archived=True)
        text = tree.semantics[summary].text if summary else None
        reason = f"{policy.category or policy.session!r} is closed"
        yield Finding("close", reason, semantic_ids(facts), text)


def _delete(tree: Tree, parts: WriteParts, policy: Policy, now: datetime) -> Iterator[Finding]:
    limit = now.timestamp() - policy.days * 86400
    due = [
        message
        for message in tree.log.messages.values()
        if policy.session in (None, message.session)
        and message.time.timestamp() <= limit
        and is_small_talk(tree, message.key)
        and is_pleasantry(tree, message.key)
    ]
    if due:
        forgetting.erase(tree, parts, {message.key for message in due})
        ids = tuple(message.id for message in due)
        yield Finding("delete", f"small talk older than {policy.days:g} days", ids)


def _stale(tree: Tree, parts: WriteParts, now: datetime) -> Iterator[Finding]:
    days = parts.settings.curation.stale_days
    stale = {key for key in _governed(tree, None) if tree.semantics.idle_days(key, now) >= days}
    for theme in list(tree.themes.values()):
        facts = [k for k in theme.semantics if k in stale and not tree.semantics[k].marks.summary]
        if len(facts) >= _WORTH_A_SUMMARY and (summary := summarise(tree, parts, facts)):
            text = tree.semantics[summary].text
            yield Finding("summarise", "old facts of one theme", semantic_ids(facts), text)
    if stale:
        yield Finding("stale", f"untouched for {days:g} days", semantic_ids(sorted(stale)))


def _governed(tree: Tree, policy: Policy | None) -> Iterator[int]:
    """The current semantics that a policy is about. None is about what must never fade."""
    for key in sorted(tree.themes.theme_of):
        row = tree.semantics[key]
        if row.marks.pinned or row.kind in ("procedure", "summary"):
            continue
        if policy and policy.category and category_of(tree, key) != policy.category:
            continue
        sessions = (tree.log.messages[s.span.message].session for s in tree.semantics.wordings(key))
        if not (policy and policy.session) or set(sessions) == {policy.session}:
            yield key
