"""How far two greedy replies' token probabilities are apart, from the few that a server lists."""

import math
from collections.abc import Iterator, Mapping, Sequence

from dgem_matrix.response import Token

_LEAST = 1e-6


def _completed(own: Mapping[str, float], other: Mapping[str, float]) -> list[float]:
    """Over both lists and the rest. A token that is not listed gets as much as it can have had, up to the other's."""
    listed = {token: math.exp(logprob) for token, logprob in own.items()}
    rest, least = max(1 - sum(listed.values()), _LEAST), min(listed.values())
    unlisted = {token: min(math.exp(logprob), least) for token, logprob in other.items() if token not in own}
    room = min(1, 0.9 * rest / max(sum(unlisted.values()), _LEAST))
    shares = listed | {token: share * room for token, share in unlisted.items()}
    return [max(share, _LEAST) for share in (*(shares[token] for token in sorted(shares)), 1 - sum(shares.values()))]


def divergences(theirs: Sequence[Token], ours: Sequence[Token]) -> Iterator[float]:
    """Kullback-Leibler, at each token up to where the replies part."""
    for before, now in zip(theirs, ours, strict=False):
        if before.rivals and now.rivals:
            shares = zip(_completed(before.rivals, now.rivals), _completed(now.rivals, before.rivals), strict=True)
            yield max(sum(p * math.log(p / q) for p, q in shares), 0)
        if before.text != now.text:
            return
