"""How each language writes tests.

The patterns are for `Statement.code`, which has no blanks but between words, `""` for each string
and `{}` for each block.
"""

import re
from dataclasses import dataclass


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_NOTHING = _any("(?!)")


@dataclass(frozen=True, kw_only=True)
class Language:
    endings: tuple[str, ...]
    comment: str  # this and `string` are parts of the pattern for a token
    string: str
    by_indent: bool = False  # blocks are told by their indentation
    file: re.Pattern[str]  # the name of a file in which the runner looks for tests
    case: re.Pattern[str] = _NOTHING  # begins a test; a group holds its name, unless a string does
    case_mark: re.Pattern[str] = _NOTHING  # makes a test of the function that it is put on
    group: re.Pattern[str] = _NOTHING
    function: re.Pattern[str]
    assertion: re.Pattern[str]
    failure: re.Pattern[str]  # fails the test, so the condition around it is what is asserted
    skip_mark: re.Pattern[str] = _NOTHING  # on a test or a group
    skip: re.Pattern[str] = _NOTHING  # a statement
    focus: re.Pattern[str] = _NOTHING
    row: re.Pattern[str] = _NOTHING  # a mark that adds one set of arguments
    table: re.Pattern[str] = _NOTHING  # stands before a list of them


_DOUBLE = r'"(?:[^"\\\n]|\\.)*+"'
_SINGLE = r"'(?:[^'\\\n]|\\.)*+'"
_TRIPLE = r'"""(?:[^"\\]|\\.|"(?!""))*+(?:"""|\Z)'
_THREE_SINGLE = _TRIPLE.replace('"', "'")
_LETTER = r"'(?:[^'\\\n]|\\[^\n][^'\n]{0,8})'"
_SLASHES = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_HASH = r"\#[^\n]*"
_HERE = r"<<[-~]?['\"]?(?P<tag>[A-Z_]{2,20})\b.*?(?:\n[ \t]*+(?P=tag)\b|\Z)"
_METHOD = r"^(?!(?:if|for|foreach|while|switch|catch|else|try|using|return|new|do)\b)"
_DECLARED = _METHOD + r"[^(=]{0,200}?\b(\w+)\([^{]{0,500}(?:\{\}$|=>)"
_CLASS = r"^(?:\w+ ){0,5}(?:class|struct|object|extension) (\w+)"
_THROW = r"^throw\b"

