"""A client for a ColabFold MSA server. It sends the sequence, so it is used only if the user specifies a server."""

import io
import random
import tarfile
import time
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any
from urllib.parse import quote, urlsplit

import requests
from requests.adapters import HTTPAdapter, Retry

from foldline.core.alignment import Alignment
from foldline.errors import FoldlineError, InputError
from foldline.formats.a3m import parse_a3m
from foldline.formats.text import MAX_TEXT_SIZE
from foldline.search.programs import check_cancellation

_ALIGNMENT_FILES = ("uniref.a3m", "bfd.mgnify30.metaeuk30.smag30.a3m")
_REQUEST_TIMEOUT = (10, 120)  # seconds to connect, and between bytes


class MsaServerError(FoldlineError):
    """A refusal, a failure or a malformed response of the MSA server."""


@dataclass(frozen=True)
class MsaServer:
    """The address and the polling settings of an MSA server."""

    url: str
    poll_interval_seconds: float = 5  # times a random factor of 1 to 2, as the public server requires
    timeout_seconds: float = 3600

    @property
    def name(self) -> str:
        """Return the server's host and port, without any credentials in the URL."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    def search_sequence(self, sequence: str) -> list[Alignment]:
        """Return two alignments of `sequence`: UniRef's, and UniRef's joined with the metagenomic one."""
        retries = Retry(
            5,
            backoff_factor=self.poll_interval_seconds / 5,
            status_forcelist=(500, 502, 503, 504),
            allowed_methods=None,
        )
        with requests.Session() as session:
            session.headers["User-Agent"] = f"foldline/{version('foldline')}"
            session.mount(self.url, HTTPAdapter(max_retries=retries))
            try:
                ticket = self._await_ticket(session, sequence)
                with session.get(
                    self._build_url(f"result/download/{ticket}"), timeout=_REQUEST_TIMEOUT, stream=True
                ) as response:
                    response.raise_for_status()
                    return _unpack_alignments(_read_body(response), sequence)
            except requests.RequestException as error:
                # The original message is omitted because it contains the URL.
                cause = error.response.status_code if error.response is not None else type(error).__name__
                raise MsaServerError(f"the MSA server {self.name} did not answer properly ({cause})") from None
            except (tarfile.TarError, EOFError, OSError, InputError) as error:
                raise MsaServerError(f"the MSA server {self.name} sent an unusable result: {error}") from None

    def _build_url(self, path: str) -> str:
        return f"{self.url.rstrip('/')}/{path}"

    def _await_ticket(self, session: requests.Session, sequence: str) -> str:
        deadline, ticket = time.monotonic() + self.timeout_seconds, None
        while True:
            if ticket:
                reply = _parse_reply(session.get(self._build_url(f"ticket/{ticket}"), timeout=_REQUEST_TIMEOUT))
            else:
                form = {"q": f">101\n{sequence}\n", "mode": "env"}
                reply = _parse_reply(
                    session.post(self._build_url("ticket/msa"), form, timeout=_REQUEST_TIMEOUT, allow_redirects=False)
                )
            status = reply.get("status")
            if status in ("PENDING", "RUNNING", "COMPLETE") and (ticket or reply.get("id")):
                ticket = ticket or quote(str(reply["id"]), safe="")
                if status == "COMPLETE":
                    return ticket
            elif status == "UNKNOWN":
                ticket = None  # the server lost the job, so submit it again
            elif status != "RATELIMIT":
                raise MsaServerError(f"the MSA server {self.name} answered {str(status)[:40]}")
            if time.monotonic() > deadline:
                raise MsaServerError(
                    f"the MSA server {self.name} still reported {status} after {self.timeout_seconds:.0f} s"
                )
            time.sleep(self.poll_interval_seconds * random.uniform(1, 2))
            check_cancellation()


def _parse_reply(response: requests.Response) -> dict[str, Any]:
    if response.status_code == requests.codes.too_many_requests:
        return {"status": "RATELIMIT"}
    response.raise_for_status()
    if response.is_redirect:  # a redirect would send the sequence to another server
        raise requests.HTTPError(response=response)
    reply = response.json()
    return reply if isinstance(reply, dict) else {}


def _read_body(response: requests.Response) -> bytes:
    content = bytearray()
    for chunk in response.iter_content(2**20):
        content += chunk
        if len(content) > MAX_TEXT_SIZE:
            raise InputError(f"larger than {MAX_TEXT_SIZE // 2**20} MB")
    return bytes(content)


def _unpack_alignments(content: bytes, sequence: str) -> list[Alignment]:
    texts = {}
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        for member in archive:
            if member.size > MAX_TEXT_SIZE:
                raise InputError(f"{member.name} is larger than {MAX_TEXT_SIZE // 2**20} MB")
            if member.name in _ALIGNMENT_FILES and (file := archive.extractfile(member)):
                texts[member.name] = file.read().decode(errors="replace")
    if _ALIGNMENT_FILES[0] not in texts:
        raise InputError(f"the archive has no {_ALIGNMENT_FILES[0]}")
    alignments = [parse_a3m(texts[name]) for name in _ALIGNMENT_FILES if name in texts]
    for alignment in alignments:
        alignment.check_query(sequence)
    return [alignments[0], alignments[0].merge_rows(alignments[-1])]
