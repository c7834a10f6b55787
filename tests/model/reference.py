"""The default spam model's counts and margin in plain Python, to check the kernels against."""

import math
from collections import Counter, defaultdict

from streamnb.models import spam_kernels as k


class Reference:
    def __init__(self, slots):
        self.size = slots
        self.slots = defaultdict(lambda: [0, 0, 0, 0])
        self.ham = self.spam = self.labels = self.confirmed = self.contradicted = self.streak = 0

    def noise(self):
        seen = self.labels + k.NOISE_PRIOR_LABELS
        return min(1.0, self.contradicted * self.confirmed / (seen * seen) / k.FULL_NOISE)

    def parts(self, x):
        kinds = Counter(feature & 15 for feature in x)
        up = math.sqrt((self.ham + 1) / (self.spam + 1))
        smoothing = k.SMOOTHING * (1 + k.SCARCE_SMOOTHING * max(0.0, 1 / up - k.SCARCE_FROM))
        weights, evidence, sizes, margins = [], [], [], []
        for feature in x:
            ham, spam, margin, _ = self.slots[feature * self.size >> 32]
            share = (spam * up - ham / up) / (spam * up + ham / up + smoothing)
            evidence.append(share / (1 - k.STRETCH * share**2))
            weights.append(k.KIND_WEIGHTS[feature & 15] / (kinds[feature & 15] + 3) ** 0.25)
            sizes.append(weights[-1] * (1 + k.EVIDENCE_BOOST * abs(evidence[-1])))
            margins.append(margin / k.MARGIN_UNIT)
        bayes = k.BAYES_WEIGHT * (1 + k.NOISE_BAYES * self.noise()) * dot(weights, evidence) / sum(weights)
        return bayes, dot(sizes, margins) / math.hypot(*sizes), sizes

    def score(self, x):
        lead = sum(self.parts(x)[:2])
        scarcity = ((self.spam + 1) / (self.ham + 1)) ** 0.25 - math.sqrt(k.SCARCE_FROM)
        cautious = lead > 0 and self.ham >= k.CAUTION_FROM_HAM
        return k.SCALE * lead / (1 + k.SCARCE_CAUTION * max(0.0, scarcity) * cautious)

    def learn(self, x, label, weight):
        side = 1 if label == "spam" else -1
        bayes, margin, sizes = self.parts(x)
        limit = weight * k.MAX_LOSS / (1 + k.NOISE_DAMPING * self.noise())
        loss = max(0.0, min(limit, k.TARGET_MARGIN - side * (margin + k.BAYES_IN_LOSS * bayes)))
        streak = max(0, side * self.streak)
        others = (self.ham if side > 0 else self.spam) / (self.ham + self.spam + 1)
        loss /= 1 + (streak * others / k.STREAK_DAMPING) ** 2
        self.streak = side * (streak + 1)
        slots = [self.slots[feature * self.size >> 32] for feature in x]
        used = [k.WEAR_DAMPING * wear / k.WEAR_UNIT + k.COUNT_DAMPING * (h + s) for h, s, _, wear in slots]
        shares = [size / math.sqrt(1 + use) for size, use in zip(sizes, used, strict=True)]
        norm, reach = math.hypot(*sizes), dot(sizes, shares)
        for slot, size, share in zip(slots, sizes, shares, strict=True):
            slot[label == "spam"] += weight
            slot[2] += round(k.MARGIN_UNIT * side * loss * share * norm / reach)
            slot[3] += min(32767, round(k.WEAR_UNIT * len(x) * (loss * size / norm) ** 2))
        setattr(self, label, getattr(self, label) + weight)
        self.labels += 1
        self.confirmed += side * (bayes + margin) > k.SURE
        self.contradicted += side * (bayes + margin) < -k.SURE


def dot(one, other):
    return sum(a * b for a, b in zip(one, other, strict=True))
