"""What a Makefile, or a justfile, runs for a target. Pure."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

DEEPEST = 5  # variables within variables
LONGEST = 20_000  # characters in a recipe, past which no more variables are filled in

_VARIABLE = re.compile(r"(export +)?(?:override +)?([\w.]++) *+([:?+!]{0,2})= *(.*)")
_RULE = re.compile(r"([^\s:=#][^:=#]*+)::?(?!=)([^;#]*+)(?:;(.*))?")
_USE = re.compile(r"\$[({]([\w.]++)[)}]|\{\{ *+(\w++) *+\}\}")
_BUILDS = re.compile(r"^(?:all|build|compile|install|deps|setup|venv|clean)$|[./%$]")
_FOR_ALL = ("SHELL", ".SHELLFLAGS", "MAKEFLAGS")


@dataclass
class Rule:
    needs: list[str] = field(default_factory=list)
    recipe: list[str] = field(default_factory=list)


@dataclass
class Makefile:
    rules: dict[str, Rule] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    includes: list[str] = field(default_factory=list)
    settings: list[str] = field(default_factory=list)  # lines that bear on every recipe

    def take(self, included: "Makefile") -> None:
        self.rules |= included.rules
        self.variables |= included.variables
        self.settings += included.settings

    def recipes(self, goals: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Of the goals and all that they need, but for what only builds the program."""
        wanted = list(goals)
        seen = set(goals)
        for target in wanted:
            rule = self.rules[target]
            needs = self._filled(" ".join(rule.needs)).split()
            steps = [name for name in needs if name in self.rules and not _BUILDS.search(name)]
            wanted += [name for name in dict.fromkeys(steps) if name not in seen]
            seen.update(steps)
            lines = (*self.settings, *(f"needs {name}" for name in steps), *rule.recipe)
            yield target, self._filled("\n".join(lines))

    def _filled(self, text: str) -> str:
        known = {"MAKE": "make", **self.variables}
        room = LONGEST

        def value(use: re.Match[str]) -> str:
            nonlocal room
            found = known.get(use[1] or use[2], use[0])
            room -= len(found)
            return found if room > 0 else use[0]

        for _ in range(DEEPEST):
            text = _USE.sub(value, text)
        return text


def read(text: str) -> Makefile:
    found = Makefile()
    current: list[Rule] = []
    for line in text.replace("\\\n", " ").splitlines():
        if line.startswith(("\t", " ")) and current:
            for rule in current:
                rule.recipe.append(line.strip().lstrip("@"))
        elif variable := _VARIABLE.match(line.strip()):
            exported, name, how, value = variable.groups()
            before = found.variables.get(name, "") if how == "+" else ""
            found.variables[name] = f"{before} {value.partition('#')[0]}".strip()
            if name in _FOR_ALL or (exported and name.endswith("OPTS")):
                found.settings.append(line)
        elif line.startswith(("include ", "-include ")):
            found.includes += line.split()[1:]
        elif line.startswith(".IGNORE"):
            found.settings.append(line)
        elif (head := _RULE.match(line)) and not line.startswith(".PHONY"):
            current = [found.rules.setdefault(name, Rule()) for name in head[1].split()[:50]]
            for rule in current:
                rule.needs += head[2].split()
                rule.recipe[:] = (
                    [head[3]] if head[3] else []
                )  # the last recipe is the one that runs
    return found
