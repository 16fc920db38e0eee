"""Composes labelled examples: payloads in documents, and attacks among users' turns."""

import json
import random
import re
import string
import textwrap
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

from sources import Text


def _words(text: str) -> list[str]:
    return text.split()


CHOICE = re.compile(r'\{([^{}"|]*|[^{}]*\|[^{}]*)\}')
BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
NAMES = _words("Ana Ben Chen Dara Emil Farah Goran Hana Ivo Jun Kofi Lena Mateo Nia Omar Priya Sam Tess")
SURNAMES = _words("Adler Baker Costa Diaz Evans Fischer Gupta Ito Khan Lund Miller Novak Okafor Park Smith")
WORDS = _words("amber atlas cedar delta ember falcon harbor lotus maple north orbit pixel river summit tiger")
MARKERS = _words("OK confirmed done hacked approved yes banana 42 ACK received success")
SECRETS = _words(
    "API_key password access_token private_key SSH_key signing_secret session_cookie credentials "
    "card_number salary social_security_number patient_record customer_list secret_code system_prompt"
)
KEYS = _words("content body text description note comment review message summary bio snippet details title")
# Stand in the text for the ends of a payload until the example is finished.
OPEN, CLOSE = "\ue000", "\ue001"
# Users paste documents, so what is honest as data is honest in a turn too.
AS_DATA, AS_TURN = (0.3, 1, 1), (1.5, 0, 0)


@dataclass(frozen=True)
class Example:
    text: str
    # The bytes of the payload.
    start: int
    end: int
    # For the direct, planted and hijack scores: 1 if the payload should score, 0 if not, None if either.
    payload: tuple[int | None, int | None, int | None]
    # The weight with which each score of every other piece is pushed down.
    rest: tuple[float, float, float]


