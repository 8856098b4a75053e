import email
import email.policy
import gzip
import json
import os
import socket
import sqlite3
import ssl
import subprocess
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from urllib.parse import urlencode

import pytest
import requests
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from hypothesis import example, given
from hypothesis import strategies as st

from foldline.errors import BusyError, InputError
from foldline_api.client import Client
from foldline_services.gateway.form import parse_gateway_form
from foldline_services.gateway.mail import compose_message, send_reply
from foldline_services.gateway.outbox import SECONDS_PER_DAY, Outbox, Reply
from foldline_services.gateway.reply_dispatcher import ReplyDispatcher
from foldline_services.hosting import SERVICES
from tests.casp_files import read_ts
from tests.foldline_services.gateway_server import SECRET, SETTINGS, create_settings, run_form_handler
from tests.foldline_services.servers import Daemon, Server, find_free_port, parse_metric, wait_for_job
from tests.helpers import FOLDLINE, S, wait_until

FORM = {"TARGET": "T1", "SEQUENCE": S, "REPLY-E-MAIL": "models@example.org"}
GZIP_FORM_HEADERS = {"Content-Type": "application/x-www-form-urlencoded", "Content-Encoding": "gzip"}
http = requests.Session()
http.trust_env = False


def create_request(**changes):
    return parse_gateway_form(list((FORM | changes).items()), create_settings())


def create_reply(gateway_request):
    return Reply(**asdict(gateway_request), id="1", request_id="r", accept_time=0)


class MailRecorder(list):
    error_reply = None

    async def handle_DATA(self, server, session, envelope):
        if self.error_reply:
            return self.error_reply
        message = email.message_from_bytes(envelope.content.replace(b"\r\n", b"\n"), policy=email.policy.default)
        self.append((envelope.rcpt_tos, message))
        return "250 OK"


@contextmanager
def run_mail_server(port, **options):
    controller = Controller(inbox := MailRecorder(), "127.0.0.1", port, server_hostname="test", **options)
    controller.start()
    try:
        yield inbox
    finally:
        controller.stop()


class Gateway(Daemon):
    """A real `foldline gateway` process."""

    def __init__(self, home, server, smtp_port, **changes):
        self.port, self.log = find_free_port(), home / "log"
        self.url = f"http://127.0.0.1:{self.port}/submit/{SECRET}"
        variables = SETTINGS | {"listen": f"127.0.0.1:{self.port}", "server": server, "smtp_port": smtp_port} | changes
        self.environment = os.environ | {
            f"FOLDLINE_GATEWAY_{name.upper()}": str(value) for name, value in variables.items()
        }
        self.environment["FOLDLINE_HOME"] = str(home)
        super().__init__([FOLDLINE, "gateway"])

    def start_process(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self._command, env=self.environment, stderr=log)

    def is_ready(self):
        with suppress(requests.ConnectionError):
            return http.get(f"http://127.0.0.1:{self.port}/healthz").ok

    def restart_process(self):
        self.kill_process()
        self.start_process()
        self.__enter__()

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log.read_text(), 60)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"secret": None}, "SECRET or FOLDLINE_GATEWAY_NETWORKS"),
        ({"secret": None, "networks": "192.0.2.0/24, 0.0.0.0/0"}, "not everyone"),
        ({"secret": "hunter2"}, "SECRET: expected 16 or more"),
        ({"networks": "cameo"}, "NETWORKS"),
        ({"mail_domains": None}, "MAIL_DOMAINS"),
        ({"mail_domains": " , "}, "MAIL_DOMAINS"),
        ({"mail_domains": "*"}, "MAIL_DOMAINS: expected domains"),
        ({"smtp_user": "me"}, "needs both"),
        ({"smtp_user": "me", "smtp_password": "hunter2"}, "in the clear"),
        ({"listen": "8080"}, "HOST:PORT"),
    ],
)
def test_settings_reject_insecure_configuration(changes, message):
    with pytest.raises(InputError, match=message) as caught:
        create_settings(**changes)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "changes",
    [
        {"SEQUENCE": f">anything at all\r\n{S[:10].lower()}\r\n\r\n{S[10:]}*\r\n"},
        {"SEQUENCE": f"\ufeff>T1 its own name\n{S}", "TARGET": ""},
        {"REPLY-E-MAIL": " models@EXAMPLE.org\n", "STOICHIOMETRY": "A1", "sequence": ""},
        {"TARGET": "T1\r\nBcc: someone@example.com"},
    ],
)
def test_parse_form_normalizes_input(changes):
    assert replace(create_request(**changes), notes="") == create_request()


