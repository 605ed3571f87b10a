# What wmo does on another machine, in POSIX sh. It is sent with every call, so nothing is
# installed there.

# Print our folder's path, and then the commits that it holds.
open_folder() {
    home=${1:-${TMPDIR:-/tmp}}/$2
    (umask 077 && mkdir -p "$home/commits")
    cd "$home"
    pwd -P
    ls commits
}

# End the commands that run under a folder, and remove it.
remove() {
    for stop in "$1"/job-*/stop "$1"/*/job-*/stop; do
        if [ -p "$stop" ]; then echo 1<>"$stop"; fi
    done
    rm -rf -- "$1" || { chmod -R u+rwx "$1" || :; sleep 1; rm -rf -- "$1"; }
}

# Git with none of the machine's settings, hooks or filters.
plain_git() {
    env -i PATH="$PATH" GIT_CONFIG_NOSYSTEM=1 git "$@"
}

new_repository() {
    format=
    if [ ${#2} = 64 ]; then format=--object-format=sha256; fi
    plain_git init --quiet --template= $format "$1"
}

# Take in the pack of a commit, from standard input.
receive() {
    store=$1/store-${#2}
    [ -d "$store" ] || new_repository "$store" "$2"
    plain_git -C "$store" index-pack --stdin >/dev/null
    : >"$1/commits/$2"
}

check_out() {
    home=$1 commit=$2 place=$3
    mkdir -p "$place"
    new_repository "$place" "$commit"
    cd "$place/.git"
    mkdir -p info objects/info
    printf '%s\n' "$home/store-${#commit}/.git/objects" >objects/info/alternates
    echo '* -text -filter -ident -working-tree-encoding' >info/attributes
    echo "$commit" >shallow
    echo "$commit" >HEAD
    plain_git -C "$place" read-tree --reset -u "$commit"
}

# Keep a copy of a lease's files. If that fails, as on a full disk, `restore` prints nothing.
save() {
    cd "$1"
    mkdir saving
    if cp -a checkout scratch saving; then mv saving saved; fi
}

restore() {
    cd "$1" 2>/dev/null || return 0
    if [ -d saved ] && rm -rf checkout scratch && cp -a saved/checkout saved/scratch .; then
        echo restored
    fi
}

in_own_group() {
    if command -v setsid >/dev/null; then setsid "$@"; else (set -m; "$@"; exit $?); fi
}

# Copy the end of a pipe to a file. The `cat` is there to be killed, if something that left the
# process group holds the pipe open.
keep_end() {
    sh -c 'echo $$ >>"$1/readers"; exec cat "$1/$2.pipe"' sh "$job" "$1" | tail -c "$most" >"$job/$1"
}

# The first process of a command's group. Three watchers end that group: at the time limit, when
# told to stop, and when whoever asked for the command is gone. They signal only their own group,
# so a process id that has been used again is never hit.
LEADER='
    job=$1 seconds=$2 caller=$3
    exec <"$job/in" >"$job/out.pipe" 2>"$job/err.pipe"
    echo $$ >"$job/group"
    (
        trap "" HUP INT TERM
        { sleep "$seconds" && : >"$job/late" && kill -s KILL -- -$$; } &
        { read -r _ <>"$job/stop" && kill -s KILL -- -$$; } &
        { while [ -d "$job" ] && kill -0 "$caller"; do sleep 1; done; kill -s KILL -- -$$; } &
    ) </dev/null >/dev/null 2>&1
    exec /bin/sh "$job/start"
'

# Run the script $start on standard input. Print its exit status or "late", the size of its
# output, its output and its errors.
run() {
    job=$1 folder=$2 seconds=$3 most=$4
    mkdir "$job"
    cat >"$job/in"
    printf 'rm -f "$0"\n%s\n' "$start" >"$job/start"
    mkfifo "$job/out.pipe" "$job/err.pipe" "$job/stop"
    cd "$folder"
    caller=$PPID
    kill -0 "$caller" 2>/dev/null || caller=$$
    # The variables that say what the machine is like, and none that could be a key.
    set --
    for name in PATH HOME USER LOGNAME SHELL LANG LC_ALL TZ TMPDIR LD_LIBRARY_PATH \
        CUDA_VISIBLE_DEVICES VIRTUAL_ENV CONDA_PREFIX; do
        eval "[ -z \"\${$name+set}\" ] || set -- \"\$@\" \"$name=\$$name\""
    done
    keep_end out &
    keep_end err &
    status=0
    in_own_group env -i "$@" /bin/sh -c "$LEADER" sh "$job" "$seconds" "$caller" || status=$?
    read -r group <"$job/group" && kill -s KILL -- "-$group" 2>/dev/null || :
    ( { sleep 1; kill $(cat "$job/readers"); } & ) </dev/null >/dev/null 2>&1
    wait
    rm "$job/readers"
    if [ -e "$job/late" ]; then status=late; fi
    echo $status $(wc -c <"$job/out")
    cat "$job/out" "$job/err"
    rm -rf "$job"
}

# Print the mark, the name, a NUL and the first bytes of each regular file, less those named.
fetch() {
    folder=$1 mark=$2 most=$3 skip=$4
    cd "$folder" 2>/dev/null || return 0
    for name in * .*; do
        case $skip in *"/$name/"*) continue ;; esac
        if [ -f "$name" ] && [ ! -L "$name" ] && [ -r "$name" ]; then
            printf '%s%s\0' "$mark" "$name"
            head -c "$most" "./$name" || :
        fi
    done
}
