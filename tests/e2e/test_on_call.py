"""A morning on call, in a browser behind a proxy, while `run` takes crashes."""

import http.client
import itertools
import time

import pytest
from counting import DAY, stamp
from proxies import PathProxy
from running import Run
from support import wait_for
from webhooks import Hook

numbers = itertools.count()


def crash(function, release, days_ago=0, gpu="Xe"):
    number = next(numbers)
    names = ["abort", "__assert_fail", function, f"caller{number % 2}", "main"]
    threads = [{"frames": [{"function": name} for name in each]} for each in (names, ["idle"])]
    return {
        "id": f"c{number}",
        "project": "2",
        "release": release,
        "user": f"u{number % 7}",
        "timestamp": stamp(time.time() - days_ago * DAY),
        "tags": {"gpu.name": gpu},
        "threads": threads,
    }


def await_alert(hook, mark, function):
    def find():
        named = [
            each for each in hook.alerts if each.get("culprit", {}).get("function") == function
        ]
        return [each for each in named if each["mark"] == mark]

    wait_for(find)
    return find()[0]


@pytest.mark.parametrize("width", [1280, 375])
def test_from_an_alert_to_a_regression(crashmill, started, browser, width):
    def fits():
        return browser.run("document.documentElement.scrollWidth <= innerWidth")

    hook, proxy = started(Hook()), started(PathProxy("/tools/crashes"))
    run = started(Run(crashmill, *hook.flags, "--page-url", proxy.url))
    proxy.ports = itertools.repeat(run.page_port)
    browser.call("Network.clearBrowserCookies")
    run.send([crash("Cache::evict()", f"1.{n % 2}", 9 - n % 2) for n in range(40)])
    run.await_totals(40)
    run.send([crash("Gpu::draw(int)", "1.1", gpu="Mali") for _ in range(8)])
    run.await_totals(48)

    browser.open(await_alert(hook, "new", "Gpu::draw(int)")["url"], width)
    assert browser.texts("h1 code") == browser.texts(".culprit code") == ["Gpu::draw(int)"]
    assert browser.texts(".folded summary") == ["2 system frames"] and fits()
    assert browser.texts(".apart td") == ["gpu.name Mali", "100%", "17%"]
    assert browser.texts(".callers .count") == ["8", "4", "4"]

    browser.enter("a.crash")
    assert len(browser.texts(".thread")) == 2 and not browser.texts(".report") and fits()
    browser.tab_to(".login summary")
    browser.press("Enter")
    browser.fill("name", "Ada")
    browser.enter("[name=token]", run.secrets["WRITE_TOKEN"])
    assert browser.texts(".report")
    browser.enter(".title a")
    browser.enter("[name=fixed_in]", "1.2")
    assert browser.texts("h1 .status") == ["fixed in 1.2"] and fits()
    assert browser.texts(".history small") == ["Ada"] * 2

    browser.enter("nav [aria-current]")
    assert browser.texts("a.name") == ["Cache::evict()"] and fits()
    browser.tab_to("#release summary")
    browser.press("Enter")
    assert fits()
    browser.enter("#release [href$='=1.0']")
    assert browser.texts(".count") == ["20"] and browser.texts(".set summary") == ["2", "1.0"]
    browser.enter("a.name")
    assert browser.texts(".tile b")[0] == "20" and browser.texts(".set summary") == ["1.0"]
    browser.back()
    browser.back()
    assert browser.texts(".count") == ["40"] and browser.texts("#release summary") == [
        "All releases"
    ]

    run.send([crash("Gpu::draw(int)", "1.1")])
    run.await_totals(49)
    browser.enter("nav [aria-current]")
    assert browser.texts("a.name") == ["Cache::evict()"]
    run.send([crash("Gpu::draw(int)", "1.2")])
    browser.open(await_alert(hook, "regressed", "Gpu::draw(int)")["url"], width)
    assert browser.texts("h1 .status") == ["regressed"]
    browser.enter("nav [href*=releases]")
    assert browser.texts("td .name") == ["1.2", "1.1", "1.0"] and fits()
    browser.enter(".compare[href*='against=1.0']")
    assert browser.texts("#new a.name") == ["Gpu::draw(int)"] and fits()
    assert proxy.strays == []


def test_only_a_writer_gets_the_original_report(crashmill, started):
    run = started(Run(crashmill))
    report = b'{"id": "a/b", "project": "2",  "threads": [{"frames": ["f!0x10"]}]}'
    assert run.post(report).status == 200
    run.await_totals(0, 1)
    for token, status in (run.secrets["WRITE_TOKEN"], 200), (run.key, 401):
        connection = http.client.HTTPConnection("127.0.0.1", run.page_port)
        connection.request(
            "GET", "/api/report?project=2&id=a%2Fb", headers={"Authorization": f"Bearer {token}"}
        )
        reply = connection.getresponse()
        assert (reply.status, reply.read() == report) == (status, status == 200)
        connection.close()
