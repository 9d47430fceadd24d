from benchmarks.places import named_places
from tests.support.needs import needs_scans


@needs_scans("bcbm")
def test_regions_agree_with_the_treating_teams_names(data):
    agreeing = [place.region == row["region"] for row, place, _ in named_places(data / "bcbm", ["validation"])]
    assert sum(agreeing) >= 0.85 * len(agreeing) > 0
