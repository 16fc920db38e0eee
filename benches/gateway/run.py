"""CPU per request and memory of Redan, beside a bare nginx proxy and LiteLLM's proxy, in one run.

    python3 benches/gateway/run.py [--redan PATH] [--litellm PATH] [--text FILE] [--only PART ...]

It needs Debian's nginx-light and wrk. For LiteLLM, `pip install 'litellm[proxy]==1.108.22'` somewhere.
"""

import argparse
import asyncio
import json
import os
import random
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import harness
from harness import ANSWER, PATHS, Json, Request, Server, conversation, load, post, prose

RNG = random.Random(0)
ROUNDS = 3
OPEN_STREAMS = 2000


@contextmanager
def litellm(binary: str, folder: Path, upstream: int) -> Iterator[Server]:
    """With its content filter on injections in the request and secrets in the reply."""
    model = {"model": "openai/mock", "api_base": f"http://127.0.0.1:{upstream}/v1", "api_key": "none"}
    kinds = ("jailbreak", "data_exfiltration", "system_prompt")
    categories = [
        {"category": f"prompt_injection_{kind}", "enabled": True, "action": "MASK"} for kind in kinds
    ]
    secrets = [{"pattern_type": "prebuilt", "pattern_name": "aws_access_key", "action": "MASK"}]
    filters: Json = {
        "pre_call": {"categories": categories},
        "post_call": {"patterns": secrets, "blocked_words": [{"keyword": harness.CANARY, "action": "MASK"}]},
    }
    common = {"guardrail": "litellm_content_filter", "default_on": True}
    config = {
        "model_list": [{"model_name": "mock", "litellm_params": model}],
        "guardrails": [
            {"guardrail_name": mode, "litellm_params": common | {"mode": mode} | rules}
            for mode, rules in filters.items()
        ],
        "litellm_settings": {"telemetry": False},
        "general_settings": {"dangerously_permit_weak_or_unset_master_key": True},
    }
    port, path = harness.free_port(), folder / "litellm.yaml"
    path.write_text(json.dumps(config))
    command = [binary, "--config", str(path), "--host", "127.0.0.1", "--port", str(port)]
    local = {
        f"LITELLM_LOCAL_{name}": "True" for name in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS")
    }
    with harness.running(command, port, folder, LITELLM_TELEMETRY="False", **local) as server:
        yield server


@contextmanager
def proxies(args: argparse.Namespace, folder: Path, upstream: int) -> Iterator[dict[str, Server]]:
    with ExitStack() as stack:
        pool = f"upstream model {{ server 127.0.0.1:{upstream}; keepalive 64; keepalive_requests 10000000; }}"
        location = """location / { proxy_pass http://model; proxy_http_version 1.1;
                                   proxy_set_header Connection ""; }"""
        servers = {
            "nginx": stack.enter_context(harness.nginx(folder, pool, location)),
            "Redan": stack.enter_context(harness.redan(args.redan, folder, upstream)),
        }
        if args.litellm:
            servers["LiteLLM"] = stack.enter_context(litellm(args.litellm, folder, upstream))
        yield servers


def compare(name: str, drives: dict[str, tuple[Server, Callable[[], int]]]) -> None:
    """Prints each server's median CPU per request over rounds in turn, after one to warm up."""
    costs: dict[str, list[float]] = {server: [] for server in drives}
    for _ in range(ROUNDS + 1):
        for label, (server, drive) in drives.items():
            before, requests = server.cpu(), drive()
            costs[label].append((server.cpu() - before) / requests * 1e6)
    medians = {label: statistics.median(rounds[1:]) for label, rounds in costs.items()}
    base = medians.get("nginx")
    cells = (
        f"{label} {cost:,.0f} µs" + (f" ({cost / base:.1f}x)" if base else "")
        for label, cost in medians.items()
    )
    print(f"{name}: {', '.join(cells)}", flush=True)


def one_at_a_time(port: int, body: Callable[[], Json], count: int) -> int:
    async def ask() -> None:
        reader, writer = await post(port, PATHS["chat"], body(), "chat.json")
        answer = await reader.read()
        writer.close()
        if harness.MOCK_ID.encode() not in answer:
            raise RuntimeError(f"not the mock's answer: {answer[:400]!r}")

    for _ in range(count):
        asyncio.run(ask())
    return count


def requests(args: argparse.Namespace, folder: Path) -> None:
    history = [prose(4096, RNG) for _ in range(100)]
    with harness.mock(folder) as model, proxies(args, folder, model.port) as servers:
        ours = {name: servers[name] for name in ("nginx", "Redan")}

        def case(name: str, among: dict[str, Server], request: Request, seconds: int = 2) -> None:
            drive = partial(load, folder=folder, requests=[request], seconds=seconds)
            compare(name, {label: (server, partial(drive, server)) for label, server in among.items()})

        for form, path in PATHS.items():
            request = Request(path, conversation(form, ["@@"]), 4096, f"{form}.json")
            case(f"4 KB of new text, {form}", servers if form == "chat" else ours, request)
        turn = Request(PATHS["chat"], conversation("chat", [*history, "@@"]), 1024)
        case("1 KB added to a 400 KB history", servers, turn, seconds=4)

        verdict = [Request("/v1/guard", {"text": "@@", "source": "tool"}, 4096)]
        drive = partial(load, servers["Redan"], folder, verdict, 2, expected="verdicts")
        compare("/v1/guard, 4 KB", {"Redan": (servers["Redan"], drive)})


