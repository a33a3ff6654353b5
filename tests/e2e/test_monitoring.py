"""What a worker tells its operator: logs, metrics and readiness."""

import datetime
import json
import re
import time

from support import event, wait_for


def reports(count):
    return [json.dumps(event(["app!0x10"], id=f"r{n}")).encode() for n in range(count)]


def test_json_logs(crashmill):
    name = 'no "such"\nfile\x1b'
    done = crashmill.run("symbolicate", "--store", ".", name, "--log-format=json", status=1)
    (line,) = map(json.loads, done.stderr.splitlines())
    assert line["level"] == "error" and line["message"].startswith(name)
    assert abs(datetime.datetime.fromisoformat(line["time"]).timestamp() - time.time()) < 300
    done = crashmill.run("lookup", "x", env={"CRASHMILL_LOG_FORMAT": "xml"}, status=2)
    assert "text or json" in done.stderr


def test_lag_latency_and_readiness(kafka, topics, start_worker):
    topics.produce([*reports(9000), b"{"])
    stalled = start_worker("-X", "linger.ms=600000", "--log-format", "json").await_ready()
    wait_for(lambda: stalled.metric("consumer_lag", topic=f"{topics.prefix}.raw") == 9001)
    topics.produce(reports(99))
    wait_for(lambda: stalled.metric("consumer_lag") == 9100)
    stalled.process.terminate()
    wait_for(lambda: stalled.get("/readyz")[0] == 503)
    stalled.process.terminate()
    assert stalled.process.wait() == 1
    lines = [json.loads(line) for line in stalled.log.read_text().splitlines()]
    assert any("will be read again" in line["message"] for line in lines)

    worker = start_worker("--group", "another").await_events(9100)
    wait_for(lambda: worker.metric("consumer_lag") == 0)
    assert worker.metric("rejections_total", reason="malformed") == 1
    assert worker.metric("rejections_total") == 1
    buckets = re.findall(r'latency_seconds_bucket\{le="(.*)"\} (\d+)', worker.get("/metrics")[1])
    assert dict(buckets)["0.005"] == "0" and dict(buckets)["900"] == "9100"
    assert buckets[-1] == ("+Inf", "9100") and worker.metric("latency_seconds_count") == 9100

    with kafka.frozen():
        wait_for(lambda: worker.get("/readyz")[0] == 503 and worker.metric("kafka_up") == 0)
        assert worker.get("/healthz")[0] == 200
    wait_for(lambda: worker.await_ready().metric("kafka_up") == 1)


def test_a_backlog_past_retention_is_counted_once(topics, start_worker):
    topics.create("raw", partitions=1)
    topics.produce(reports(10))
    topics.delete_before(0, 3)

    def expired(events, count):
        worker = start_worker().await_events(events)
        wait_for(lambda: worker.metric("expired_total") >= count)
        assert worker.metric("expired_total") == count
        worker.stop()
        return worker.log.read_text()

    assert "are lost" not in expired(7, 0)  # A new group was owed nothing.
    topics.produce(reports(50))
    topics.delete_before(0, 40)
    assert f"30 messages of {topics.prefix}.raw are lost" in expired(20, 30)
    topics.produce(reports(5))
    topics.delete_before(0, 65)
    assert "offsets 60 to 64" in expired(0, 5)
    topics.produce(reports(1))
    assert "are lost" not in expired(1, 0)
