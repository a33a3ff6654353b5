# shellcheck shell=bash
# What the tests need beyond the build. Source it after common.sh.

# shellcheck disable=SC2034
TEST_PACKAGES=(
    chromium clang-19 clang-format-19 clang-tidy-19 curl debuginfod dwz gcab gdb gdb-multiarch jq kcat libcmocka-dev
    dpkg-dev file groff-base libgoogle-glog-dev lldb-19 lz4 sqlite3 valgrind
    libclang-rt-19-dev lld-19 llvm-19 openssl python3-venv qemu-user redis-server shellcheck xz-utils
    gcc-aarch64-linux-gnu gcc-arm-linux-gnueabihf gcc-i686-linux-gnu libc6-dev-{arm64,armhf,i386}-cross
)

# build_rust_client NAME [CARGO OPTION]...: the clients share most of their dependencies, and so one folder.
build_rust_client() {
    with_huge_pages cargo build --quiet --locked --manifest-path "tests/e2e/$1/Cargo.toml" --target-dir build/rust "${@:2}"
}

build_rust_clients() {
    local client
    if build_rust_client sentry_app --config profile.dev.package.sentry_app.opt-level=3; then
        cp build/rust/debug/sentry_app build/rust/debug/sentry_app_optimised
    fi
    for client in sentry_app dump_writer; do
        build_rust_client "$client" || echo "tests/e2e/$client needs a recent Rust, so its tests are skipped" >&2
    done
}

# Gives build/sentry-native/ the SDK's header, and a folder with the library for each backend.
build_sentry_native() {
    local app=$ROOT/tests/e2e/sentry_native_app folder=$ROOT/build/sentry-native crate backend
    [[ ! -f $folder/sentry.h ]] || return 0
    if ! crate=$(cargo metadata --quiet --locked --format-version 1 --manifest-path "$app/Cargo.toml" |
        jq -er '.packages[] | select(.name == "sentry-contrib-native-sys") | .manifest_path | rtrimstr("/Cargo.toml")'); then
        echo "Cargo cannot fetch sentry-native, so its tests are skipped" >&2
        return 0
    fi
    for backend in inproc breakpad; do
        quietly cmake -S "$crate/sentry-native" -B "$folder/objects" -G Ninja -DCMAKE_BUILD_TYPE=None \
            -DCMAKE_C_FLAGS=-w -DCMAKE_CXX_FLAGS="-w -include $app/signal_stack.h" \
            -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$folder/$backend" -DSENTRY_BACKEND="$backend" \
            -DSENTRY_BUILD_TESTS=OFF -DSENTRY_BUILD_EXAMPLES=OFF
        quietly cmake --build "$folder/objects"
    done
    cp "$crate/sentry-native/include/sentry.h" "$folder"
}

# The programs of tests/e2e/sdk_apps that need Go or Node. An old toolchain skips their tests.
build_sdk_apps() {
    local apps=$ROOT/tests/e2e/sdk_apps folder=$ROOT/build/sdk-apps
    mkdir -p "$folder"
    (cd "$apps" && go build -o "$folder/shop-go" shop.go) || echo "The Go SDK's test is skipped" >&2
    if ! cmp -s "$apps/package.json" "$folder/package.json" || [[ ! -d $folder/node_modules ]]; then
        cp "$apps/package.json" "$folder"
        npm install --prefix "$folder" --silent --ignore-scripts --no-audit --engine-strict ||
            echo "The Node SDK's test is skipped" >&2
    fi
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
    build_sentry_native
    build_sdk_apps
}
