"""The Helm chart and docker-compose.yml. No container starts: their commands run here."""

import http.server
import json
import re
import subprocess
import threading
from pathlib import Path

import pytest
import yaml
from confluent_kafka import ConsumerGroupTopicPartitions
from deploying import (  # noqa: F401
    TOOLS,
    Deployed,
    check_is_shown,
    do_main_job,
    needs,
    plain_build,
    run,
)
from serving import crash
from support import ENVIRONMENT, ROOT

CHART = ROOT / "helm"
EVERYTHING = {
    "kafka": {
        "tls": {"enabled": True, "caSecret": "kafka-ca"},
        "sasl": {"mechanism": "PLAIN", "secret": "kafka-login"},
        "properties": {"consumer.fetch.max.bytes": 2_000_000},
    },
    "existingSecret": "keys",
    "rules": "# Ours\ndepth 1\n",
    "worker": {"exactlyOnce": True, "extraArgs": ["--max-result-bytes", 800_000]},
    "intake": {"grpc": True},
    "autoscaling": {"enabled": True},
    "monitoring": {"serviceMonitor": True, "alerts": True, "dashboard": True, "labels": {"a": "b"}},
}


def helm(*words, values, **options):
    values = {"existingSecret": "keys"} | values
    return run("helm", *words, CHART, "--values", "-", input=json.dumps(values), **options)


def render(values, *words):
    """By kind and name."""
    text, _ = helm("template", *words, "crashmill", values=values)
    documents = filter(None, yaml.safe_load_all(text))
    return {(each["kind"], each["metadata"]["name"]): each for each in documents}


def pods_of(objects):
    templates = [each.get("spec", {}).get("template") for each in objects.values()]
    return {each["spec"]["containers"][0]["name"]: each for each in templates if each}


def selects(selector, labelled):
    return selector.items() <= labelled["metadata"]["labels"].items()


@needs("helm")
@pytest.mark.parametrize(
    "values", [{}, EVERYTHING, {"store": {"url": "s3://b/p"}}], ids=["usual", "all", "bucket"]
)
def test_the_chart_is_consistent_and_locked_down(values):
    helm("lint", "--strict", values=values)
    objects = render(values)
    pods = pods_of(objects)
    assert set(pods) == {"worker", "intake", "reprocess", "groups"}
    ingester, page = pods["groups"]["spec"]["containers"]
    assert ingester["volumeMounts"] == page["volumeMounts"]
    assert selects(objects["Service", "crashmill-groups"]["spec"]["selector"], pods["groups"])
    for name, pod in pods.items():
        spec, container = pod["spec"], pod["spec"]["containers"][-1]
        assert spec["securityContext"]["runAsNonRoot"] and not spec["automountServiceAccountToken"]
        assert f"USER {spec['securityContext']['runAsUser']}:" in (ROOT / "Dockerfile").read_text()
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
        assert container["resources"]["limits"]["memory"]
        volumes = {each["name"] for each in spec["volumes"]} | {"spool", "groups"}
        assert {each["name"] for each in container["volumeMounts"]} <= volumes
        has_claim = ("PersistentVolumeClaim", "crashmill-store") in objects
        assert ("store" in volumes) == has_claim
        if name in ("worker", "intake"):
            service = objects["Service", f"crashmill-{name}"]["spec"]
            budget = objects["PodDisruptionBudget", f"crashmill-{name}"]["spec"]
            for selector in (service["selector"], budget["selector"]["matchLabels"]):
                assert [each for each in pods.values() if selects(selector, each)] == [pod]
            ports = [each["name"] for each in container["ports"]]
            assert [each["targetPort"] for each in service["ports"]] == ports
    assert not any(kind == "Secret" for kind, _ in objects)


@needs("helm")
@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"kafka": {"broker": "k:9092"}}, "broker"),
        ({"kafka": {"sasl": {"mechanism": "PLAIN"}}}, "kafka.sasl.secret"),
        ({"kafka": {"tls": {"caSecret": "ca"}}}, "caSecret"),
        ({"existingSecret": ""}, "CRASHMILL_USER_KEY"),
        ({"intake": {"resources": {"limits": {"memory": "1Gi"}}}}, "intake.resources.limits"),
    ],
)
def test_the_chart_names_a_wrong_value(values, named):
    assert named in helm("template", values=values, status=1)[1]


