from concurrent.futures import ThreadPoolExecutor

import pytest

from pilotfish.storage.errors import StorageError
from tests.support.waiting import wait_until


def test_a_message_is_sent_as_plain_text_and_its_queue_made_on_first_use(queues):
    assert (queues.length("work"), queues.receive("work", 1, 30)) == (None, [])
    queues.send("work", '{"a": "<é&>"}')
    [message] = queues.receive("work", 32, 30)
    assert (message.text, queues.receive("work", 32, 30)) == ('{"a": "<é&>"}', [])
    queues.hide("work", message, 0)
    [again] = queues.receive("work", 32, 30)
    assert again.dequeue_count == 2
    queues.delete_message("work", again)
    queues.delete_message("work", again)
    assert queues.length("work") == 0


def test_creating_a_queue_again_keeps_its_messages(queues):
    queues.send("work", "text")
    queues.create("work")
    assert queues.length("work") == 1


def test_a_delayed_message_is_counted_and_wakes_nobody(queues):
    woken = []
    queues.on_send = woken.append
    queues.send("later", "text", delay=60)
    queues.send("now", "text")
    assert (queues.length("later"), queues.receive("later", 1, 30), woken) == (1, [], ["now"])


def test_a_message_comes_after_its_delay_and_again_unless_it_is_deleted(queues):
    queues.send("work", "text", delay=1)
    for count in (1, 2):
        [message] = wait_until(lambda: queues.receive("work", 1, 1))
        assert (message.text, message.dequeue_count) == ("text", count)


def test_an_old_receipt_cannot_hide_a_message(queues):
    queues.send("work", "text")
    [message] = queues.receive("work", 1, 30)
    renewed = queues.hide("work", message, 30)
    with pytest.raises(StorageError):
        queues.hide("work", message, 0)
    assert queues.peek("work") == []
    queues.delete_message("work", renewed)
    assert queues.length("work") == 0


def test_racing_receivers_get_each_message_once_and_peeking_takes_none(queues):
    texts = [f"{number:02}" for number in range(40)]
    for text in texts:
        queues.send("work", text)
    assert queues.peek("work") == texts[:32]
    with ThreadPoolExecutor(8) as pool:
        batches = list(pool.map(lambda _: queues.receive("work", 5, 60), range(8)))
    assert sorted(message.text for batch in batches for message in batch) == texts


def test_a_deleted_queue_is_gone(queues):
    queues.send("work", "text")
    for _ in range(2):
        queues.delete("work")
    assert (queues.length("work"), queues.peek("work")) == (None, [])


def test_the_limits_are_azures(queues):
    queues.send("work", "x" * 65_536)
    for refused in (
        lambda: queues.send("work", "x" * 65_537),
        lambda: queues.send("work", "text", delay=7 * 86400 + 1),
        lambda: queues.receive("work", 33, 30),
        lambda: queues.create("a--b"),
    ):
        with pytest.raises(StorageError):
            refused()
    assert queues.length("work") == 1
