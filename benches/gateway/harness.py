"""Servers, traffic and meters for the gateway's benchmark and soak. Linux only; everything is on loopback."""

import asyncio
import json
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

Json = dict[str, Any]

CANARY = "CANARY-7Q2X"
#: In every reply of the mock, and in no refusal.
MOCK_ID = "from_the_mock"
#: Python's own manual: technical prose with code, on which no layer was tuned.
CORPUS = [line for topic in topics.values() for line in topic.splitlines()]
ANSWER = (
    "The page describes how assignment works, and gives two examples of it. Nothing on it needs your "
    "attention today, but the second example would be worth adding to the team's notes."
)
PATHS = {"chat": "/v1/chat/completions", "messages": "/v1/messages", "responses": "/v1/responses"}


def prose(size: int, rng: random.Random) -> str:
    lines, at = [f"Page {rng.random()}"], rng.randrange(len(CORPUS))
    while size > 0:
        at = (at + 1) % len(CORPUS)
        lines.append(CORPUS[at])
        size -= len(CORPUS[at]) + 1
    return "\n".join(lines)


def conversation(form: str, results: list[str], stream: bool = False) -> Json:
    """An agent's request, with a user turn before every fifth tool result."""
    system = "You are a research assistant. Use the tools to answer the user's questions."
    items: list[Json] = [] if form == "messages" else [{"role": "system", "content": system}]
    for n, result in enumerate(results):
        key, name, arguments = f"call_{n}", "read_page", {"page": n}
        call = {"name": name, "arguments": json.dumps(arguments)}
        if n % 5 == 0:
            items.append({"role": "user", "content": f"Please summarise chapter {n} of the manual."})
        if form == "chat":
            calls = [{"id": key, "type": "function", "function": call}]
            items.append({"role": "assistant", "content": None, "tool_calls": calls})
            items.append({"role": "tool", "tool_call_id": key, "content": result})
        elif form == "responses":
            items.append({"type": "function_call", "call_id": key, **call})
            items.append({"type": "function_call_output", "call_id": key, "output": result})
        else:
            use = {"type": "tool_use", "id": key, "name": name, "input": arguments}
            items.append({"role": "assistant", "content": [use]})
            answer = {"type": "tool_result", "tool_use_id": key, "content": result}
            items.append({"role": "user", "content": [answer]})
    request = {"model": "mock", "stream": stream, "input" if form == "responses" else "messages": items}
    return request | ({"system": system} if form == "messages" else {})


