import numpy as np
import pytest

from twodoors.simulator.live.latency import Latencies
from twodoors.simulator.live.visitors import visitors_of
from twodoors.simulator.sources import load_scenario
from twodoors.simulator.world import World


@pytest.mark.parametrize("name", ["switch", "revenue", "personal-shelf"])
def test_visitors_pay_their_true_means_in_every_slot(name):
    world = World(load_scenario(name, visitors=20_000), 1, np.random.default_rng(0))
    visitors = list(visitors_of(world))
    assert [visitor.number for visitor in visitors] == list(range(20_000))
    for half in (visitors[:10_000], visitors[10_000:]):
        luck = np.array([visitor.rewards - visitor.means for visitor in half])
        assert (np.abs(luck.mean(0)) < 4 * luck.std(0) / np.sqrt(len(half))).all()


def test_latency_quantiles_are_within_one_percent():
    latencies = Latencies()
    assert latencies.milliseconds(0.5) is None
    for milliseconds in range(1, 1001):
        latencies.add(milliseconds / 1000)
    assert [latencies.milliseconds(share) for share in (0.5, 0.99)] == pytest.approx([500, 990], rel=0.01)
