import subprocess
import sys

from tests.bridges.mcp.client import JOBS, MAIL, PHONE, connected


def test_the_daemons_side_does_not_import_the_sdk():
    code = "import sys, bridges.mcp.routes, bridges.mcp.attach; sys.exit('mcp' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_only_the_tools_of_what_is_on_are_listed(desk, phone):
    (desk.project / "daemon.py").write_text("raise SystemExit('the project was imported')")
    async with connected(desk, mode="legacy") as tools:
        assert await tools.names() == JOBS
        assert "nightdesk run" in await tools.refused("cron_list")
        desk.start()
        assert "not on" in await tools.refused("fleet_status")
        assert "telegram" in await tools.raised("telegram_send", message="hello")
        assert "no tool" in await tools.raised("approve")
        desk.use_telegram(phone).reconfigure(flags={"mailbox": "on"})
        assert await tools.names() == JOBS + PHONE + MAIL
        desk.reconfigure(flags={"mcp": "off"})
        assert await tools.names() == []