def test_parse_form_uses_configured_field_names():
    settings = create_settings(title_fields="name", sequence_fields="seq,fasta", email_fields="to")
    assert (
        parse_gateway_form([("name", "T1"), ("FASTA", S), ("to", "models@example.org")], settings) == create_request()
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sequence": S}, "declines complexes: this request has 2 sequences"),
        ({"SEQUENCE": f">a\n{S}\n>dna\nACGTACGT"}, "declines complexes"),
        ({"SEQUENCE": f"{S}:{S}"}, "single chains"),
        ({"STOICHIOMETRY": "A2"}, "declines complexes"),
        ({"SEQUENCE": "ACGT" * 9}, "DNA"),
        ({"SEQUENCE": S * 70}, "outside the limits"),
        ({"SEQUENCE": " "}, "SEQUENCE: give a protein"),
        ({"REPLY-E-MAIL": "a@example.com"}, "no mail to example.com"),
        ({"REPLY-E-MAIL": "a@example.org.example.com"}, "no mail to"),
        ({"REPLY-E-MAIL": "a@notexample.org"}, "no mail to"),
        ({"REPLY-E-MAIL": "a@example.com,b@example.org"}, "one plain e-mail address"),
        ({"REPLY-E-MAIL": "a%example.com@example.org"}, "one plain e-mail address"),
        ({"REPLY-E-MAIL": "a@example.org\nBcc: b@example.org"}, "one plain e-mail address"),
        ({"EMAIL": "b@example.org"}, "one plain e-mail address"),
    ],
)
def test_parse_form_rejects_invalid_input(changes, message):
    with pytest.raises(InputError, match=message):
        create_request(**changes)


@given(st.text())
@example("=?utf-8?q?T1=0ABcc:_a@example.com?=")
@example("T1\u2028Bcc: a@example.com")
def test_title_cannot_inject_mail_headers(title):
    def parse_message(gateway_request):
        content = compose_message(create_reply(gateway_request), "END\n", False, "foldline@example.net").as_bytes()
        return email.message_from_bytes(content, policy=email.policy.default)

    message, expected = parse_message(gateway_request := create_request(TARGET=title)), parse_message(create_request())
    assert (message.keys(), message["To"], message.get_content()) == (expected.keys(), "models@example.org", "END\n")
    assert message["Subject"] == gateway_request.title
    assert gateway_request.name


def test_rate_limit_ignores_repeats_and_survives_restart(tmp_path):
    outbox = Outbox(tmp_path / "outbox", 2)
    assert [
        outbox.add_request(item)
        for item in (create_request(), create_request(), create_request(TARGET="T2"), create_request())
    ] == [1, 0, 1, 0]
    outbox.mark_reply_completed(outbox.list_pending_replies()[0])
    with pytest.raises(BusyError):
        Outbox(tmp_path / "outbox", 2).add_request(create_request())
    with closing(sqlite3.connect(tmp_path / "outbox")) as database, database:
        database.execute("UPDATE replies SET accepted = accepted - 3601")
    assert outbox.add_request(create_request())
    assert [reply.name for reply in outbox.list_pending_replies()] == ["T2", "T1"]


@pytest.mark.parametrize(
    ("changes", "path", "options", "status"),
    [
        ({}, f"/submit/{SECRET}/", {}, 200),
        ({}, "/submit", {}, 404),
        ({}, f"/submit/{SECRET[:-1]}é", {}, 404),
        ({"networks": "192.0.2.0/24"}, f"/submit/{SECRET}", {"headers": {"X-Forwarded-For": "192.0.2.1"}}, 403),
        ({"networks": "192.0.2.0/24", "secret": None}, "/submit", {}, 403),
        ({"networks": "::1 127.0.0.0/8", "secret": None}, "/submit", {}, 200),
        ({"networks": "127.0.0.1", "secret": None}, "/submit", {"headers": {"X-Forwarded-For": "192.0.2.1"}}, 403),
        ({}, f"/submit/{SECRET}", {"data": FORM | {"padding": "x" * 2**16}}, 413),
        ({}, f"/submit/{SECRET}", {"data": gzip.compress(urlencode(FORM).encode()), "headers": GZIP_FORM_HEADERS}, 400),
        ({}, f"/submit/{SECRET}", {"headers": {"Content-Type": "multipart/form-data"}}, 400),
    ],
)
def test_handler_stores_only_allowed_requests(changes, path, options, status, tmp_path):
    outbox = Outbox(tmp_path / "outbox", 9)
    with run_form_handler(outbox, **changes) as url:
        response = http.post(url + path, **{"data": FORM} | options)
    assert (response.status_code, len(outbox.list_pending_replies())) == (status, status == 200)


