def test_signing_in_keeps_the_arm_and_a_purchase_credits_the_guests_decision(service):
    key = service.create()
    guest = service.choose(key, "anon-3")
    assert service.link("anon-3", "user-9") == service.link("anon-3", "user-9") == []
    assert service.choose(key, "user-9") == guest | {"reason": "sticky"}
    assert service.reward(experiment=key, unit_id="user-9", reward=40) == "applied"
    assert service.totals(key) == (1, 40)


def test_a_second_device_joins_the_same_unit(service):
    key = service.create()
    service.link("laptop", "account")
    service.link("phone", "account")
    assert service.choose(key, "phone")["decision_id"] == service.choose(key, "laptop")["decision_id"]


def test_conflicting_assignments_are_kept_and_reported(service):
    key = service.create()
    service.choose(key, "guest", eligible=["a"])
    service.choose(key, "member", eligible=["b"])
    assert service.link("guest", "member") == [{"experiment": key, "from_arm": "a", "to_arm": "b"}]
    assert [service.choose(key, unit)["arm"] for unit in ("guest", "member")] == ["a", "b"]


def test_an_arm_that_was_shown_prevails_over_one_that_was_only_fetched(service):
    key = service.create()
    service.choose(key, "prefetched", eligible=["a"], defer=True)
    service.choose(key, "shown", eligible=["b"])
    assert service.link("shown", "prefetched") == []
    assert service.choose(key, "prefetched")["arm"] == "b"


def test_an_event_counts_once_across_linked_ids(service):
    key = service.create(sticky=False)
    service.choose(key, "before")
    assert service.reward(experiment=key, unit_id="before", event_id=881) == "applied"
    service.link("before", "after")
    service.choose(key, "after")
    assert service.reward(experiment=key, unit_id="after", event_id="881") == "duplicate"


def test_signing_in_does_not_pull_a_guest_out_of_the_holdout(service):
    key = service.create(traffic=0.5)
    held_out = [unit for unit in range(30) if not service.choose(key, f"visitor-{unit}")["counted"]]
    for unit in held_out:
        service.link(f"visitor-{unit}", f"customer-{unit}")
    assert {service.choose(key, f"customer-{unit}")["reason"] for unit in held_out} == {"holdout"}


def test_linking_a_further_device_never_moves_the_account(service):
    key = service.create()
    service.choose(key, "old-laptop", eligible=["a"])
    kept = service.choose(key, "new-phone", eligible=["b"])
    service.link("new-phone", "owner")
    assert service.link("old-laptop", "owner") == [{"experiment": key, "from_arm": "a", "to_arm": "b"}]
    assert service.choose(key, "owner")["decision_id"] == kept["decision_id"]


def test_a_person_who_has_been_counted_is_not_counted_again_by_an_old_prefetch(service):
    key = service.create()
    service.choose(key, "counted", eligible=["a"])
    prefetch = service.choose(key, "fetched", eligible=["b"], defer=True)
    service.link("counted", "fetched")
    assert (
        service.public.post("/expose", json={"decision_id": prefetch["decision_id"]}).json()["status"]
        == "ignored"
    )
    assert (service.choose(key, "fetched")["arm"], service.totals(key)) == ("a", (1, 0))
