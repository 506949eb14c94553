"""An evaluation's main scores, for the terminal."""

from typing import Any

_SHOWN = (
    *("bleu4", "meteor", "rouge_l", "cider", "oss", "cls", "cls_chance"),
    *("nll", "own_wins", "swap_drop", "subject_f1", "intersection", "intersection_chance"),
)


def print_summary(metrics: dict[str, Any]) -> None:
    groups = {name: metrics[name] for name in ("seen", "unseen")}
    print(f"{'':20}", *(f"{name:>8}" for name in groups))
    print(f"{'trials':20}", *(f"{group['counts']['rows']:8}" for group in groups.values()))
    for key in _SHOWN:
        values = (group[key] for group in groups.values())
        print(f"{key:20}", *(f"{'null':>8}" if x is None else f"{x:8.3f}" for x in values))
