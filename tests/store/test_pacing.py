import os

from twodoors.store.sqlite_pacing import FEWEST_PAGES, MOST_PAGES, PAUSE_SECONDS, Pacing


def test_checkpoints_grow_while_they_are_quick_and_shrink_at_once_when_slow(tmp_path):
    (database := tmp_path / "t.db").touch()
    pacing, times = Pacing(database), iter(range(1, 100))

    def checkpoint(seconds, working=0):
        os.utime(database, (0, next(times)))
        pacing.committed(working, seconds)
        return pacing.pages

    assert [checkpoint(0) for _ in range(5)] == [2000, 4000, 8000, MOST_PAGES, MOST_PAGES]
    pacing.committed(0, 10)
    assert pacing.pages == MOST_PAGES, "a commit without a checkpoint says nothing about them"
    assert checkpoint(4 * PAUSE_SECONDS) == MOST_PAGES / 4
    assert checkpoint(4 * PAUSE_SECONDS, working=0.01) > MOST_PAGES / 4, "large batches may pause longer"
    assert checkpoint(10, working=10) == FEWEST_PAGES
