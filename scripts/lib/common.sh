# shellcheck shell=bash
# Shared by the scripts. Source it; it sets ROOT to the checkout.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export DEBUGINFOD_URLS=
# shellcheck disable=SC2034
BUILD_PACKAGES=(
    build-essential cmake ninja-build pkg-config libarchive-dev libcurl4-openssl-dev libdw-dev libelf-dev
    libhiredis-dev libiberty-dev liblz4-dev liblzma-dev libmicrohttpd-dev libnghttp2-dev librdkafka-dev
    librust-symbolic-demangle-dev libsimdjson-dev libsqlite3-dev libssl-dev libxxhash-dev libzstd-dev llvm-19-dev
    libdeflate-dev libjansson-dev libmsgpack-dev zlib1g-dev
)
# The real debug files that the tests and the benchmarks read.
# shellcheck disable=SC2034
DEBUG_PACKAGES=(libc6-dbg libstdc++6-12-dbg python3.11-dbg)

die() {
    printf '%s: %s\n' "$(basename "$0")" "$*" >&2
    exit 1
}

# Installs those of the Debian packages that are absent.
need_packages() {
    local package missing=() sudo=()
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian, so nothing is installed. Needed: $*" >&2
        return
    fi
    for package in "$@"; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
        sudo=(sudo)
    fi
    echo "Installing ${missing[*]}" >&2
    "${sudo[@]}" apt-get update -qq >&2
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y \
        -o DPkg::Lock::Timeout=300 --no-install-recommends "${missing[@]}" >/dev/null
}

port_is_open() {
    (exec 3<>"/dev/tcp/127.0.0.1/$1") 2>/dev/null
}

# Picks from below the kernel's ephemeral range, so that no outgoing connection takes the port first.
free_port() {
    local port
    while true; do
        port=$((12000 + RANDOM % 20000))
        if ! port_is_open "$port"; then
            echo "$port"
            return
        fi
    done
}

# With their heaps in huge pages, compilers take a tenth less time.
with_huge_pages() {
    GLIBC_TUNABLES=glibc.malloc.hugetlb=1 "$@"
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output
    if ! output=$("$@" 2>&1); then
        tail -n 60 <<<"$output" >&2
        die "this failed: $*"
    fi
}

# build_preset NAME [BUILD OPTION]...: builds one of CMakePresets.json.
build_preset() (
    cd "$ROOT" || exit
    echo "Building the preset $1" >&2
    quietly cmake --preset "$1"
    quietly with_huge_pages cmake --build --preset "$@"
)

# build_in DIR [CMAKE OPTION]...: for a build that has no preset.
build_in() {
    local dir=$1
    shift
    echo "Building in $dir" >&2
    quietly cmake -S "$ROOT" -B "$dir" -G Ninja "$@"
    quietly cmake --build "$dir"
}

# Puts the Python tools of the tests and benchmarks on the PATH.
need_python_tools() {
    local venv=$ROOT/build/venv
    if ! cmp -s "$ROOT/tests/requirements.txt" "$venv/requirements.txt"; then
        echo "Installing the Python tools" >&2
        python3 -m venv "$venv"
        "$venv/bin/pip" install --quiet --no-compile --disable-pip-version-check -r "$ROOT/tests/requirements.txt"
        cp "$ROOT/tests/requirements.txt" "$venv"
    fi
    PATH=$venv/bin:$PATH
}
