"""The alert rules and the dashboard."""

import json
import re

import yaml
from deploying import needs, plain_build, run  # noqa: F401
from services import WebServer
from serving import APP_ID, Server
from support import ROOT, event

ALERTS = ROOT / "helm/monitoring/alerts.yml"
CASES = ROOT / "tests/alerts.yml"
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
PANELS = json.loads((ROOT / "helm/monitoring/dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel.get("targets", [])]


@needs("promtool")
def test_promtool_accepts_the_rules_and_the_dashboards_queries(tmp_path):
    rules = [
        {"record": f"panel_{number}", "expr": query.replace("$__rate_interval", "1m")}
        for number, query in enumerate(QUERIES)
    ]
    (tmp_path / "panels.yml").write_text(json.dumps({"groups": [{"name": "a", "rules": rules}]}))
    run("promtool", "check", "rules", "--lint-fatal", ALERTS, tmp_path / "panels.yml")


@needs("promtool")
def test_alerts_fire_when_they_should_and_only_then():
    run("promtool", "test", "rules", CASES)


def test_every_alert_has_a_case_and_a_remedy():
    alerts = {rule["alert"] for rule in RULES if "alert" in rule}
    assert set(re.findall(r'alertname="(\w+)"', CASES.read_text())) == alerts
    assert set(re.findall(r"`(Crashmill\w+)`", (ROOT / "docs/operations.md").read_text())) == alerts


def test_every_series_and_label_that_they_name_is_exposed(
    crashmill, tmp_path, topics, redis, start_worker, started
):
    # A download's series appear when they first count.
    server = started(WebServer(tmp_path))
    server.put(f"app/{APP_ID}/app.sym", "rubbish")
    server.statuses[f"/lib/{'1' * 33}/lib.sym"] = 503
    source = f"--source=breakpad={server.url}"
    worker = start_worker("--exactly-once", "--redis", redis.address, source)
    intake = started(Server(crashmill, *topics.flags))
    report = event(["app+0x10", "lib+0x10"], {"app": APP_ID, "lib": "1" * 33})
    assert intake.post("/v1/crashes", json.dumps(report)).id
    worker.await_events(1)
    exposed = (worker.get("/metrics")[1] + intake.get("/metrics")[1]).splitlines()

    for query in QUERIES + [rule["expr"] for rule in RULES]:
        named = re.findall(r"(?<![:\w])(crashmill_\w+)(?:\{(.*?)\})?", query)
        grouped_by = set(re.findall(r"\w+", " ".join(re.findall(r" by \((.*?)\)", query))))
        for name, matchers in named:
            series = [line for line in exposed if re.match(rf"{name}\b", line)]
            assert series, name
            for label in grouped_by - {"namespace", "job"}:
                assert all(f"{label}=" in line for line in series), (name, label)
            for label, values in re.findall(r'(\w+)=~?"([^$"]+)"', matchers):
                for value in values.split("|"):
                    assert any(f'{label}="{value}"' in line for line in series), (name, value)
