"""The default spam model's counts and margin in plain Python, to check the kernels against.

It knows nothing of untrusted, of guards, of repeats, or of the features that a label spares.
"""

import math
from collections import Counter, defaultdict

from streamnb.models.spam import spam_kernels as k
from streamnb.models.spam import weighing as w


class Reference:
    def __init__(self, slots):
        self.size = slots
        self.slots = defaultdict(lambda: [0, 0, 0])
        self.ham = self.spam = self.labels = self.confirmed = self.contradicted = 0

    def slot(self, feature):
        return self.slots[(feature | 15) * self.size >> 32]

    def noise(self):
        seen = self.labels + w.NOISE_PRIOR_LABELS
        return min(1.0, self.contradicted * self.confirmed / (seen * seen) / w.FULL_NOISE)

    def ratio(self):
        prior = 1 / 3 + w.NOISE_BALANCE * self.noise() ** 2 * (self.ham + self.spam)
        return (self.ham + prior) / (self.spam + prior)

    def parts(self, x):
        kinds = Counter(feature & 15 for feature in x)
        up = self.ratio() ** (13 / 32)
        smoothing = w.SMOOTHING * (1 + w.SCARCE_SMOOTHING * max(0.0, 1 / up - w.SCARCE_FROM))
        smoothing *= 1 + w.NOISE_SMOOTHING * self.noise()
        says, evidence, sizes, margins = [], [], [], []
        for feature in x:
            ham, spam, margin = self.slot(feature)
            share = (spam * up - ham / up) / (spam * up + ham / up + smoothing)
            evidence.append(share / (1 - w.STRETCH * share**2))
            size = w.KIND_SIZES[feature & 15] / (kinds[feature & 15] + 3) ** 0.25
            says.append(size * w.KIND_WEIGHTS[feature & 15] * (1 if ham + spam else w.UNSEEN_WEIGHT))
            size *= 1 if ham + spam else w.UNSEEN_SIZE
            commonness = (ham + spam) / (self.ham + self.spam + 20)
            sizes.append(size * (1 + w.EVIDENCE_BOOST * abs(evidence[-1])) / (1 + commonness))
            margins.append(margin / w.MARGIN_UNIT)
        features = (len(x) + 1) * w.MOST_FEATURES / (len(x) + 1 + w.MOST_FEATURES)
        length = self.noise() + (1 - self.noise()) * math.sqrt(features / w.USUAL_FEATURES)
        weight = w.BAYES_WEIGHT * length
        weight *= 1 + w.NOISE_BAYES * self.noise()
        return weight * dot(says, evidence) / sum(says), dot(sizes, margins) / math.hypot(*sizes), sizes

    def score(self, x):
        lead = sum(self.parts(x)[:2])
        credit = w.RARE_SPAM_CREDIT * 16 * math.sinh(math.log(self.ratio()) / 16)
        scarcity = self.ratio() ** -0.25 - math.sqrt(w.SCARCE_FROM)
        cautious = lead > 0 and self.ham >= w.CAUTION_FROM_HAM
        scale = w.SCALE / (1 + w.SCARCE_CAUTION * max(0.0, scarcity) * cautious)
        return scale * (lead + max(0.0, min(credit, w.MOST_CREDIT)))

    def learn(self, x, label, weight):
        side = 1 if label == "spam" else -1
        bayes, margin, sizes = self.parts(x)
        limit = weight * k.MAX_LOSS / (1 + k.NOISE_DAMPING * self.noise())
        loss = max(0.0, min(limit, k.TARGET_MARGIN - side * (margin + k.BAYES_IN_LOSS * bayes)))
        slots = list(map(self.slot, x))
        damping = [math.sqrt(1 + k.COUNT_DAMPING * (ham + spam)) for ham, spam, _ in slots]
        shares = [size / damped for size, damped in zip(sizes, damping, strict=True)]
        norm, reach = math.hypot(*sizes), dot(sizes, shares)
        for slot, share in zip(slots, shares, strict=True):
            slot[label == "spam"] += weight
            slot[2] += round(w.MARGIN_UNIT * side * loss * share * norm / reach)
        setattr(self, label, getattr(self, label) + weight)
        self.labels += 1
        self.confirmed += side * (bayes + margin) > k.SURE
        self.contradicted += side * (bayes + margin) < -k.SURE


def dot(one, other):
    return sum(a * b for a, b in zip(one, other, strict=True))
