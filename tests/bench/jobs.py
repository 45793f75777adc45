"""Timers with many jobs, a large ignored tree, a checkout of many files, and a flood of output."""

import time
from datetime import datetime
from multiprocessing import Process

from tests.bench.measure import options, percentile, rss, scratch_desk, timed
from tests.harness import until


def lateness(jobs):
    """From the due time to the command's own first reading of the clock, inside the sandbox."""
    with scratch_desk() as desk:
        idle = {f"idle{n}": {"cron": f"{n % 60} 3 29 2 *", "run": "true"} for n in range(jobs - 1)}
        probe = {
            "every": 0.25,
            "cwd": str(desk.project),
            "run": 'echo "$NIGHTDESK_DUE $EPOCHREALTIME" >> times',
        }
        desk.configure(jobs=idle).start().reconfigure(jobs={"probe": probe})
        time.sleep(30)
        rows = [line.split() for line in (desk.project / "times").read_text().splitlines()[8:]]
        return percentile(
            [(float(ran) - datetime.fromisoformat(due).timestamp()) * 1000 for due, ran in rows],
            0.99,
        )


def fill(folder, count, text=""):
    for number in range(count):
        subfolder = folder / f"d{number // 2000}/d{number // 20}"
        if number % 20 == 0:
            subfolder.mkdir(parents=True, exist_ok=True)
        (subfolder / f"f{number}.py").write_text(text)


def watching(ignored):
    with scratch_desk() as desk:
        (desk.project / ".gitignore").write_text("deps/")
        fill(desk.project / "deps", ignored)
        fill(desk.project / "src", 200)
        before = rss(desk.start().process.pid)
        began = time.perf_counter()
        desk.post("/jobs", {"name": "w", "watch": "*.py", "cwd": str(desk.project), "run": "true"})
        until(lambda: desk.query("SELECT 1 FROM job_trees"))
        return (time.perf_counter() - began) * 1000, rss(desk.process.pid) - before


def checkout(files):
    with scratch_desk() as desk:
        fill(desk.project, files)
        desk.configure(
            jobs={"w": {"watch": "*.py", "cwd": str(desk.project), "run": "true"}}
        ).start()
        until(lambda: desk.query("SELECT 1 FROM job_trees"), 300)
        base = [timed(desk.ask, "ls") for _ in range(300)]
        writer = Process(target=fill, args=(desk.project, files, "changed"))
        times = []
        writer.start()
        while writer.is_alive() or not desk.get("/jobs/w/runs")["runs"]:
            times.append(timed(desk.ask, "ls"))
            time.sleep(0.01)
        time.sleep(5)  # the span in which further runs are counted
        runs = len(desk.get("/jobs/w/runs")["runs"])
        print(
            f"a checkout of {files:,} files: {runs} run (target 1); approvals "
            f"meanwhile p99 {percentile(times, 0.99):.1f} ms (idle {percentile(base, 0.99):.1f})"
        )


def flood(gigabytes):
    with scratch_desk() as desk:
        desk.start().post(
            "/jobs",
            {
                "name": "f",
                "every": "1d",
                "run": f"head -c {gigabytes * 10**9:.0f} < <(yes some output)",
            },
        )
        sizes = [rss(desk.process.pid)]
        run = desk.post("/jobs/f/run")
        while not (run := desk.get(f"/job-runs/{run['id']}"))["ended"]:
            sizes.append(rss(desk.process.pid))
            time.sleep(0.05)
        assert run["state"] == "succeeded", run
        print(
            f"a run that prints {gigabytes:g} GB: memory at most {max(sizes):.1f} MiB (target "
            f"flat; before {sizes[0]:.1f})"
        )


def main():
    scale = options(__doc__).scale
    jobs = int(1000 * scale)
    ignored = int(100_000 * scale)
    print(
        f"a due run starts, {jobs:,} jobs loaded: p99 {lateness(jobs):.0f} ms (target 100; one job "
        f"{lateness(1):.0f})"
    )
    took, grew = watching(ignored)
    base_took, base_grew = watching(0)
    print(
        f"watching with {ignored:,} ignored files: {took:.0f} ms and {grew:.1f} MiB more "
        f"(target 1 s and 5 MiB; with none {base_took:.0f} ms and {base_grew:.1f} MiB)"
    )
    checkout(int(10_000 * scale))
    flood(scale)


if __name__ == "__main__":
    main()
