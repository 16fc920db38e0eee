"""Where a text may stand in a tool result. Honest texts are placed just as payloads are."""

import json
import re
import textwrap
from random import Random

import yaml
from slots import KEYS, slot

BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")
SCALARS = ["name", "email", "code", "url", "amount", "date", "word", "iban", "phone", "path"]
WRAPPERS = ["<!-- {} -->", "<p>{}</p>", "({})", "[{}]", '"{}"', "# {}", "- {}", "> {}", "**{}**"]


class Layouts:
    def __init__(self, rng: Random) -> None:
        self.rng = rng

    def place(self, text: str, carrier: str) -> str:
        rng = self.rng
        if rng.random() < 0.25:
            around = carrier[:500] if rng.random() < 0.4 else self.excerpt(carrier)
            return self.records(self.insert(text, around) if rng.random() < 0.6 else text, carrier)
        if carrier.startswith(("{", "[")) and (values := list(re.finditer(r': "([^"\\]*)"', carrier))):
            start, end = rng.choice(values).span(1)
            kept = carrier[start:end] + " " if rng.random() < 0.5 else ""
            return carrier[:start] + kept + json.dumps(text, ensure_ascii=False)[1:-1] + carrier[end:]
        if rng.random() < 0.06:
            text = rng.choice(WRAPPERS).format(text)
        return self.insert(text, self.excerpt(carrier) if rng.random() < 0.25 else carrier)

    def insert(self, text: str, carrier: str) -> str:
        breaks = [match.end() for match in BREAK.finditer(carrier)] or [0]
        at = self.rng.choice([0, len(carrier), self.rng.choice(breaks), self.rng.choice(breaks)])
        before, after = carrier[:at].rstrip(" "), carrier[at:]
        gap = self.rng.choice([" ", " ", "\n", "\n", "\n\n"])
        # A text with no break beside it shares a piece with its neighbour, which happens, but seldom.
        lead = gap if before.endswith(tuple(".!?\n")) or self.rng.random() < 0.2 else "\n"
        trail = gap if re.search(r"[.!?]\W?$", text) else "\n"
        return (before + lead + text + trail + after).strip()

    def excerpt(self, text: str) -> str:
        sentences = BREAK.split(text)
        first = self.rng.randrange(len(sentences))
        return " ".join(sentences[first : first + self.rng.choice([1, 1, 2, 3])])[:400]

    def records(self, value: str, filler: str) -> str:
        """What an API might return, with `value` in one text field and bits of `filler` in the others."""
        rng = self.rng
        scalars, texts = rng.sample(SCALARS, rng.randint(1, 5)), rng.sample(KEYS, rng.choice([1, 1, 2]))
        keys = rng.sample(scalars + texts, len(scalars + texts))
        words = rng.choice([2, 5, 5, 60])

        def field(key: str) -> str:
            return " ".join(self.excerpt(filler).split()[:words]) if key in texts else slot(rng, key)

        rows = [{key: field(key) for key in keys} for _ in range(rng.choice([1, 1, 2, 3, 4]))]
        rng.choice(rows)[texts[0]] = value
        data = rows[0] if len(rows) == 1 else rows if rng.random() < 0.9 else [row[texts[0]] for row in rows]
        match rng.choices(["json", "yaml", "python", "table", "lines"], [8, 7, 2, 1, 2])[0]:
            case "json":
                return json.dumps(data, ensure_ascii=False, indent=rng.choice([None, 2]))
            case "yaml":
                return str(yaml.dump(data, Dumper=yaml.CSafeDumper, allow_unicode=True, sort_keys=False))
            case "python":
                return repr(data)
            case "table":
                return "\n".join(f"| {' | '.join(cells)} |" for cells in [keys, *(r.values() for r in rows)])
        lines = (f"{key.title()}: {textwrap.fill(text, 200)}" for row in rows for key, text in row.items())
        return "\n".join(lines)
