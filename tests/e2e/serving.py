"""`crashmill serve` on loopback. Every reply is checked against schemas/openapi.json."""

import dataclasses
import http.client
import json
import re
import socket

import jsonschema
import referencing
from services import Service, Worker, free_port, http_get
from support import RESULT_SCHEMA, ROOT, breakpad, event, wait_for

OPENAPI = json.loads((ROOT / "schemas/openapi.json").read_text())
DOCUMENTS = referencing.Registry().with_resource(
    "result.schema.json", referencing.Resource.from_contents(RESULT_SCHEMA.schema)
)

APP_ID = "0123456789ABCDEF0123456789ABCDEF0"
APP_SYMBOLS = breakpad(APP_ID, ["draw", "main"])
TOKEN = "s3cret-token"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
SENTRY_ROUTES = ["/api/1/envelope/", "/api/1/store/", "/api/store/", "/api/1/minidump/"]


def crash(**fields):
    return json.dumps(event(["app+0x1010", "app+0x1110"], {"app": APP_ID}, **fields)).encode()


BOUNDARY = "---MultipartBoundary-0123456789abcdefghijklmnopqrstuv---"
FORM = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}


def form(fields, files, boundary=BOUNDARY):
    """As Crashpad writes it."""
    parts = [(f'name="{name}"', value.encode()) for name, value in fields.items()]
    parts += [
        (f'name="{name}"; filename="a.dmp"\r\nContent-Type: application/octet-stream', content)
        for name, content in files.items()
    ]
    body = b"".join(
        f"--{boundary}\r\nContent-Disposition: form-data; {head}\r\n\r\n".encode()
        + content
        + b"\r\n"
        for head, content in parts
    )
    return body + f"--{boundary}--\r\n".encode()


def in_chunks(body, size=32 * 1024):
    return (body[at : at + size] for at in range(0, len(body), size))


@dataclasses.dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def lines(self):
        return [json.loads(line) for line in self.body.splitlines()]

    @property
    def message(self):
        return self.lines[-1]["error"]["message"]

    @property
    def id(self):
        assert self.status == 200, self.body
        is_text = self.headers.get_content_type() == "text/plain"
        return self.body.decode() if is_text else json.loads(self.body)["id"]


def check_is_documented(method, path, reply):
    for template, operations in OPENAPI["paths"].items():
        pattern = re.sub(r"\{\w+\}", "[^/]+", template.rstrip("/")) + r"/?(\?.*)?"
        if re.fullmatch(pattern, path) and method.lower() in operations:
            responses = operations[method.lower()]["responses"]
            response = responses.get(str(reply.status)) or responses["default"]
            if "$ref" in response:
                response = OPENAPI["components"]["responses"][response["$ref"].split("/")[-1]]
            kind = reply.headers.get_content_type()
            schema = response["content"][kind]["schema"] | {"components": OPENAPI["components"]}
            for value in [reply.body.decode()] if kind == "text/plain" else reply.lines:
                jsonschema.Draft202012Validator(schema, registry=DOCUMENTS).validate(value)


class NoKafka(socket.socket):
    """An address that refuses connections."""

    def __init__(self):
        super().__init__()
        self.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.getsockname()[1]}"
        self.flags = ["--brokers", self.address]

    kill = socket.socket.close


class Server(Service):
    def __init__(self, crashmill, *words, port=None, env=None, launcher=()):
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.address}"
        env = {"XDG_STATE_HOME": str(crashmill.folder / "state")} | (env or {})
        command = [*launcher, crashmill.program, "serve", "--listen", self.address]
        command += ["--store", crashmill.store, *words]
        super().__init__(command, crashmill.folder / f"serve-{self.port}.log", self.port, env)

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection(self.address, timeout=60)
        try:
            connection.request(method, path, body, headers or {})
            answer = connection.getresponse()
            reply = Reply(answer.status, answer.headers, answer.read())
        finally:
            connection.close()
        check_is_documented(method, path, reply)
        return reply

    def post(self, path, body, headers=None):
        return self.request("POST", path, body, headers)

    def symbolicate(self, body, headers=None, query=""):
        return self.post("/v1/symbolicate" + query, body, BEARER | (headers or {}))

    def get(self, path):
        return http_get(self.url + path)

    metric = Worker.metric

    def await_drained(self):
        wait_for(lambda: self.metric("intake_connected") and not self.metric("spool_reports"), 120)
        return self

    def kill(self):
        """A server that still runs must stop cleanly, which also shows leaks under ASan."""
        if self.process.poll() is None:
            self.stop()
        assert self.process.returncode in (0, -9), self.log.read_text()


def wrappers(topics):
    """The first lines of the input topic's messages, by id."""
    lines = [json.loads(each.value().split(b"\n")[0]) for each in topics.read("raw")]
    return {line["id"]: line for line in lines}


def grouped(topics, start_worker, count):
    start_worker().await_events(count).stop()
    results = [json.loads(each.value()) for each in topics.read("grouped")]
    assert len(results) == count, topics.results()
    return {result["id"]: result for result in results}