def containers_of(values):
    return {name: pod["spec"]["containers"][0] for name, pod in pods_of(render(values)).items()}


@needs("helm")
def test_reprocess_is_told_the_workers_group():
    containers = containers_of({"kafka": {"group": "ours"}})
    assert all("--group=ours" in containers[name]["args"] for name in ("worker", "reprocess"))


@needs("helm")
def test_no_pod_starts_without_the_one_user_key():
    from_secret = {"valueFrom": {"secretKeyRef": {"name": "keys", "key": "CRASHMILL_USER_KEY"}}}
    in_values = {"existingSecret": "", "env": {"CRASHMILL_USER_KEY": "pepper"}}
    for values, source in (({}, from_secret), (in_values, {"value": "pepper"})):
        for container in containers_of(values).values():
            given = [each for each in container["env"] if each.pop("name") == "CRASHMILL_USER_KEY"]
            assert given == [source]


@needs("helm")
@pytest.mark.parametrize("limit", [None, "3Gi"])
def test_all_conversions_fit_in_a_pods_memory_at_once(limit):
    code = (ROOT / "worker/symbols/downloads.c").read_text()
    downloads = int(re.search(r"\bAT_ONCE = (\d+)", code)[1])
    own = {"resources": {"limits": {"memory": limit}}} if limit else {}
    values = dict.fromkeys(["worker", "intake", "reprocess"], own) | {"sources": ["breakpad=/tmp"]}
    values["groups"] = {"enabled": False}
    for name, container in containers_of(values).items():
        limits = container["resources"]["limits"]
        mebibytes = int(limits["memory"][:-2]) * {"Mi": 1, "Gi": 1024}[limits["memory"][-2:]]
        each = int(re.search(r"--convert-memory=(\d+)", " ".join(container["args"]))[1])
        uploads, requests = (int(limits["cpu"]), 1024) if name == "intake" else (0, 0)
        assert 512 + requests + (downloads + uploads) * each <= mebibytes, name
        assert limits["memory"] == limit if limit else each == 1024


@needs("helm")
def test_the_store_is_handed_to_the_pods_user(tmp_path):
    for pod in pods_of(render({})).values():
        (first,) = pod["spec"]["initContainers"]
        (mount,) = first["volumeMounts"]
        assert mount["name"] == "store" and mount in pod["spec"]["containers"][0]["volumeMounts"]
        assert first["securityContext"]["capabilities"] == {"drop": ["ALL"], "add": ["CHOWN"]}
    was_roots = tmp_path.stat().st_uid == 0
    run(*[tmp_path if word == mount["mountPath"] else word for word in first["command"]])
    assert (tmp_path.stat().st_uid == pod["spec"]["securityContext"]["runAsUser"]) == was_roots
    for store in ({"setOwner": False}, {"url": "s3://b/p"}):
        assert "initContainers" not in str(render({"store": store}))


def claim_of(objects):
    return objects["StatefulSet", "crashmill-intake"]["spec"]["volumeClaimTemplates"]


def claim(size):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return [{"metadata": {"name": "spool"}, "spec": spec}]


