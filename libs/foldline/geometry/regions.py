"""Which templates each region of the chain drew on."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d

from foldline.structure.backbone import Floats

_MIN_REGION_LENGTH = 15
_MIN_TOTAL_SHARE, _MIN_NAMED_SHARE = 0.2, 0.05  # shares of attention: of all templates together, and of one


def find_template_regions(usage: Floats) -> list[tuple[range, dict[int, float]]]:
    """Return each region and its templates' shares, from (L, T) shares of attention.

    A region ends where its leading template, or the lack of one, changes.
    """
    smooth = uniform_filter1d(usage, _MIN_REGION_LENGTH, axis=0, mode="nearest")
    used = smooth.sum(1) >= _MIN_TOTAL_SHARE
    starts, leader = [0], -1
    for residue, shares in enumerate(smooth):
        best = int(shares.argmax()) if used[residue] else -1
        # The margin keeps the leader from alternating between templates with similar shares.
        is_overtaken = -1 in (best, leader) or shares[best] > 1.5 * shares[leader]
        if best != leader and is_overtaken:
            leader = best
            if residue - starts[-1] >= _MIN_REGION_LENGTH and len(usage) - residue >= _MIN_REGION_LENGTH:
                starts.append(residue)
    regions = []
    for start, stop in pairwise([*starts, len(usage)]):
        means = usage[start:stop].mean(0)
        named = np.flatnonzero((means >= min(_MIN_NAMED_SHARE, float(means.max()))) & (means.sum() >= _MIN_TOTAL_SHARE))
        regions.append((range(start, stop), {int(index): float(means[index]) for index in named}))
    return regions
