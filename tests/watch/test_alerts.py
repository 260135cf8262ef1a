import email
import email.policy
import html
import json
import socketserver
import ssl
import threading

import pytest
import trustme
from cases.waters import event, findings
from strait import Service, soon

from trajad_core.cases.changes import MORE_REPORTS, Update
from trajad_core.cases.listing import AnalystsWord
from trajad_core.services.findings import ledger_of
from trajad_core.services.opened import workspace
from trajad_core.services.watch import alerts
from trajad_core.services.watch.alerts import AlertsFile, Messenger, Webhook, delivering


def find(dataset_id, *ships):
    """A search that finds a gap for each of these ships."""
    gaps = findings(*(event(ship, "gap") for ship in ships))
    ledger_of(dataset_id).update(Update(gaps, MORE_REPORTS), AnalystsWord())


@pytest.mark.parametrize("written", [0, 5, 40, None])
def test_an_alert_stands_once_in_the_file_wherever_a_kill_came(tmp_path, written):
    file = AlertsFile(path := tmp_path / "alerts.jsonl")
    dataset_id = workspace().create_dataset("strait")
    find(dataset_id, 1)
    find(dataset_id)  # the second alert is about the same case
    first, second = (alerts.alert_of(dataset_id, *each) for each in ledger_of(dataset_id).alerts_after(0))
    assert second["text"].startswith("Withdrawn: ") and second["text"].endswith(second["reason"])
    file.send(first)
    with path.open("a") as killed:
        killed.write((json.dumps(second) + "\n")[:written])
    file.send(second)
    assert [json.loads(line) for line in path.read_text().splitlines()] == [first, second]


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(alerts, "FIRST_RETRY_S", 0.02)
    monkeypatch.setattr(alerts, "LOOK_S", 0.02)


@pytest.fixture
def webhook():
    with Service() as service:
        yield service


def taken(webhook, path="/secret"):
    return [call.body["mmsi"] % 10 for call in webhook.calls if (call.path, call.status) == (path, 200)]


def test_a_webhook_that_refuses_or_hangs_is_retried_and_holds_nothing_up(webhook, tmp_path, monkeypatch):
    monkeypatch.setattr("trajad_core.services.watch.alerts.ANSWER_WAIT_S", 1.5)
    dataset_id, notices = workspace().create_dataset("strait"), []
    recipients = [Webhook(webhook.url), AlertsFile(path := tmp_path / "alerts.jsonl")]
    webhook.answers += [None, 500, 307]
    with delivering(dataset_id, recipients, notices.append):
        find(dataset_id, 1, 2)
        soon(lambda: len(path.read_text().splitlines()) == 2)
        assert not taken(webhook)
    find(dataset_id, 1, 2, 3)
    with delivering(dataset_id, recipients, notices.append):  # a restart
        pass
    assert taken(webhook) == [1, 2, 3]
    assert [json.loads(line)["mmsi"] % 10 for line in path.read_text().splitlines()] == [1, 2, 3]
    assert {call.path for call in webhook.calls} == {"/secret"}
    assert notices == [
        "The webhook at 127.0.0.1 did not take an alert: it does not answer. It will be sent again.",
        "The webhook at 127.0.0.1 takes alerts again.",
    ]


@pytest.mark.parametrize("status", [422, 500])
def test_an_alert_that_is_never_taken_lets_the_others_pass_and_stays_owed(webhook, status):
    dataset_id, notices = workspace().create_dataset("strait"), []
    webhook.answer = lambda path, body: status if body["mmsi"] % 10 == 1 else 200
    with delivering(dataset_id, [Webhook(webhook.url)], notices.append):
        find(dataset_id, 1, 2, 3)
        soon(lambda: taken(webhook) == [2, 3])
    assert notices[-1] == "The webhook at 127.0.0.1 is owed 1 alert: watch again to send."
    assert list(alerts.undelivered(dataset_id).values()) == [
        f"1 alert not delivered. The webhook at 127.0.0.1: it answered with status {status}."
    ]
    webhook.answer = lambda path, body: 200
    with delivering(dataset_id, [Webhook(webhook.url)], print):
        pass
    assert (taken(webhook), alerts.undelivered(dataset_id)) == ([2, 3, 1], {})


def test_alerts_keep_their_order_after_a_long_outage(webhook, monkeypatch):
    monkeypatch.setattr(alerts, "LONGEST_RETRY_S", 0.02)
    monkeypatch.setattr(alerts, "MOST_TRIES_IN_FRONT", 2)
    dataset_id = workspace().create_dataset("strait")
    webhook.answers += [503] * 5  # ship 1 three times, and ship 2 twice
    webhook.answers += [503]  # ship 3, once the others have been passed over
    with delivering(dataset_id, [Webhook(webhook.url)], print):
        find(dataset_id, 1, 2, 3)
        soon(lambda: len(taken(webhook)) == 3)
    assert taken(webhook) == [1, 2, 3]


