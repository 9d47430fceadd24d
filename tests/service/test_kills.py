from benchmarks import faults


def test_every_acknowledged_study_gets_one_set_of_results_through_kills(tmp_path):
    kills, results = faults.run(6, tmp_path)
    assert kills.total() == 6
    assert set(results) == {("OT", "SEG", "SR")}