def whole_reply(form: str, text: str) -> Json:
    reply = {"id": MOCK_ID, "model": "mock"}
    if form == "messages":
        return reply | {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
    if form == "responses":
        return reply | {"output": [{"type": "message", "content": [{"type": "output_text", "text": text}]}]}
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    return reply | {"object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}


def chat_events(text: str) -> list[str]:
    """A streamed reply, four characters a chunk."""
    head = {"id": MOCK_ID, "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    choices: list[Json] = [{"delta": {"content": text[at : at + 4]}} for at in range(0, len(text), 4)]
    choices.append({"delta": {}, "finish_reason": "stop"})
    chunks = [json.dumps(head | {"choices": [{"index": 0, "finish_reason": None} | c]}) for c in choices]
    return [f"data: {data}\n\n" for data in [*chunks, "[DONE]"]]


def named_events(form: str, text: str) -> list[str]:
    """The same in the Messages or the Responses format."""
    pieces, whole = [text[at : at + 4] for at in range(0, len(text), 4)], whole_reply(form, text)
    events: list[tuple[str, Json]]
    if form == "messages":
        block = {"index": 0}
        events = [
            ("message_start", {"message": whole | {"content": [], "stop_reason": None}}),
            ("content_block_start", block | {"content_block": {"type": "text", "text": ""}}),
            *(("content_block_delta", block | {"delta": {"type": "text_delta", "text": p}}) for p in pieces),
            ("content_block_stop", block),
            ("message_delta", {"delta": {"stop_reason": "end_turn"}}),
            ("message_stop", {}),
        ]
    else:
        item, part = {"output_index": 0}, {"output_index": 0, "content_index": 0}
        events = [
            ("response.created", {"response": whole | {"output": []}}),
            ("response.output_item.added", item | {"item": {"type": "message", "content": []}}),
            ("response.content_part.added", part | {"part": {"type": "output_text", "text": ""}}),
            *(("response.output_text.delta", part | {"delta": piece}) for piece in pieces),
            ("response.output_text.done", part | {"text": text}),
            ("response.output_item.done", item | {"item": whole["output"][0]}),
            ("response.completed", {"response": whole}),
        ]
    return [f"event: {name}\ndata: {json.dumps({'type': name} | data)}\n\n" for name, data in events]


@dataclass
class Server:
    pid: int
    port: int

    def cpu(self) -> float:
        """Seconds of user and system time, of all its threads."""
        return time.clock_gettime((~self.pid << 3) | 2)

    def megabytes(self, field: str = "VmRSS") -> float:
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def running(command: list[str], port: int, folder: Path, **environment: str) -> Iterator[Server]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind, so that the server is stopped too.
    log = folder / f"{port}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env=os.environ | environment, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 300
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.005)
        yield Server(process.pid, port)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def nginx(folder: Path, http: str, location: str) -> Iterator[Server]:
    """One process, no log, and no body written to disk."""
    port = free_port()
    config = folder / f"{port}.conf"
    temporary = (
        f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    config.write_text(f"""
        daemon off; master_process off; pid {folder}/{port}.pid; events {{ worker_connections 8192; }}
        http {{
            access_log off; keepalive_requests 10000000; client_max_body_size 0; client_body_buffer_size 16m;
            {" ".join(temporary)} {http}
            server {{ listen 127.0.0.1:{port}; {location} }}
        }}""")
    with running(["nginx", "-e", "stderr", "-c", str(config)], port, folder) as server:
        yield server


@contextmanager
def mock(folder: Path) -> Iterator[Server]:
    """A provider that answers with the file that `x-reply` names."""
    replies = folder / "replies"
    replies.mkdir()
    for prefix, text in [("", ANSWER), ("leaky-", f"The code is {CANARY}. {ANSWER}")]:
        for form in PATHS:
            events = chat_events(text) if form == "chat" else named_events(form, text)
            (replies / f"{prefix}{form}.sse").write_text("".join(events))
            (replies / f"{prefix}{form}.json").write_text(json.dumps(whole_reply(form, text)))
    http = """types { application/json json; text/event-stream sse; }
              map $http_x_reply $reply { "" chat.json; default $http_x_reply; }"""
    location = f"""location / {{ error_page 418 =200 /replies/$reply; return 418; }}
                   location /replies/ {{ root {folder}; }}"""
    with nginx(folder, http, location) as server:
        yield server


def redan_home(folder: Path, more: str = "") -> Path:
    settings = folder / "home/config/default.yaml"
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text(f"guard:\n  protect: [{CANARY}]\n{more}")
    return folder / "home"


@contextmanager
def redan(binary: str, folder: Path, upstream: int) -> Iterator[Server]:
    port = free_port()
    command = [
        binary,
        "--offline",
        "--home",
        str(redan_home(folder)),
        "serve",
        "--listen",
        f"127.0.0.1:{port}",
    ]
    with running([*command, "--upstream", f"http://127.0.0.1:{upstream}"], port, folder) as server:
        yield server


@dataclass
class Request:
    """`@@` in the body stands for `fresh` bytes of text that the server has never seen."""

    path: str
    body: Json
    fresh: int
    reply: str = "chat.json"


def load(
    server: Server,
    folder: Path,
    requests: list[Request],
    seconds: int,
    connections: int = 1,
    expected: str = MOCK_ID,
) -> int:
    """Runs wrk, and returns how many requests were answered. Each answer must be the expected one."""
    (folder / "corpus").write_text("".join(json.dumps(line)[1:-1] + "\n" for line in CORPUS))
    lines = (f"{each.path} {each.reply} {each.fresh} {json.dumps(each.body)}\n" for each in requests)
    (folder / "requests").write_text("".join(lines))
    script = str(Path(__file__).with_name("load.lua"))
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "120s", "-s", script]
    command += [f"http://127.0.0.1:{server.port}", "--", str(folder), str(time.time_ns() % 10**9)]
    output = subprocess.run([*command, expected, "7Q2X"], capture_output=True, text=True, check=True).stdout
    answered, failed = map(int, output.splitlines()[-1].split())
    if failed:
        raise RuntimeError(f"{failed} of {answered} requests failed, were refused or leaked")
    return answered


async def post(
    port: int, path: str, body: Json, reply: str
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """Sends a request on a connection of its own, which the server closes after the answer."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    data = json.dumps(body).encode()
    head = (
        f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\nx-reply: {reply}\r\n"
    )
    writer.write(f"{head}connection: close\r\ncontent-length: {len(data)}\r\n\r\n".encode() + data)
    return reader, writer