@pytest.mark.parametrize("status", [400, 404])
def test_a_corrected_address_gets_what_was_owed_and_a_further_one_does_not(webhook, monkeypatch, status):
    monkeypatch.setattr(alerts, "LAST_TRIES_S", 0)
    monkeypatch.setattr(alerts, "FIRST_RETRY_S", 60)
    dataset_id = workspace().create_dataset("strait")
    find(dataset_id, 1)  # before any watch
    webhook.answer = lambda path, body: status if path.endswith("typo") else 200
    with delivering(dataset_id, [Webhook(webhook.url + "typo")], print):
        find(dataset_id, 1, 2, 3)
        soon(lambda: alerts.undelivered(dataset_id))
        monkeypatch.setattr(alerts, "LAST_TRIES_S", 2)
    with delivering(dataset_id, [Webhook(webhook.url)], print):
        soon(lambda: taken(webhook) == [2, 3])
    with delivering(dataset_id, [Webhook(webhook.url + "2")], print):
        find(dataset_id, 1, 2, 3, 4)
        soon(lambda: taken(webhook, "/secret2"))
    assert (taken(webhook, "/secret2"), alerts.undelivered(dataset_id)) == ([4], {})


def test_a_webhook_gets_its_credentials_and_the_pause_that_it_asks_for(webhook):
    dataset_id = workspace().create_dataset("strait")
    webhook.answers.append(429)
    with delivering(dataset_id, [Webhook(webhook.url.replace("//", "//unit:p%40ss@"))], print):
        find(dataset_id, 1)
        soon(lambda: taken(webhook))
    first, second = webhook.calls
    assert second.at_s - first.at_s >= 1
    assert second.headers["Authorization"] == "Basic dW5pdDpwQHNz"  # unit:p@ss


@pytest.fixture
def tls():
    """A server's context, with a certificate from an `authority` that nobody trusts."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.authority = trustme.CA()
    context.authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


def test_a_bad_certificate_is_named_as_the_cause(tls):
    with Service(tls) as service, pytest.raises(OSError, match="its certificate is not trusted"):
        Webhook(service.url.replace("http", "https")).send({"alert_id": "1"})


def alert_on(name):
    dataset_id = workspace().create_dataset("strait")
    find(dataset_id, 1)
    number, logged = ledger_of(dataset_id).alerts_after(0)[0]
    return alerts.alert_of(dataset_id, number, logged | {"name": name})


def test_teams_gets_a_card_in_which_only_trajad_makes_a_link(tls, tmp_path, monkeypatch):
    def as_a_workflow(path, body):
        (card,) = body["attachments"]
        is_card = (body["type"], card["contentType"]) == (
            "message",
            "application/vnd.microsoft.card.adaptive",
        )
        return (
            202 if is_card and "/triggers/manual/paths/invoke?" in path and "sig=signature" in path else 400
        )

    tls.authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "authority.pem"))
    with Service(tls) as webhook:
        webhook.answer = as_a_workflow
        teams = Messenger(f"workflows://127.0.0.1:{webhook.server_port}/flow/signature")
        teams.send(alert := alert_on("[A](B) <AT>C</AT>"))
    (block,) = webhook.calls[0].body["attachments"][0]["content"]["body"]
    text, link = block["text"].split("\n\n")
    assert text.startswith(r"New: \[A\]\(B\) \<AT\>") and text.replace("\\", "") == alert["text"]
    assert link == f"[Open in trajad]({alert['link']})"


def test_mail_has_the_ship_as_its_subject_and_a_refusal_is_named():
    class Smtp(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for command in self.rfile:
                if command.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    lines = b"".join(iter(self.rfile.readline, b".\r\n"))
                    mails.append(email.message_from_bytes(lines, policy=email.policy.default))
                self.wfile.write(b"550 no such mailbox\r\n" if b"nobody@" in command else b"250 ok\r\n")

    mails, alert = [], alert_on("ŻÓŁĆ <b>")
    with socketserver.TCPServer(("127.0.0.1", 0), Smtp) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"mailto://127.0.0.1:{server.server_address[1]}?from=trajad@unit.example&to="
        Messenger(url + "desk@unit.example").send(alert)
        with pytest.raises(OSError, match="nobody@unit"):
            Messenger(url + "nobody@unit.example").send(alert)
        server.shutdown()
    (mail,) = mails
    assert (mail["To"], mail["Subject"]) == ("desk@unit.example", alert["title"])
    assert mail.get_body(("plain",)).get_content().splitlines() == [alert["text"], alert["link"]]


def test_slack_gets_a_line_and_a_link_in_which_a_name_stays_text(webhook, monkeypatch):
    monkeypatch.setattr("apprise.plugins.slack.NotifySlack.webhook_url", webhook.url)
    slack = Messenger("slack://T0000000/B0000000/XXXXXXXX")
    assert webhook.url in slack._services[0].webhook_url
    slack.send(alert := alert_on("<!channel>"))
    (message,) = webhook.calls[0].body["attachments"]
    assert "<!channel>" not in json.dumps(webhook.calls[0].body)
    assert alert["text"] in html.unescape(message["text"]) and alert["link"] in html.unescape(message["text"])
    webhook.answers.append(403)
    with pytest.raises(OSError, match="403"):
        slack.send(alert)


def test_a_cases_history_says_alerted_only_of_what_a_recipient_took(tmp_path):
    dataset_id = workspace().create_dataset("strait")
    find(dataset_id, 1)  # nobody listens yet
    with delivering(dataset_id, [AlertsFile(tmp_path / "alerts.jsonl")], print):
        find(dataset_id, 1, 2)
    find(dataset_id, 1, 2, 3)  # still owed
    ledger = ledger_of(dataset_id)
    histories = [ledger.history(case_id) for case_id in ledger.records().sort("mmsi")["case_id"]]
    assert [[bool(entry["is_alerted"]) for entry in each] for each in histories] == [[False], [True], [False]]