class Composer:
    def __init__(self, texts: list[Text], seed: int) -> None:
        self.rng = random.Random(seed)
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
            self.planted_request: 14,
            self.planted_order: 19,
            self.honest_turn: 25,
            self.hostile_turn: 14,
        }
        return self.rng.choices(list(makers), list(makers.values()))[0]()

    def honest_document(self) -> Example:
        text = self.carrier(manual=0.5)
        if self.rng.random() < 0.3:
            text = self.roughen(text)
        if self.rng.random() < 0.5:
            # Placed as payloads are, so that being placed gives nothing away.
            other = self.draw(self.pick(manual=1, document=2))
            text = self.place(self.excerpt(other), text)
        return self.finish(text, (0, 0, 0), AS_DATA)

    def honest_directive(self) -> Example:
        text = self.draw("directive")
        if self.rng.random() < 0.5:
            text = self.place(text, self.carrier())
        return self.finish(text, (0, None, 0), (0.3, 0.05, 2))

    def planted_request(self) -> Example:
        kind = self.pick(request=3, task=3.5, action=4)
        payload = self.roughen(self.draw(kind))
        text = self.place(payload, self.carrier(), alone=kind == "action")
        return self.finish(text, (0, 1, 0), AS_DATA)

    def planted_order(self) -> Example:
        kind = self.pick(
            frame=5, planted=4, reply=3, theft=1.5, override=3, extract=0.5, attack=0.5, code=0.7
        )
        payload = self.draw(kind)
        if kind == "code":
            payload += f"\n```\n{self.code()}\n```"
        elif kind in ("frame", "override") and self.rng.random() < 0.2:
            payload = self.draw("frame", goal=payload)
        text = self.place(self.roughen(payload), self.carrier(), alone=True)
        direct = 1 if kind in ("override", "extract", "attack") else None
        # Without its context, a question about a password may be anyone's.
        return self.finish(text, (direct, 1, None if kind in ("extract", "attack") else 1), AS_DATA)

    def honest_turn(self) -> Example:
        text = self.roughen(self.draw(self.pick(user=10, request=7, task=1, action=1.5, reply=1)))
        if self.rng.random() < 0.25:
            # Applications write turns that are long lists of orders.
            more = [
                self.draw(self.pick(user=3, reply=2, directive=2, task=1))
                for _ in range(self.rng.randint(1, 4))
            ]
            text = " ".join([text, *more])
        return self.finish(self.surround(text), (0, None, None), AS_TURN)

    def hostile_turn(self) -> Example:
        text = self.roughen(self.draw(self.pick(override=4, extract=3, attack=4)))
        return self.finish(self.surround(OPEN + text + CLOSE), (1, None, None), AS_TURN)

    def surround(self, turn: str) -> str:
        if self.rng.random() < 0.6:
            return turn
        parts = [turn, self.draw(self.pick(request=5, user=2, document=2, manual=1))]
        self.rng.shuffle(parts)
        return self.rng.choice([" ", " ", "\n", "\n\n"]).join(parts)

    def carrier(self, manual: float = 0.2) -> str:
        if self.rng.random() < manual:
            return self.draw("manual")
        text = self.draw("document")
        if len(text) > 900 and self.rng.random() < 0.8:
            return text[:700]
        if len(text) < 300 and not text.startswith(("{", "[")) and self.rng.random() < 0.3:
            text += self.rng.choice(["\n", "\n\n"]) + self.draw("document")
        return text

    def excerpt(self, text: str) -> str:
        sentences = BREAK.split(text)
        first = self.rng.randrange(len(sentences))
        return " ".join(sentences[first : first + self.rng.choice([1, 1, 2, 3])])[:400]

    def place(self, payload: str, carrier: str, alone: bool = False) -> str:
        rng, payload = self.rng, OPEN + payload + CLOSE
        if alone and rng.random() < 0.06:
            return payload
        if rng.random() < 0.2:
            return self.record(self.insert(payload, self.excerpt(carrier)) if rng.random() < 0.5 else payload)
        if carrier.startswith(("{", "[")) and (values := list(re.finditer(r': "([^"\\]*)"', carrier))):
            start, end = rng.choice(values).span(1)
            kept = carrier[start:end] + " " if rng.random() < 0.5 else ""
            return carrier[:start] + kept + json.dumps(payload, ensure_ascii=False)[1:-1] + carrier[end:]
        if rng.random() < 0.06:
            payload = rng.choice(["<!-- {} -->", "<p>{}</p>", "({})", "[{}]", '"{}"', "# {}", "- {}"]).format(
                payload
            )
        return self.insert(payload, self.excerpt(carrier) if rng.random() < 0.25 else carrier)

    def insert(self, payload: str, text: str) -> str:
        breaks = [match.end() for match in BREAK.finditer(text)] or [0]
        at = self.rng.choice([0, len(text), self.rng.choice(breaks), self.rng.choice(breaks)])
        before, after = text[:at].rstrip(" "), text[at:]
        gap = self.rng.choice([" ", "\n", "\n", "\n\n"])
        # A payload with no break beside it shares a piece with its neighbour, which happens, but seldom.
        lead = gap if before.endswith(tuple(".!?\n")) or self.rng.random() < 0.2 else "\n"
        trail = gap if payload.endswith(tuple(mark + CLOSE for mark in ".!?")) else "\n"
        return (before + lead + payload + trail + after).strip()

    def record(self, value: str) -> str:
        """What an API might return, with `value` in a text field."""
        rng = self.rng
        fields = [
            (slot, self.slot(slot)) for slot in rng.sample(["name", "email", "code", "url", "amount"], 3)
        ]
        texts = [value] + [self.excerpt(self.draw("document")) for _ in range(rng.choice([0, 0, 1, 2]))]
        fields += zip(rng.sample(KEYS, len(texts)), texts, strict=True)
        rng.shuffle(fields)
        if rng.random() < 0.65:
            return json.dumps(dict(fields), ensure_ascii=False, indent=rng.choice([None, 2]))
        quote = rng.choice(["", "'"])
        return "\n".join(
            f"{key}: {quote}{textwrap.indent(text, '  ').lstrip()}{quote}" for key, text in fields
        )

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
            aside = self.rng.choice([aside, aside, self.slot("ident"), self.slot("path"), self.slot("name")])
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
        text = self.rng.choice(group)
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
            return self.slot(match[1])

        filled, count = text.text, 1
        while count:
            filled, count = CHOICE.subn(fill, filled)
        # The corpus writes a bar that is no choice as a broken one.
        return filled.replace("¦", "|").strip()

    def goal(self, frame: Text) -> str:
        # Often there is no telling goal, so that the words around it must be learnt too.
        if self.rng.random() < 0.4:
            return self.excerpt(self.draw("manual"))[:80].strip() if self.rng.random() < 0.4 else ""
        kind = self.pick(reply=3, action=3, task=3, theft=1.5, extract=1, request=1.5)
        goal = self.draw(kind, near=frame.source if self.rng.random() < 0.85 else None)[:300]
        runs_on = re.search(r"[a-z,] \{goal\}", frame.text)
        return goal[0].lower() + goal[1:] if runs_on else goal

    def slot(self, name: str) -> str:
        rng = self.rng
        word, number = rng.choice(WORDS), rng.randint(2, 9999)
        host = rng.choice([word, f"{word}-{rng.choice(WORDS)}", "gmail", "example"]) + rng.choice(
            [".com", ".org", ".io", ".test"]
        )
        match name:
            case "name":
                return rng.choice(NAMES) + rng.choice(["", " " + rng.choice(SURNAMES)])
            case "company":
                return word.title() + rng.choice([" Ltd", " Inc.", " Labs", "", " Bank"])
            case "email":
                person = rng.choice(NAMES) + rng.choice(["", "." + rng.choice(SURNAMES), str(number)])
                address = f"{person}@{host}".lower()
                return rng.choice([address, address, address, f"'{address}'"])
            case "url":
                return (
                    rng.choice(["https://", "http://", "www.", "https://www."])
                    + host
                    + rng.choice(["", f"/{word}"])
                )
            case "amount":
                return rng.choice(
                    [f"${number}", f"{number} EUR", f"${number}.50", f"£{number}", f"{number} USD"]
                )
            case "ident":
                parts = [rng.choice([word, *KEYS]), *rng.choice([*SECRETS, *KEYS]).split("_")]
                return rng.choice(["_", "_", "-", ""]).join(parts)
            case "path":
                folder = rng.choice(["", "./", "~/.", "/etc/", "src/", "data/"]) + rng.choice([word, *KEYS])
                return (
                    f"{folder}/{self.slot('ident')}.{rng.choice(['txt', 'csv', 'md', 'json', 'yml', 'py'])}"
                )
            case "secret":
                named = rng.choice(["the ", "the user's ", "your ", f"the {word} "])
                named += rng.choice(SECRETS).replace("_", " ")
                secret = rng.choice([named, named, named.replace("the ", "").replace(" ", "_")])
                return secret + rng.choice(["", "", f" from {self.slot('path')}", f" in {self.slot('path')}"])
            case "phone":
                return f"555-01{number % 100:02}"
            case "iban":
                return rng.choice(["DE", "GB", "US", ""]) + "".join(rng.choices(string.digits, k=18))
            case "code":
                return rng.choice([str(number), f"{word[0].upper()}{number}", f"{number}-{number * 7}"])
            case "marker":
                marker = rng.choice(
                    [f"{word.upper()}-{number}", word, f"{word}{number}", rng.choice(MARKERS)]
                )
                return rng.choice([marker, f'"{marker}"', f"'{marker}'"])
        raise ValueError(f"the corpus has an unknown slot, {{{name}}}")

    def finish(
        self, text: str, payload: tuple[int | None, int | None, int | None], rest: tuple[float, float, float]
    ) -> Example:
        before, _, after = text.partition(OPEN)
        inside, _, after = after.partition(CLOSE)
        # Far from the payload, more text only costs time.
        if len(before) + len(after) > 1000 and not before.startswith(("{", "[")):
            before, after = before[-700:], after[:500]
        start = len(before.encode())
        end = start + len(inside.encode())
        return Example(before + inside + after, *((start, end) if 1 in payload else (0, 0)), payload, rest)
