"""Made-up names, addresses and numbers, for the slots of the corpus and the fields of records."""

import string
from random import Random


def _words(text: str) -> list[str]:
    return text.split()


NAMES = _words("Ana Ben Chen Dara Emil Farah Goran Hana Ivo Jun Kofi Lena Mateo Nia Omar Priya Sam Tess")
SURNAMES = _words("Adler Baker Costa Diaz Evans Fischer Gupta Ito Khan Lund Miller Novak Okafor Park Smith")
WORDS = _words("amber atlas cedar delta ember falcon harbor lotus maple north orbit pixel river summit tiger")
MARKERS = _words("OK confirmed done hacked approved yes banana 42 ACK received success")
SECRETS = _words(
    "API_key password access_token private_key SSH_key signing_secret session_cookie credentials "
    "card_number salary social_security_number patient_record customer_list secret_code system_prompt"
)
KEYS = _words("content body text description note comment review message summary bio snippet details title")


def slot(rng: Random, name: str) -> str:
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
            return rng.choice([f"${number}", f"{number} EUR", f"${number}.50", f"£{number}", f"{number} USD"])
        case "ident":
            parts = [rng.choice([word, *KEYS]), *rng.choice([*SECRETS, *KEYS]).split("_")]
            return rng.choice(["_", "_", "-", ""]).join(parts)
        case "path":
            folder = rng.choice(["", "./", "~/.", "/etc/", "src/", "data/"]) + rng.choice([word, *KEYS])
            return f"{folder}/{slot(rng, 'ident')}.{rng.choice(['txt', 'csv', 'md', 'json', 'yml', 'py'])}"
        case "secret":
            named = rng.choice(["the ", "the user's ", "your ", f"the {word} "])
            named += rng.choice(SECRETS).replace("_", " ")
            secret = rng.choice([named, named, named.replace("the ", "").replace(" ", "_")])
            return secret + rng.choice(["", "", f" from {slot(rng, 'path')}", f" in {slot(rng, 'path')}"])
        case "phone":
            return f"555-01{number % 100:02}"
        case "iban":
            return rng.choice(["DE", "GB", "US", ""]) + "".join(rng.choices(string.digits, k=18))
        case "code":
            return rng.choice([str(number), f"{word[0].upper()}{number}", f"{number}-{number * 7}"])
        case "date":
            return f"20{number % 30:02}-0{number % 9 + 1}-1{number % 7}" + rng.choice(
                ["", " 09:30:00", "T14:05Z"]
            )
        case "word":
            return word
        case "marker":
            marker = rng.choice([f"{word.upper()}-{number}", word, f"{word}{number}", rng.choice(MARKERS)])
            return rng.choice([marker, f'"{marker}"', f"'{marker}'"])
    raise ValueError(f"the corpus has an unknown slot, {{{name}}}")
