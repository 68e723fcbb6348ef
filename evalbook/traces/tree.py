"""A trace's spans as a tree, and its usage with every model call counted once."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from evalbook.traces.spans import Outline

MODEL_KINDS = ("llm", "embedding")
_FIRST_AMOUNT = Outline._fields.index("input_tokens")
_UNREPORTED = (None, None, None, None, None)


class Tokens(NamedTuple):
    """Cached tokens are among the input tokens, and reasoning tokens among the output tokens."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None


# What a model's tokens cost in dollars, or None if it has no price.
Prices = Callable[[str, Tokens], float | None]


@dataclass(slots=True)
class Node:
    outline: Outline
    parent: Node | None
    depth: int


class Usage(NamedTuple):
    """All of it is plain JSON. None is unknown, which is not zero."""

    counts: list[int | None]
    reported_cost: float | None
    # The model and Tokens of calls that reported no cost.
    unpriced: list[tuple[str | None, list[int | None]]]

    @property
    def tokens(self) -> Tokens:
        return Tokens(*self.counts)

    def cost_usd(self, prices: Prices | None = None) -> float | None:
        """Known only if every call's cost is."""
        costs = [] if self.reported_cost is None else [self.reported_cost]
        for model, counts in self.unpriced:
            cost = prices(model, Tokens(*counts)) if prices and model else None
            if cost is None:
                return None
            costs.append(cost)
        return sum(costs) if costs else None


def in_tree_order(outlines: Iterable[Outline]) -> list[Node]:
    """Each span before its children, siblings by start, and the root first. Absent parents and cycles lose none."""
    by_start = sorted(outlines, key=lambda outline: (outline.started_ns, outline.span_id))
    children: defaultdict[str | None, list[Outline]] = defaultdict(list)
    for outline in by_start:
        children[outline.parent_span_id].append(outline)
    known = {outline.span_id for outline in by_start}
    roots = sorted(children[None], key=lambda outline: outline.purpose == "evaluation")
    orphans = [outline for outline in by_start if outline.parent_span_id not in known]
    nodes: dict[str, Node] = {}
    for top in (*roots, *orphans, *by_start):
        pending = [] if top.span_id in nodes else [Node(top, None, 0)]
        while pending:
            node = pending.pop()
            if nodes.setdefault(node.outline.span_id, node) is node and node.outline.span_id in children:
                pending += [Node(child, node, node.depth + 1) for child in reversed(children[node.outline.span_id])]
    return list(nodes.values())


def own_amounts(nodes: list[Node]) -> dict[str, list[float | None]]:
    """For each span that reports tokens or cost, the part that the spans beneath it do not report as well.

    Wrappers repeat their children's figures. A call that a tool makes is never part of the model call above it.
    """
    own: dict[str, list[float | None]] = {}
    # Two sums for each span: what is directly beneath it, and what is beneath a tool or an agent.
    beneath: dict[str, tuple[list[float], list[float]]] = {}
    for node in reversed(nodes):
        outline = node.outline
        reported: tuple[object, ...] = outline[_FIRST_AMOUNT:]
        if reported == _UNREPORTED and outline.span_id not in beneath:
            continue
        direct, apart = beneath.pop(outline.span_id, ([0] * 5, [0] * 5))
        if reported != _UNREPORTED:
            repeated = direct if outline.kind in MODEL_KINDS else _added(direct, apart)
            rest = [_excess(amount, below) for amount, below in zip(reported, repeated, strict=True)]
            own[outline.span_id], direct = rest, _added(direct, rest)
        if outline.kind in ("tool", "agent"):
            direct, apart = [0] * 5, _added(direct, apart)
        if node.parent:
            so_far = beneath.get(node.parent.outline.span_id) or ([0] * 5, [0] * 5)
            beneath[node.parent.outline.span_id] = (_added(so_far[0], direct), _added(so_far[1], apart))
    return own


def _excess(amount: object, below: float) -> float | None:
    return max(0, amount - below) if isinstance(amount, int | float) else None


def _added(left: Iterable[float], right: Iterable[float | None]) -> list[float]:
    return [one + (other or 0) for one, other in zip(left, right, strict=True)]


def priceable_model(call: Outline) -> str | None:
    """None unless the call counts both what it read and what it wrote. Half of that would pass for the whole cost."""
    has_output = call.output_tokens is not None or call.kind == "embedding"
    return call.model if call.input_tokens is not None and has_output else None


def usage_of(nodes: list[Node]) -> Usage:
    own = own_amounts(nodes)
    calls: defaultdict[str | None, list[list[float | None]]] = defaultdict(list)
    # Spans whose cost they or a span above them report.
    paid: set[str | None] = set()
    for outline in (node.outline for node in nodes):
        if outline.cost_usd is not None or outline.parent_span_id in paid:
            paid.add(outline.span_id)
        elif any(own.get(outline.span_id, ())):
            calls[priceable_model(outline)].append(own[outline.span_id])
    unpriced = [(model, _token_sums(amounts)) for model, amounts in calls.items()]
    if _has_silent_call(nodes, own):
        unpriced.append((None, _token_sums([])))
    costs = [amounts[4] for amounts in own.values() if amounts[4] is not None]
    return Usage(_token_sums(list(own.values())), sum(costs) if costs else None, unpriced)


def _has_silent_call(nodes: list[Node], own: dict[str, list[float | None]]) -> bool:
    """Whether a model answered, and neither its span nor the one around or inside it says what that used."""
    silent = [node.outline for node in nodes if node.outline.kind in MODEL_KINDS and node.outline.span_id not in own]
    wrappers = {node.outline.parent_span_id for node in nodes if node.outline.span_id in own} if silent else set()
    return any(
        call.status != "error" and call.span_id not in wrappers and call.parent_span_id not in own for call in silent
    )


def _token_sums(amounts: list[list[float | None]]) -> list[int | None]:
    columns = ([count for row in amounts if (count := row[index]) is not None] for index in range(4))
    return [int(sum(column)) if column else None for column in columns]
