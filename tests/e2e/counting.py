"""Results for the groups database, and a count of them that shares nothing with it."""

import contextlib
import datetime
import http.client
import itertools
import json
import sqlite3
import time
import urllib.parse

from services import Service, free_port, http_get
from support import json_lines, signature_id

HOUR, DAY = 3600, 86400
FIELDS = ("count", "users", "first_seen", "last_seen", "releases", "signature", "family_id")
TOKEN = "wr1te/t0ken+"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
numbers = itertools.count()


def stamp(seconds):
    return datetime.datetime.fromtimestamp(int(seconds), datetime.UTC).strftime("%FT%TZ")


def result(names, ago=0, **fields):
    """A grouped result. `names` is its signature, as a list or parted by spaces."""
    names = names.split() if isinstance(names, str) else names
    frame = {"image": "app", "offset": "0x10", "status": "resolved", "trust": "cfi"}
    return {
        "schema": "crashmill.result/1",
        "id": f"c{next(numbers)}",
        "project": "viewer",
        "timestamp": stamp(time.time() - ago),
        "bucket": "cluster",
        "signature_id": signature_id(names),
        "family_id": signature_id(names[:2]),
        "signature": names,
        "rules": "default/1",
        "images": [],
        "threads": [{"crashed": True, "frames": [frame | {"function": name} for name in names]}],
    } | fields


def blaming(names, line, ago=0, function=None, **fields):
    """A result whose culprit is its first name, which is written as `function`."""
    one = result(names, ago, rules="default/2") | fields
    first = one["signature"][0]
    culprit = {"function": function or first, "file": "/src/app.cc", "line": line}
    one["threads"][0]["frames"][0] |= culprit
    return one | {"family_id": signature_id([first, str(line)]), "culprit": culprit}


def failure(*images, reason="missing_symbols", **fields):
    """It fails at its first image."""
    listed = [{"name": name, "id": signature_id([name]), "symbols": "missing"} for name in images]
    blamed = f"{images[0]} {listed[0]['id']}" if images else "nothing"
    place = {"frame": 0, "image": images[0], "image_id": listed[0]["id"]} if images else {}
    return result([], **fields) | {
        "bucket": "symbolication_failure",
        "signature_id": None,
        "family_id": None,
        "failure": {"reason": reason, "message": f"no symbols for {blamed}: add them"} | place,
        "images": listed[::-1],
    }


def rank(one):
    return 0 if "failure" in one else 1 if one.get("provisional") else 2


def expected_groups(results):
    best, members = {}, {}
    for one in results:
        key = one.get("project", ""), one["id"]
        if key not in best or rank(one) >= rank(best[key]):
            best[key] = one
    for (project, _), one in best.items():
        if rank(one):
            members.setdefault((project, one["signature_id"]), []).append(one)
    return {
        key: {
            "count": len(group),
            "users": len({one["user"] for one in group if "user" in one}),
            "first_seen": min(one["timestamp"] for one in group),
            "last_seen": max(one["timestamp"] for one in group),
            "releases": sorted({one["release"] for one in group if "release" in one}),
            "signature": group[0]["signature"],
            "family_id": group[0]["family_id"],
        }
        for key, group in members.items()
    }


def publish(producer, topics, results):
    for one in results:
        topic = f"{topics.prefix}.{'grouped' if rank(one) else 'unsymbolicated'}"
        producer.produce(topic, json.dumps(one), f"{one['project']}/{one['id']}")
    assert producer.flush(60) == 0


class Groups:
    def __init__(self, crashmill, name="groups.db"):
        self.crashmill, self.db = crashmill, crashmill.folder / name

    def run(self, command, *words, **options):
        return self.crashmill.run("groups", command, "--db", self.db, *words, **options)

    def start(self, command, *words, port=None):
        line = [self.crashmill.program, "groups", command, "--db", self.db, *words]
        return Service(line, self.crashmill.folder / f"{command}.log", port)

    def ingest(self, results, *words, **options):
        return self.run("ingest", "-", *words, stdin=json_lines(results), **options)

    def top(self, *words):
        return [json.loads(line) for line in self.run("top", "--json", *words).stdout.splitlines()]

    def ask(self, sql):
        with contextlib.closing(sqlite3.connect(self.db, isolation_level=None)) as db:
            return db.execute(sql).fetchall()

    def counted(self):
        return {
            (group["project"], group["signature_id"]): {name: group[name] for name in FIELDS}
            | {"releases": sorted(group["releases"])}
            for group in self.top()
        }

    def serve(self, *words):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        return self.start("serve", "--listen", f"127.0.0.1:{self.port}", *words, port=self.port)

    def post(self, path, body, headers):
        """The status, the headers and the text of the reply."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", f"/{path}", body, headers)
            reply = connection.getresponse()
            return reply.status, reply.headers, reply.read().decode()

    def change(self, family, project="viewer", **fields):
        """The server must have TOKEN as its write token."""
        query = urllib.parse.urlencode({"project": project, "id": family})
        status, _, text = self.post(f"api/family?{query}", json.dumps(fields), BEARER)
        assert status == 200, text
        return json.loads(text)

    def get(self, path):
        status, text = http_get(f"{self.url}/api/{path}")
        assert status == 200
        return json.loads(text)
