from benchmarks import faults


def test_every_acknowledged_study_gets_one_set_of_results_through_kills(tmp_path):
    kills, results = faults.run(len(faults.PHASES), tmp_path)
    assert kills.total() == len(faults.PHASES)
    assert set(results) == {("OT", "SEG", "SR")}
