# shellcheck shell=bash
# What the tests need beyond the build. Source it after common.sh.

# shellcheck disable=SC2034
TEST_PACKAGES=(
    chromium clang-19 clang-format-19 clang-tidy-19 curl debuginfod dwz gcab gdb gdb-multiarch jq kcat libcmocka-dev
    dpkg-dev file groff-base libgoogle-glog-dev lldb-19 valgrind
    libclang-rt-19-dev lld-19 llvm-19 openssl python3-venv qemu-user redis-server shellcheck xz-utils
    gcc-aarch64-linux-gnu gcc-arm-linux-gnueabihf gcc-i686-linux-gnu libc6-dev-{arm64,armhf,i386}-cross
)

# The two share most of their dependencies, and so one folder.
build_rust_clients() {
    local client
    for client in sentry_app dump_writer; do
        with_huge_pages cargo build --quiet --locked --manifest-path "tests/e2e/$client/Cargo.toml" --target-dir build/rust ||
            echo "tests/e2e/$client needs a recent Rust, so its tests are skipped" >&2
    done
}

install_conda_tools() {
    if [[ ! -x build/tools/bin/helm ]] && command -v micromamba >/dev/null; then
        echo "Installing SeaweedFS, helm and docker-compose" >&2
        micromamba create --quiet --yes --prefix "$ROOT/build/tools" --channel conda-forge \
            seaweedfs kubernetes-helm docker-compose >&2
    fi
}

# Installing Debian's package would start a Prometheus server, so it is only unpacked.
install_promtool() {
    local folder=$ROOT/build/promtool
    if [[ ! -x $folder/promtool ]] && mkdir -p "$folder" &&
        (cd "$folder" && apt-get download -qq -o "APT::Sandbox::User=$(id -un)" prometheus); then
        dpkg-deb --fsys-tarfile "$folder"/*.deb | tar -x -C "$folder" --strip-components=3 ./usr/bin/promtool ||
            echo "Debian's prometheus has no promtool, so its tests are skipped" >&2
        rm "$folder"/*.deb
    fi
}

install_test_tools() {
    scripts/kafka --install
    need_python_tools
    install_conda_tools
    install_promtool
    build_rust_clients
}
