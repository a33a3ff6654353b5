"""The groups page, in a browser and as JSON."""

import shutil
import urllib.error
import urllib.request

import pytest
from browser import Browser
from counting import DAY, Groups, failure, result
from services import http_get
from support import signature_id

MARKUP = "\"'></title></option><img src=x onerror=alert(1)><script>x</script>&amp;%s#?" + "w" * 150


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    one = Browser(tmp_path_factory.mktemp("browser"))
    yield one
    one.kill()


@pytest.fixture
def groups(crashmill, started):
    served = Groups(crashmill)
    server = started(served.serve())
    yield served
    server.stop()


def crowd():
    draw = result("draw flush main", release="2.0", user="a", reason="SIGSEGV")
    frames = draw["threads"][0]["frames"]
    frames[0] |= {"inline": True, "file": "/src/draw.cc", "line": 88}
    frames[2] |= {"trust": "scan"}
    draw["threads"].insert(0, {"crashed": False, "frames": [{"function": "idle"}]})
    return [
        *(draw | {"id": f"d{n}"} for n in range(4)),
        *(result("draw flush timer", 9 * DAY, release="1.0", user=str(n)) for n in range(3)),
        *(result("save main", 3 * DAY, release="1.0", reason="SIGABRT") for _ in range(5)),
        *(result(f"rare{n} main", DAY, project="player") for n in range(60)),
        *(failure("libgfx.so", "libc.so") for _ in range(2)),
        failure("libnet.so", "libc.so"),
        failure(reason="no_frames"),
    ]


def test_a_user_finds_a_crash(groups, browser):
    browser.open(groups.url)
    assert browser.texts("h1") == ["No crashes yet"] and not groups.db.exists()
    groups.ingest(crowd())
    browser.open(groups.url)
    assert browser.texts(".tile b") == ["72", "63", "1", "0", "0", "4"]
    assert browser.texts(".name")[:3] == ["save", "draw", "draw"]
    assert len(browser.texts(".group .spark")) == 50
    browser.follow("footer a")
    assert len(browser.texts(".group")) == 13

    browser.fill("project", "viewer")
    browser.click("[name=fold]")
    browser.follow("button")
    assert browser.texts(".count") == ["7", "5"]
    assert browser.texts(".users") == ["≥ 3", "unknown"]
    browser.click("summary")
    assert browser.texts(".count") == ["7", "4", "3", "5"]

    browser.fill("q", " FLUSH  segv ")
    browser.follow("button")
    assert browser.texts(".group .mark") == ["new in 2.0"] and len(browser.texts(".group")) == 1
    browser.follow("a.name")
    assert browser.texts(".frame code") == ["draw", "flush", "main"]
    assert browser.texts(".trust") == ["cfi", "cfi", "scan"]
    assert browser.texts(".frame div")[0] == "draw inlined/src/draw.cc:88"
    assert browser.texts("td")[:2] == ["2.0", "4"]
    assert [text.split()[0] for text in browser.texts(".chart rect")] == ["4"]

    browser.follow("nav a[href*=failures]")
    assert browser.texts(".row .name") == ["missing_symbols", "no_frames"]
    assert browser.texts("td .name") == ["libgfx.so", "libnet.so", "libc.so"]
    assert browser.texts(".users") == ["unknown", "unknown"]
    browser.open(f"{groups.url}/group?id={signature_id(['save', 'main'])}")
    assert browser.texts(".tile b")[:2] == ["5", "unknown"]


def test_markup_stays_text_and_nothing_overflows(groups, browser):
    texts = dict.fromkeys(("project", "release", "reason", "message", "id", "rules", "os"), MARKUP)
    hostile = result([MARKUP, MARKUP], **texts)
    hostile["threads"][0]["frames"][0] |= dict.fromkeys(("image", "file", "line"), MARKUP)
    older = result([MARKUP, MARKUP, "main"], DAY, **texts | {"id": "2", "release": "a"})
    groups.ingest([hostile, older, failure(MARKUP, **texts | {"id": "3"})])
    browser.requests.clear()

    def check(selector):
        browser.run("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert MARKUP in browser.texts(selector)
        assert browser.run("document.querySelectorAll('img, script, [onerror]').length") == 0
        assert browser.run("document.documentElement.scrollWidth <= innerWidth")

    for width in (1280, 360):
        browser.open(groups.url + "/?fold=family", width)
        browser.fill("q", MARKUP)
        browser.fill("project", MARKUP)
        browser.follow("button")
        check("summary .name")
        assert browser.run("document.forms[0].q.value") == MARKUP
        browser.follow("a.name")
        check(".frame code")
        assert browser.run("document.title") == MARKUP + " · crashmill"
        browser.follow("nav a[href*=failures]")
        check("td .name")
    assert browser.requests
    assert all(url.startswith((groups.url, "data:")) for url in browser.requests)


def test_filters_as_json(groups):
    assert groups.get("groups")["groups"] == groups.get("failures")["reasons"] == []
    groups.ingest(crowd())
    main, timer, save = "draw flush main", "draw flush timer", "save main"
    for query, expected in {
        "project=viewer": [save, main, timer],
        "project=viewer&sort=users": [timer, main, save],
        "project=viewer&sort=last_seen": [main, save, timer],
        "project=viewer&limit=1&offset=1": [main],
        "release=1.0": [save, timer],
        "mark=new": [main],
        "mark=back": [],
        f"family={signature_id(['draw', 'flush'])}": [main, timer],
        f"q={signature_id(save.split())[:9]}": [save],
        "q=%25": [],
        "q=%27+OR+1--": [],
    }.items():
        found = groups.get(f"groups?{query}")["groups"]
        assert [" ".join(group["signature"]) for group in found] == expected, query
    for hours, count in ((168, 4), (720, 7)):
        family = groups.get(f"groups?fold=family&hours={hours}")["families"][0]
        assert (family["count"], family["group_count"], sum(family["trend"])) == (7, 2, count)


def test_search_finds_names_with_quotes_and_backslashes(groups):
    literal, path = 'operator""_km', "run<a\\b>"
    groups.ingest([result(f"{name} main") for name in (literal, path, "plain")])
    for words, expected in {"OPERATOR%22%22_km": literal, "%22": literal, "a%5Cb": path}.items():
        found = groups.get(f"groups?q={words}")["groups"]
        assert [group["signature"][0] for group in found] == [expected], words


def test_wrong_requests(groups):
    for path, status in {
        "group?id=0": 404,
        "api/group": 404,
        "groups.db": 404,
        "failures/": 404,
        "failures//?project=viewer": 404,
        "?limit=0": 400,
        "api/groups?sort=name": 400,
        "?hours=1e9": 400,
        "?q=%ff%00&project=%ff&fold=family": 200,
        "healthz": 200,
        "healthz/": 200,
        "api/groups/": 200,
        "api/groups/1": 404,
    }.items():
        assert http_get(f"{groups.url}/{path}")[0] == status, path
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="405"):
        opener.open(groups.url, b"")
    groups.db.write_text("not a database\n" * 100)
    assert http_get(groups.url)[0] == 503
