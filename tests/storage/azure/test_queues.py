from concurrent.futures import ThreadPoolExecutor

import pytest

from pilotfish.storage.errors import BeingDeleted
from tests.support.azurite import finish_deleting
from tests.support.waiting import wait_until


def test_a_queue_that_azure_still_deletes_takes_no_message_and_is_created_afterwards(
    connection_string, queues, caplog
):
    queues.send("work", "old")
    queues.delete("work")
    queues.delete("work")
    assert (queues.length("work"), queues.receive("work", 1, 30)) == (None, [])
    with pytest.raises(BeingDeleted, match="try again in a minute"):
        queues.send("work", "new")
    with ThreadPoolExecutor(1) as pool:
        creating = pool.submit(queues.create, "work")
        wait_until(lambda: "waiting_for_queue" in caplog.text)
        finish_deleting(connection_string)
    creating.result()
    assert queues.length("work") == 0
