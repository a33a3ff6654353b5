"""Alerts as chat services, PagerDuty and mail take them."""

import email
import email.policy
import re
import socketserver
import threading

import pytest
from counting import Groups, blaming
from webhooks import Hook

HOSTILE = "<!channel> <http://x|y> @everyone **b** [a](http://x) `c`\r\nBcc: eve@x\r\n.\r\n"
PAGE = ["--page-url", "http://crashes.test/on-call"]


class MailServer(socketserver.TCPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), MailSession)
        self.mails, self.recipients = [], []
        self.flags = ["--smtp", f"smtp://127.0.0.1:{self.server_address[1]}"]
        self.flags += ["--mail-from", "mill@a.test", "--mail-to", "ada@a.test, bo@a.test"]
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    kill = Hook.kill


class MailSession(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            self.server.recipients += re.findall(r"^RCPT TO:<(.*)>", line.decode())
            if line == b"DATA\r\n":
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.mails.append(email.message_from_bytes(text, policy=email.policy.SMTP))
            self.wfile.write(b"221 bye\r\n" if line == b"QUIT\r\n" else b"250 ok\r\n")


def hostile():
    texts = dict.fromkeys(("release", "message"), HOSTILE + "é<" * 3000)
    return blaming("f main", 7, function=HOSTILE * 99, **texts)


@pytest.fixture
def alert_as(crashmill, started):
    def send(*words):
        hook = started(Hook())
        Groups(crashmill).ingest([hostile()], *hook.flags, *PAGE, "--webhook-format", *words)
        (alert,) = hook.alerts
        return alert

    return send


def link():
    return f"{PAGE[1]}/family?project=viewer&id={hostile()['family_id']}"


def test_slack(alert_as):
    alert = alert_as("slack")
    assert alert["mrkdwn"] is False and len(alert["text"]) <= 3000
    assert "&lt;!channel&gt;" in alert["text"] and not re.search("[<>]", alert["text"])
    assert alert["text"].endswith(link().replace("&", "&amp;"))


def test_discord(alert_as):
    alert = alert_as("discord")
    text, url = alert["content"].rsplit("\n", 1)
    assert alert["allowed_mentions"] == {"parse": []} and len(alert["content"]) <= 2000
    assert url == link() and "everyone" in text
    assert not re.search(r"[*`<\[@]", re.sub(r"\\.", "", text))


def test_teams(alert_as):
    card = alert_as("teams")["attachments"][0]["content"]
    ((run,),) = (block["inlines"] for block in card["body"])
    assert run["type"] == "TextRun" and "[a](http://x)" in run["text"]
    assert [action["url"] for action in card["actions"]] == [link()]


def test_pagerduty(alert_as):
    event = alert_as("pagerduty", "--routing-key", "k" * 32)
    assert (event["routing_key"], event["event_action"]) == ("k" * 32, "trigger")
    assert 0 < len(event["payload"]["summary"]) <= 1024 and 0 < len(event["dedup_key"]) <= 255
    assert event["payload"]["source"] and event["payload"]["severity"] == "error"
    assert event["links"][0]["href"] == link()


def test_mail(crashmill, started):
    server = started(MailServer())
    Groups(crashmill).ingest([hostile()], *server.flags, *PAGE)
    (mail,) = server.mails
    assert server.recipients == ["ada@a.test", "bo@a.test"] and "Bcc" not in mail
    assert mail["Subject"].startswith("viewer: new in <!channel> <http://x|y>")
    assert link() in mail.get_body(["plain"]).get_content() and not mail.get_body(["html"])


def test_a_flood_is_one_summary_in_the_projects_name(crashmill, started):
    groups, hook = Groups(crashmill), started(Hook())
    groups.ingest([blaming("other main", 7)])
    groups.run("set", "--project", "2", "--project-name", "Viewer for iOS")
    groups.ingest([blaming(f"f{n} main", 7, project="2") for n in range(40)], *hook.flags)
    (summary,) = hook.alerts
    assert (summary["mark"], summary["count"]) == ("summary", 40)
    assert "Viewer for iOS: new: f0" in summary["text"]
