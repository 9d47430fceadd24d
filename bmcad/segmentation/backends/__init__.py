"""The kinds of lesion model that bmcad runs: each gives logits for a scan."""