PYTHON = Language(
    endings=("py",),
    comment=_HASH,
    string=rf"[rbfuRBFU]{{0,2}}(?:{_TRIPLE}|{_THREE_SINGLE}|{_DOUBLE}|{_SINGLE})",
    by_indent=True,
    file=_any(r"^test.*\.py$", r"_tests?\.py$"),
    case=_any(r"^(?:async )?def (test\w*)"),
    group=_any(r"^class (\w+)"),
    function=_any(r"^(?:async )?def (\w+)", r"^(?!pytestmark)(\w+)=[\[({]"),
    assertion=_any(r"^assert\b", r"\b_?assert\w*\(", r"\b(?:raises|warns|deprecated_call)\("),
    failure=_any(
        r"^(?:self|pytest)\.fail\(",
        r"^raise (?:AssertionError|SystemExit\((?!0))",
        r"^assert (?:False|0)\b(?:,|$)",
        r"^(?:sys\.)?exit\((?:[1-9]|\")",
    ),
    skip_mark=_any(
        r"\b(?:skip|skip[iI]f|skipUnless|xfail|expectedFailure)\b",
        r"^@(?:\w+\.)?fixture",
        r"parametrize\(\"\",\[\]",
    ),
    skip=_any(
        r"^(?:pytest\.)?(?:skip|xfail|exit)\(\"",
        r"^pytest\.(?:skip|xfail)\(",
        r"\b(?:importorskip|skipTest)\(",
        r"^raise (?:\w+\.)?SkipTest",
        r"^pytestmark\b.*\b(?:skip|skipif|xfail)\b",
        r"\b__test__=False",
        r"\badd_marker\(pytest\.mark\.(?:skip|xfail)",
    ),
    table=_any(r"\b(?:parametrize|expand)\("),
)
_JS_SKIP = r"(?:skip|todo|failing|fails|fixme|skipIf|runIf)"
JAVASCRIPT = Language(
    endings=("js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"),
    comment=_SLASHES,
    string=rf"{_DOUBLE}|{_SINGLE}|`(?:[^`\\]|\\.)*+(?:`|\Z)"
    r"|(?:(?<=[(,=:!\[])|(?<=[(,=:&|>n]\ ))/(?![/*>])(?:[^/\\\n\[]|\\.|\[[^\]\n]{0,99}\]){1,200}+/",
    file=_any(r"[._-](?:test|spec|cy)\.\w+$"),
    case=_any(
        r"^(?:await |return |void )?"
        r"(?:(?:\w?t|tap|Deno|QUnit)\.(?=test|skip\(\"\",|todo\(\"\",)|[xf])?"
        r"(?:it|test|specify|tape|skip|todo)(?!\.(?:describe|before|after|use|step|extend|set))"
        r"(?:\.\w+){0,3}(?:\(|\"\"\()(?!\))"
    ),
    group=_any(r"^(?:await )?(?:test\.|[xf])?(?:describe|context|suite)\b"),
    function=_any(
        r"^(?:export )?(?:async )?function (\w+)",
        r"^(?:export )?(?:const|let|var) (\w+)=(?:async\b|function\b|\[|\([^(]{0,200}=>|\w+=>)",
    ),
    assertion=_any(
        r"\b(?:expect|assert)(?:[A-Z]\w*)?(?:\.\w+){0,2}[(<]",
        r"\.should\b",
        r"^(?:await |return )?(?:\w?t|tap|test)\."
        r"(?:assert\.\w+|(?:not|deep|strict|loose|does|is|has"
        r"|[eE]qual|same|ok|match|throws|rejects|resolves|true|false|truthy|falsy|error|ifError|type"
        r"|like|regex|snapshot)\w*)\(",
        r"^(?:await )?(?:equal|(?:strict|deep)\w*Equal|ok|throws|rejects|same|match)\(",
    ),
    failure=_any(_THROW, r"^(?:\w+\.)?fail\(", r"^process\.exit(?:\(|Code=)[1-9]"),
    skip_mark=_any(rf"^[\w. ]{{0,60}}\.{_JS_SKIP}\b", r"^x", r"\bOPTION_SKIP\b"),
    skip=_any(
        r"^(?:return )?(?:this|\w?t|ctx|context|test)\.(?:skip|todo|fixme)\(",
        r"^(?:\w+ )?(?:it|test|describe)=.*\.(?:skip|todo)$",
        r"^pending\(",
    ),
    focus=_any(r"^[\w. ]{0,60}\.only\b", r"^f(?:it|describe)\b", r"\bOPTION_ONLY\b"),
    table=_any(r"\.(?:each|for)\("),
)
GO = Language(
    endings=("go",),
    comment=_SLASHES,
    string=rf"{_DOUBLE}|{_LETTER}|`[^`]*+(?:`|\Z)",
    file=_any(r"^[^_.].*_test\.go$"),
    case=_any(
        r"^func(?: |\([^)]{0,99}\))((?:Test(?!Main\b)|Fuzz|Example)(?![a-z])\w*)\(",
        r"^\w+\.Run\((?=\"\",func)",
        r"^[XPF]?It\(",
    ),
    group=_any(r"^(?:var _=)?[XPF]?(?:Describe|Context)\("),
    function=_any(r"^func(?: |\([^)]{0,99}\))(\w+)", r"^var (\w+)=\["),
    assertion=_any(r"\b(?:assert|require)\w*(?:\.\w+)?\(", r"\bExpect\(", r"^s\.(?:Equal|True|No)"),
    failure=_any(r"^(?:t|tb|b|f)\.(?:Error|Fatal|Fail)\w*\("),
    skip_mark=_any(r"^(?:var _=)?[XP](?:It|Describe|Context)\("),
    skip=_any(r"^\w+(?:\.T\(\))?\.Skip(?:f|Now)?\("),
    focus=_any(r"^(?:var _=)?F(?:It|Describe|Context)\("),
    table=_any(r"\]struct\{\}"),
)
RUST = Language(
    endings=("rs",),
    comment=_SLASHES,
    string=rf'b?r(?P<fence>\#{{0,9}})".*?(?:"(?P=fence)|\Z)|"(?:[^"\\]|\\.)*+(?:"|\Z)|{_LETTER}',
    file=_any(r"^tests?\.rs$", r"_tests?\.rs$"),
    case=_any(r"^mod (tests?)$"),
    case_mark=_any(r"^#\[(?:\w+::)?(?:test|rstest|test_case|quickcheck|wasm_bindgen_test)\b"),
    group=_any(r"^(?:pub )?mod (\w+)\{"),
    function=_any(r"\bfn (\w+)"),
    assertion=_any(r"\b(?:\w+_)?assert\w*!?\("),
    failure=_any(r"\b(?:panic|unreachable)!\("),
    skip_mark=_any(r"^#!?\[(?:ignore|should_panic|cfg\((?!test\))|cfg_attr\(.*\bignore\b)"),
    row=_any(r"^#\[(?:case|test_case)\b"),
)
JVM = Language(
    endings=("java", "kt", "groovy", "scala"),
    comment=_SLASHES,
    string=rf"{_TRIPLE}|{_DOUBLE}|{_LETTER}|`[^`\n]*+`",
    file=_any(r"^Test\w*\.\w+$", r"(?:Tests?|TestCase|IT|Spec)\.\w+$"),
    case=_any(r"^public void (test\w+)\(\)", r"^x?(?:test|it|should)\((?=\"\")"),
    case_mark=_any(r"^@(?:[\w.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory)\b"),
    group=_any(_CLASS),
    function=_any(r"\bfun (\w+)", r'\bfun""\(', _DECLARED),
    assertion=_any(
        r"\b(?:assert|verify)\w*[({<]", r"^assert\b", r"\bshould[A-Z]", r"\.andExpect\("
    ),
    failure=_any(r"^(?:\w+\.)?fail\(", r"^throw (?:new )?AssertionError"),
    skip_mark=_any(
        r"^@(?:[\w.]+\.)?(?:Disabled|Ignore|Enabled)", r"\benabled=false", r"^x(?:test|it)"
    ),
    skip=_any(r"^(?:\w+\.)?(?:assume[A-Z]\w*|abort)\(", r"^throw new SkipException"),
    table=_any(r"^@(?:Csv|Value)Source\("),
)
CSHARP = Language(
    endings=("cs",),
    comment=rf"{_SLASHES}|\#if\ false\b.*?(?:\#endif|\#else|\Z)|\#[a-z][^\n]*",
    string=rf'{_TRIPLE}|@"[^"]*+(?:"|\Z)|{_DOUBLE}|{_LETTER}',
    file=_any(r"(?:Tests?|Specs?|Facts|Fixture)\.cs$"),
    case_mark=_any(r"[\[,](?:\w*Fact|\w*Theory|Test|TestCase|TestCaseSource|\w*TestMethod)\b"),
    group=_any(_CLASS),
    function=_any(_DECLARED),
    assertion=_any(
        r"\b\w*Assert\.(?!Ignore|Pass|Inconclusive|Skip)\w", r"\.(?:Should|Verify)\w*[(<]"
    ),
    failure=_any(r"^Assert\.Fail\("),
    skip_mark=_any(r"\bSkip=", r"[\[,](?:Ignore|Explicit)\b"),
    skip=_any(r"^Assert\.(?:Ignore|Pass|Inconclusive|Skip)", r"^(?:Skip\.If|Assume\.That)"),
    row=_any(r"^\[(?:InlineData|TestCase|DataRow)\("),
)
RUBY = Language(
    endings=("rb",),
    comment=rf"{_HASH}|(?<=\n)=begin\b.*?(?:\n=end|\Z)",
    string=rf"{_DOUBLE}|{_SINGLE}|{_HERE}",
    by_indent=True,
    file=_any(r"_(?:spec|test)\.rb$", r"^test_.*\.rb$"),
    case=_any(r"^def (test_\w+)", r"^[xf]?(?:it|specify|example|scenario|test)(?:[\"({]| do\b)"),
    group=_any(r"^(?:RSpec\.)?[xf]?(?:describe|context|feature)\b", r"^class (\w+)"),
    function=_any(r"^def (\w+)"),
    assertion=_any(
        r"\b(?:assert|refute)\w*", r"\bexpect[({]", r"\b(?:is_expected|should|must_\w+)\b"
    ),
    failure=_any(r"^(?:flunk|fail)\b"),
    skip_mark=_any(r"^(?:RSpec\.)?x", r",:(?:skip|pending)\b", r",(?:skip|pending):(?!false)"),
    skip=_any(r"^(?:skip|pending|omit)\b(?![=.])"),
    focus=_any(r"^(?:RSpec\.)?f(?:it|describe|context)\b", r",:focus\b", r",focus:true"),
)
PHP = Language(
    endings=("php",),
    comment=rf"{_SLASHES}|\#(?!\[)[^\n]*|<\?php",
    string=rf"{_DOUBLE}|{_SINGLE}|<{_HERE}",
    file=_any(r"(?:Test|Cest)\.php$"),
    case=_any(r"^(?:public )?function (test\w*)", r"^(?:it|test)\((?=\"\")"),
    case_mark=_any(r"^#\[Test\]"),
    group=_any(_CLASS),
    function=_any(r"^(?:\w+ ){0,3}function (\w+)"),
    assertion=_any(r"\b(?:assert|expect)\w*\("),
    failure=_any(r"(?:->|::)fail\("),
    skip_mark=_any(r"\)->(?:skip|todo)\(", r"^#\[Requires"),
    skip=_any(r"\bmarkTest(?:Skipped|Incomplete)\("),
    focus=_any(r"\)->only\("),
)
SWIFT = Language(
    endings=("swift",),
    comment=_SLASHES,
    string=rf"{_TRIPLE}|{_DOUBLE}",
    file=_any(r"(?:Tests?|Spec)\.swift$"),
    case=_any(r"^(?:public )?func (test\w*)\(\)"),
    case_mark=_any(r"^@Test\b"),
    group=_any(_CLASS),
    function=_any(r"\bfunc (\w+)"),
    assertion=_any(r"\bXCT(?:Assert\w*|Unwrap)\(", r"#(?:expect|require)\b", r"\bexpect\("),
    failure=_any(r"\bXCTFail\(", r"\bIssue\.record\("),
    skip_mark=_any(r"^@.*\.(?:disabled|enabled)\("),
    skip=_any(r"\bXCT(?:Skip\w*|ExpectFailure)\(", r"^withKnownIssue\b"),
)
C = Language(
    endings=("c", "cc", "cpp", "cxx", "h", "hpp"),
    comment=rf"{_SLASHES}|\#\ ?if\ (?:0|false)\b.*?(?:\#\ ?endif|\#\ ?else|\Z)|\#[^\n]*",
    string=rf"{_DOUBLE}|{_LETTER}",
    file=_any(r"^(?:test|check_)", r"(?:[_-](?:unit)?tests?|Tests?)\.\w+$"),
    case=_any(
        r"^(?:TYPED_)?TEST(?:_[FP])?\((\w+(?:,\w+)?)\)",
        r"^(?:BOOST_\w+_CASE|START_TEST)\((\w+)",
        r"^(?:TEST_CASE\w*|SCENARIO|SECTION|SUBCASE)\(",
        r"^(?:static )?(?:void|int) (test_?\w+)\([^{]{0,99}\{\}",
        r"^(RUN_TEST\(\w+\)|test_\w+\(\))$",  # without its call, such a function never runs
    ),
    function=_any(_DECLARED),
    assertion=_any(
        r"\b(?:[A-Za-z]+_){0,2}(?:assert|ASSERT|EXPECT|REQUIRE|CHECK)\w*\(",
    ),
    failure=_any(
        r"^(?:FAIL|ADD_FAILURE|TEST_FAIL\w*|abort)\(", r"^(?:return |exit\()(?:1|EXIT_FAILURE)"
    ),
    skip_mark=_any(r"\bDISABLED_", r"\b(?:doctest::skip|disabled)\(", r"\bOPTION_SKIP\b"),
    skip=_any(r"^(?:GTEST_SKIP|SKIP|TEST_IGNORE\w*|skip)\("),
)
SHELL = Language(
    endings=("sh", "bash", "bats"),
    comment=rf"(?<![^\s;]){_HASH}",
    string=rf"{_DOUBLE}|'[^'\n]*+'|{_HERE}",
    by_indent=True,
    file=_any(r"\.bats$", r"^test[_-].*\.\w+$", r"[._-]test\.\w+$"),
    case=_any(r"^@test\b", r"^(?:function )?(test\w+)(?:\(\)|\{)"),
    function=_any(r"^function (\w+)", r"^(\w+)\(\)"),
    assertion=_any(
        r"^!?(?:\[|test\b|grep\b|diff\b|cmp\b|assert|refute|expect)",
        r"\|(?:grep|diff|cmp)\b",
        r"(?:\|\||&&)(?:\{\}|fail\b|die\b|exit [1-9]|return [1-9])",
    ),
    failure=_any(r"^(?:fail\b(?![(=])|die\b(?!\()|exit [1-9]|return [1-9])"),
    skip=_any(r"^(?:skip|startSkipping)\b(?![(=])", r"^exit 77\b", r"^set\+e\b"),
)

