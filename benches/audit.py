"""Times `redan audit` against bandit and on many findings, and scores it on two public benchmarks.

    python3 benches/audit.py target/release/redan --code DJANGO --owasp OWASP --ant ANT --findings 2000

DJANGO is any large folder of Python, and bandit must be on the PATH. OWASP is a checkout of
OWASP-Benchmark/BenchmarkPython, and ANT one of alipay/ant-application-security-testing-benchmark.
"""

import argparse
import csv
import json
import re
import shutil
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from commands import run

INJECTIONS = ["cmdi", "codeinj", "sqli", "ldapi", "xpathi"]
CATEGORIES = [*INJECTIONS, "deserialization", "pathtraver", "hash", "weakrand"]
# One of them has no rewrite.
FLAWS = [
    "os.system('ls N ' + x)",
    "db.execute(f'SELECT N WHERE a = {x}')",
    "db.execute(f'SELECT {x} FROM tN')",
    "password = 'k9Zq8w-N-Lm'",
    "eval(x + 'N')",
]


def scan(command: list[str | Path]) -> Any:
    return json.loads(subprocess.run([*command, "--json"], stdout=subprocess.PIPE, check=False).stdout)


def speed(redan: list[str | Path], code: Path, scratch: Path) -> None:
    for copy in range(10):
        shutil.copytree(code, scratch / "tenfold" / str(copy) / code.name)
    commands: dict[str, list[str | Path]] = {
        "bandit": ["bandit", "--quiet", "--recursive", code],
        "Redan": [*redan, code],
        "Redan, ten copies": [*redan, scratch / "tenfold"],
    }
    rounds = [{name: run(command) for name, command in commands.items()} for _ in range(3)]
    cpu = {name: statistics.median(costs[name].cpu for costs in rounds) for name in commands}
    print(f"{scan([*redan, code])['lines']:,} lines\n\n| | CPU | Of bandit's | Memory |\n|---|---|---|---|")
    for name, seconds in cpu.items():
        memory = max(costs[name].megabytes for costs in rounds)
        print(f"| {name} | {seconds:.2f} s | {seconds / cpu['bandit']:.2f} | {memory:.0f} MB |")


def write_flaws(folder: Path, findings: int, files: int) -> None:
    """Every second file is a test, whose patches the arbiter rejects."""
    folder.mkdir()
    (folder / "db.py").write_text("import sqlite3\n")
    each = findings // files
    for file in range(files):
        code = "import os\nfrom flask import request\n"
        for n in range(file * each, (file + 1) * each):
            flaw = FLAWS[n % len(FLAWS)].replace("N", str(n))
            code += f"def view{n}(db):\n    x = request.args['x']\n    {flaw}\n"
        (folder / f"{'test_' * (file % 2)}views{file}.py").write_text(code)


def growth(binary: Path, findings: int, scratch: Path) -> None:
    """Redan's own share: with no PATH and no image, the outside tools are not run."""
    home = scratch / "bare"
    (home / "config").mkdir(parents=True)
    (home / "config/default.yaml").write_text("audit: {image: redan-no-such-image}")
    redan: list[str | Path] = ["env", "PATH=", binary, "--offline", "--home", home, "audit"]
    print(f"\n| | CPU, {findings:,} flaws | CPU, {10 * findings:,} | Ratio |\n|---|--:|--:|--:|")
    for shape, files in ("in two files", lambda _: 2), ("five to a file", lambda size: size // 5):
        folders = {size: scratch / f"{size} {shape}" for size in (findings, 10 * findings)}
        for size, folder in folders.items():
            write_flaws(folder, size, files(size))
        for command in "scan", "fix", "verify", "run":
            small, large = (run([*redan, command, folder]).cpu for folder in folders.values())
            print(f"| `{command}`, {shape} | {small:.2f} s | {large:.2f} s | {large / small:.1f} |")


def owasp(redan: list[str | Path], checkout: Path) -> None:
    found = {(Path(it["file"]).stem, it["cwe"]) for it in scan([*redan, checkout])["findings"]}
    flagged: dict[tuple[str, str], list[bool]] = defaultdict(list)
    with next(checkout.glob("expectedresults*.csv")).open() as key:
        for name, category, real, cwe in list(csv.reader(key))[1:]:
            flagged[category, real].append((name, int(cwe)) in found)
    print("\n| Category | True cases found | False cases flagged | TPR − FPR |\n|---|---|---|---|")
    scores = []
    for category in CATEGORIES:
        true, false = flagged[category, "true"], flagged[category, "false"]
        scores.append(100 * (statistics.mean(true) - statistics.mean(false)))
        print(
            f"| {category} | {sum(true)} of {len(true)} | {sum(false)} of {len(false)} | {scores[-1]:.1f} |"
        )
    print(f"| Mean | | | {statistics.mean(scores):.1f} |")


def ant(redan: list[str | Path], checkout: Path, scratch: Path) -> None:
    """Its cases mark their source with a string, which becomes a call that a rule can name."""
    cases = shutil.copytree(checkout / "sast-python3" / "case", scratch / "ant")
    for path in cases.rglob("*.py"):
        path.write_text(re.sub(r"[\"']taint_src_value[\"']", "untrusted()", path.read_text()))
    (scratch / "rules.yaml").write_text("sources: [{names: [untrusted]}]")
    findings = scan([*redan, cases, "--rules", scratch / "rules.yaml"])["findings"]
    case = re.compile(r"\w+_\d+_[TF](?=[/._])")
    flagged = {name for it in findings for step in it["path"] for name in case.findall(step["file"])[:1]}
    names = {name for path in cases.rglob("*.py") for name in case.findall(str(path))[:1]}
    for letter, label in ("T", "true cases found"), ("F", "false cases flagged"):
        group = {name for name in names if name.endswith(letter)}
        print(f"Ant, {label}: {len(group & flagged)} of {len(group)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in "redan", "--code", "--owasp", "--ant":
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--findings", type=int)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        redan: list[str | Path] = [args.redan, "--offline", "--home", scratch / "home", "audit", "scan"]
        if args.code:
            speed(redan, args.code, scratch)
        if args.findings:
            growth(args.redan, args.findings, scratch)
        if args.owasp:
            owasp(redan, args.owasp)
        if args.ant:
            ant(redan, args.ant, scratch)


if __name__ == "__main__":
    main()
