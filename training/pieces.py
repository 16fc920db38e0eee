"""Splits and tokenises text with the product's own code, through text/examples/prepare.rs."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
BUILD_AND_RUN = ["cargo", "run", "-q", "-p", "redan-text", "--example", "prepare", "--"]


@dataclass
class Piece:
    start: int
    end: int
    boundary: int
    disguise: int
    tokens: NDArray[np.int32]


def _prepare(texts: list[str], *arguments: str) -> bytes:
    command = [built] if (built := os.environ.get("REDAN_PREPARE")) else BUILD_AND_RUN
    joined = "".join(text.replace("\0", " ") + "\0" for text in texts).encode()
    return subprocess.check_output([*command, *arguments], input=joined, cwd=ROOT)


def normalise(texts: list[str]) -> list[str]:
    return _prepare(texts).decode().split("\n")[:-1]


def split(texts: list[str], vocabulary: Path) -> list[list[Piece]]:
    numbers = np.frombuffer(_prepare(texts, str(vocabulary.resolve())), dtype="<i4")
    documents, at = [], 0
    for _ in texts:
        pieces = []
        count, at = int(numbers[at]), at + 1
        for _ in range(count):
            start, end, boundary, disguise, length = numbers[at : at + 5].tolist()
            at += 5 + length
            pieces.append(Piece(start, end, boundary, disguise, numbers[at - length : at]))
        documents.append(pieces)
    return documents
