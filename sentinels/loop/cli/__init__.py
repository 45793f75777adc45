"""`nightdesk loop`."""

from cyclopts import App

from sentinels.loop.cli import hosts, landing, reading, starting, steering

app = App(name="loop", help="Hand goals to agents, follow the runs, and land their work.")

app.command(starting.start)
app.command(starting.add)
app.command(reading.list_, name="list")
app.command(reading.show)
app.command(steering.stop)
app.command(steering.steer)
app.command(steering.move)
app.command(steering.release)
app.command(steering.continue_, name="continue")
app.command(steering.resolve)
app.command(landing.merge)
app.command(landing.publish)
app.command(landing.drop)
app.command(landing.restore)
app.command(hosts.hosts)
