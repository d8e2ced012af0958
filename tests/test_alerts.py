"""When alerts fire and clear, and how they reach a webhook."""

from contextlib import closing

import pytest
from helpers import serving, wait_until
from hypothesis import given
from hypothesis import strategies as st
from sites import webhook_handler

from crowdnet.service import webhook
from crowdnet.service.alerts import Alert, Alerts, Event
from crowdnet.service.readings import Reading
from crowdnet.service.site_file import Address

SECONDS = {
    ".": Reading(0, "ok", 4.4, 3, 6),
    "+": Reading(0, "ok", 4.6, 3, 6),
    "x": Reading(0),
    "b": Reading(0, "blind"),
    "m": Reading(0, "moved", 1.2, 0, 9),
}


def events_of(story, alerts=None, capacity=None):
    alerts, events = alerts or Alerts(), []
    for now, second in enumerate(story):
        alerts.see("lobby", SECONDS[second], {"": 4} if capacity is None else capacity, 3, 1, now)
        events += [(now, each.alert.kind, each.clears) for each in alerts.take_events()]
    return events


@pytest.mark.parametrize(
    ("story", "wanted"),
    [
        ("+++....xxx....b.b.b.b.b.", []),
        ("++++++++....", [(3, "capacity", False), (10, "capacity", True)]),
        ("+++.++.+.+.+..++", [(5, "capacity", False)]),
        (
            "++++xxxxxx...",
            [
                (3, "capacity", False),
                (7, "offline", False),
                (12, "offline", True),
                (12, "capacity", True),
            ],
        ),
        ("bbbbxxbb...", [(3, "blind", False), (10, "blind", True)]),
        ("mmmmbbbmm", [(3, "moved", False)]),
    ],
)
def test_an_alert_needs_its_time_and_is_not_cleared_by_what_is_unknown(story, wanted):
    assert events_of(story) == wanted


@given(st.lists(st.tuples(st.sampled_from(list(SECONDS)), st.integers(1, 6))))
def test_each_alert_fires_once_and_clears_once(stretches):
    events = events_of("".join(second * length for second, length in stretches) + "....")
    for kind in {kind for _, kind, _ in events}:
        clears = [clears for _, of, clears in events if of == kind]
        assert clears == [False, True] * (len(clears) // 2)


@pytest.mark.parametrize(
    ("story", "capacity", "wanted"),
    [("+++++...", {"": 4}, [(7, "capacity", True)]), ("++", {}, [(0, "capacity", True)])],
)
def test_an_alert_of_an_earlier_run_only_clears(story, capacity, wanted):
    alerts = Alerts()
    alerts.restore([Alert("1", "lobby", "capacity", "", "Full", 0)], 0)
    assert events_of(story, alerts, capacity) == wanted


@pytest.mark.parametrize(
    ("answers", "wanted"),
    [([500, 302, 404, 429, 503], ["firing", "cleared"]), ([400] * 3, ["cleared"])],
)
def test_a_webhook_is_retried_in_order(monkeypatch, caplog, answers, wanted):
    monkeypatch.setattr(webhook, "FIRST_PAUSE", 0.005)
    monkeypatch.setattr(webhook, "GIVE_UP_AFTER", float("inf"))
    alert, taken = Alert("1", "lobby", "offline", "", "lobby is offline", 1e9, 1e9 + 5), []
    with serving(webhook_handler(taken, answers)) as host:
        address = Address(f"http://{host}/secret", f"http://{host}")
        with closing(webhook.Webhook(address, lambda _: None)) as hook:
            hook.send(Event(alert, clears=False))
            hook.send(Event(alert, clears=True))
            wait_until(lambda: alert.sent == 2)
    assert [event["state"] for event in taken] == wanted
    assert not hook.problem
    assert "secret" not in caplog.text
