"""Pair verdicts for a comparison: by running a stream through two Engines, or from two files."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from streamnb.data.answers import Failure, Verdict
from streamnb.engine.engine import Engine
from streamnb.errors import InputError
from streamnb.evaluation.comparison import Judgement, Pair, Text
from streamnb.evaluation.examples import message_of
from streamnb.evaluation.truths import Truths
from streamnb.intake.parsing import Item, Parser
from streamnb.ledger.entries import Label
from streamnb.readers import Batch


def replayed(old: Engine, new: Engine, batches: Iterable[Batch], failures: list[Failure]) -> list[Pair]:
    """Both score each message, and then learn its label if it has one."""
    pairs: list[Pair] = []
    truths = Truths(failures)
    learned = (label for engine in (old, new) for label in engine.labels() if not label.auto)
    truths.told.update((label.id, message_of(label).version) for label in learned)
    for batch in batches:
        steps: tuple[list[Item], list[Item]] = ([], [])
        places: list[int] = []
        parsed = (engine.parser.items(batch.records) for engine in (old, new))
        for index, items in enumerate(zip(*parsed, strict=True)):
            if bad := next((item for item in items if isinstance(item, Failure)), None):
                failures.append(batch.failure(index, bad.error))
                continue
            for own, item in zip(steps, items, strict=True):
                own += (message_of(item), item) if isinstance(item, Label) and item.document else (item,)
            places += [index] * (len(steps[0]) - len(places))
        answers = zip(places, steps[0], old.answer(steps[0]), new.answer(steps[1]), strict=True)
        for index, item, first, second in answers:
            if bad := next((answer for answer in (first, second) if isinstance(answer, Failure)), None):
                failures.append(batch.failure(index, bad.error))
                continue
            truths.note(item, place := batch.where(index))
            if isinstance(first, Verdict) and isinstance(second, Verdict):
                both, known = (
                    (Judgement.of(first), Judgement.of(second)),
                    (first.id, first.version) in truths.told,
                )
                pairs.append(Pair(Text.of(first), place, *both, None, known))
    return [pair._replace(truth=truths.of(pair.text)) for pair in pairs]


def truths_in(
    batches: Iterable[Batch], scored: Collection[Text], multiclass: bool, failures: list[Failure]
) -> Truths:
    truths = Truths(failures)
    for batch in batches:
        for index, item in enumerate(Parser(multiclass).items(batch.records)):
            if isinstance(item, Failure):
                failures.append(batch.failure(index, item.error))
            truths.note(item, batch.where(index))
    truths.settle(scored)
    return truths


def verdicts_in(paths: Sequence[str]) -> list[dict[Text, Judgement]]:
    """The first verdict on each text, in each output of `run`, `score` or `tail`.

    If one of them is of release 1.1, that on each id.
    """
    files = [_first_verdicts(Path(path)) for path in paths]
    if not all(text.version for found in files for text in found):
        files = [_by_id(found) for found in files]
    return files


def _by_id(found: dict[Text, Judgement]) -> dict[Text, Judgement]:
    firsts: dict[Text, Judgement] = {}
    for text, given in found.items():
        firsts.setdefault(Text(text.id), given)
    return firsts


def _first_verdicts(path: Path) -> dict[Text, Judgement]:
    found: dict[Text, Judgement] = {}
    try:
        for verdict in _verdicts(path):
            found.setdefault(Text.of(verdict), Judgement.of(verdict))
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
