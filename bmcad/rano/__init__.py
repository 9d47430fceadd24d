"""RANO-BM (Lin 2015) as pure functions of a patient's lesions over time."""
