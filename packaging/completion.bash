# shellcheck shell=bash
# Completion for crashmill. It asks the program's --help, so it always fits the installed version.

_crashmill() {
    local program=${1/#\~\//$HOME/} word=$2 previous=$3 command choices=
    local typed="${COMP_WORDS[*]:1:COMP_CWORD-1}"
    typed=${typed:+$typed }
    # Bash makes three words of --flag=value.
    if [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    while read -r command; do
        if [[ $typed == "$command "* ]]; then
            _crashmill_flags "$program" "$command" "$word" "$previous"
            return
        elif [[ $command == "$typed"* ]]; then
            command=${command#"$typed"}
            choices+=" ${command%% *}"
        fi
    done < <("$program" --help 2>/dev/null | sed -nE 's/^  ([a-z-]+( [a-z-]+)?) .*/\1/p')
    [[ $typed || $word != -* ]] || choices="--help --version"
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word" | sort -u)
}

# Where this offers nothing, bash offers files.
_crashmill_flags() {
    local program=$1 command=$2 word=$3 previous=$4 flag value choices='' flags=--help
    # shellcheck disable=SC2086 # A command may be two words.
    while read -r flag value; do
        flags+=" $flag"
        if [[ $flag == "$previous" && $value =~ ^[a-z]+(\|[a-z]+)+$ ]]; then
            choices=${value//|/ }
        fi
    done < <("$program" $command --help 2>/dev/null | sed -nE 's/^  (-[^ ]+ [^ ]*).*/\1/p')
    [[ $word != -* ]] || choices=$flags
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _crashmill crashmill
