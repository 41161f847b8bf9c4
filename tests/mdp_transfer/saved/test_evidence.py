"""evidence.npz holds features with their evidence, which every later release must open. Never write it again."""

from pathlib import Path

from mdp_transfer import load


def test_features_with_evidence():
    learned = load(Path(__file__).parent / "evidence.npz")
    assert (learned.scheme, learned.features, learned.votes) == ("model", ("x",), (("x", 1), ("lamp", 0)))
    assert learned.evidence == (
        ("x", "relevant", ("rewards", "next y"), 0.001, 900),
        ("lamp", "too few to tell", (), None, 12),
    )