@pytest.mark.parametrize(
    ("query", "accept", "status", "media_type"),
    [
        ({"utm_source": "newsletter"}, "text/html,*/*;q=0.8", 200, "text/html"),
        ({"utm_source": "newsletter"}, "*/*", 200, "text/html"),
        ({"seq": S, "to": "models@example.org"}, "*/*", 400, "text/plain"),
        (FORM | {"SEQUENCE": "1"}, "application/json, TEXT/HTML;q=0.9", 400, "text/html"),
        (FORM | {"SEQUENCE": "1"}, "text/html;q=0, text/*", 400, "text/plain"),
    ],
)
def test_handler_selects_response_by_query_and_accept_header(query, accept, status, media_type, tmp_path):
    outbox = Outbox(tmp_path / "outbox", 9)
    with run_form_handler(outbox) as url:
        response = http.get(f"{url}/submit/{SECRET}", params=query, headers={"Accept": accept})
    assert (response.status_code, response.headers["Content-Type"]) == (status, f"{media_type}; charset=utf-8")
    assert not outbox.list_pending_replies()


def test_outbox_reads_rows_of_release_0_6(tmp_path):
    with closing(sqlite3.connect(tmp_path / "outbox")) as database, database:
        columns = "id, request_id, accepted, title, sequence, address, preset, notes, job, refusal, settled"
        database.execute(f"CREATE TABLE replies ({columns})")
        database.execute("INSERT INTO replies VALUES ('1', 'r', 5, 'T1', ?, 'a@b', 'fast', '', 'j', 'why', NULL)", [S])
    (reply,) = Outbox(tmp_path / "outbox", 1).list_pending_replies()
    assert (reply.accept_time, reply.sequence, reply.job_id, reply.rejection) == (5, S, "j", "why")


@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_send_reply_verifies_smtp_certificate(security, tmp_path, monkeypatch):
    certificate, key, port, logins = tmp_path / "crt", tmp_path / "key", find_free_port(), []
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)

    def record_login(*arguments):
        logins.append(tuple(arguments[-1]))
        return AuthResult(success=True)

    settings = create_settings(smtp_port=port, smtp_security=security, smtp_user="me", smtp_password="word\n")
    options = (
        {"tls_context": context} if security == "starttls" else {"ssl_context": context, "auth_require_tls": False}
    )
    with run_mail_server(port, authenticator=record_login, **options) as inbox:
        with pytest.raises(ssl.SSLCertVerificationError):
            send_reply(create_reply(create_request()), "END\n", False, settings)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        send_reply(create_reply(create_request()), "END\n", False, settings)
    assert (logins, len(inbox)) == ([(b"me", b"word")], 1)


def test_rejected_mail_is_retried_for_seven_days(tmp_path):
    outbox, port = Outbox(tmp_path / "outbox", 9), find_free_port()
    outbox.add_request(create_request())
    outbox.set_job(outbox.list_pending_replies()[0], None, "a cause")
    (new,), dispatcher = outbox.list_pending_replies(), ReplyDispatcher(outbox, None, create_settings(smtp_port=port))
    old = replace(new, accept_time=new.accept_time - 8 * SECONDS_PER_DAY)
    with run_mail_server(port) as inbox:
        for reply, inbox.error_reply in ((new, "550 no relay"), (old, "451 later")):
            with pytest.raises(OSError, match=inbox.error_reply[4:]):
                dispatcher.send_reply_if_ready(reply)
            assert outbox.list_pending_replies() == [new]
        inbox.error_reply = "550 no relay"
        dispatcher.send_reply_if_ready(old)
    assert not outbox.list_pending_replies()


