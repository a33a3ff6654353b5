"""No web site can read the page by pointing a name of its own at it."""

import contextlib
import http.client

from counting import result
from services import Service, free_port


def start_page(groups, started, **variables):
    groups.ingest([result("private_function main")])
    port = free_port()
    line = [groups.crashmill.program, "groups", "serve", "--db", groups.db, "--listen", f":{port}"]
    started(Service(line, groups.crashmill.folder / "page.log", port, variables))

    def get(host, path):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", path, headers={"Host": host})
            answer = connection.getresponse()
            return answer.status, answer.read().decode()

    return get


def test_only_localhost_and_the_host_of_the_page_url_are_answered(groups, started):
    get = start_page(groups, started, CRASHMILL_PAGE_URL="https://me@Crashes.example:8443/page/")
    for host in "localhost", "crashes.example":
        assert "private_function" in get(host, "/api/groups")[1], host
    for host in "evil.example", "<script>":
        for path in "/", "/api/groups", "/failures":
            status, text = get(host, path)
            assert status == 403 and "--page-url" in text, host
            assert "private_function" not in text and (path != "/" or "<script>" not in text)
        assert get(host, "/healthz") == get(host, "/readyz") == (200, "ok\n")
    refusal = groups.run("serve", "--listen", ":0", "--page-url", "crashes.example", status=2)
    assert "https://" in refusal.stderr
