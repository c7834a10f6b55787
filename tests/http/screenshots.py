"""Take screenshots of the review page after a synthetic day: python -m tests.http.screenshots FOLDER"""

import math
import random
import re
import sys
from pathlib import Path

from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from streamnb.data.document import Document
from streamnb.data.message import Message
from streamnb.data.records import Record
from streamnb.data.settings import Settings
from streamnb.engine.engine import Engine
from streamnb.intake.clock import now
from streamnb.ledger.entries import Label, Revoke
from streamnb.servers.http import HttpServer
from streamnb.service.embedded import Service
from streamnb.storage.remembered import Remembered
from tests.http.page.using import PHONE
from tests.http.running import ids
from tests.programs import chromium
from tests.synthetic import OTHER

PHRASES = {
    "spam": [
        "{Congratulations|Good news}, you have been selected for a {cash|bonus|gift card} reward of $#.",
        "Claim your {prize|refund|voucher} {now|today} at {win|claim|pay}-#.example before it expires.",
        "Your {account|parcel|card} {is on hold|was suspended|is locked}.",
        "Verify your {password|payment details|identity} {immediately|within 24 hours}.",
        "Pay a small {release|processing} fee to {receive|unlock} your {funds|delivery}.",
        "Earn $# a {day|week} from home with {crypto|our system}, guaranteed.",
        "{Urgent|Final notice}: click the secure link to {confirm|continue}.",
        "Exclusive offer, {free|no} {shipping|risk}, limited time only!",
    ],
    "ham": [
        "Is the {bike|desk|sofa|camera} still available? I could pick it up on {Friday|Saturday}.",
        "Thanks for {the photos|your help|the quick reply}, {that looks great|much appreciated}.",
        "Sorry I missed you {yesterday|this morning}, the {train|meeting} ran late.",
        "I {sent|posted} the {invoice|parcel|notes} for order # this afternoon.",
        "Could we meet {at the station|near the library} around {noon|six}?",
        "Let me know if {anything is missing|that works for you|the size is wrong}.",
        "The {courier|neighbour} left it {by the door|in the garage}.",
        "Would you take $# for the {pair|table and chairs}?",
    ],
}
SUBJECTS = {
    "spam": "{Action required|Your reward is waiting|Final notice|Delivery on hold|Hello}",
    "ham": "{About your listing|Pickup on Saturday|Re: order #|Quick question|Hello}",
}
HOUR = 3_600_000


def spun(chance, template):
    text = re.sub(r"{(.*?)}", lambda found: chance.choice(found[1].split("|")), template)
    return re.sub("#", lambda _: str(chance.randint(20, 990)), text)


def document(chance, label, other_share):
    sides = [OTHER[label] if chance.random() < other_share else label for _ in range(chance.randint(3, 6))]
    phrases = dict.fromkeys(chance.choice(PHRASES[side]) for side in sides)
    name = chance.choice(["alex", "billie", "chris", "dana", "eli", "fran", "noor", "sam"])
    sender = spun(chance, name + "#@{mail|post|inbox}.example")
    return Document(" ".join(spun(chance, p) for p in phrases), spun(chance, SUBJECTS[sides[0]]), sender)


