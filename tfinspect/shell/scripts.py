"""Completion for bash, zsh and fish. Each script asks `tfinspect __complete` for the words."""

import os
from collections.abc import Sequence
from itertools import pairwise

from tfinspect.base import notes
from tfinspect.base.errors import Error
from tfinspect.commands import declare
from tfinspect.commands.context import Context
from tfinspect.commands.options import Loading
from tfinspect.shell import catalogue, complete, words

SCRIPTS = {
    "bash": r"""
_tfinspect() {
    local line=${COMP_LINE:0:COMP_POINT} word
    local current=${line##*[[:space:]]}
    local kept=${current%"${2}"}  # bash also breaks words at = : and @, and replaces only the last piece
    COMPREPLY=()
    while IFS=$'\t' read -r word _; do
        printf -v word %q "${word#"$kept"}"
        COMPREPLY+=("$word")
    done < <(tfinspect __complete "$line" 2>/dev/null)
    [[ ${COMPREPLY[0]} == *[/=@] ]] && compopt -o nospace 2>/dev/null
    return 0
}
complete -F _tfinspect tfinspect
""",
    "zsh": r"""
#compdef tfinspect
_tfinspect() {
    local -a whole partial
    local entry word
    for entry in ${(f)"$(tfinspect __complete "${(j: :)words[1,CURRENT]}" 2>/dev/null)"}; do
        word=${entry%%$'\t'*}
        if [[ $word == *[/=@] ]]; then partial+=("$word"); else whole+=("$word"); fi
    done
    compadd -S '' -- $partial
    compadd -- $whole
}
compdef _tfinspect tfinspect
""",
    "fish": r"""
complete -c tfinspect -f -a '(tfinspect __complete (commandline --current-process --cut-at-cursor) 2>/dev/null)'
""",
}


def answer(line: str, own: Sequence[declare.Command]) -> str:
    """The words that may end a command line, each with a description. `own` are the program's own commands."""
    split = words.split(line, partial=True)
    typed = [word.text for word in split[1:]] + [""] * (not split or split[-1].end < len(line))
    *before, current = typed or [""]
    extra = {command.name: command for command in own}
    try:
        with notes.silenced():
            if not before or before == ["help"]:
                listed = complete.commands(name for name in catalogue.HOMES if name not in catalogue.REPL_ONLY)
                found = listed + [complete.Candidate(name, command.summary) for name, command in extra.items()]
            else:
                found = _after(extra.get(before[0]) or catalogue.find(before[0]), before[1:], current)
    except Error:
        return ""
    whole = ((current[: each.start] + each.text, each.about) for each in found)
    return "".join(f"{text}\t{about}\n" for text, about in whole if text.startswith(current))


def _after(command: declare.Command, before: list[str], current: str) -> list[complete.Candidate]:
    wanted = complete.expected(command, before, current, in_repl=False)
    given = dict(pairwise(before))
    loading = Loading(tags=given.get("--tags"), signature=given.get("-s", given.get("--signature")))
    paths = (
        word for at, word in enumerate(before) if complete.expected(command, before[:at], word, False).kind == "file"
    )
    path = next((word for word in paths if word != given.get("--checkpoint") and word != given.get("--op-library")), "")
    return complete.Completer(Context([os.path.expandvars(path)], loading)).offer(wanted, current)
