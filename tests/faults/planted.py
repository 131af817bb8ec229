"""`python planted.py BUG serve ...` serves with a bug put in, to show that the suite would catch one."""

import secrets
import sys


def acknowledge_unconfirmed() -> None:
    """A COMMIT that got no answer is taken to have succeeded."""
    from twodoors.engine.serving.writer import Writer
    from twodoors.store.database import UnknownOutcomeError

    finish = Writer._finish
    Writer._finish = lambda self, error: finish(
        self, None if isinstance(error, UnknownOutcomeError) else error
    )


def forget_event_ids() -> None:
    """A retried reward is taken for a new one."""
    from twodoors.engine.serving.traffic import Traffic

    commit = Traffic._commit
    Traffic._commit = lambda self, requests, caller: commit(
        self, [each.model_copy(update={"event_id": secrets.token_hex()}) for each in requests], caller
    )


def skip_the_lock() -> None:
    """Replicas overwrite each other's totals."""
    from twodoors.store import states

    read = states.read
    states.read = lambda connection, run_ids, lock: read(connection, run_ids, lock=False)


BUGS = {bug.__name__: bug for bug in (acknowledge_unconfirmed, forget_event_ids, skip_the_lock)}

if __name__ == "__main__":
    from twodoors.cli.main import main

    BUGS[sys.argv.pop(1)]()
    main()
