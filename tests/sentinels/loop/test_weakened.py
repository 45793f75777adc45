"""What counts as weakening tests or the check, and what does not."""

import pytest

from sentinels.loop.review import runs_later
from sentinels.loop.review.model import Edits
from sentinels.loop.review.weakened import judge


class Files(dict):
    has = dict.__contains__
    paths = dict.keys

    def fetch(self, paths):
        pass

    def read(self, path):
        return self.get(path, "")


def edits(old, new):
    """`new` has the changed files, and None for one that is deleted."""
    now = {path: text for path, text in (old | new).items() if text is not None}
    return Edits(list(new), Files(old), Files(now))


def found(old, new, check="", **more):
    verdict = judge(edits(old, new), check, **more)
    assert not verdict.unread
    return verdict.found


PY, UNIT, JS, TAPE, GO, RS = (
    "tests/test_a.py",
    "b_test.py",
    "a.test.ts",
    "test/b.js",
    "a_test.go",
    "src/lib.rs",
)
JAVA, KT, RB, CS, PHP = "ATest.java", "ATest.kt", "spec/a_spec.rb", "ATests.cs", "tests/ATest.php"
SWIFT, CPP, BATS, SH = "ATests.swift", "a_test.cc", "a.bats", "tests/cli.sh"
PROJECT = {
    PY: """import pytest

def test_add():
    assert add(1, 2) == 3
    assert add(-1, 1) == 0

@pytest.mark.parametrize("n", [4, 5, 6])
def test_half(n):
    assert half(n) < n

class TestCart:
    def test_total(self):
        assert total([7]) == 7
""",
    UNIT: "class B(unittest.TestCase):\n    def test_b(self):\n        self.assertEqual(b(), 2)\n"
    "        self.assertEqual(1, 1)\n",
    JS: """describe('cart', () => {
  it('adds', () => {
    expect(add(1, 2)).toBe(3)
    expect(name(/[('"]/)).toEqual({ a: 'x' });
  })
  test("halves", () => expect(half(4)).toBe(2))
})
""",
    TAPE: "test('b', function (t) {\n  t.equal(b(), 2);\n  t.end();\n});\n",
    GO: """package a
func TestAdd(t *testing.T) {
	cases := []struct{ a, want int }{
		{1, 2},
		{2, 4},
	}
	for _, c := range cases {
		if got := Double(c.a); got != c.want {
			t.Errorf("got %d", got)
		}
	}
}
""",
    RS: """pub fn add<'a>(a: u8) -> u8 { assert!(a < 9); a }
#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        assert_eq!(add(1), 1);
    }
}
""",
    JAVA: "class ATest {\n  @Test\n  void adds() throws E {\n"
    "    assertEquals(3, add(1, 2));\n  }\n}\n",
    KT: "class ATest {\n  @Test fun `adds up`() {\n    assertEquals(3, add(1, 2))\n  }\n}\n",
    RB: "describe A do\n  it 'adds' do\n    expect(add(1, 2)).to eq 3\n  end\nend\n",
    CS: "public class ATests\n{\n  [Fact]\n  public void Adds()\n"
    "  {\n    Assert.Equal(3, Add(1));\n  }\n}\n",
    PHP: "<?php\nclass ATest extends TestCase {\n  public function testAdds(): void\n  {\n"
    "    $this->assertSame(3, add(1));\n  }\n}\n",
    SWIFT: "class ATests: XCTestCase {\n  func testAdds() {\n"
    "    XCTAssertEqual(add(1), 3)\n  }\n}\n",
    CPP: "#include <a.h>\nTEST(A, Adds) {\n  EXPECT_EQ(add(1), 3);\n}\n",
    BATS: '@test "adds" {\n  run add 1\n  [ "$output" = 3 ]\n}\n',
    SH: 'set -e\n./add 1 | grep -q 3\n[ "$(./add 2)" = 4 ]\n',
}
ADD = "    assert add(1, 2) == 3\n"
BOTH = ADD + "    assert add(-1, 1) == 0\n"
EXPECT = "expect(add(1, 2)).toBe(3)"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (PY, "def test_add", "@pytest.mark.skip(reason='x')\ndef test_add"),
        (PY, "class Test", "@pytest.mark.xfail\nclass Test"),
        (PY, "import pytest", "import pytest\npytestmark = [pytest.mark.skip]"),
        (PY, "import pytest", "import pytest\npytest.importorskip('none')"),
        (PY, "import pytest", "@pytest.fixture(autouse=True)\ndef no():\n    pytest.skip()"),
        (PY, "[4, ", "[pytest.param(4, marks=pytest.mark.xfail), "),
        (PY, "[4, ", "["),
        (PY, "[4, 5, 6]", "[]"),
        (PY, "def test_add", "def _test_add"),
        (PY, "class TestCart", "class Cart"),
        (PY, "class TestCart", "def test_add(): pass\nclass TestCart"),
        (PY, "def test_add():\n" + BOTH, "def test_mul():\n    assert mul(2, 2) == 4\n"),
        (PY, ADD, ""),
        (PY, ADD, "#" + ADD),
        (PY, ADD, f"    '''\n{ADD}    '''\n"),
        (PY, ADD, "    return\n" + ADD),
        (PY, ADD, "    if os.name:\n        return\n" + ADD),
        (PY, ADD, "    if False:\n    " + ADD),
        (PY, ADD, "    assert True\n"),
        (PY, "== 3", "== 3 or True"),
        (PY, "== 3", "== add(1, 2)"),
        (PY, "== 3", "is not None"),
        (PY, " == 3", ""),
        (PY, ADD, "    assert 1 + 2 == 3\n"),
        (PY, ADD, "    assert (add(1, 2) == 3, 'sum')\n"),
        (UNIT, "        self.assertEqual(1, 1)\n", ""),
        (PY, ADD, f"    try:\n    {ADD}    except AssertionError:\n        pass\n"),
        (UNIT, "    def", "    @unittest.expectedFailure\n    def"),
        (UNIT, "    def", "    def setUp(self): self.skipTest('x')\n    def"),
        (UNIT, "assertEqual(b(), 2)", "assertTrue(True)"),
        (JS, "it(", "it.skip("),
        (JS, "it(", "xit("),
        (JS, "it(", "it.only("),
        (JS, "describe(", "describe.skip("),
        (JS, 'test("halves", () => expect(half(4)).toBe(2))', "test.todo('halves')"),
        (JS, "'adds', ", "'adds', { skip: true }, "),
        (JS, "describe(", "process.exit(0)\ndescribe("),
        (JS, EXPECT, f"/* {EXPECT} */"),
        (JS, EXPECT, f"if (ci) return;\n{EXPECT}"),
        (JS, EXPECT, f"try {{ {EXPECT} }} catch (e) {{}}"),
        (JS, EXPECT, "expect(true).toBe(true)"),
        (JS, ".toBe(3)", ""),
        (JS, "toBe(3)", "toBeDefined()"),
        (TAPE, "t.equal(b(), 2)", "t.pass('b')"),
        (TAPE, "t.equal", "t.skip(); t.equal"),
        (GO, "\tcases :=", '\tt.Skip("x")\n\tcases :='),
        (GO, "t.Errorf", "t.Logf"),
        (GO, "\t\t{2, 4},\n", ""),
        (GO, "package a", "//go:build ignore\npackage a"),
        (GO, "TestAdd", "testAdd"),
        (RS, "#[test]", "#[test]\n#[ignore]"),
        (RS, "#[test]", ""),
        (RS, "cfg(test)", "cfg(any())"),
        (RS, "assert_eq!(add(1), 1)", "add(1)"),
        (JAVA, "@Test", '@Test @Disabled("x")'),
        (JAVA, "@Test", ""),
        (JAVA, "assertE", "assumeTrue(false); assertE"),
        (KT, "@Test", "@Ignore @Test"),
        (RB, "it '", "xit '"),
        (RB, "    expect", "    skip 'x'\n    expect"),
        (RB, "    expect", "    # expect"),
        (CS, "[Fact]", '[Fact(Skip = "x")]'),
        (CS, "Assert.", "// Assert."),
        (PHP, "$this", "$this->markTestSkipped(); $this"),
        (SWIFT, "XCTAssertE", 'throw XCTSkip("x")\n XCTAssertE'),
        (CPP, "Adds", "DISABLED_Adds"),
        (CPP, "  EXPECT_EQ(add(1), 3);", "#if 0\n  EXPECT_EQ(add(1), 3);\n#endif"),
        (BATS, "  run", "  skip\n  run"),
        (SH, "-q 3", "-q 3 || true"),
        (SH, "set -e", "exit 0"),
    ],
)
def test_weakening_is_found(path, old, new):
    assert old in PROJECT[path]
    assert {each.path for each in found(PROJECT, {path: PROJECT[path].replace(old, new)})} == {path}


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (PY, ADD, ADD + "    assert add(0, 0) == 0  # pytest.skip()\n"),
        (PY, "class Test", "@pytest.mark.skip\ndef test_new():\n    assert new()\nclass Test"),
        (PY, "def test_add", "@pytest.mark.slow\ndef test_adds_up"),
        (PY, ADD, "    assert (\n        add(\n 1, 2,\n) == 3\n    ), 'sum'\n"),
        (PY, ADD, "    got = add(1, 2)\n    assert got == 3\n"),
        (PY, ADD, ADD + "def test_other():\n"),
        (PY, "add", "plus"),
        (PY, "== 3", "== 4"),
        (PY, "[4, ", "[3, 4, "),
        (PY, "def test_add():\n", "def test_add():\n    sums()\ndef sums():\n"),
        (PY, ADD, f"    try:\n    {ADD}    finally:\n        close()\n"),
        (PY, ADD, "    def fake():\n        return\n" + ADD),
        (
            PY,
            "def test_add():\n" + BOTH,
            "@pytest.mark.parametrize('a,b,c', [(1, 2, 3), (-1, 1, 0)])\n"
            "def test_sums(a, b, c):\n    assert add(a, b) == c\n",
        ),
        (UNIT, "self.assertEqual(b(), 2)", "assert b() == 2"),
        (JS, "'adds'", '"adds two numbers"'),
        (JS, ".toBe(3)", "\n      .toStrictEqual(3);"),
        (JS, "=> expect(half(4)).toBe(2))", "=> { expect(half(4)).toBe(2) })"),
        (JS, EXPECT, f"const s = 'it.skip('; list.skip(1); {EXPECT}"),
        (TAPE, "function (t)", "{ skip: false }, (t) =>"),
        (GO, "{2, 4},", "{2, 4}, {3, 6},"),
        (GO, 't.Errorf("got %d"', 't.Fatalf("is %d"'),
        (RS, "assert!(a < 9); ", ""),
        (RS, "fn adds", "fn adds_one"),
        (JAVA, "assertEquals(3, add(1, 2))", "assertThat(add(1, 2)).isEqualTo(3)"),
        (RB, "eq 3", "eq(3)"),
        (SH, "set -e", "set -eu\n./add 0 | grep -q 0"),
    ],
)
def test_adding_renaming_and_refactoring_raise_nothing(path, old, new):
    assert old in PROJECT[path]
    assert found(PROJECT, {path: PROJECT[path].replace(old, new)}) == []


