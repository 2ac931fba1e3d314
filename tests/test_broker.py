import socket

import pytest
from celery import Celery
from kombu.exceptions import OperationalError

from misstep import celery


def app_with_our_broker():
    return Celery(set_as_current=False, fixups=[], changes=celery._broker())


def test_wake_ups_do_not_pile_up_while_no_worker_takes_them(settings, tmp_path):
    settings.BROKER_URL, settings.DATA_DIR = "", tmp_path
    with app_with_our_broker() as app, app.connection_for_write() as connection:
        for task in ["digest", "sweep"] * 20:
            last = app.send_task(task, connection=connection)
        assert len(list((tmp_path / "broker").iterdir())) == 2
        taken = [connection.default_channel.basic_get("celery", no_ack=True) for _ in range(3)]
    assert (taken[1].headers["id"], taken[2]) == (last.id, None)


@pytest.mark.slow
def test_a_send_gives_up_on_a_redis_that_never_answers(settings, monkeypatch):
    monkeypatch.setattr(celery, "_REDIS_WAIT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings.BROKER_URL = f"redis://127.0.0.1:{silent.getsockname()[1]}"
        with app_with_our_broker() as app, pytest.raises(OperationalError):
            app.send_task("sweep", retry=False)