def busy(args: argparse.Namespace, folder: Path) -> None:
    """Much of nginx's time goes on waking an idle core, so the ratio is at its worst when none is idle."""
    with ExitStack() as stack:
        for core in os.sched_getaffinity(0):
            spinner = stack.enter_context(
                subprocess.Popen(["nice", "-n19", "sh", "-c", "while :; do :; done"])
            )
            stack.callback(spinner.kill)
            os.sched_setaffinity(spinner.pid, {core})
        print("With no core idle:")
        requests(argparse.Namespace(redan=args.redan, litellm=None), folder)


def sizes(args: argparse.Namespace, folder: Path) -> None:
    with harness.mock(folder) as model, harness.redan(args.redan, folder, model.port) as server:
        for size, count in [(100_000, 20), (1_000_000, 3), (10_000_000, 1)]:
            body = partial(lambda size: conversation("chat", [prose(size, RNG)]), size)
            drive = partial(one_at_a_time, server.port, body, count)
            compare(f"{size / 1e6:g} MB of new text", {"Redan": (server, drive)})
        print(f"Peak resident after 10 MB requests: {server.megabytes('VmHWM'):.0f} MB")


def memory(args: argparse.Namespace, folder: Path) -> None:
    with harness.mock(folder) as model, harness.redan(args.redan, folder, model.port) as server:
        mixed = [
            Request(path, conversation(form, ["@@"]), 4096, f"{form}.json") for form, path in PATHS.items()
        ]
        answered = load(server, folder, mixed, seconds=15, connections=32)
        print(f"Resident after {answered:,} requests on 32 connections: {server.megabytes():.0f} MB")


async def streams(args: argparse.Namespace, folder: Path) -> None:
    events, flowing = harness.chat_events((ANSWER * 3)[:400]), asyncio.Event()

    async def model(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
        await reader.readexactly(int(length[1]) if length else 0)
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n")
        writer.write(b"x-accel-buffering: no\r\n\r\n" + "".join(events[:5]).encode())
        held = not flowing.is_set()
        await flowing.wait()
        for event in ["".join(events[5:])] if held else events[5:]:
            await asyncio.sleep(0.002)
            writer.write(event.encode())
        writer.close()

    def body() -> Json:
        return conversation("chat", [prose(4096, RNG)], stream=True)

    async def hold(server: Server) -> None:
        opened = []
        for _ in range(OPEN_STREAMS):
            opened.append(await post(server.port, PATHS["chat"], body(), ""))
            await opened[-1][0].readuntil(b"data: ")
        resident = server.megabytes()
        flowing.set()
        finished = sum([b"data: [DONE]" in await reader.read() for reader, _ in opened])
        print(f"{OPEN_STREAMS:,} open streams: {resident:.0f} MB resident, {finished:,} finished")

    upstream = await asyncio.start_server(model, "127.0.0.1", 0)
    with proxies(args, folder, upstream.sockets[0].getsockname()[1]) as servers:
        await hold(servers["Redan"])
        drives = {
            label: (server, partial(one_at_a_time, server.port, body, 5)) for label, server in servers.items()
        }
        await asyncio.to_thread(compare, "4 KB of new text, reply in 100 paced chunks", dict(drives))


def mcp(args: argparse.Namespace, folder: Path) -> None:
    """The server is `cat`, so each result is a line that this client wrote."""
    command = [args.redan, "--offline", "--home", str(harness.redan_home(folder)), "mcp", "--", "cat"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as proxy:

        def call(count: int = 300) -> int:
            assert proxy.stdin and proxy.stdout
            for _ in range(count):
                request = {
                    "method": "tools/call",
                    "params": {"name": "read", "arguments": {"n": RNG.random()}},
                }
                result = {"result": {"content": [{"type": "text", "text": prose(4096, RNG)}]}}
                for message in (request, result):
                    proxy.stdin.write(json.dumps({"jsonrpc": "2.0", "id": 1} | message) + "\n")
                    if "isError" in json.loads(proxy.stdout.readline()).get("result", {}):
                        raise RuntimeError("an honest call was stopped")
            return count

        compare("MCP call with a 4 KB result", {"Redan": (Server(proxy.pid, 0), call)})


def scan(args: argparse.Namespace, folder: Path) -> None:
    command = [args.redan, "--offline", "--home", str(harness.redan_home(folder)), "scan", "--jsonl"]

    def cpu(lines: int) -> float:
        text = "".join(json.dumps({"text": prose(4096, RNG), "source": "tool"}) + "\n" for _ in range(lines))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        if (
            subprocess.run(command, input=text, text=True, stdout=subprocess.DEVNULL, check=False).returncode
            > 1
        ):
            raise RuntimeError("scan failed")
        return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)

    start = min(cpu(1) for _ in range(ROUNDS))
    each = (cpu(2001) - start) / 2000
    print(f"scan: {start * 1e3:.0f} ms for one 4 KB text, {each * 1e6:.0f} µs for each more")


PARTS: dict[str, Callable[[argparse.Namespace, Path], None]] = {
    "requests": requests,
    "busy": busy,
    "sizes": sizes,
    "memory": memory,
    "streams": lambda args, folder: asyncio.run(streams(args, folder)),
    "mcp": mcp,
    "scan": scan,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--redan", default="target/release/redan", metavar="PATH")
    parser.add_argument("--litellm", metavar="PATH", help="the `litellm` program; left out if not given")
    parser.add_argument("--text", type=Path, metavar="FILE", help="honest text, in place of Python's manual")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    if args.text:
        harness.CORPUS[:] = args.text.read_text().splitlines()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for part in args.only:
        with tempfile.TemporaryDirectory() as folder:
            try:
                PARTS[part](args, Path(folder))
            except RuntimeError as error:
                sys.exit(f"{part}: {error}")


if __name__ == "__main__":
    main()
