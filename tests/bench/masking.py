"""CPU time of masking: everyday texts, and the worst known ones at 256 KB and four times that."""

import random
import statistics
import string
import time

from daemon.base.masking import mask, mask_card
from daemon.base.masking.known import MOST_PROJECT_VALUES, remember_project_values
from daemon.base.text import visible
from tests.bench.measure import options
from tests.daemon.base.masking.cases import PLACED, RANDOM
from tests.daemon.policy.cases import NEED_A_PERSON, READS

SIZE = 256 * 1024
# Each is repeated to the full size. The first ones hold no secret, or nothing but secrets.
PIECES = [
    "    total += price(item) * count  # with tax\n",
    "token = get_token(user, key=lambda row: row.id)\n",
    "$v = get(token=a1b2c3)\n",
    "\n".join(PLACED).replace("§", RANDOM) + "\n",
    "token=abcd ",
    "PASSWORD='a&b c' ",
    "mysql -pab;",
    "x://a:b@",
    "Cookie: a=abcd; ",
    "echo ab|passwd;",
    "plumtreeotter ",
    # Beginnings that never end, where a pattern could search the rest again and again.
    *("a", " ", "1", "'", '"', "\\", "\n", "key", "key=", "key abcd ", 'token=\\"', "token: a"),
    *("://", "://a:", "eyJ-", "sk-", "12345:", "curl ", "echo a", "echo a|", "passwd <", "rm "),
    *("token=a&", "token=a$", "cookie:a=", "authorization:", "htpasswd -b ", "docker login "),
    *("insert into a (token) values ('a'),('", "sed 's/plumtreeotter/", ":a@tcp("),
    *("sudo -a ", "a=(", "-----BEGIN PRIVATE KEY-----" + "A" * 39, "é", "\x01", "😀\u200b"),
]
# What makes the masking look at the whole text's quotes, commands and variables as well.
OPENING = "TOKEN='a&b' x --token abcd $( plumtreeotter << | "


def cpu_ms(work, *arguments, rounds=1):
    began = time.process_time()
    for _ in range(rounds):
        work(*arguments)
    return (time.process_time() - began) * 1000 / rounds


def on_card(text):
    return mask_card(text, "bash")


def everyday(known):
    for work in (mask, visible):
        median = statistics.median(cpu_ms(work, one, rounds=20) for one in READS + NEED_A_PERSON)
        print(f"{work.__name__}, a command, {known} values known: {median * 1000:.1f} µs")


def main():
    size = int(SIZE * options(__doc__).scale)
    everyday(0)
    dice = random.Random(0)
    letters = string.ascii_letters + string.digits
    values = ["".join(dice.choices(letters, k=32)) for _ in range(MOST_PROJECT_VALUES)]
    remember_project_values([*values, "plumtreeotter"])
    everyday(MOST_PROJECT_VALUES)
    print(f"{f'ms for {size // 1024} KB of':34}  mask  a card  visible  growth at 4 times the size")
    for piece in PIECES:
        text, longer = (OPENING + piece * (times * size // len(piece)) for times in (1, 4))
        plain, card, spelt = (cpu_ms(work, text) for work in (mask, on_card, visible))
        growth = cpu_ms(on_card, longer) / card
        print(f"{piece[:24]!a:34.34}{plain:6.0f}{card:8.0f}{spelt:9.1f}{growth:8.1f}", flush=True)


if __name__ == "__main__":
    main()
