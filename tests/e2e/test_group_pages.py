"""The groups page, in a browser and as JSON."""

import urllib.error
import urllib.request

import pytest
from counting import DAY, TOKEN, Groups, blaming, failure, result
from services import http_get
from support import signature_id

MARKUP = "\"'></title></option><img src=x onerror=alert(1)><script>x</script>&amp;%s#?" + "w" * 150


@pytest.fixture
def groups(crashmill, started):
    served = Groups(crashmill)
    server = started(
        served.serve(
            "--write-token", TOKEN, "--store", "/srv/my symbols", "--brokers", "kafka:9092"
        )
    )
    yield served
    server.stop()


def crowd():
    draw = blaming("draw flush main", 88, 0, "Draw(int)", release="2.0", user="a", reason="SIGSEGV")
    draw["message"] = "no canvas"
    frames = draw["threads"][0]["frames"]
    frames[0] |= {"inline": True}
    frames[2] |= {"trust": "scan"}
    draw["threads"].insert(0, {"crashed": False, "frames": [{"function": "idle"}]})
    return [
        *(draw | {"id": f"d{n}"} for n in range(4)),
        *(blaming("draw flush timer", 80, 9 * DAY, release="1.0", user=str(n)) for n in range(3)),
        *(result("save main", 3 * DAY, release="1.0", reason="SIGABRT") for _ in range(5)),
        *(result(f"rare{n} main", DAY, project="player") for n in range(60)),
        failure("libnet.so", "libc.so", unresolved_id="1" * 16),
        *(failure("libgfx.so", "libc.so", unresolved_id="2" * 16) for _ in range(2)),
        failure(reason="no_frames"),
    ]


def test_a_user_finds_a_crash(groups, browser):
    browser.open(groups.url)
    assert browser.texts("h1") == ["No crashes yet"] and not groups.db.exists()
    groups.ingest(crowd())
    browser.open(groups.url)
    assert browser.texts(".tile b") == ["72", "62", "0", "0", "0", "0", "4"]
    assert (
        browser.texts(".what")[0] == "Draw(int) app.cc:88viewer · SIGSEGV · 2 variants · no canvas"
    )
    assert len(browser.texts(".group .spark")) == 50
    browser.follow("footer a")
    assert len(browser.texts(".group")) == 12

    browser.choose("project", "viewer")
    assert (browser.texts(".count"), browser.texts(".users")) == (["7", "5"], ["4", "unknown"])
    browser.follow("a.name")
    assert browser.texts("h1") == ["Draw(int)"] and browser.texts(".place") == ["/src/app.cc:88"]
    assert browser.texts(".callers .count") == ["7", "4", "3"]

    browser.follow("nav a[aria-current]")
    browser.choose("fold", "Signatures")
    browser.fill("q", " FLUSH  segv ")
    browser.follow(".filters button")
    assert browser.texts(".group .mark") == ["new in 2.0"] and len(browser.texts(".group")) == 1
    browser.follow("a.name")
    assert browser.texts(".frame code") == ["Draw(int)", "flush", "main"]
    assert browser.texts(".trust") == ["cfi", "cfi", "scan"]
    assert browser.texts(".frame div")[0] == "Draw(int) inlined/src/app.cc:88"
    assert browser.texts(".releases td")[:3] == ["2.0", "4", "100%"]
    assert [text.split()[0] for text in browser.texts(".chart rect")] == ["4"]

    browser.follow("nav a[href*=failures]")
    assert browser.texts(".unresolved .name") == ["libgfx.so", "libnet.so"]
    assert browser.texts(".reasons .name") == ["missing_symbols", "no_frames"]
    assert browser.texts("td .name") == ["libgfx.so", "libnet.so", "libc.so"]
    assert browser.texts(".users") == ["unknown"] * 4
    assert browser.texts(".remedy pre") == [
        "crashmill symbols add --store '/srv/my symbols' .",
        "crashmill reprocess --brokers kafka:9092 --store '/srv/my symbols'",
    ]
    browser.open(f"{groups.url}/group?id={signature_id(['save', 'main'])}")
    assert browser.texts(".tile b")[:2] == ["5", "unknown"]


