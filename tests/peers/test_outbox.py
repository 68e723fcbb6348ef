"""Callbacks arrive at least once, or are visibly given up."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from email.utils import format_datetime
from http.client import HTTPMessage
from threading import Event
from unittest.mock import Mock

import psutil
import pytest
from sqlalchemy import update

from evalbook.application import create_api_app
from evalbook.platform import outbound, outbox_delivery
from evalbook.platform.database import changed_rows, db, transaction
from evalbook.platform.outbox import KEPT_DAYS, Message, UnusableAnswer, add_message
from evalbook.platform.outbox_delivery import RETRY_SECONDS, SENDERS_PER_CHANNEL
from evalbook.platform.sweeper import sweep_once
from evalbook.rules.times import now
from examples.codebook.inbox import EVENTS_PATH, Inbox
from tests.support.api import Api
from tests.support.gates import GOOD, gate_suite, send_output, waiting_suite
from tests.support.peer import CodeBook
from tests.support.server import wait_for


def answer_with(codebook, status):
    codebook.inbox.routes[EVENTS_PATH] = lambda _: (status, {})


def has_status(status):
    return lambda delivery: delivery["status"] == status


def change(server, delivery, **values):
    """Stands for days going by."""
    with server.app.app_context(), transaction():
        changed_rows(update(Message).filter_by(id=delivery["id"]).values(**values))


def test_a_receiver_that_was_down_gets_the_callback_once_it_is_back_signed_with_the_secret_of_then(
    link_codebook, api_on_both
):
    codebook = link_codebook(api_on_both)
    codebook.inbox.close()
    question = codebook.ask(gate_suite(api_on_both), GOOD)
    failed = codebook.delivery(lambda delivery: delivery["problem"])
    assert (failed["status"], "Could not connect" in failed["problem"]) == ("pending", True)

    codebook.inbox = Inbox(port=codebook.inbox.port)
    rotated = api_on_both.post(f"links/{codebook.link_id}/rotate", {"overlap_hours": 0})
    codebook.link.secret = codebook.inbox.secret = rotated["secret"]

    assert codebook.decide(question).passed
    assert [message.webhook_id for message in codebook.inbox.received] == [failed["webhook_id"]]
    assert codebook.delivery(has_status("delivered"))["problem"] is None


def test_after_about_three_days_a_delivery_is_visibly_given_up_and_can_be_sent_again(
    codebook, server, site, stranger, suite
):
    assert 2.5 < timedelta(seconds=sum(RETRY_SECONDS)) / timedelta(days=1) < 3.5
    answer_with(codebook, 307)
    question = codebook.ask(suite, GOOD)
    delivery = codebook.delivery(lambda delivery: delivery["problem"])

    change(server, delivery, failures=len(RETRY_SECONDS), due_at=now())

    assert (
        codebook.delivery(has_status("given_up"))["problem"] == "The receiver answered 307. Redirects are not followed."
    )
    assert "gave up on 1 delivery" in site.text("")
    assert "Send again" in site.text("settings/links", status="given_up")
    assert stranger.refusal(f"deliveries/{delivery['id']}/send-again")["status"] == 404

    answer_with(codebook, 200)
    assert site.post(f"settings/deliveries/{delivery['id']}/send-again").ok
    assert codebook.decide(question).passed
    assert codebook.inbox.received[0].webhook_id == delivery["webhook_id"]
    assert "gave up" not in site.text("")

    codebook.delivery(has_status("delivered"))
    change(server, delivery, due_at=now() - timedelta(days=KEPT_DAYS))
    wait_for(lambda: not codebook.deliveries(), "the old delivery to be forgotten")


def test_retry_after_lengthens_the_wait_up_to_an_hour(codebook, server, monkeypatch):
    date = format_datetime(now() + timedelta(minutes=30), usegmt=True)
    # The usual wait after this many failures is five minutes.
    for asked, minutes in (("1200", 20), (date, 30), ("9" * 30, 60), ("1", 5), ("soon", 5)):
        headers = HTTPMessage()
        headers["retry-after"] = asked
        monkeypatch.setattr(outbox_delivery, "post", Mock(return_value=outbound.Reply(429, headers, b"")))
        with server.app.app_context():
            with transaction():
                message = add_note(codebook)
                message.due_at, message.failures = now() + timedelta(days=1), RETRY_SECONDS.index(300)
            db.session.refresh(message)
            db.session.expunge(message)
            outbox_delivery._attempt(message)
            waits = db.session.get(Message, message.id).due_at - now()
        assert waits / timedelta(minutes=1) == pytest.approx(minutes, rel=0.2), asked


def test_a_message_outlives_its_sender_and_goes_without_redis(start_server):
    server = start_server("--allow-host", "127.0.0.1")
    api, held, release = Api(server, server.new_project()), [], Event()
    codebook = CodeBook(api)
    codebook.inbox.routes[EVENTS_PATH] = lambda event: (held.append(event), release.wait(60)) and (503, {})
    codebook.ask(gate_suite(api), GOOD)
    wait_for(lambda: held, "the attempt to begin")
    (delivery,), settings = codebook.deliveries(), server.app.config["SETTINGS"]

    processes = [psutil.Process(server.process.pid), *server.children()]
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    server.process.wait()
    answer_with(codebook, 200)
    release.set()

    with create_api_app(replace(settings, redis_url=None, allow_hosts=("127.0.0.1",))).app_context():
        message = db.session.get(Message, delivery["id"])
        assert (message.status, message.attempts, message.problem) == ("pending", 1, None)
        assert message.due_at - message.attempted_at < timedelta(seconds=26)
        with transaction():
            message.due_at = now()
        sweep_once()
        wait_for(lambda: db.session.rollback() or db.session.get(Message, delivery["id"]).status == "delivered")
    codebook.inbox.close()
    assert [(sent.webhook_id, sent.body) for sent in codebook.inbox.received] == [(delivery["webhook_id"], held[0])]


def test_a_receiver_that_is_gone_is_not_tried_again(codebook, suite):
    answer_with(codebook, 410)
    codebook.ask(suite, GOOD)
    assert codebook.delivery(has_status("given_up"))["attempts"] == 1


def test_revoking_a_link_withdraws_its_deliveries_and_a_running_gate_sends_none(codebook, api, suite):
    answer_with(codebook, 503)
    running = codebook.ask(waiting_suite(api), GOOD)
    codebook.ask(suite, GOOD)
    delivery = codebook.delivery(lambda delivery: delivery["problem"])

    api.post(f"links/{codebook.link_id}/revoke")

    send_output(api, running)
    assert api.report(running.admitted)["body"]["verdict"] == "pass"
    assert [delivery["status"] for delivery in codebook.deliveries()] == ["withdrawn"]
    assert api.refusal(f"deliveries/{delivery['id']}/send-again")["code"] == "LINK_REVOKED"


def test_a_receiver_that_hangs_holds_up_neither_gates_nor_other_receivers(codebook, link_codebook, api, suite):
    slow, held, release = link_codebook(api, "45"), [], Event()

    def hang(event):
        held.append(event)
        release.wait(60)
        return 200, {}

    slow.inbox.routes[EVENTS_PATH] = hang
    questions = [slow.ask(suite, GOOD | {"run": run}) for run in range(2 * SENDERS_PER_CHANNEL)]
    wait_for(lambda: len(held) >= SENDERS_PER_CHANNEL, "the slow receiver to be called")

    assert codebook.gate(suite, GOOD).passed

    # None of those calls has timed out, so the gate did not wait for one.
    assert {(delivery["status"], delivery["problem"]) for delivery in slow.deliveries()} == {("pending", None)}
    release.set()
    assert all(slow.decide(question).passed for question in questions)


def add_note(codebook):
    """Adds a message over the link, as another component would."""
    about = {"project_id": codebook.api.project_id, "kind": "note", "about_id": 1, "title": "A note"}
    to = {"channel": "link", "channel_id": codebook.link_id, "url": codebook.inbox.base_url + EVENTS_PATH}
    return add_message(**about, **to, body={"text": "é\0"})


@pytest.fixture
def note(codebook, server):
    with server.app.app_context():
        yield lambda: add_note(codebook)


def test_a_message_goes_only_if_its_transaction_commits(codebook, note):
    def add_then_fail():
        with transaction():
            note()
            raise LookupError

    with pytest.raises(LookupError):
        add_then_fail()
    note()

    codebook.delivery(has_status("delivered"))
    assert (codebook.events(), len(codebook.deliveries())) == ([{"text": "é\0"}], 1)


def test_a_kind_acts_on_the_answer_and_an_unusable_one_is_a_failure(codebook, note, server, monkeypatch):
    """Sent from this process, because the server has no such kind."""
    calls, answers = [], iter([{}, {"card_id": 880}])
    codebook.inbox.routes[EVENTS_PATH] = lambda _: (200, next(answers))

    def read_card(hook, message, reply):
        if b"card_id" not in reply.body:
            raise UnusableAnswer("The answer names no card.")
        calls.append((hook, message.about_id, reply.body))

    monkeypatch.setattr(outbox_delivery, "call_hooks", read_card)
    monkeypatch.setattr(outbox_delivery, "RETRY_SECONDS", (600,))
    settings = server.app.config["SETTINGS"]
    monkeypatch.setitem(server.app.config, "SETTINGS", replace(settings, allow_hosts=("127.0.0.1",)))
    with transaction():
        message = note()
        message.due_at = now() + timedelta(hours=1)
    for expected in (("pending", "The answer names no card."), ("delivered", None)):
        db.session.refresh(message)
        db.session.expunge(message)
        outbox_delivery._attempt(message)
        message = db.session.get(Message, message.id)
        assert (message.status, message.problem) == expected
    assert calls == [("note_answered", 1, b'{"card_id": 880}')]
