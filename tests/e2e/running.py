"""`crashmill run` on loopback, and a client that sends until each report is acknowledged."""

import collections
import contextlib
import http.client
import json
import sqlite3
import subprocess
import time
from pathlib import Path

from services import Service, free_port, http_get, is_open
from serving import APP_ID, Server
from support import event, json_lines, wait_for


class Run(Service):
    def __init__(self, crashmill, *words, env=None, folder=None):
        self.crashmill, self.words, self.env = crashmill, words, env
        self.folder = folder or crashmill.folder / "data"
        self.address, self.page_port = f"127.0.0.1:{free_port()}", free_port()
        self.url, self.page_url = f"http://{self.address}", f"http://127.0.0.1:{self.page_port}"
        self.start()

    def start(self):
        command = [self.crashmill.program, "run", "--data", self.folder, "--listen", self.address]
        command += ["--page-listen", f":{self.page_port}", *self.words]
        super().__init__(command, self.crashmill.folder / "run.log", env=self.env)
        while not is_open(self.page_port):
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(0.01)
        lines = (self.folder / "secrets.env").read_text().split()
        self.secrets = dict(line.removeprefix("CRASHMILL_").split("=") for line in lines)
        self.key = self.secrets["CLIENT_KEY"]

    request, kill = Server.request, Server.kill

    def die(self):
        Service.kill(self)

    def children(self):
        pid = self.process.pid
        return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))

    def post(self, body):
        return self.request("POST", f"/v1/crashes?key={self.key}", body)

    def send(self, events):
        reply = self.post(json_lines(events))
        assert reply.status == 200, reply.body

    def send_until_taken(self, events):
        """Only those that were not acknowledged are sent again."""
        while events:
            with contextlib.suppress(OSError, http.client.HTTPException):
                taken = {line.get("id") for line in self.post(json_lines(events)).lines}
                events = [each for each in events if each["id"] not in taken]
            time.sleep(0.05 * bool(events))

    def upload(self, symbols):
        bearer = {"Authorization": f"Bearer {self.secrets['UPLOAD_TOKEN']}"}
        assert self.request("PUT", "/v1/symbols/app.sym", symbols, bearer).status == 200

    def api(self, path):
        status, text = http_get(f"{self.page_url}/api/{path}")
        assert status == 200, self.log.read_text()
        return json.loads(text)

    def totals(self):
        totals = self.api("failures?limit=1")["totals"]
        return totals["crashes"], totals["failures"]

    def await_totals(self, grouped, failed=0, seconds=60):
        wait_for(lambda: self.totals() == (grouped, failed), seconds)

    def families(self):
        rows = self.api("groups?fold=family&limit=1000")["families"]
        return {row["culprit"]["function"]: (row["count"], row["users"]) for row in rows}

    def data(self, command, *words, **options):
        return self.crashmill.run("data", command, "--data", self.folder, *words, **options)

    def kept(self):
        return json.loads(self.data("status", "--json").stdout)

    def ask(self, sql):
        with contextlib.closing(sqlite3.connect(self.folder / "queue.db", timeout=60)) as db:
            return db.execute(sql).fetchall()

    def results_of(self, bodies):
        """The results' bytes. They stay in the queue while nothing can be counted."""
        with contextlib.closing(sqlite3.connect(self.folder / "groups.db", timeout=60)) as groups:
            groups.execute("BEGIN IMMEDIATE")
            assert all(self.post(each).status == 200 for each in bodies)
            wait_for(lambda: self.ask("SELECT count(*) FROM results") == [(len(bodies),)])
            packed = b"".join(row[0] for row in self.ask("SELECT bytes FROM results"))
        text = subprocess.run(["lz4", "-dc"], input=packed, capture_output=True, check=True).stdout
        start = b'{"schema":"crashmill.result/1"'
        return [start + each for each in text.split(start)[1:]]


def numbered(number, **fields):
    """It crashes in `draw` or `main` of APP_SYMBOLS, and has a user of its own."""
    frames = ["app+0x1010", "app+0x1110"][number % 3 == 0 :]
    return event(frames, {"app": APP_ID}, id=f"c{number}", project="p", user=f"u{number}") | fields


def families_of(numbers):
    counts = collections.Counter("draw" if number % 3 else "main" for number in numbers)
    return {name: (count, count) for name, count in counts.items()}


def with_arrival(line):
    """The intake then adds no time of its own, so that results can be compared."""
    return b'{"schema":"crashmill.report/1","received_at":"2026-12-01T09:30:00Z"}\n' + line
