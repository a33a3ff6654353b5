# shellcheck shell=bash
# What the tests need beyond the build. Source it after common.sh.

# shellcheck disable=SC2034
TEST_PACKAGES=(
    chromium clang-19 clang-format-19 clang-tidy-19 curl debuginfod dwz gcab gdb gdb-multiarch jq kcat libcmocka-dev
    libclang-rt-19-dev lld-19 llvm-19 openssl python3-venv qemu-user redis-server shellcheck xz-utils
    gcc-aarch64-linux-gnu gcc-arm-linux-gnueabihf gcc-i686-linux-gnu libc6-dev-{arm64,armhf,i386}-cross
)

# The two share most of their dependencies, and so one folder.
build_rust_clients() {
    local client
    for client in sentry_app dump_writer; do
        cargo build --quiet --locked --manifest-path "tests/e2e/$client/Cargo.toml" --target-dir build/rust ||
            echo "tests/e2e/$client needs a recent Rust, so its tests are skipped" >&2
    done
}

install_conda_tools() {
    if [[ ! -x build/tools/bin/weed ]] && command -v micromamba >/dev/null; then
        echo "Installing SeaweedFS" >&2
        micromamba create --quiet --yes --prefix "$ROOT/build/tools" --channel conda-forge seaweedfs >&2
    fi
}

install_test_tools() {
    scripts/kafka --install
    need_python_tools
    install_conda_tools
    build_rust_clients
}
