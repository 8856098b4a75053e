"""Submits the job of each pending reply and e-mails its result. A failed step is retried with exponential backoff."""

import json
import logging
import smtplib
import sqlite3
import threading
import time
from collections.abc import Callable

from foldline.errors import FoldlineError, InputError, NotFoundError
from foldline.formats import casp
from foldline_api.client import Client
from foldline_api.v1 import orchestrator_pb2 as api
from foldline_api.v1.common_pb2 import Target
from foldline_services.gateway.mail import send_reply
from foldline_services.gateway.outbox import SECONDS_PER_DAY, Outbox, Reply
from foldline_services.gateway.settings import GatewaySettings

_MAX_BACKOFF_SECONDS = 300
# After a permanent SMTP error, the operator has this long to correct the mail server's configuration.
_MAX_REPLY_AGE_SECONDS = 7 * SECONDS_PER_DAY
_log = logging.getLogger(__name__)


def _is_permanent_error(error: OSError) -> bool:
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return all(code >= 500 for code, _ in error.recipients.values())
    return isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500


class ReplyDispatcher:
    """Has two loops, each for its own thread, so that an unresponsive mail server delays no job."""

    def __init__(self, outbox: Outbox, client: Client, settings: GatewaySettings) -> None:
        self._outbox, self._client, self._settings = outbox, client, settings
        self.stop_event = threading.Event()

    def run_submission_loop(self) -> None:
        """Submit the jobs of new replies until `stop_event` is set."""
        self._run_loop(self.submit_job, "submit", is_submitted=False)

    def run_reply_loop(self) -> None:
        """Send the replies whose jobs have ended until `stop_event` is set."""
        self._run_loop(self.send_reply_if_ready, "answer", is_submitted=True)

    def _run_loop(self, step: Callable[[Reply], None], step_name: str, is_submitted: bool) -> None:
        backoffs: dict[str, tuple[float, float]] = {}  # by reply id: the last delay, and the time of the next attempt
        while True:
            for reply in self._outbox.list_pending_replies():
                delay_seconds, retry_time = backoffs.get(reply.id, (self._settings.poll_seconds / 2, 0))
                is_due = bool(reply.job_id or reply.rejection) == is_submitted and time.monotonic() >= retry_time
                if not is_due or self.stop_event.is_set():
                    continue
                try:
                    step(reply)
                    backoffs.pop(reply.id, None)
                except Exception as error:  # one reply must not block the others
                    delay_seconds = min(2 * delay_seconds, _MAX_BACKOFF_SECONDS)
                    backoffs[reply.id] = delay_seconds, time.monotonic() + delay_seconds
                    is_expected = isinstance(error, FoldlineError | OSError | sqlite3.Error)
                    template = "%s: could not %s, and will try again in %.0f s: %s"
                    _log.warning(template, reply.name, step_name, delay_seconds, error, exc_info=not is_expected)
            if self.stop_event.wait(self._settings.poll_seconds):
                return

    def submit_job(self, reply: Reply) -> None:
        """Start the job of `reply`, and record its id or why it was rejected."""
        task = api.PredictTask(preset=f"PRESET_{reply.preset.upper()}")
        spec = api.JobSpec(target=Target(name=reply.name, sequence=reply.sequence), predict=task)
        try:
            job = self._client.submit(spec, reply.request_id)
        except InputError as error:  # a full queue, a wrong token or a missing service can be temporary
            self._outbox.set_job(reply, None, str(error))
        else:
            self._outbox.set_job(reply, job.id)
            _log.info("%s: job %s", reply.name, job.id)

    def send_reply_if_ready(self, reply: Reply) -> None:
        """E-mail the models or the cause of failure, if the job of `reply` has ended or was rejected."""
        if not reply.job_id:
            return self._send_reply(reply, failure_cause=reply.rejection)
        try:
            job = self._client.get(reply.job_id)
        except NotFoundError:  # deleted, or lost with its database
            return self._outbox.set_job(reply, None)
        if job.state == api.JOB_STATE_SUCCEEDED:
            try:
                return self._send_reply(reply, self._fetch_ts_file(reply, job))
            except NotFoundError as error:
                return self._send_reply(reply, failure_cause=f"its result files are missing ({error})")
        if job.state in (api.JOB_STATE_FAILED, api.JOB_STATE_CANCELLED):
            return self._send_reply(reply, failure_cause=job.error or "the job was cancelled")
        return None

    def _fetch_ts_file(self, reply: Reply, job: api.Job) -> str:
        result = json.loads(self._client.fetch(job, "result.json"))
        models = [self._client.fetch(job, model["file"]).decode() for model in result["models"]]
        remarks = [*reply.notes.splitlines(), *job.warnings]
        header = casp.CaspHeader(target=reply.name, author=self._settings.author, remarks=remarks)
        return casp.write_ts(header, models, self._settings.scale, casp.list_parent_entries(result))

    def _send_reply(self, reply: Reply, ts_text: str = "", failure_cause: str | None = None) -> None:
        body = ts_text or f"Foldline has no model of {reply.name}: {failure_cause}\n"
        try:
            send_reply(reply, body, not ts_text, self._settings)
            _log.info("%s: mailed %s to %s", reply.name, "its models" if ts_text else "its failure", reply.address)
        except OSError as error:
            if not (_is_permanent_error(error) and time.time() - reply.accept_time > _MAX_REPLY_AGE_SECONDS):
                raise OSError(f"mail through {self._settings.smtp_host} failed: {error}") from error
            _log.error("%s: stopped retrying the mail to %s: %s", reply.name, reply.address, error)
        self._outbox.mark_reply_completed(reply)
