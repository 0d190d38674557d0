import itertools

import pytest

from nmt_jax.runtime.prefetch import map_in_threads, prefetch_items


def test_map_in_threads_preserves_order():
    assert list(map_in_threads(str, range(50))) == [str(number) for number in range(50)]


@pytest.mark.parametrize("items", [[], [None, 0, []], list(range(20))])
def test_prefetch_items_yields_every_item_in_order(items):
    assert list(prefetch_items(items, lookahead=3)) == items


def test_prefetch_items_reads_only_lookahead_items_in_advance():
    counter = itertools.count()
    items = prefetch_items(counter, lookahead=3)
    assert next(items) == 0
    items.close()
    assert next(counter) == 4


def test_prefetch_items_propagates_the_producers_exception():
    with pytest.raises(ZeroDivisionError):
        list(prefetch_items((1 / number for number in (1, 0)), lookahead=2))
