"""Runs the commands that deployment files hold, here and on loopback."""

import json
import os
import re
import shutil
import subprocess
import uuid

import pytest
from services import Service, Worker, free_port, http_get
from serving import APP_SYMBOLS, Server, crash
from support import ENVIRONMENT, ROOT, functions_of, wait_for

TOOLS = f"{ROOT}/build/tools/bin:{ROOT}/build/promtool:{os.environ['PATH']}"


def needs(*tools):
    absent = [each for each in tools if not shutil.which(each, path=TOOLS)]
    return pytest.mark.skipif(bool(absent), reason=f"{' and '.join(absent)}: not installed")


@pytest.fixture(autouse=True, scope="module")
def plain_build(build):
    if re.search(
        "CRASHMILL_(SANITIZE|TSAN):BOOL=(ON|TRUE)", (build / "CMakeCache.txt").read_text()
    ):
        pytest.skip("only the plain build is packaged")


def run(*words, env=None, status=0, **options):
    """Returns stdout and stderr."""
    variables = ENVIRONMENT | {"PATH": TOOLS} | (env or {})
    done = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, env=variables, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout, done.stderr


class Deployed(Service):
    """Its files lie under `root`, and its ports become free ones. `ports` maps them."""

    def __init__(self, program, words, variables, root, addresses=None):
        self.ports = {}

        def local(text):
            for theirs, ours in (addresses or {}).items():
                text = text.replace(theirs, ours)
            text = re.sub(r"(?:0\.0\.0\.0|127\.0\.0\.1):(8080|8081|8090|9400)\b", local_port, text)
            assert set(re.findall(r"([\w.-]+):\d+\b", text)) <= {"127.0.0.1"}, text
            return re.sub(r"(^|=)(?=/(var|etc|tmp)\b)", rf"\1{root}", text)

        def local_port(match):
            return f"127.0.0.1:{self.ports.setdefault(int(match[1]), free_port())}"

        variables = {name: local(value) for name, value in variables.items()}
        command = [program, *map(local, words)]
        super().__init__(command, root / f"{uuid.uuid4()}.log", env=variables)
        self.port = self.ports.get(
            {"serve": 8080, "run": 8080, "worker": 9400, "groups": 8090}.get(words[0])
        )
        self.address = f"127.0.0.1:{self.port}"

    def get(self, path):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return http_get(f"http://{self.address}{path}")
        except OSError:
            return None, ""

    await_ready, metric = Worker.await_ready, Worker.metric
    request, post = Server.request, Server.post


def do_main_job(topics, intake, worker, reprocess, token):
    """A crash that comes before its symbols, which then are uploaded. Returns its final result."""
    assert intake.await_ready().post("/v1/crashes", crash(id="early", user="ada")).id == "early"
    worker.await_ready()
    wait_for(lambda: worker.metric("failures_total", reason="missing_symbols"))
    reply = intake.post("/v1/symbols/app.sym", APP_SYMBOLS, {"Authorization": f"Bearer {token}"})
    assert reply.status == 200, reply.body
    (message,) = wait_for(lambda: reprocess.process.poll() or topics.read("grouped"))
    result = json.loads(message.value())
    assert (result["id"], functions_of(result)) == ("early", ["draw", "main"])
    assert re.fullmatch("[0-9a-f]{16}", result["user"])
    for each in (intake, worker, reprocess):
        each.stop()
    return result


def check_is_shown(result, ingester, page):
    page.await_ready()
    wait_for(
        lambda: ingester.process.poll() or result["signature_id"] in page.get("/api/groups")[1]
    )
    ingester.stop()
    page.stop()
