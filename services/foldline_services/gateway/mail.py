"""Sending a reply over SMTP."""

import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate

from foldline_services.gateway.outbox import Reply
from foldline_services.gateway.settings import GatewaySettings

_DEFAULT_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_TIMEOUT_SECONDS = 120


def compose_message(reply: Reply, text: str, is_failure: bool, sender: str) -> EmailMessage:
    """Return the e-mail for `reply`, whose body is `text`."""
    message = EmailMessage()
    message["From"], message["To"] = sender, reply.address
    message["Subject"] = reply.title + " - failed" * is_failure
    message["Date"] = formatdate(usegmt=True)
    # Deterministic, so that the recipient can identify a duplicate that was sent after a crash.
    message["Message-ID"] = f"<{reply.id}@{sender.partition('@')[2]}>"
    message["Auto-Submitted"] = "auto-generated"
    # By default, the library would wrap a TS file's 80 columns with quoted-printable.
    message.set_content(text, cte="quoted-printable" if is_failure else "7bit")
    return message


def _connect_smtp(settings: GatewaySettings) -> smtplib.SMTP:
    host, port = settings.smtp_host, settings.smtp_port or _DEFAULT_PORTS[settings.smtp_security]
    local_hostname = settings.mail_from.partition("@")[2]
    if settings.smtp_security == "tls":
        return smtplib.SMTP_SSL(
            host, port, local_hostname, timeout=_TIMEOUT_SECONDS, context=ssl.create_default_context()
        )
    return smtplib.SMTP(host, port, local_hostname, timeout=_TIMEOUT_SECONDS)


def send_reply(reply: Reply, text: str, is_failure: bool, settings: GatewaySettings) -> None:
    """Send `text` to the reply's address, and return once the mail server has accepted it."""
    with closing(_connect_smtp(settings)) as smtp:
        if settings.smtp_security == "starttls":
            smtp.starttls(context=ssl.create_default_context())  # smtplib's own context checks no certificate
        if settings.smtp_user and settings.smtp_password:
            smtp.login(settings.smtp_user.get_secret_value(), settings.smtp_password.get_secret_value())
        smtp.send_message(
            compose_message(reply, text, is_failure, settings.mail_from), settings.mail_from, [reply.address]
        )
        with suppress(OSError):
            smtp.quit()
