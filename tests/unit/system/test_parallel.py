import numpy as np

from boustro.system.parallel import map_in_batches


def test_batches_respect_the_cost_budget_and_results_keep_their_order():
    costs = np.random.default_rng(0).integers(1, 300, 500).tolist()
    batch_costs = []

    def double_items(batch):
        batch_costs.append(sum(costs[item] for item in batch))
        return [2 * item for item in batch]

    assert map_in_batches(double_items, range(500), costs, 4000, 2) == list(range(0, 1000, 2))
    assert max(batch_costs) < 4000 + 300
