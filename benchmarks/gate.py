"""How often rule v3 is wrong, on simulated tiers judged by the shipped code.

python -m benchmarks.gate [TIERS_A_ROW [SEED]]
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.simulation import T0, T1, T1_GROUPED, T2, Scenario, draw_tier, one_suite, with_runs
from dgem_matrix.definition.model import Thresholds
from dgem_matrix.dgem.rule_v2 import tripped
from dgem_matrix.findings import Verdict, worst
from dgem_matrix.gates.assessment import Assessment, assess
from dgem_matrix.gates.coverage import has_fewer_answers
from dgem_matrix.gates.rule_v3 import verdict_of
from dgem_matrix.scoring.agreement import compare_runs, within_runs
from dgem_matrix.scoring.paired import Pair

ROWS = {
    "None": (T1, Scenario()),
    "None, three times the noise": (T1, Scenario(noise=3)),
    "None, a deterministic model": (T1, Scenario(noise=0)),
    "None, T0 against a reference of 1 run": (T0, Scenario()),
    "None, T0 against a reference of 5 runs": (T0, Scenario(baseline_runs=5)),
    "None, T1 against a reference of 6 runs": (T1, Scenario(baseline_runs=6)),
    "None, T1 against a reference of 1 run": (T1, Scenario(baseline_runs=1)),
    "None, --quick": (T1, Scenario(quick=True)),
    "None, labels only": (T1, Scenario(labels_only=True)),
    "None, probabilities to 2 decimals": (T1, Scenario(decimals=2)),
    "None, only the candidate rounds to 2 decimals": (T1, Scenario(decimals=2, exact_baseline=True)),
    "Every case a little worse, 0.5 points": (T1, Scenario(diffuse=0.5)),
    "Every case a little worse, 1 point": (T1, Scenario(diffuse=1)),
    "The same, --quick": (T1, Scenario(diffuse=1, quick=True)),
    "The same, labels only": (T1, Scenario(diffuse=1, labels_only=True)),
    "The same, probabilities to 2 decimals": (T1, Scenario(diffuse=1, decimals=2)),
    "The same, only the candidate rounds": (T1, Scenario(diffuse=1, decimals=2, exact_baseline=True)),
    "The same, an underconfident model": (T1, Scenario(diffuse=1, sharpness=0.7)),
    "The same, and overconfident too": (T1, Scenario(diffuse=1, temperature=0.5)),
    "The same, several questions a case": (T1_GROUPED, Scenario(diffuse=1)),
    "2 points of cases broken": (T1, Scenario(broken=2)),
    "One 231-case suite, 5 points broken": (T1, Scenario(broken=5, suite="jev_systemone")),
    "One of 15 languages in T2, 10 points worse": (T2, Scenario(diffuse=10, suite="xnli", subset=7)),
    "The candidate refuses its hardest 10%": (T1, Scenario(refuse=0.1)),
    "The candidate is twice as noisy": (T1, Scenario(candidate_noise=2)),
    "6 points better": (T1, Scenario(diffuse=-6)),
    "Other answers, the same accuracy": (T1, Scenario(reshuffle=0.2)),
    "The same in one suite": (T1, Scenario(reshuffle=0.5, suite="jev_systemone")),
    "Temperature halved": (T1, Scenario(temperature=0.5)),
    "Temperature doubled": (T1, Scenario(temperature=2)),
    "Temperature doubled, probabilities to 2 decimals": (T1, Scenario(temperature=2, decimals=2)),
    "2 points worse, and less sure when wrong": (T1, Scenario(diffuse=2, sure_when_wrong=0.3)),
    "2 points broken, and less sure when wrong": (T1, Scenario(broken=2, sure_when_wrong=0.3)),
    "0.5 points better, and surer when wrong": (T1, Scenario(diffuse=-0.5, sure_when_wrong=3)),
    "The same, only a little surer, in one run": (with_runs(T1, 1), Scenario(diffuse=-0.5, sure_when_wrong=1.3)),
    "The same accuracy, and surer when wrong": (T1, Scenario(sure_when_wrong=1.5)),
    "A deterministic model; 0.3% of answers flip, as many each way": (T1, Scenario(noise=0, churn=0.003)),
    "The same in one suite of 2,000, labels only": (
        one_suite(2000, 3),
        Scenario(noise=0, churn=0.003, labels_only=True),
    ),
    "None; both sides lose 3% of requests": (T1, Scenario(errors=0.03)),
    "The same, with --quick": (T1, Scenario(errors=0.03, quick=True)),
    "Only the candidate has lasting errors, on 8% of 100 cases in one run": (
        one_suite(100, 1),
        Scenario(lasting_errors=0.08),
    ),
    "None, a reference of 1 run against 5 noisy runs, labels only": (
        one_suite(300, 5, agreement=0.85),
        Scenario(baseline_runs=1, labels_only=True),
    ),
    **{
        f"None, {items} cases x {runs}, repeats agree {agreement:.0%}, labels only": (
            one_suite(items, runs, agreement),
            Scenario(labels_only=True),
        )
        for agreement in (0.95, 0.75)
        for items, runs in ((15, 3), (30, 1), (30, 3), (60, 1), (60, 3), (200, 1), (1000, 3))
    },
}
THRESHOLDS = Thresholds()


def coverage_by_rule_v2(pairs: dict[str, Pair]) -> Verdict:
    sides = ([side.answered[0].sum() for side in (pair.candidate, pair.baseline)] for pair in pairs.values())
    return Verdict.REVIEW if any(has_fewer_answers(*counts) for counts in sides) else Verdict.PASS


def by_rule_v2(pairs: dict[str, Pair]) -> Verdict:
    """Its accuracy gates, with a floor of 0.94 where a suite runs once."""
    checks = 0
    for pair in pairs.values():
        sides = pair.candidate, pair.baseline
        paired = compare_runs([side.pick for side in sides], [(side.right + 1) * side.answered for side in sides])
        floors = [floor for side in sides if (floor := within_runs(side.pick)) is not None] or [0.94]
        checks = max(checks, sum(tripped(paired, np.mean(floors), pair.candidate.answered[0].sum(), THRESHOLDS)[1:]))
    return worst([(Verdict.PASS, Verdict.REVIEW, Verdict.FAIL)[checks], coverage_by_rule_v2(pairs)])


def judge_tier(pairs: dict[str, Pair]) -> tuple[Verdict, dict[str, Assessment]]:
    tier, suites = assess(pairs, THRESHOLDS)
    return worst(map(verdict_of, (tier, *suites.values()))), suites


def measure(name: str, tiers: int, seed: int) -> dict[str, float]:
    """Percentages of tiers."""
    tier, scenario = ROWS[name]
    random, outcomes = np.random.default_rng([seed, list(ROWS).index(name)]), []
    for _ in range(tiers):
        pairs = draw_tier(random, tier, scenario)
        v3, suites = judge_tier(pairs)
        v2 = None if scenario.quick else by_rule_v2(pairs)
        asked = np.mean(np.concatenate([pair.baseline.answered.ravel() for pair in pairs.values()]))
        named = scenario.subset is not None and f"subset {scenario.subset}" in suites[scenario.suite].subsets
        outcomes.append((v3 == "FAIL", v3 != "PASS", v2 == "FAIL", v2 != "PASS", asked, named))
    return dict(
        zip(("fail", "not_pass", "v2_fail", "v2_not_pass", "asked", "named"), 100 * np.mean(outcomes, 0), strict=True)
    )


def main(tiers: int = 1000, seed: int = 20270102) -> None:
    print(f"% of {tiers} simulated tiers\n")
    print("| Change | v3 FAIL | v3 not PASS | v2 FAIL | v2 not PASS |\n|---|--:|--:|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for name, row in zip(ROWS, pool.map(measure, ROWS, [tiers] * len(ROWS), [seed] * len(ROWS)), strict=True):
            scenario = ROWS[name][1]
            note = f" ({row['asked']:.0f}% of the requests)" * scenario.quick
            note += f" (named in {row['named']:.1f}%)" * (scenario.subset is not None)
            v2 = "| | |" if scenario.quick else f"| {row['v2_fail']:.1f} | {row['v2_not_pass']:.1f} |"
            print(f"| {name}{note} | {row['fail']:.1f} | {row['not_pass']:.1f} {v2}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