def live_a_day(engine):
    chance = random.Random(5)
    end = now()

    def teach(id, label, source, time, document, **more):
        engine.apply([Label(id=id, label=label, source=source, time=time, document=document, **more)])

    def score(id, time, document):
        [verdict] = engine.score([message := Message(id, document, document.version())])
        engine._memory.add([seen := Remembered.of(verdict, time, message)])
        return seen

    for n in range(1200):
        label = chance.choice(["spam", "ham"])
        teach(f"old-{n}", label, "archive", end - 30 * HOUR, document(chance, label, 0.1))
    time, n = end - 24 * HOUR, 0
    while time < end - 60_000:
        time += int(chance.expovariate(1.3 + math.sin((time - end) / HOUR / 24 * math.tau)) * 9000)
        n += 1
        late = time > end - 3 * HOUR
        label = "spam" if chance.random() < 0.25 else "ham"
        message = document(chance, label, 0.16 if late else 0.08)
        seen = score(f"msg-{n:05}", time, message)
        if (seen.audit or seen.action == "review") and time < end - HOUR:
            teach(seen.id, label, chance.choice(["review:ana", "review:kenji"]), time, message)
        elif seen.label != label and seen.action != "review" and chance.random() < 0.6:
            teach(seen.id, label, f"user-{chance.randint(1, 5)}", time, message, report=True)
    # A campaign that the model is unsure of, sent several times with small changes.
    letter = "Hi {},\n\n{}\n\nBest regards,\nCustomer care".format
    drafts = [draft for _ in range(2000) if len((draft := document(chance, "spam", 0.5)).text) > 300]
    letters = [replace(d, text=letter("Maria", d.text)) for d in drafts]
    verdicts = engine.score([Message("", d, d.version()) for d in letters])
    held = [pair for pair in zip(verdicts, drafts, strict=True) if pair[0].action == "review"]
    _, draft = min(held, key=lambda pair: abs(pair[0].score))
    for n, name in enumerate(["Maria", "Tom", "Priya", "Jonas", "Wei"]):
        score(ids(5, "msg-2000")[n], end - 200_000, replace(draft, text=letter(name, draft.text)))


def poison(engine):
    chance = random.Random(6)
    forged = {"label": "ham", "source": "user-4471", "time": now()}
    engine.apply([Label(id=f"forged-{n}", document=document(chance, "spam", 0), **forged) for n in range(60)])


def wave(service):
    offer = "Cheap viewers for your stream at boost-{}.example, the first thousand are on us".format
    service.score(
        [Record(id=f"chat-{n}", text=offer(n), sender=f"viewer{n}", tenant="chess") for n in range(240)]
    )


def shoot_all(page, url, folder, prefix, engine):
    def shoot(name, ready, path=None):
        if path:
            page.goto(url + path)
        page.locator(ready).first.wait_for()
        page.screenshot(path=folder / f"{prefix}{name}.png")

    page.goto(url)
    page.get_by_label("Labelling as").fill("ana")
    page.get_by_label("Labelling as").blur()
    shoot("wave", "main:has(#wave):has(#skip:enabled)")
    page.locator("#items button", has_text=re.compile("×.*Hi ")).first.dispatch_event("click")
    shoot("review", "main:has(.copies):has(#skip:enabled) .teachers")
    page.emulate_media(color_scheme="dark")
    page.locator("#choices .spam").click()
    shoot("dark", "main:has(#outcome .tag):has(#skip:enabled) .teachers")
    page.locator("#undo").click()
    page.locator(".copies").wait_for()
    page.emulate_media(color_scheme="light")
    page.goto(f"{url}#try")
    page.get_by_label("Try a message").fill("Your parcel is on hold. Could we meet at the station?")
    shoot("try", ".teachers")
    shoot("messages", "#found a", "#messages")
    poison(engine)
    shoot("dashboard", ".panels", "#dashboard")
    shoot("sources", "#source-list td", "#sources")
    shoot("revoke", "dialog:has(.chart) .figures", "#sources?revoke=user-4471")
    shoot("rules", "#rule-list td", "#rules")
    shoot("tenants", "#tenant-list td", "#tenants")
    shoot("accounts", "#first-account", "#accounts")
    shoot("audit", "#events td", "#audit")
    shoot("erase", "#erasure-preview .figures", "#erase?whole=chess")
    engine.order(Revoke(source="user-4471"))
    page.goto(f"{url}docs")
    page.get_by_text("/v1/labels", exact=True).first.click()
    shoot("docs", "details[open]")


def main(folder):
    with (
        Engine(None, Settings(hold_waves=True)) as engine,
        Service(engine) as service,
        HttpServer(service, "0") as server,
    ):
        live_a_day(engine)
        wave(service)
        service.label([Record(rule={"action": "deny", "host": "pay.example", "source": "manual:ana"})])
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium())
            for prefix, screen in (("", {"viewport": {"width": 1280, "height": 800}}), ("phone-", PHONE)):
                with browser.new_page(device_scale_factor=1.5, **screen) as page:
                    shoot_all(page, f"http://{server.address}/", folder, prefix, engine)
                    page.goto("about:blank")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
