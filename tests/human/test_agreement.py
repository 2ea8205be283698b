import pytest
from hypothesis import given, strategies as st
from scipy.stats import spearmanr

from harness.human.agreement import krippendorff_alpha, spearman, standing

# Krippendorff (2011), Computing Krippendorff's Alpha-Reliability: four observers, twelve units.
OBSERVERS = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]


@pytest.mark.parametrize(
    ("level", "alpha"), [("nominal", 0.743), ("ordinal", 0.815), ("interval", 0.849)]
)
def test_the_published_worked_example(level, alpha):
    units = [[int(each) for each in unit if each != "."] for unit in zip(*OBSERVERS, strict=True)]
    assert krippendorff_alpha(units, level) == pytest.approx(alpha, abs=5e-4)


def test_alpha_is_absent_where_it_is_undefined():
    assert krippendorff_alpha([[1], [2]], "ordinal") is None
    assert krippendorff_alpha([[1, 1], [1, 1], [2]], "ordinal") is None
    assert krippendorff_alpha([[1, 1], [2, 2]], "ordinal") == 1


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=3, max_size=30))
def test_spearman_is_scipys(pairs):
    a, b = zip(*pairs, strict=True)
    varies = len(set(a)) > 1 and len(set(b)) > 1
    assert spearman(a, b) == (pytest.approx(spearmanr(a, b).statistic) if varies else None)


def test_a_contrary_annotator_stands_out():
    judged = {str(n): {"a": n, "b": n, "c": n, "contrary": 2 - n} for n in range(3)} | {
        "x": {"a": 1}
    }
    usual, contrary = standing("a", judged), standing("contrary", judged)
    assert (usual.shared, usual.correlation, usual.exact) == pytest.approx((3, 1, 700 / 9))
    assert (contrary.correlation, contrary.exact, contrary.offset) == pytest.approx(
        (-1, 100 / 3, 0)
    )
