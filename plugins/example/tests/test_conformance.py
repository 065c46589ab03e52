from nlbench.testing import parametrize_with_checks


@parametrize_with_checks("self-adaptive", "clean-centroids", "outliers")
def test_conforms(check):
    check()
