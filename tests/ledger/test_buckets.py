import hashlib
from uuid import UUID

from attempts.values import rows
from attempts.values.rows import DIMENSIONS, bucket_of


def bucket(**values):
    return bucket_of(tuple(values.get(name, "") for name in DIMENSIONS))


def test_a_bucket_is_the_digest_of_its_named_values():
    text = b'{"key":"bot","model":"m","outcome":"success","verification":true}'
    pinned = UUID(bytes=hashlib.blake2b(text, digest_size=16).digest())
    assert bucket(model="m", key="bot", outcome="success", verification=True) == pinned


def test_one_value_under_two_names_makes_two_buckets():
    assert bucket(key="x") != bucket(task="x")


def test_a_new_dimension_moves_no_attempt_that_leaves_it_empty(monkeypatch):
    values = tuple("m" if name == "model" else "" for name in DIMENSIONS)
    before = bucket_of(values)
    monkeypatch.setattr(rows, "DIMENSIONS", ("added", *DIMENSIONS))
    assert bucket_of(("", *values)) == before