_BY_ENDING = {
    ending: language
    for language in (PYTHON, JAVASCRIPT, GO, RUST, JVM, CSHARP, RUBY, PHP, SWIFT, C, SHELL)
    for ending in language.endings
}
_TEST_FOLDER = re.compile(r"(?:^|/|[._-])(?:_{0,2}tests?_{0,2}|specs?|e2e|\w*(?-i:Tests?))/", re.I)
_NOT_OURS = re.compile(
    r"(?:^|/)(?:node_modules|dist|vendor|third_party|testdata|_*fixtures?_*|\.?venv)/"
)


def language_of(path: str) -> Language | None:
    return _BY_ENDING.get(path.rpartition(".")[2])


def is_named_as_test(path: str) -> bool:
    """A runner would find it by its name."""
    language = language_of(path)
    if not language or not is_ours(path):
        return False
    return "/__tests__/" in f"/{path}" or bool(language.file.search(path.rpartition("/")[2]))


def belongs_to_tests(path: str) -> bool:
    """It is a test, or something that only tests use."""
    is_plain = path.rpartition("/")[2].partition(".")[0] in ("test", "tests", "spec", "conftest")
    return is_plain or is_named_as_test(path) or bool(_TEST_FOLDER.search(path))


def may_hold_tests(path: str) -> bool:
    language = language_of(path)
    return bool(language) and is_ours(path) and (language is RUST or belongs_to_tests(path))


def is_ours(path: str) -> bool:
    """It is neither another project's nor a test's data."""
    return not _NOT_OURS.search(path)
