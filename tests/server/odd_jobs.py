"""Jobs that go wrong in each way, for a real worker to run."""

import os
import signal
import threading


def note(store, name):
    store.redis.rpush(store.key("done"), name)


def choke(store, name):
    raise ValueError("password = 'hunter2'")


def hang(store, name):
    threading.Event().wait()


def die_once(store, name):
    if store.redis.set(store.key("died"), 1, nx=True):
        os.kill(os.getpid(), signal.SIGKILL)
    note(store, name)


def give_up(store, reason, name):
    store.redis.hset(store.key("lost"), name, reason)
