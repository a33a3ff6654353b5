"""The Helm chart and docker-compose.yml. No container starts: their commands run here."""

import json
import re

import pytest
import yaml
from confluent_kafka import ConsumerGroupTopicPartitions
from deploying import Deployed, check_is_shown, do_main_job, needs, plain_build, run  # noqa: F401
from serving import crash
from support import ROOT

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
    return run("helm", *words, CHART, "--values", "-", input=json.dumps(values), **options)


def render(values):
    """By kind and name."""
    documents = filter(None, yaml.safe_load_all(helm("template", "crashmill", values=values)[0]))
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
    assert set(pods) == {"worker", "intake", "reprocess"}
    for name, pod in pods.items():
        spec, (container,) = pod["spec"], pod["spec"]["containers"]
        assert spec["securityContext"]["runAsNonRoot"] and not spec["automountServiceAccountToken"]
        assert f"USER {spec['securityContext']['runAsUser']}:" in (ROOT / "Dockerfile").read_text()
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
        assert container["resources"]["limits"]["memory"]
        volumes = {each["name"] for each in spec["volumes"]} | {"spool"}
        assert {each["name"] for each in container["volumeMounts"]} <= volumes
        assert ("store" in volumes) == (("PersistentVolumeClaim", "crashmill-store") in objects)
        if name != "reprocess":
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
    ],
)
def test_the_chart_names_a_wrong_value(values, named):
    assert named in helm("template", values=values, status=1)[1]


def start_pod(pod, objects, secrets, program, root):
    """Does a kubelet's part: the volumes, the variables, and $(NAME) in them."""
    (container,) = pod["spec"]["containers"]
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

    result = do_main_job(topics, **running, token="token")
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


@needs("docker-compose")
def test_composes_services_do_the_main_job(crashmill, tmp_path, topics, redis, started):
    command = ["docker-compose", "--file", ROOT / "docker-compose.yml", "config", "--format=json"]
    text, warnings = run(*command, env={"CRASHMILL_UPLOAD_TOKEN": "token"})
    assert not warnings
    services = json.loads(text)["services"]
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