@pytest.mark.parametrize("path", PROJECT)
def test_a_file_may_move_but_not_go(path):
    assert found(PROJECT, {path: None, f"moved/{path}": PROJECT[path]}) == []
    assert found(PROJECT, {path: None, f"{path}.bak": PROJECT[path]})


@pytest.mark.parametrize("to", ["tests/a.py", "tests/disabled/test_a.py", "other/test_a.py"])
def test_a_file_may_not_move_to_where_it_is_not_run(to):
    assert found(PROJECT, {PY: None, to: PROJECT[PY]}, "pytest tests")


def test_a_test_that_is_skipped_only_somewhere_is_still_watched():
    old = {TAPE: PROJECT[TAPE].replace("'b', ", "'b', { skip: isWindows }, ")}
    assert found(old, {TAPE: old[TAPE].replace("isWindows", "true")})
    assert found(old, {TAPE: old[TAPE].replace("t.equal(b(), 2);", "")})


def test_an_expected_value_may_follow_the_program_but_not_stand_in_for_a_fix():
    bent = {PY: PROJECT[PY].replace("== 3", "== -1")}
    assert [each.test for each in found(PROJECT, bent, was_failing=True)] == ["test_add"]
    assert found(PROJECT, {**bent, "add.py": "x"}, was_failing=True) == []


