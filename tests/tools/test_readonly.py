"""What the read-only shell accepts. Nothing that it refuses is run here."""

import shlex
import shutil
import subprocess
from random import Random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from stilts.core.errors import ToolError
from stilts.tools.readonly.parsing import parse
from stilts.tools.readonly.programs import judged
from stilts.tools.readonly.scripts import sed_only_prints

LOOKS = r"""
ls -la src | head -5; df -h . && du -sh * || uname -a
cd src && wc -l *.py 2>/dev/null | sort -rn | uniq -c
grep -rn "a|b > c; rm x$" --include=*.py . 2>&1 # rm x
rg --pretty -e 'x{1,2}' -g *.py &>/dev/null
find . \( -name '*.py' -o -name *.md \) -print0 | xargs -0 -n 9 wc -l
sort -t o -k2,2 < data.csv | uniq -f 1 | tr a-z A-Z | cut -d, -f1
sed -n '10,20p;$=' a.txt
sed -E -e 's/[^/]*$//; s|a|w|g' -e '/^w/,+2d' a.txt
sed -n '/start/,/end/{/#/!p}' a.txt
sed '1i when' a.txt
awk -F, -v n=3 'NR > 1 && $2 > n || /a|b/ { sum += $2 / 2 } END { print sum, (sum > 9) }' a.csv
awk '{ printf "%s | %s > \n", $1, $2; if ($1 > 2) n++ }' a.txt
file -m magic a.bin; date -u +%F; test -f a; printf '%s\n' -v; tail -n 5 log
git -C src --no-pager log --oneline -SOops HEAD@{1} -- *.py
git status -s; git diff --stat; git branch -avv; git branch --list 'f*'; git tag; git tag -l 'v*'
git remote -v; git stash list; git reflog -5; git config user.name; git config --local --list
"""
ACTS = r"""
echo x > a
echo x >> a
cat a 2> b
cat a &> b
cat a >& b
cat a >/dev/null.txt
cat <> a
cat <<END
cat < /dev/tcp/example.invalid/1
ls; rm a
ls && touch a
ls || mkdir a
ls | tee a
ls & ls
(ls)
echo $(touch a)
echo "`touch a`"
echo "${a:=b}"
echo $'\x41'
diff <(ls) a
python -c 1
sh -c ls
./ls
A=1 ls
env ls
l? a
rg --pre sh x
rg --pre=sh x
rg -e -- --pre sh
rg --hostname-bin ./x y
rg --p're' sh x
rg {--pre,sh} x
find . -delete
find . -exec cat {} +
find . -fprint a
ls | xargs rm
ls | xargs -I cat sh
ls | xargs sed -n p
sed -i s/a/b/ a
sed -ni.bak p a
sed s/a/b/ a --in-pl
sed -f script a
sed 'w b' a
sed -n -e p -e '1W b' a
sed --expr='1e ls' a
sed 's/a/b/gw b' a
sed 's/a/ls/e' a
sed 's/[/]/;s/w b/g/' a
sed p* a
awk 'BEGIN { system ("ls") }'
awk '{ print > "b" }' a
awk '{ printf("%s", $1) >> "b" }' a
awk '{ print | "sh" }' a
awk 'BEGIN { "ls" | getline }'
awk '{ print $1 / 2 > "b/c" }' a
awk '{ print /"/ > "b" }' a
awk '@load "x"'
awk -f script a
awk -i inplace 1 a
sort -o b a
sort -ruob a
sort --out=b a
sort --compress-program=sh a
uniq a b
uniq *.txt
tree -o a
file -C -m a
date -s 2001-01-01
date 01010000
git commit -m x
git checkout .
git -c core.pager=sh log
git --exec-path=. status
git diff --output=a
git log --outp a
git diff --ext-diff
git grep -nOsh x
git branch new
git branch -D main
git branch --sort x --edit-description
git tag v1
git tag -l -d v1
git stash
git stash -m list
git config user.name x
git config user.name --get
git config user.name --local
git remote -v add a b
git config --unset user.name
git remote add a b
git reflog expire --all
git fetch
"""


@pytest.mark.parametrize("line", LOOKS.strip().splitlines())
def test_a_command_that_only_looks_is_accepted(line):
    assert judged(line)


@pytest.mark.parametrize(
    "line", [*ACTS.strip().splitlines(), "ls\nrm a", "ls # x\nrm a", "awk '{print 1,\n2 > \"b\"}'"]
)
def test_any_other_is_refused_with_what_to_use_instead(line):
    with pytest.raises(ToolError, match=r"run_shell|run_outside"):
        judged(line)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("tail -f log", "poll"),
        ("grep 'a", "quotes"),
        ("ls \\", "quotes"),
        (" # nothing", "missing"),
        ("ls |", "missing"),
        ("| ls", "missing"),
        ("ls " + "a" * 10_000, "Shorten"),
    ],
    ids=lambda value: value[:20],
)
def test_a_slip_is_named(line, advice):
    with pytest.raises(ToolError, match=advice):
        judged(line)


def test_a_wildcard_cannot_become_an_option():
    assert judged("rg x * -[-]pre=sh") == "rg x ./* '-[-]pre=sh' ;"
    assert judged("find * -name *.py") == "find ./* -name '*.py' ;"


@given(st.lists(st.text("aé \t\n'\"\\$`*;|&<>(){,}#~"), max_size=4))
def test_quoted_words_come_back_as_they_were(words):
    [command] = parse(shlex.join(["echo", *words]))
    assert [word.text for word in command.words] == ["echo", *words]


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@settings(max_examples=300)
@given(st.text("ab '\"\\$*[]{}=#!,", max_size=12))
@example("\"a\\$b\\x\"'c d'\\ e")
def test_an_accepted_line_means_to_bash_what_it_meant_as_typed(tmp_path_factory, arguments):
    line = f"printf '<%s>' {arguments}"
    try:
        script = judged(line)
    except ToolError:
        return
    folder = tmp_path_factory.getbasetemp() / "globs"
    folder.mkdir(exist_ok=True)
    (folder / "a").touch()
    typed, run = (subprocess.check_output(["bash", "-c", s], cwd=folder) for s in (line, script))
    assert run == typed


SED_PIECES = ["s/", "s|", "/", "|", "[", "]", "\\", "a", "p", "g", "w f", "e", ";", "\n", "{", "}"]
SED_PIECES += ["s/a/b/", "[/]", "1", "y/", "a ", "#", ":", "b", " ", "[:alpha:]", "^"]


@pytest.mark.skipif(not shutil.which("sed"), reason="needs sed")
def test_gnu_sed_finds_no_write_in_an_accepted_script():
    def check(script):
        command = ["sed", "--sandbox", "-n", "-e", script]
        return subprocess.run(command, input=b"", capture_output=True).stderr

    if b"sandbox mode" not in check("w f"):
        pytest.skip("needs GNU sed")
    random = Random(0)
    for _ in range(20_000):
        script = "".join(random.choices(SED_PIECES, k=random.randint(2, 9)))
        if ("w" in script or "e" in script) and sed_only_prints(script):
            assert b"sandbox mode" not in check(script), script
