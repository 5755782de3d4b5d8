from random import Random

import pytest

from moorage.cluster.selector import Requirement, matches
from moorage.cluster.selector_index import SelectorIndex


@pytest.mark.parametrize("seed", range(20))
def test_finds_what_trying_every_selector_finds_and_in_that_order(seed):
    random = Random(seed)

    def requirement():
        operator = random.choice(["In", "In", "In", "NotIn", "Exists", "DoesNotExist"])
        return Requirement(
            random.choice("abc"), operator, tuple(random.choices("xyz", k=random.randrange(3)))
        )

    selectors = [None, *(tuple(requirement() for _ in range(random.randrange(4))) for _ in range(40))]
    index = SelectorIndex((each, number) for number, each in enumerate(selectors))
    for _ in range(30):
        labels = {key: random.choice("xyz") for key in random.sample("abc", random.randrange(4))}
        expected = [n for n, each in enumerate(selectors) if each is not None and matches(each, labels)]
        assert index.matching(labels) == expected
