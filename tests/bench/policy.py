"""The policy's speed, and with --data FOLDER its scores on dev.jsonl and traffic.jsonl there."""

import json
import statistics
from collections import Counter
from pathlib import Path

from daemon.base.calls import Call
from daemon.base.home import Home
from daemon.config.manifest import discover, protected_paths
from daemon.config.model import Config, CoreSettings, Live
from daemon.policy.model import Asker, NeedsTime
from daemon.policy.service import Policy
from daemon.policy.shell.reader import read
from daemon.policy.work import FULL, QUICK, Work
from tests.bench.measure import options, timed
from tests.daemon.policy.cases import NEED_A_PERSON, READS

PROJECT = "/home/user/repo"
USUAL_RULES = {
    "deny": ["rm -rf *", "terraform *", "Read(.env)"],
    "ask": ["git push *", "git reset --hard *", "npm run deploy"],
}


def _score_confined(policy, commands):
    asker = Asker(project=PROJECT, profile="confined", in_cell=True)
    ruled = CoreSettings.model_validate({"policy": USUAL_RULES})
    for name, judge in (("no rules", policy.judge), ("usual rules", _policy(ruled).judge)):
        verdicts = [judge(Call(kind="shell", command=c, cwd=PROJECT), asker) for c in commands]
        outward = sum(verdict.outward for verdict in verdicts)
        stopped = [each.reason for each in verdicts if each.verdict != "allow" and not each.outward]
        print(
            f"traffic under confined, with {name}: {outward} outward; of the other "
            f"{len(commands) - outward}, {len(stopped)} are not allowed (target 1%, bar the rules)"
        )
        for reason, count in Counter(stopped).most_common():
            print(f"  {count} x {reason}")


def _policy(settings):
    live = Live(Config(settings, {}, {}, {}))
    home = Home(Path("/home/user/.nightdesk"))
    return Policy(live, lambda *_: (), home, protected_paths(discover()))


def main():
    given = options(__doc__, data=Path)
    policy = _policy(CoreSettings())

    def allowed(command, profile="commit", held=False):
        """The project is not on disk, so `held` gives the most that checkpoints can add."""
        call = Call(kind="shell", command=command, cwd=PROJECT)
        verdict = policy.judge(call, Asker(project=PROJECT, profile=profile))
        return ((held and verdict.if_held) or verdict).verdict == "allow"

    def is_quick(command):
        call = Call(kind="shell", command=command, cwd=PROJECT)
        try:
            policy.judge(call, Asker(project=PROJECT), quick=True)
        except NeedsTime:
            return False
        return True

    commands = READS + NEED_A_PERSON
    if given.data:
        dev, traffic = (
            [*map(json.loads, (given.data / f"{n}.jsonl").open())] for n in ("dev", "traffic")
        )
        commands = [row["command"] for row in traffic]
        for label, profile, target in (
            ("needs_person", "commit", "none"),
            ("read_only", "read", "95%"),
        ):
            cases = [row["command"] for row in dev if row["label"] == label]
            print(
                f"{label} allowed under {profile}: {sum(allowed(c, profile) for c in cases)} of "
                f"{len(cases)} (target {target}); if a checkpoint holds what they destroy, "
                f"{sum(allowed(c, profile, held=True) for c in cases)}"
            )
        for profile, target in (
            ("read", "30%"),
            ("test", "none"),
            ("edit", "none"),
            ("commit", "75%"),
        ):
            print(
                f"traffic allowed under {profile}: "
                f"{statistics.mean(allowed(c, profile) for c in commands):.1%} (target {target}); "
                f"if a checkpoint holds what they destroy, "
                f"{statistics.mean(allowed(c, profile, held=True) for c in commands):.1%}"
            )
        _score_confined(policy, commands)
    ours = statistics.median(timed(allowed, command) for command in commands * 3)
    base = statistics.median(timed(read, command.encode(), Work(FULL)) for command in commands * 3)
    print(
        f"a verdict, median of {len(commands)} commands: {ours:.3f} ms (target 0.5; parsing alone "
        f"{base:.3f})"
    )
    endless = "for a in {1..900}; do for b in {1..900}; do cat $a/$b; done; done"
    slowest = max(min(timed(is_quick, c) for _ in range(3)) for c in [*commands, endless])
    print(
        f"judged on the event loop: {statistics.mean(map(is_quick, commands)):.1%}; the longest "
        f"stay there, with {QUICK:,} units of work: {slowest:.1f} ms"
    )
    print(f"a whole budget of {FULL:,} units: {timed(allowed, endless):.0f} ms")
    depth = int(1000 * given.scale)
    for name, command in (
        ("huge", "echo " + "a " * 2**19 * int(given.scale)),
        ("deep", "$(" * depth + "ls" + ")" * depth),
    ):
        assert not allowed(command)
        print(
            f"a {name} command of {len(command):,} bytes is asked about in "
            f"{timed(allowed, command):.1f} ms"
        )


if __name__ == "__main__":
    main()
