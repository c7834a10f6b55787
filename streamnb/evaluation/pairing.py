"""Pair verdicts for a comparison: by running a stream through two Engines, or from two files."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from streamnb.engine.engine import Engine
from streamnb.engine.parsing import Item, Parser
from streamnb.errors import InputError
from streamnb.evaluation.comparison import Judgement, Pair
from streamnb.ledger.entries import Forget, Label
from streamnb.message import Message
from streamnb.readers import Batch
from streamnb.records import Failure, Verdict


def note_truth(truths: dict[str, str], item: Item) -> None:
    """The last label that a person gave for an id counts. A report is only evidence."""
    if isinstance(item, Label) and not item.auto and not item.report:
        truths[item.id] = item.label
    elif isinstance(item, Forget) and not item.auto and not item.reporter:
        truths.pop(item.id, None)


def replayed(old: Engine, new: Engine, batches: Iterable[Batch], failures: list[Failure]) -> list[Pair]:
    """Both score each message, and then learn its label if it has one."""
    pairs: list[Pair] = []
    truths: dict[str, str] = {}
    learned = {label.id for engine in (old, new) for label in engine.labels() if not label.auto}
    for batch in batches:
        steps: tuple[list[Item], list[Item]] = ([], [])
        places: list[int] = []
        parsed = (engine.parser.items(batch.records) for engine in (old, new))
        for index, items in enumerate(zip(*parsed, strict=True)):
            if bad := next((item for item in items if isinstance(item, Failure)), None):
                failures.append(batch.failure(index, bad.error))
                continue
            for own, item in zip(steps, items, strict=True):
                own += _steps(item)
            places += [index] * (len(steps[0]) - len(places))
        answers = zip(places, steps[0], old.answer(steps[0]), new.answer(steps[1]), strict=True)
        for index, item, first, second in answers:
            if isinstance(first, Verdict) and isinstance(second, Verdict):
                both = Judgement.of(first), Judgement.of(second)
                pairs.append(Pair(first.id, batch.where(index), *both, None, first.id in learned))
            elif isinstance(item, Label) and not item.auto:
                learned.add(item.id)
            note_truth(truths, item)
    return [pair._replace(truth=truths.get(pair.id)) for pair in pairs]


def _steps(item: Item) -> Sequence[Item]:
    if isinstance(item, Label) and item.document is not None:
        return Message(item.id, item.document, item.document.version(), item.tenant, item.sent), item
    return (item,)


def truths_in(batches: Iterable[Batch], multiclass: bool, failures: list[Failure]) -> dict[str, str]:
    truths: dict[str, str] = {}
    for batch in batches:
        for index, item in enumerate(Parser(multiclass).items(batch.records)):
            if isinstance(item, Failure):
                failures.append(batch.failure(index, item.error))
            note_truth(truths, item)
    return truths


def verdicts_in(path: Path) -> dict[str, Judgement]:
    """The first verdict for each id in the output of `run`, `score` or `tail`."""
    found: dict[str, Judgement] = {}
    try:
        for verdict in _verdicts(path):
            found.setdefault(verdict.id, Judgement.of(verdict))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not found:
        raise InputError(f"{path} holds no verdicts. To compare on messages, give --old or --new.")
    return found


def _verdicts(path: Path) -> Iterator[Verdict]:
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                answer = msgspec.json.decode(line.decode("utf-8-sig").strip() or "{}", type=dict)
                if answer.get("type") == "verdict":
                    yield msgspec.convert(answer, Verdict)
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{path}: line {number} is not an answer of streamnb's, as a line of JSON in UTF-8 "
                    f"({error}). To compare on messages, give --old or --new."
                ) from None
