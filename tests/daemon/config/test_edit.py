"""An edit of config.toml changes one key, and no other byte."""

import codecs

import pytest

from daemon.base.errors import ConfigError
from daemon.base.home import Home
from daemon.config.edit import set_flag
from daemon.config.manifest import discover

KNOWN = discover()
REST = "\n# Where it listens\n[server]\nport = 0\n"
EDITS = {
    "changed": ("[flags]\nburn = 'off'  # loud\n" + REST, "[flags]\nburn = 'on'  # loud\n" + REST),
    "added": ("[flags]\nstall = true\n" + REST, '[flags]\nstall = true\nburn = "on"\n' + REST),
    "first": ("[flags]\n" + REST, '[flags]\nburn = "on"\n' + REST),
    "new table": (REST, REST + '\n[flags]\nburn = "on"\n'),
    "no last line end": ("[flags]\nstall = true", '[flags]\nstall = true\nburn = "on"\n'),
    "dotted": ("flags.stall = true\n" + REST, 'flags.stall = true\nflags.burn = "on"\n' + REST),
    "inline": ("flags = {stall = true}\n" + REST, 'flags = {stall = true,burn = "on"}\n' + REST),
}


@pytest.mark.parametrize("bom", [b"", codecs.BOM_UTF8])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("case", EDITS)
def test_only_the_flag_changes(tmp_path, case, line_end, bom):
    before, after = (bom + text.replace("\n", line_end).encode() for text in EDITS[case])
    home = Home(tmp_path)
    home.config.write_bytes(before)
    set_flag(home, KNOWN, "burn", "on")
    assert home.config.read_bytes() == after


def test_mixed_line_ends_become_crlf(tmp_path):
    home = Home(tmp_path)
    home.config.write_bytes(b'# a\n[flags]\r\nburn = "off"\r\n[server]\nport = 0')
    set_flag(home, KNOWN, "burn", "on")
    assert home.config.read_bytes() == b'# a\r\n[flags]\r\nburn = "on"\r\n[server]\r\nport = 0'


@pytest.mark.parametrize(
    "line", ["NIGHTDESK_FLAGS__CLAUDE_CODE=false", 'NIGHTDESK_FLAGS=\'{"claude-code": "off"}\'']
)
def test_a_flag_that_a_variable_overrides_is_not_saved(tmp_path, line):
    home = Home(tmp_path)
    home.env.write_text(line)
    with pytest.raises(ConfigError, match=r"claude-code is off .*NIGHTDESK_FLAGS.*\.env overrides"):
        set_flag(home, KNOWN, "claude-code", "on")
    assert not home.config.exists()
    set_flag(home, KNOWN, "claude-code", "off")
    assert home.config.exists()
