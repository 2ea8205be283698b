"""Student's t for a sum of variances that were each estimated from a few values."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

SIGNIFICANCE = 0.05
POWER = 0.8
# In simulation, 1 lets false alarms exceed 6.5% with two seeds, and 2 only costs power.
_CAUTION = 1.5


@dataclass(frozen=True)
class Variance:
    """The square of a standard error, and its degrees of freedom."""

    value: float
    freedom: float

    def half_width(self) -> float:
        return _quantile(self.freedom, 1 - SIGNIFICANCE / 2) * math.sqrt(self.value)

    def p(self, difference: float) -> float:
        """Two-sided, that the true difference is 0."""
        from scipy.special import stdtr

        return float(2 * stdtr(self.freedom, -abs(difference) / math.sqrt(self.value)))

    def detectable(self, level: float) -> float:
        """The true difference that a test at this level finds with the chance `POWER`."""
        from scipy.special import chdtri

        # The test passes when the estimate exceeds t times the estimated error. Either may be
        # the unlucky one, so their margins at `POWER` add as independent errors do.
        critical = _quantile(self.freedom, 1 - level / 2)
        usual, large = (
            math.sqrt(chdtri(self.freedom, tail) / self.freedom) for tail in (0.5, 1 - POWER)
        )
        margin = math.hypot(_quantile(math.inf, POWER), critical * (large - usual))
        return (critical * usual + margin) * math.sqrt(self.value)


def total(parts: Iterable[Variance]) -> Variance | None:
    """None if nothing varies.

    The degrees of freedom are Satterthwaite's, with more weight on the parts that are poorly
    known. Unweighted, two seeds that happen to agree would borrow the conversations' hundreds of
    degrees of freedom, and give up to 13% false alarms.
    """
    if not (varying := [part for part in parts if part.value > 0]):
        return None
    weights = [each.value * _quantile(each.freedom, 0.975) ** _CAUTION for each in varying]
    spread = sum((w / sum(weights)) ** 2 / p.freedom for w, p in zip(weights, varying, strict=True))
    return Variance(sum(part.value for part in varying), 1 / spread)


@lru_cache(maxsize=64)
def _quantile(freedom: float, share: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, share))
