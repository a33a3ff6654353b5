// A small program with one bug for each of its arguments. The demo and the tests crash it.
// NOLINTBEGIN: the bugs are its purpose.
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <stdexcept>
#include <string>
#include <thread>

#include "crash_handler.h"

namespace viewer {

// Each is null or zero, which the compiler cannot know.
int *volatile no_pixels;
const char *volatile no_title;
volatile int zero;

template <typename T> struct Grid {
    T *cells;
    void set(int index, T value) { cells[index] = value; }
};

struct Renderer {
    int drawFrame(int row) {
        Grid<int>{no_pixels}.set(row, 255);
        return row + 1;
    }
    int flush() { return drawFrame(zero) * 2; }
};

struct Index {
    int put(int slot) {
        assert(slot > 0);
        return slot;
    }
};

struct Config {
    static int parse(int version) {
        if (version == 0)
            throw std::runtime_error("the settings have no version");
        return version;
    }
};

struct Cache {
    void *volatile entry = std::malloc(32);
    int evict() {
        std::free(entry);
        return zero;
    }
};

int titleWidth(const char *title) { return static_cast<int>(std::strlen(title)) * 8; }

namespace {

int forEachLayer(const std::function<int(int)> &visit) { return visit(zero) + 1; }

int blendLayers(int alpha) {
    return forEachLayer([alpha](int layer) { return no_pixels[layer] = alpha; }) + 1;
}

void decodeTiles() { *no_pixels = zero; }

int measure(int depth) {
    volatile char padding[64] = {};
    return depth < zero ? 0 : measure(depth + 1) + padding[0];
}

} // namespace
} // namespace viewer

int main(int argc, char **argv) {
    using namespace viewer;
    crash_handler_install(1, "viewer", argc > 2 ? argv[2] : "1.0");
    const std::string bug = argc > 1 ? argv[1] : "";
    Cache cache;
    if (bug == "null-pointer")
        zero = Renderer().flush();
    else if (bug == "failed-assert")
        zero = Index().put(zero);
    else if (bug == "uncaught-exception")
        zero = Config::parse(zero);
    else if (bug == "double-free")
        zero = cache.evict() + cache.evict();
    else if (bug == "strlen-null")
        zero = titleWidth(no_title);
    else if (bug == "in-lambda")
        zero = blendLayers(argc);
    else if (bug == "second-thread")
        std::thread(decodeTiles).join();
    else if (bug == "stack-overflow")
        zero = measure(0);
    std::fputs("usage: viewer BUG [RELEASE]\n", stderr);
    return 2;
}
// NOLINTEND
