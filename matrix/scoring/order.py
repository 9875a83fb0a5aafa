"""How much answers depend on the order in which options are shown."""

from dataclasses import dataclass

import polars as pl

from dgem_matrix.scoring.agreement import compare


@dataclass(frozen=True)
class OrderEffect:
    """Flips are against the first pass in the original order. None where two passes share no answer."""

    n: int
    identity_flip: float  # the noise between two identical passes; 0 if there was only one
    random_flip: float | None
    reverse_flip: float | None
    net_random: float
    net_reverse: float
    first_shown_pick: float
    first_shown_gold: float


def _effect(block: str, plain: pl.DataFrame, passes: dict[str, pl.DataFrame]) -> OrderEffect:
    def flip(name: str) -> float | None:
        agreement = compare(plain, passes[name].filter(block=block)).agreement if name in passes else None
        return None if agreement is None else 1 - agreement

    identity, random, reverse = flip("none2") or 0.0, flip("random"), flip("reverse")
    first = plain.select(pl.col("actual", "expected").eq_missing(pl.col("shown_first")).mean()).row(0)
    return OrderEffect(
        plain.height, identity, random, reverse, (random or 0) - identity, (reverse or 0) - identity, *first
    )


def net_flips(passes: dict[str, pl.DataFrame]) -> pl.DataFrame:
    """By block and id: 1 if only shuffling changed the answer, -1 if only the identical repeat did."""
    rows = passes["none"].filter("answered").select("block", "id", "actual", net=pl.lit(0))
    for name, sign in (("random", 1), ("none2", -1)):
        if name in passes:
            again = passes[name].filter("answered").select("id", again="actual")
            rows = rows.join(again, "id").with_columns(pl.col("net") + sign * (pl.col("actual") != pl.col("again")))
            rows = rows.drop("again")
    return rows.drop("actual")


def order_effects(passes: dict[str, pl.DataFrame]) -> dict[str, OrderEffect]:
    """By block of the suite. `passes` holds the rows of each permutation."""
    if "none" not in passes:
        return {}
    blocks = passes["none"].filter("answered").partition_by("block", as_dict=True)
    return {str(block): _effect(str(block), plain, passes) for (block,), plain in blocks.items()}