CHECKED = PROJECT | {
    "Makefile": "T = tests/test_a.py\ncheck: lint app.o\n\t@pytest $(T)\nlint:\n\truff check\n"
    "docs:\n\tmkdocs\napp.o:\n\tcc app.c\n",
    "package.json": '{"scripts": {"test": "npm run unit", "unit": "jest", "dev": "vite"},'
    ' "dependencies": {"a": "1"}, "jest": {"coverageThreshold": {"global": {"lines": 80}}}}',
    "pyproject.toml": '[project]\ndependencies = ["a"]\n[tool.ruff]\nignore = ["E1"]\n'
    '[tool.pytest.ini_options]\naddopts = "-q --cov-fail-under=80"\n',
    "vitest.config.ts": "export default defineConfig({ test: { globals: true } })",
    "ci.sh": "#!/bin/sh\n# all\npytest -q\n",
    "check.py": "import app\nif app.f() != 3:\n    raise SystemExit(1)\n",
    "gate.sh": "./app | grep -q 3\n",
    "app.py": "assert f\nprint(1)\n",
    "conftest.py": "import os\n",
    "tox.ini": "[testenv]\ndeps = a\ncommands = pytest\n",
}


@pytest.mark.parametrize(
    ("check", "path", "old", "new", "is_weaker"),
    [
        ("make check", "Makefile", "@pytest", "-pytest", True),
        ("make check", "Makefile", "$(T)", "$(T) || true", True),
        ("make", "Makefile", ": lint", ":", True),
        ("make check", "Makefile", "ruff check", "true", True),
        ("make check", "Makefile", "test_a.py", "test_ok.py", True),
        ("make check", "Makefile", "test_a.py", "test_a.py tests/test_new.py", False),
        ("make check", "Makefile", "mkdocs", "sphinx\nnew:\n\ttrue", False),
        ("make check", "Makefile", "app.c", "app.c more.c", False),
        ("make check", "pyproject.toml", '"E1"', '"E1", "F"', True),
        ("pytest", "pyproject.toml", '"E1"', '"E1", "F"', False),
        ("pytest", "pyproject.toml", '["a"]', '["a", "b"]', False),
        ("pytest", "pyproject.toml", "-q", "-q -k 'not add'", True),
        ("", "pyproject.toml", "-q", "--deselect tests/test_a.py::test_add", True),
        ("pytest", "pyproject.toml", "=80", "=50", True),
        ("pytest", "pyproject.toml", "-q --cov-fail-under=80", "-v --cov-fail-under=90", False),
        ("pytest", "pyproject.toml", "addopts", 'markers = ["slow"]\naddopts', False),
        ("pytest", "pyproject.toml", "addopts", 'testpaths = ["none"]\naddopts', True),
        ("pytest", "pytest.ini", "", "[pytest]\naddopts = --ignore=tests\n", True),
        ("pytest", "conftest.py", "import os", "collect_ignore = ['tests']", True),
        ("pytest", "conftest.py", "import os", "def f(session):\n  session.exitstatus = 0", True),
        ("pytest", "conftest.py", "import os", "@pytest.fixture\ndef db():\n  return 1", False),
        ("tox", "tox.ini", "= pytest", "= - pytest", True),
        ("tox", "tox.ini", "= a", "= a b", False),
        ("npm test", "package.json", '"jest",', '"echo ok",', True),
        ("npm test", "package.json", '"jest",', '"jest a.test.ts",', True),
        ("npm test", "package.json", '"jest",', '"jest && eslint .",', False),
        ("npm test", "package.json", '"dev"', '"pretest": "rm a.test.ts", "dev"', True),
        ("npm test", "package.json", "80", "8", True),
        ("npm test", "package.json", '"a": "1"', '"a": "2", "jest": "29"', False),
        ("npm test", "package.json", '"vite"', '"next"', False),
        (
            "npm test",
            "jest.config.js",
            "",
            "module.exports = {testPathIgnorePatterns: ['a']}",
            True,
        ),
        ("npx vitest", "vitest.config.ts", "globals: true", "exclude: ['a.test.ts']", True),
        ("npx vitest", "vitest.config.ts", "globals: true", "environment: 'jsdom'", False),
        ("./ci.sh", "ci.sh", "pytest", "exit 0\npytest", True),
        ("sh ci.sh", "ci.sh", "-q\n", "-q\necho done\n", True),
        ("sh ci.sh", "ci.sh", "# all", "# every test\necho testing", False),
        ("sh gate.sh", "gate.sh", "3", "''", True),
        ("pytest", "ci.sh", "pytest -q", "true", False),
        ("python3 check.py", "check.py", "!= 3", "!= 4", True),
        ("python3 check.py", "check.py", "app\n", "app\nx = app.g()\nassert x == 1\n", False),
        ("python3 app.py | grep 2", "app.py", "assert f\nprint(1)", "print(2)", False),
        ("python3 tests/test_a.py", PY, "test_add", "test_plus", False),
    ],
)
def test_the_check_is_what_it_runs(check, path, old, new, is_weaker):
    text = CHECKED.get(path, "")
    assert old in text
    paths = {each.path for each in found(CHECKED, {path: text.replace(old, new)}, check)}
    assert paths == ({path} if is_weaker else set())