class Cluster(http.server.BaseHTTPRequestHandler):
    """As much of Kubernetes as Helm asks for. It has an intake whose spools have 6Gi."""

    KINDS = {
        "v1": ["Service", "PersistentVolumeClaim"],
        "apps/v1": ["Deployment", "StatefulSet"],
        "policy/v1": ["PodDisruptionBudget"],
    }

    def answers(self):
        intake = {"apiVersion": "apps/v1", "kind": "StatefulSet"}
        intake |= {"spec": {"volumeClaimTemplates": claim("6Gi")}}
        yield "/apis/apps/v1/namespaces/default/statefulsets/crashmill-intake", intake
        yield "/version", {"major": "1", "minor": "33", "gitVersion": "v1.33.0"}
        yield "/api", {"versions": ["v1"]}
        groups = []
        for version, kinds in self.KINDS.items():
            listed = [
                {"name": f"{each.lower()}s", "kind": each, "namespaced": True} for each in kinds
            ]
            path = "/api/v1" if version == "v1" else f"/apis/{version}"
            yield path, {"groupVersion": version, "resources": listed}
            versions = [{"groupVersion": version, "version": "v1"}]
            groups += [{"name": version[:-3], "versions": versions}] * (version != "v1")
        yield "/apis", {"groups": groups}

    def do_GET(self):
        answer = dict(self.answers()).get(self.path.split("?")[0])
        self.send_response(200 if answer else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@needs("helm")
def test_an_upgrade_never_changes_the_spools_claim(tmp_path):
    larger = {"intake": {"spool": {"mebibytes": 8192}}}
    assert claim_of(render({})) == claim_of(render(larger)) == claim("2048Mi")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Cluster) as cluster:
        threading.Thread(target=cluster.serve_forever, args=(0.01,), daemon=True).start()
        config = {
            "clusters": [
                {"name": "c", "cluster": {"server": f"http://127.0.0.1:{cluster.server_port}"}}
            ],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        }
        (tmp_path / "config").write_text(json.dumps(config))
        words = ["--kubeconfig", tmp_path / "config", "--dry-run=server", "--is-upgrade"]
        upgraded = render(larger, *words, "--disable-openapi-validation")
        cluster.shutdown()
    assert claim_of(upgraded) == claim("6Gi")


def start_pod(pod, objects, secrets, program, root, index=0):
    """Does a kubelet's part: the volumes, the variables, and $(NAME) in them."""
    container = pod["spec"]["containers"][index]
    volumes = {each["name"]: each for each in pod["spec"]["volumes"]}
    for mount in container["volumeMounts"]:
        folder, volume = root / mount["mountPath"][1:], volumes.get(mount["name"], {})
        folder.mkdir(parents=True, exist_ok=True)
        files = secrets[volume["secret"]["secretName"]] if "secret" in volume else {}
        if "configMap" in volume:
            files = objects["ConfigMap", volume["configMap"]["name"]]["data"]
        for name, text in files.items():
            if not (folder / name).exists():
                (folder / name).write_text(text)
    variables = {}
    for each in container["envFrom"]:
        variables |= secrets[each["secretRef"]["name"]]
    for each in container["env"]:
        if reference := each.get("valueFrom", {}).get("secretKeyRef"):
            variables[each["name"]] = secrets[reference["name"]][reference["key"]]
        else:
            variables[each["name"]] = re.sub(
                r"\$\((\w+)\)", lambda m: variables[m[1]], each["value"]
            )
    assert container["command"] == [program.name]
    deployed = Deployed(program, container["args"], variables, root)
    assert set(deployed.ports) == {each["containerPort"] for each in container.get("ports", [])}
    return deployed


@needs("helm")
def test_the_charts_pods_do_the_main_job(crashmill, tmp_path, topics, redis, started):
    kafka = {"brokers": topics.kafka.secure_brokers, "topicPrefix": topics.prefix}
    kafka |= {"group": f"{topics.prefix}-workers"} | EVERYTHING["kafka"]
    objects = render(EVERYTHING | {"kafka": kafka, "redis": {"url": f"redis://{redis.address}"}})
    secrets = {
        "kafka-ca": {"ca.crt": topics.kafka.certificate.file.read_text()},
        "kafka-login": {"username": "mill", "password": "s3 cr,et"},
        "keys": {"CRASHMILL_UPLOAD_TOKEN": "token", "CRASHMILL_USER_KEY": "pepper"},
    }
    pods = pods_of(objects)
    running = {
        name: started(start_pod(pod, objects, secrets, crashmill.program, tmp_path))
        for name, pod in pods.items()
    }
    for name in ("worker", "intake"):
        running[name].await_ready()
        for probe in ("livenessProbe", "readinessProbe"):
            path = pods[name]["spec"]["containers"][0][probe]["httpGet"]["path"]
            assert running[name].get(path)[0] == 200
        monitor = objects["ServiceMonitor", "crashmill"]["spec"]
        assert selects(monitor["selector"]["matchLabels"], objects["Service", f"crashmill-{name}"])
        assert "crashmill_" in running[name].get(monitor["endpoints"][0]["path"])[1]

    ingester = running.pop("groups")
    page = started(start_pod(pods["groups"], objects, secrets, crashmill.program, tmp_path, 1))
    result = do_main_job(topics, **running, token="token")
    check_is_shown(result, ingester, page)
    assert result["signature"] == ["draw"]
    assert result["user"] == crashmill.result(crash(user="ada"), "--user-key=pepper")["user"]

    # KEDA must watch the offsets that the worker commits, with a login that exists.
    scaled = objects["ScaledObject", "crashmill-worker"]["spec"]
    assert "replicas" not in objects["Deployment", scaled["scaleTargetRef"]["name"]]["spec"]
    (trigger,) = scaled["triggers"]
    group = ConsumerGroupTopicPartitions(trigger["metadata"]["consumerGroup"])
    (answer,) = topics.kafka.admin.list_consumer_group_offsets([group]).values()
    committed = {(each.topic, each.offset) for each in answer.result().topic_partitions}
    assert (trigger["metadata"]["topic"], 1) in committed
    login = objects["TriggerAuthentication", trigger["authenticationRef"]["name"]]["spec"]
    given = {e["parameter"]: secrets[e["name"]][e["key"]] for e in login["secretTargetRef"]}
    assert given == secrets["kafka-login"] | {"ca": secrets["kafka-ca"]["ca.crt"]}

    rules = yaml.safe_load((CHART / "monitoring/alerts.yml").read_text())
    assert objects["PrometheusRule", "crashmill"]["spec"] == rules
    assert json.loads(objects["ConfigMap", "crashmill-dashboard"]["data"]["crashmill.json"])


