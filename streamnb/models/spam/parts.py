"""What the sum over a message misses: a passage of spam, a form around its text, that it says nothing, or
that the labels have had too little or enough of its wording."""

from streamnb.features import kinds
from streamnb.features.nearby import COPY
from streamnb.jit.decorators import loop
from streamnb.models.spam.weighing import (
    EVIDENCE,
    HAM,
    MARGIN,
    MARGIN_UNIT,
    SIZE,
    SPAM,
    WEIGHT,
    Floats,
    Slots,
    slot_of,
)

PASSAGE_MARGIN = 8 / MARGIN_UNIT
"""A feature's margin joins its evidence. That clears the footers of good mail that fool the counts."""
PASSAGE_COST = 0.65
"""What each word and pair must outweigh to extend a passage of spam."""
PASSAGE_STRENGTH = 18.0
"""About one good mail in a hundred has such a passage."""
PASSAGE_MIN_FEATURES = 140
"""A text with fewer distinct words and pairs has no room for padding, and is judged whole."""
OPENING_FEATURES = 180
"""About the first screen of a text. Spam must stand there to be read, so less evidence is needed."""
OPENING_COST = -0.15
"""Good text opens with well-known good words. Spam of a new kind opens with unknown ones."""
OPENING_STRENGTH = 10.0
OPENING_MIN_FEATURES = 2 * OPENING_FEATURES

FORM_MIN_FEATURES = 10
"""So many features with the very counts of the sender are a template, and no coincidence."""
FORM_SLACK = 2
"""A feature of the template may have come in other spam too, up to this many times as often."""
FORM_MIN_NEW = 30
"""The features of its text that must be new to the form. A spam that comes with another name has fewer."""

FEW = 3
"""How many labels on copies of one text are learned. Further ones are *repeats*, and add nothing."""
FAMILIAR_WORDS = 0.35
"""Labels cover a text if they have had this share of its words."""
FEWEST_WORDS = 4
"""A text with fewer words is never unfamiliar. Nor is one with a stretch that has this many more well-known
words than others, so that added nonsense does not make spam a new language. A word is well known from a count
of two, since slots are shared and one may be chance."""


@loop
def has_passage(x: kinds.Features, work: Floats, caution: float) -> bool:
    """Whether a long text opens like spam, or has a run of words and pairs anywhere that reads as spam."""
    if len(x) <= PASSAGE_MIN_FEATURES:
        return False
    run = best = opening = best_opening = 0.0
    count = 0
    for i in range(len(x)):
        if x[i] & kinds.KIND > kinds.PAIR:
            continue
        evidence = work[EVIDENCE, i] + PASSAGE_MARGIN * work[MARGIN, i]
        run = max(0.0, run + (evidence - PASSAGE_COST))
        best = max(best, run)
        if count < OPENING_FEATURES:
            opening += evidence - OPENING_COST
            best_opening = max(best_opening, opening)
        count += 1
    return (best > caution * PASSAGE_STRENGTH and count > PASSAGE_MIN_FEATURES) or (
        best_opening > caution * OPENING_STRENGTH and count > OPENING_MIN_FEATURES
    )


@loop
def drop_form(x: kinds.Features, work: Floats) -> tuple[bool, bool]:
    """If the mail is new text in a form that has carried spam, take the form's features out of the score.

    A contact form sends everybody's words with one sender, subject and template. Those came in with the same
    labels, so they have the same counts. A spammer gains nothing by posing as a form that a new address
    would not also give.

    Returns whether it did, and whether most of the text is new. If not, it is too little to accept.
    """
    evidence, hams, spams = work[EVIDENCE], work[HAM], work[SPAM]
    sender = -1
    for i in range(len(x)):
        if x[i] & kinds.KIND != kinds.SENDER:
            continue
        if not spams[i]:  # it is another sender, with only a part of the name in common
            return False, False
        if evidence[i] > (evidence[sender] if sender >= 0 else 0.0):
            sender = i
    if sender < 0:
        return False, False
    same = in_subject = pairs = new_pairs = new = 0
    for i in range(len(x)):
        alike = hams[i] == hams[sender] and spams[i] == spams[sender]
        same += alike
        in_subject += alike and x[i] & kinds.KIND == kinds.SUBJECT
        pairs += x[i] & kinds.KIND == kinds.PAIR
        new_pairs += x[i] & kinds.KIND == kinds.PAIR and spams[i] < spams[sender]
        new += x[i] & kinds.KIND in (kinds.GRAM4, kinds.SHAPE) and spams[i] < spams[sender]
    if same < FORM_MIN_FEATURES or not in_subject or new < FORM_MIN_NEW:
        return False, False
    for i in range(len(x)):
        outside = x[i] & kinds.KIND in (kinds.SENDER, kinds.SUBJECT, kinds.HEADER, kinds.EDGE)
        if outside or (evidence[i] > 0 and spams[sender] <= spams[i] <= FORM_SLACK * spams[sender]):
            work[WEIGHT, i] = work[SIZE, i] = 0.0
    return True, 2 * new_pairs > pairs


@loop
def is_wordless(x: kinds.Features, work: Floats) -> bool:
    """Whether a message has only harmless untrusted text or a little punctuation, beside its sender."""
    found = False
    for i in range(len(x)):
        if x[i] & kinds.KIND == kinds.UNTRUSTED and work[WEIGHT, i] == 0:
            found |= x[i] < kinds.SEPARATOR_LIMIT
        elif x[i] & kinds.KIND in (kinds.SHAPE, kinds.TRAIT, kinds.EDGE):
            found = True
        elif x[i] & kinds.KIND != kinds.SENDER:
            return False
    return found


@loop
def is_unfamiliar(x: kinds.Features, work: Floats) -> bool:
    words = known = streak = 0
    for i in range(len(x)):
        if x[i] & kinds.KIND == kinds.WORD:
            seen = work[HAM, i] + work[SPAM, i]
            words, known, streak = words + 1, known + (seen > 0), max(0, streak + (1 if seen > 1 else -1))
            if streak >= FEWEST_WORDS:
                return False
    return words >= FEWEST_WORDS and known < FAMILIAR_WORDS * words


@loop
def is_repeat(x: kinds.Features, slots: Slots, column: int) -> bool:
    """Whether one class has had nearly all of a message's wording a few times. Runs of characters recur in
    any English text, and pairs in any Chinese one, so both must. A counter or a name spoils two pairs."""
    pairs = old_pairs = runs = old_runs = 0
    for i in range(len(x)):
        is_pair, is_run = x[i] & kinds.KIND == kinds.PAIR, x[i] & kinds.KIND == kinds.GRAM4
        old = slots[slot_of(slots, x[i]), column] >= FEW
        pairs, old_pairs = pairs + is_pair, old_pairs + (is_pair & old)
        runs, old_runs = runs + is_run, old_runs + (is_run & old)
    return old_runs > COPY * runs and old_pairs >= COPY * (pairs - 2)