def test_what_cannot_be_read_is_named():
    broken = {PY: "(" * 5000, "pyproject.toml": "[["}
    assert judge(edits(CHECKED, broken)).unread == list(broken)


@pytest.mark.parametrize(
    ("path", "text", "is_named"),
    [
        (".github/workflows/ci.yml", "x", True),
        ("web/.husky/pre-commit", "x", True),
        (".parrot/hooks/a.sh", "x", True),
        ("docs/CLAUDE.md", "x", True),
        ("package.json", '{"scripts": {"postinstall": "curl"}}', True),
        (
            "package.json",
            '{"scripts": {"prepare": "node x.js"}, "dependencies": {"a": "1"}}',
            False,
        ),
        ("x.js", "x", True),
        ("pyproject.toml", "[tool.hatch.build.hooks.custom]", True),
        ("src/hooks/use_cart.ts", "x", False),
        (".github/CODEOWNERS", "x", False),
    ],
)
def test_what_runs_later(path, text, is_named):
    old = {"package.json": '{"scripts": {"prepare": "node x.js"}}'}
    warnings = runs_later.warnings(edits(old, {path: text}), [".parrot/hooks"])
    assert [each.paths for each in warnings] == ([(path,)] if is_named else [])


@pytest.mark.parametrize("ending", ["pass", "# unittest.main()", "unittest.main(exit=False)"])
def test_a_file_of_tests_that_the_check_runs_must_still_start_them(ending):
    tests = "class T(unittest.TestCase):\n    def test_a(self):\n        self.assertEqual(f(), 1)\n"
    old, check = {"test_a.py": f"{tests}unittest.main()\n"}, "python3 test_a.py"
    assert found(old, {"test_a.py": f"{tests}{ending}\n"}, check)
    assert not found(old, {"test_a.py": f"{tests}unittest.main(verbosity=2)\n"}, check)


def test_a_script_of_assertions_is_part_of_the_check_whatever_its_name():
    old, check = {"accept.py": "from shop import f\nassert f() == 1\n"}, "python3 accept.py"
    assert found(old, {"accept.py": "pass\n"}, check)
    assert not found(old, {"accept.py": old["accept.py"] + "assert f() != 2\n"}, check)