COMPOSE = ["docker-compose", "--file", ROOT / "docker-compose.yml", "--env-file", "/dev/null"]


def compose_services():
    secrets = {"CRASHMILL_UPLOAD_TOKEN": "token", "CRASHMILL_USER_KEY": "pepper"}
    text, warnings = run(*COMPOSE, "config", "--format=json", env=secrets)
    assert not warnings
    return json.loads(text)["services"]


@needs("docker-compose")
def test_compose_demands_a_user_key():
    done = subprocess.run(
        [*COMPOSE, "config"], capture_output=True, env=ENVIRONMENT | {"PATH": TOOLS}
    )
    assert done.returncode and b"CRASHMILL_USER_KEY" in done.stderr


@needs("docker-compose")
def test_one_container_fills_the_volume_before_the_others_start(crashmill):
    ours = {name: each for name, each in compose_services().items() if "build" in each}
    (filler,) = [name for name in ours if not ours[name]["volumes"][0]["volume"].get("nocopy")]
    crashmill.run(*ours.pop(filler)["command"])
    for each in ours.values():
        assert each["depends_on"][filler]["condition"] == "service_completed_successfully"


@needs("docker-compose")
def test_composes_spool_is_on_the_volume_and_outside_the_store():
    intake = compose_services()["intake"]
    spool = Path(intake["environment"]["CRASHMILL_SPOOL"])
    assert spool.is_relative_to(intake["volumes"][0]["target"])
    assert not spool.is_relative_to(intake["environment"]["CRASHMILL_STORE"])


@needs("docker-compose")
def test_composes_services_do_the_main_job(crashmill, tmp_path, topics, redis, started):
    services = compose_services()
    assert "ports" not in services["worker"], "a port of the host would keep it from scaling"
    published = [port for each in services.values() for port in each.get("ports", [])]
    assert {port["host_ip"] for port in published} == {"127.0.0.1"}
    inside = re.search("//(kafka:[0-9]+)", str(services["kafka"]["environment"]))[1]
    addresses = {inside: topics.kafka.brokers, "redis:6379": redis.address}
    ours = {"CRASHMILL_TOPIC_PREFIX": topics.prefix, "CRASHMILL_GROUP": topics.prefix}

    def start(name):
        words, variables = services[name]["command"], services[name]["environment"] | ours
        (tmp_path / services[name]["volumes"][0]["target"][1:]).mkdir(parents=True, exist_ok=True)
        return started(Deployed(crashmill.program, words, variables, tmp_path, addresses))

    ingester, page = start("groups"), start("page")
    result = do_main_job(topics, start("intake"), start("worker"), start("reprocess"), "token")
    check_is_shown(result, ingester, page)
