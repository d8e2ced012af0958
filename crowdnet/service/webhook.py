"""Post each alert's two events to a webhook, in order, until it takes them."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable

import requests

from crowdnet.service.alerts import Alert, Event
from crowdnet.service.site_file import Address

log = logging.getLogger(__name__)

TIMEOUT, FIRST_PAUSE, LONGEST_PAUSE = 10.0, 1.0, 30.0
GIVE_UP_AFTER = 86_400
MOST_WAITING = 10_000
_REFUSALS = (400, 413, 415, 422)
"""Answers about the event itself. Sending it for ever would hold up those behind it."""
_TRIES_AFTER_REFUSAL = 3


class Webhook:
    def __init__(self, address: Address, on_sent: Callable[[Alert], None]) -> None:
        self.address, self.on_sent = address, on_sent
        self.problem = ""
        self._waiting: deque[Event] = deque(maxlen=MOST_WAITING)
        self._news, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def send(self, event: Event) -> None:
        self._waiting.append(event)
        self._news.set()

    def close(self) -> None:
        """What is unsent is in the history, and goes out after the next start."""
        self._stop.set()
        self._news.set()
        self._thread.join(1)

    def _run(self) -> None:
        while self._news.wait() and not self._stop.is_set():
            self._news.clear()
            while self._waiting and not self._stop.is_set():
                self._deliver(self._waiting.popleft())

    def _deliver(self, event: Event) -> None:
        alert, pause, refusals = event.alert, FIRST_PAUSE, 0
        while (answer := self._post(event)) is not None:
            refusals += answer in _REFUSALS
            reason = f"it answers {answer}" if isinstance(answer, int) else answer
            self._report(f"The webhook at {self.address.shown} takes no alerts: {reason}.")
            happened = alert.cleared if event.clears and alert.cleared else alert.fired
            if refusals >= _TRIES_AFTER_REFUSAL or time.time() - happened > GIVE_UP_AFTER:
                log.error("The webhook never got this: %s", event.described()["text"])
                break
            if self._stop.wait(pause):
                return
            pause = min(2 * pause, LONGEST_PAUSE)
        else:
            self._report("")
        alert.sent = 1 + event.clears
        self.on_sent(alert)

    def _post(self, event: Event) -> int | str | None:
        """The status or the reason of a failure. The library's own message has the address."""
        try:
            # A redirect would turn the POST into a GET, which then seems to have succeeded.
            with requests.post(
                self.address.secret,
                json=event.described(),
                headers={"User-Agent": "crowdnet"},
                timeout=TIMEOUT,
                allow_redirects=False,
                stream=True,
            ) as answer:
                return None if 200 <= answer.status_code < 300 else answer.status_code
        except requests.exceptions.SSLError:
            return "its certificate is not trusted"
        except OSError, ValueError:
            return "it does not answer"

    def _report(self, problem: str) -> None:
        if problem != self.problem:
            log.warning("%s", problem or "The webhook takes alerts again.")
        self.problem = problem