def test_markup_stays_text_and_nothing_overflows(groups, browser):
    texts = dict.fromkeys(("project", "release", "reason", "message", "id", "rules", "os"), MARKUP)
    texts["tags"] = {'<i>"': MARKUP}
    hostile = result([MARKUP, MARKUP], **texts)
    hostile["threads"][0]["frames"][0] |= dict.fromkeys(("image", "file", "line"), MARKUP)
    hostile["threads"][0]["name"] = MARKUP
    hostile["culprit"] = dict.fromkeys(("function", "image", "file"), MARKUP)
    older = result([MARKUP, MARKUP, "main"], DAY, **texts | {"id": "2", "release": "a"})
    groups.ingest([hostile, older, failure(MARKUP, **texts | {"id": "3"}, unresolved_id="1" * 16)])
    notes = {"note": "</textarea>\n\t" + MARKUP, "assignee": MARKUP, "link": "http://a/" + MARKUP}
    groups.change(hostile["family_id"], MARKUP, **notes)
    browser.open(groups.url + "/login")
    browser.fill("name", MARKUP)
    browser.enter("[name=token]", TOKEN)
    browser.requests.clear()

    def check(selector):
        browser.run(
            "document.querySelectorAll('details:not(.menu)').forEach(each => each.open = true)"
        )
        assert MARKUP in browser.texts(selector)
        assert browser.run("document.querySelectorAll('img, script, [onerror]').length") == 0
        assert browser.run("document.documentElement.scrollWidth <= innerWidth")

    for width in (1280, 360):
        browser.open(groups.url + "/?fold=family", width)
        browser.choose("project", MARKUP)
        browser.fill("q", MARKUP)
        browser.follow(".filters button")
        check("a.name")
        assert browser.value("q") == MARKUP
        browser.follow("a.name")
        browser.follow(".tags a")
        check(".history b")
        assert {name: browser.value(name) for name in notes} == notes
        browser.follow("a.name")
        check(".frame code")
        assert browser.run("document.title") == MARKUP + " · crashmill"
        browser.follow("a.crash")
        check(".facts td")
        browser.follow("nav a[href*=releases]")
        check("a.name")
        browser.follow(".compare")
        check("#release summary")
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
        f"family={signature_id(['draw', '80'])}": [main, timer],
        f"family={signature_id(['draw', '88'])}": [main, timer],
        f"q={signature_id(save.split())[:9]}": [save],
        "q=%25": [],
        "q=%27+OR+1--": [],
    }.items():
        found = groups.get(f"groups?{query}")["groups"]
        assert [" ".join(group["signature"]) for group in found] == expected, query
    for hours, count in ((168, 4), (720, 7)):
        family = groups.get(f"groups?fold=family&hours={hours}")["families"][0]
        assert (family["count"], family["group_count"], sum(family["trend"])) == (7, 2, count)
    for query, expected in {"q=TIMER": [7], "release=1.0": [5, 3], "mark=new": []}.items():
        found = groups.get(f"groups?fold=family&project=viewer&{query}")["families"]
        assert [family["count"] for family in found] == expected, query


def test_a_family_as_json(groups):
    groups.ingest(crowd())
    ids = [signature_id(["draw", line]) for line in ("88", "80")]
    row = groups.get("groups?fold=family")["families"][0]
    assert row["culprit"] == {"function": "Draw(int)", "file": "/src/app.cc", "line": 88}
    assert (row["family_ids"], row["users"], row["message"]) == (ids, 4, "no canvas")
    for each in ids:
        family = groups.get(f"family?project=viewer&id={each}")
        assert all(family[key] == row[key] for key in row.keys() - {"trend", "groups"})
        variants = [(v["signature"][2], v["count"], v["users"]) for v in family["variants"]]
        assert variants == [("main", 4, 1), ("timer", 3, 3)]
        assert [(r["release"], r["count"]) for r in family["by_release"]] == [
            ("2.0", 4),
            ("1.0", 3),
        ]
        assert [sample["release"] for sample in family["samples"]] == ["2.0", "2.0", "1.0"]
    page = groups.get(f"family?id={ids[0]}&limit=1")
    assert (len(page["variants"]), page["more"]) == (1, True)
    assert http_get(f"{groups.url}/api/family?project=player&id={ids[0]}")[0] == 404


def test_suggested_rules_can_be_pasted(crashmill, groups, browser):
    def events(callers):
        names = [["ns::Get<int>(int)", f"caller{n}", "main"] for n in callers]
        frames = [[{"function": name} for name in stack] for stack in names]
        return [{"project": "my app", "threads": [{"frames": each}]} for each in frames]

    groups.ingest(crashmill.results(events(range(5))))
    (helper,) = groups.get("helpers")["helpers"]
    assert (helper["rule"], helper["callers"], helper["count"]) == ("helper ns::get", 5, 5)
    browser.open(groups.url)
    browser.follow("nav a[href*=helpers]")
    (shown,) = browser.texts("pre")
    assert shown == groups.run("helpers").stdout.decode()
    (crashmill.folder / "rules").write_text(shown)
    (after,) = crashmill.results(events([3]), "--rules", "rules")
    assert after["culprit"]["function"] == "caller3"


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
        "api/family": 404,
        "family?id=0": 404,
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
