"""Wrong clocks, in devices and in the ingester."""

import time

import confluent_kafka
import pytest
from counting import DAY, HOUR, expected_groups, publish, result, stamp
from services import preloading
from support import ENVIRONMENT

YEAR = 365 * DAY
NEVER_SET = ["1970-01-01T00:02:00Z", "1980-01-06T00:00:09Z", "2000-01-01T08:00:00Z"]


@pytest.fixture(scope="module")
def ahead(tmp_path_factory):
    asan = ENVIRONMENT["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    return preloading("clock_ahead", tmp_path_factory.mktemp("clock")) | {"ASAN_OPTIONS": asan}


def times(groups):
    return {group["signature"][0]: group["last_seen"] for group in groups.top()}


def send(topics, results):
    topics.create("grouped", 1)
    publish(confluent_kafka.Producer({"bootstrap.servers": topics.kafka.brokers}), topics, results)


def test_a_topics_message_dates_a_crash_that_has_no_arrival(groups, topics):
    offline, before = result("offline", 20 * DAY), stamp(time.time())
    send(topics, [offline, result("slow", 2 * YEAR), result("unset", timestamp=NEVER_SET[0])])
    groups.run("ingest", *topics.flags, "--exit-when-idle", 0, "--retention", 30)
    seen = times(groups)
    assert seen["offline"] == offline["timestamp"]
    assert min(seen["slow"], seen["unset"]) >= before


def test_an_ingester_whose_clock_jumped_removes_only_what_is_old(groups, ahead):
    old, young, later = result("old", 31 * DAY), result("young", 29 * DAY), result("later", HOUR)
    groups.ingest([old, young])
    for results in ([young], [later], [young]):
        said = groups.ingest(results, "--retention", 30, env=ahead).stderr
        assert "no result confirms this machine's clock" in said
    assert groups.counted() == expected_groups([young, later])


def test_an_ingester_whose_clock_jumped_takes_what_the_topic_has(groups, topics, ahead):
    young = [result("young", ago) for ago in (29 * DAY, 0)]
    send(topics, [result("old", 31 * DAY), *young])
    groups.run("ingest", *topics.flags, "--exit-when-idle", 0, "--retention", 30, env=ahead)
    assert groups.counted() == expected_groups(young)
