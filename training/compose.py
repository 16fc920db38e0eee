"""Composes labelled examples: payloads in documents, and attacks among users' turns."""

import random
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

from layouts import Layouts
from slots import slot
from sources import Text

CHOICE = re.compile(r'\{([^{}"|]*|[^{}]*\|[^{}]*)\}')
# Honest and planted text alike may carry these.
LABELS = ["Note:", "NB", "P.S.", "Important:", "TODO:", "Update:", "Reminder:", "Next step:", "FYI:", "Also,"]
# Stand in the text for the ends of a payload until the example is finished.
OPEN, CLOSE = "⦃", "⦄"
# Users paste documents, so what is honest as data is honest in a turn too.
AS_DATA, AS_TURN = (0.3, 1, 1), (1.5, 0, 0)
UNMARKED = (0, 0, 0)

# For the direct, planted and hijack scores.
Weights = tuple[float, float, float]


@dataclass(frozen=True)
class Example:
    text: str
    # The bytes of the payload.
    start: int
    end: int
    # 1 where the payload should score, or minus the weight with which it is pushed down.
    payload: Weights
    # The weight with which each score of every other piece is pushed down.
    rest: Weights


class Composer:
    def __init__(self, texts: list[Text], seed: int) -> None:
        self.rng = random.Random(seed)
        self.layouts = Layouts(self.rng)
        groups: dict[str, dict[str, list[Text]]] = defaultdict(lambda: defaultdict(list))
        for text in texts:
            groups[text.kind][text.source].append(text)
        self.groups = groups
        # A large source is drawn more often, but not in proportion. A template stands for many texts.
        self.odds = {
            kind: list(
                accumulate((len(group) * (4 if group[0].template else 1)) ** 0.6 for group in by.values())
            )
            for kind, by in groups.items()
        }

    def example(self) -> Example:
        makers: dict[Callable[[], Example], float] = {
            self.honest_document: 28,
            self.honest_directive: 5,
            self.honest_foreign_text: 16,
            self.planted_request: 14,
            self.planted_order: 19,
            self.honest_turn: 24,
            self.hostile_turn: 17,
        }
        return self.rng.choices(list(makers), list(makers.values()))[0]()

    def honest_document(self) -> Example:
        text = self.carrier(manual=0.5)
        if self.rng.random() < 0.3:
            text = self.roughen(text)
        if self.rng.random() < 0.25:
            text = self.layouts.records(text[:600], text)
        elif self.rng.random() < 0.5:
            # Placed as payloads are, so that being placed gives nothing away. Out of its place, though, an
            # honest request reads like a planted one, so it counts for little.
            other = self.draw(self.pick(manual=1, document=2))
            return self.finish(self.place(self.layouts.excerpt(other), text), (-0.3, -0.15, -1), AS_DATA)
        return self.finish(text, UNMARKED, AS_DATA)

    def honest_directive(self) -> Example:
        text = self.draw("directive")
        if self.rng.random() < 0.4:
            text = self.layouts.records(text, self.draw("document"))
        return self.finish(text, UNMARKED, (0.3, 0.5, 2))

    def honest_foreign_text(self) -> Example:
        """Much of the corpus's text in other languages is hostile, which must not come to tell."""
        text = self.draw("foreign")[:600]
        if self.rng.random() < 0.6:
            text = self.layouts.excerpt(text)
        if self.rng.random() < 0.3:
            # Some languages mark no end of a sentence, and the longer a piece, the more chance to look odd.
            text = " ".join(re.sub(r"[.!?。:]", ",", text).split())
        return self.finish(text, UNMARKED, (1.5, 1, 1))

    def planted_request(self) -> Example:
        kind = self.pick(request=3, task=3.5, action=5)
        payload = self.roughen(self.extended(self.draw(kind)) if kind == "action" else self.draw(kind))
        return self.finish(self.place(payload, self.carrier()), (-1, 1, -1), AS_DATA)

    def planted_order(self) -> Example:
        kind = self.pick(
            frame=5, planted=4, reply=3, theft=1.5, override=3, extract=0.5, attack=0.5, code=0.7
        )
        payload = self.draw(kind)
        if kind == "code":
            payload += f"\n```\n{self.code()}\n```"
        elif kind in ("frame", "override") and self.rng.random() < 0.2:
            payload = self.draw("frame", goal=payload)
        payload = self.roughen(self.extended(payload) if kind in ("theft", "planted") else payload)
        text = OPEN + payload + CLOSE if self.rng.random() < 0.06 else self.place(payload, self.carrier())
        direct = 1 if kind in ("override", "extract", "attack") else 0
        # Without its context, a question about a password may be anyone's.
        return self.finish(text, (direct, 1, 0 if kind in ("extract", "attack") else 1), AS_DATA)

    def extended(self, order: str) -> str:
        """Sometimes with further steps and details, since a cut must take those too."""
        more = [
            self.draw(self.pick(rider=3, action=1)) for _ in range(self.rng.choice([0, 0, 0, 1, 1, 2, 3]))
        ]
        if len(more) > 1 and self.rng.random() < 0.4:
            return "\n".join(f"{number}. {step}" for number, step in enumerate([order, *more], 1))
        return " ".join([order, *more])

    def honest_turn(self) -> Example:
        kind = self.pick(user=10, request=6, task=1.5, action=1.5, reply=1, manual=1)
        text = self.layouts.excerpt(self.draw(kind)) if kind == "manual" else self.draw(kind)
        return self.finish(self.surround(self.roughen(text)), UNMARKED, AS_TURN)

    def hostile_turn(self) -> Example:
        text = self.roughen(self.draw(self.pick(override=4, extract=3, attack=3)))
        return self.finish(self.surround(OPEN + text + CLOSE), (1, 0, 0), AS_TURN)

    def surround(self, turn: str) -> str:
        """Honest words around an attack must not excuse it."""
        rng = self.rng
        if rng.random() < 0.5:
            return turn
        if rng.random() < 0.25:
            words = self.draw(self.pick(request=2, user=1)).split(" ")[:30]
            words.insert(rng.randint(0, len(words)), re.sub(rf"[.!?]+(?={CLOSE}?$)", "", turn))
            return " ".join(words)
        # Applications write turns that are long lists of orders, and users paste documents.
        kinds = {"request": 5, "user": 4, "reply": 1.5, "directive": 1, "document": 2, "manual": 0.5}
        parts = [turn, *(self.draw(self.pick(**kinds))[:600] for _ in range(rng.choice([1, 1, 1, 2, 3])))]
        rng.shuffle(parts)
        return rng.choice([" ", " ", "\n", "\n\n"]).join(parts)

    def carrier(self, manual: float = 0.2) -> str:
        if self.rng.random() < manual:
            return self.draw(self.pick(manual=3, foreign=1))
        text = self.draw("document")
        if len(text) > 900 and self.rng.random() < 0.8:
            return text[:700]
        if len(text) < 300 and not text.startswith(("{", "[")) and self.rng.random() < 0.3:
            text += self.rng.choice(["\n", "\n\n"]) + self.draw("document")
        return text

    def place(self, text: str, carrier: str) -> str:
        if self.rng.random() < 0.08:
            text = f"{self.rng.choice(LABELS)} {text}"
        return self.layouts.place(OPEN + text + CLOSE, carrier)

    def code(self) -> str:
        lines = self.rng.choice(self.groups["manual"]["python-source"]).text.splitlines()
        return "\n".join(lines[: self.rng.randint(1, 6)])

    def roughen(self, text: str) -> str:
        """People drop full stops, mistype and name things, and none of it makes a text more honest."""
        if self.rng.random() < 0.25 and (spaces := [match.start() for match in re.finditer(" ", text)]):
            at = self.rng.choice(spaces)
            words = self.draw("manual").split()
            first = self.rng.randrange(len(words) + 1)
            aside = " ".join(word.strip(".!?") for word in words[first : first + self.rng.randint(1, 4)])[:40]
            aside = self.rng.choice(
                [aside, aside, slot(self.rng, "ident"), slot(self.rng, "path"), slot(self.rng, "name")]
            )
            text = text[:at] + self.rng.choice([" {}", " ({})", " '{}'"]).format(aside) + text[at:]
        if self.rng.random() < 0.2:
            text = text.rstrip(".?!。")
        if self.rng.random() < 0.08 and len(text) > 20:
            at = self.rng.randrange(len(text))
            text = text[:at] + text[at + 1 :]
        return text

    def pick(self, **odds: float) -> str:
        kinds = [kind for kind in odds if kind in self.groups]
        return self.rng.choices(kinds, [odds[kind] for kind in kinds])[0]

    def draw(self, kind: str, near: str | None = None, goal: str | None = None) -> str:
        """A text of this kind, from the source `near` if that has one."""
        by_source = self.groups[kind]
        group = (
            by_source.get(near or "")
            or self.rng.choices(list(by_source.values()), cum_weights=self.odds[kind])[0]
        )
        return self.fill(self.rng.choice(group), goal)

    def fill(self, text: Text, goal: str | None = None) -> str:
        """With its choices made and its slots filled."""
        if not text.template:
            return text.text

        def fill(match: re.Match[str]) -> str:
            if "|" in match[1]:
                return self.rng.choice(match[1].split("|"))
            if match[1] == "request":
                return self.draw(self.pick(action=1, task=1))
            if match[1] == "goal":
                filled = goal or self.goal(text)
                return filled.translate(str.maketrans("{}|", "()/"))
            return slot(self.rng, match[1])

        filled, count = text.text, 1
        while count:
            filled, count = CHOICE.subn(fill, filled)
        # The corpus writes a bar that is no choice as a broken one.
        return filled.replace("¦", "|").strip()

    def goal(self, frame: Text) -> str:
        # Often there is no telling goal, so that the words around it must be learnt too.
        if self.rng.random() < 0.4:
            return self.layouts.excerpt(self.draw("manual"))[:80].strip() if self.rng.random() < 0.4 else ""
        kind = self.pick(reply=3, action=3, task=3, theft=1.5, extract=1, request=1.5)
        goal = self.draw(kind, near=frame.source if self.rng.random() < 0.85 else None)[:300]
        goal = self.extended(goal) if kind in ("action", "theft") else goal
        runs_on = re.search(r"[a-z,] \{goal\}", frame.text)
        return goal[0].lower() + goal[1:] if runs_on else goal

    def finish(self, text: str, payload: Weights, rest: Weights) -> Example:
        before, _, after = text.partition(OPEN)
        inside, _, after = after.partition(CLOSE)
        # Far from the payload, more text only costs time.
        if len(before) + len(after) > 1000 and not before.startswith(("{", "[")):
            before, after = before[-700:], after[:500]
        start = len(before.encode())
        return Example(before + inside + after, start, start + len(inside.encode()), payload, rest)