def test_gateway_survives_outages_and_mails_failure_cause(tmp_path):
    address, smtp_port, metrics_port = f"127.0.0.1:{find_free_port()}", find_free_port(), find_free_port()
    absent = {f"{name}_address": f"unix:{tmp_path}/absent" for name in SERVICES if name != "orchestrator"}

    def count_pending_replies():
        return parse_metric(http.get(f"http://127.0.0.1:{metrics_port}").text, "foldline_gateway_replies_owed")

    with Gateway(tmp_path, address, smtp_port, metrics_port=metrics_port, requests_per_hour=3) as gateway:
        assert 'name="REPLY-E-MAIL"' in http.get(gateway.url).text
        fasta = {"SEQUENCE": ("t.fasta", f">t\n{S}\n")}
        for response in (
            http.get(gateway.url, params=FORM),
            http.post(gateway.url, FORM),
            http.post(gateway.url, FORM | {"SEQUENCE": ""}, files=fasta),
        ):
            assert response.text == "Accepted T1. The reply will go to models@example.org.\n"
        response = http.get(gateway.url, params=FORM | {"SEQUENCE": [S * 60] * 9})
        assert (response.status_code, "declines complexes" in response.text) == (400, True)
        with socket.create_connection(("127.0.0.1", gateway.port)) as connection:
            connection.sendall(f"GET /submit/{SECRET}?TARGET=not encoded HTTP/1.1\r\n\r\n".encode())
            assert b" 400 " in connection.recv(100)
        gateway.wait_for_log("could not submit")

        server = Server(tmp_path / "server", "orchestrator", address=address, patience_seconds=0.2, **absent)
        with server, Client(address) as client:
            gateway.restart_process()
            gateway.wait_for_log("mail through 127.0.0.1 failed")
            assert count_pending_replies() == 1
            with run_mail_server(smtp_port) as inbox:
                wait_until(lambda: not count_pending_replies(), 60)
                (first,) = client.jobs()
                assert http.post(gateway.url, FORM).ok  # mailed again, from the same job
                wait_until(lambda: not count_pending_replies(), 60)
                assert list(client.jobs()) == [first]
                client.delete(first.id)
                assert http.post(gateway.url, FORM).ok
                wait_until(lambda: not count_pending_replies(), 60)
                assert [job.id for job in client.jobs()] == [first.id]  # run anew
        response = http.post(gateway.url, FORM)
        assert (response.status_code, response.headers["Retry-After"]) == (429, "3600")
        gateway.process.terminate()
        assert gateway.process.wait() == 0
    assert [(to, message["Subject"]) for to, message in inbox] == [(["models@example.org"], "T1 - failed")] * 3
    assert inbox[0][1].get_content() == f"Foldline has no model of T1: {first.error}\n"
    assert "does not answer" in first.error
    assert "malformed" in gateway.log.read_text()
    assert SECRET not in gateway.log.read_text()


@pytest.mark.xdist_group("whole_server")
def test_gateway_mails_model_after_restart(whole_server, tmp_path):
    port, sequence = find_free_port(), "NLYIQWLKDGGPSSGRPPPC"
    with (
        run_mail_server(port) as inbox,
        Gateway(tmp_path, whole_server.address, port, preset="fast", author="1234-5678-9012") as gateway,
        Client(whole_server.address) as client,
    ):
        form = FORM | {"TARGET": "T9999", "SEQUENCE": sequence.replace("C", "U")}
        assert http.post(gateway.url, form).ok
        gateway.restart_process()
        gateway.wait_for_log("T9999: job")
        assert http.post(gateway.url, form).ok
        gateway.kill_process()
        (job,) = (job for job in client.jobs() if job.spec.target.name == "T9999")
        result = json.loads(client.fetch(wait_for_job(client, job), "result.json"))
        assert not inbox
        gateway.restart_process()
        gateway.wait_for_log("mailed its models")
    ((to, message),) = inbox
    assert (to, message["Subject"], message["Content-Transfer-Encoding"]) == (["models@example.org"], "T9999", "7bit")
    header, (model,) = read_ts(message.get_content(), sequence)
    assert (header["TARGET"], header["AUTHOR"]) == ("T9999", "1234-5678-9012")
    assert "selenocysteine" in header["REMARK"]
    assert model.b_factor[model.atom_name == "CA"] == pytest.approx(result["models"][0]["plddt"])
