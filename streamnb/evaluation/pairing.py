"""Pair verdicts for a comparison: by running a stream through two Engines, or from two files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from streamnb.data.answers import Failure, Verdict
from streamnb.engine.engine import Engine
from streamnb.errors import InputError
from streamnb.evaluation.comparison import Judgement, Key, Pair
from streamnb.evaluation.examples import message_of
from streamnb.evaluation.truths import TrueLabels
from streamnb.intake.parsing import Item, Parser
from streamnb.ledger.entries import Label
from streamnb.models.interface import SPAM_CLASSES
from streamnb.readers import Batch, ReadOptions, read


def replayed(old: Engine, new: Engine, batches: Iterable[Batch], failures: list[Failure]) -> list[Pair]:
    """Both score each message, and then learn its label if it has one."""
    pairs: list[Pair] = []
    truths = TrueLabels(failures)
    learned = (label for engine in (old, new) for label in engine.labels() if not label.auto)
    truths.learned.update((label.id, message_of(label).version) for label in learned)
    for batch in batches:
        # Each side parses for itself, since settings such as --trust change what a message is.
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
                known = (first.id, first.version) in truths.learned
                pairs.append(
                    Pair(Key.of(first), place, Judgement.of(first), Judgement.of(second), None, known)
                )
    return [pair._replace(truth=truths.of(pair.key)) for pair in pairs]


def saved(
    paths: Sequence[str], labels: Sequence[str], files: ReadOptions, failures: list[Failure]
) -> tuple[list[Pair], int]:
    """Pair the first verdicts in two outputs of `run`, `score` or `tail`, and count those left over."""
    outputs = [list(_verdicts(Path(path))) for path in paths]
    by_id = not all(key.version for output in outputs for key, _ in output)  # as release 1.1 wrote them
    old: dict[Key, Judgement] = {}
    new: dict[Key, Judgement] = {}
    for path, output, firsts in zip(paths, outputs, (old, new), strict=True):
        if not output:
            raise InputError(f"{path} holds no verdicts. To compare on messages, give --old or --new.")
        for key, judgement in output:
            firsts.setdefault(Key(key.id) if by_id else key, judgement)
    multiclass = any(one.label not in SPAM_CLASSES for one in (*old.values(), *new.values()))
    truths = TrueLabels(failures)
    for batch in read(labels, replace(files, multiclass=multiclass, labels="required")) if labels else ():
        for index, item in enumerate(Parser(multiclass).items(batch.records)):
            if isinstance(item, Failure):
                failures.append(batch.failure(index, item.error))
            truths.note(item, batch.where(index))
    truths.settle(old | new)
    pairs = [Pair(key, None, old[key], new[key], truths.of(key)) for key in old if key in new]
    return pairs, len(old.keys() ^ new.keys())


def _verdicts(path: Path) -> Iterator[tuple[Key, Judgement]]:
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                answer = msgspec.json.decode(line.decode("utf-8-sig").strip() or "{}", type=dict)
                if answer.get("type") == "verdict":
                    verdict = msgspec.convert(answer, Verdict)
                    yield Key.of(verdict), Judgement.of(verdict)
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{path}: line {number} is not an answer of streamnb's, as a line of JSON in UTF-8 "
                    f"({error}). To compare on messages, give --old or --new."
                ) from None
