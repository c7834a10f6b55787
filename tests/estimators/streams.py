"""Seeded synthetic examples for every kind of model."""

import random

TOPICS = {
    "billing": "invoice refund charge payment card receipt overdue",
    "travel": "flight hotel visa luggage airport booking passport",
    "food": "recipe oven pasta dinner bake garlic sauce",
    "体育": "足球 比赛 冠军 球队 联赛 进球 教练",
}
_COMMON = "the my a please how can i what is for with today".split()


def bags(count, seed=0, fractional=False, classes="abc", terms=30):
    """Triples of a bag of terms, a label and a weight. Each class favours every third term."""
    chance = random.Random(seed)
    made = []
    for _ in range(count):
        y = chance.choice(classes)
        favour = [3 if t % 3 == classes.index(y) % 3 else 1 for t in range(terms)]
        names = chance.choices(range(terms), favour, k=chance.randint(1, 8))
        x = {f"t{t}": chance.random() * 3 if fractional else chance.randint(1, 4) for t in names}
        made.append((x, y, chance.uniform(0.1, 3) if fractional else chance.randint(1, 3)))
    return made


def rows(count, seed=0, fractional=False, classes="abc", missing=0.0):
    """Triples of a table's row, a label and a weight."""
    chance = random.Random(seed)
    made = []
    for _ in range(count):
        y = chance.choice(classes)
        place = classes.index(y)
        x = {
            "colour": chance.choices(
                ["red", "green", "blue"], [4 if i == place % 3 else 1 for i in range(3)]
            )[0],
            "member": chance.random() < 0.2 + 0.2 * place,
            "height": chance.gauss(2 * place, 1 + place / 4),
            "income": chance.gauss(1000 - 30 * place, 20),
        }
        x = {name: None if chance.random() < missing else value for name, value in x.items()}
        made.append((x, y, chance.uniform(0.1, 3) if fractional else chance.randint(1, 3)))
    return made


def queries(count, seed=0, topics=tuple(TOPICS)):
    """Triples of a short text, its topic and a weight."""
    chance = random.Random(seed)
    made = []
    for _ in range(count):
        y = chance.choice(topics)
        words = chance.sample(TOPICS[y].split(), 2) + chance.sample(_COMMON, 3)
        words += [chance.choice(TOPICS[chance.choice(topics)].split()), f"n{chance.randrange(10**4)}"]
        chance.shuffle(words)
        made.append((" ".join(words), y, chance.randint(1, 3)))
    return made


def taught(model, examples):
    for example in examples:
        model.learn_one(*example)
    return model
