// Bugs planted in a made-up editor. bench/grouping.py says what the shapes mean.
#include <algorithm>
#include <cassert>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

struct Shape {
    virtual ~Shape() = default;
    virtual int area() const = 0;
};

struct Layer {
    Layer *parent = nullptr;
    std::unique_ptr<Shape> mask;
    int width = 0;

    int depth() const;
    void resize(int wanted) {
        assert(wanted > 0);
        width = wanted;
    }
};

// What the compiler must not know.
volatile int zero, sink;
Layer *volatile no_layer, *volatile current;

Layer &new_layer() {
    current = new Layer;
    return *current;
}

void select_parent() { sink = new_layer().parent->width; }

void measure_mask() { sink = new_layer().mask->area(); }

void fit_to_window() { sink = (640 + zero) / new_layer().width; }

void import_file() {
    if (!zero)
        throw std::runtime_error("unknown format");
}

void undo() {
    std::vector<Layer *> history(1 + zero);
    current = history.back();
    current->width = 1;
}

void crop() { new_layer().resize(zero); }

template <class Pixel> void fill(Pixel *row, int count) {
    for (int i = 0; i < count; i++)
        row[i] = Pixel(i);
}
void clear_canvas() { fill(reinterpret_cast<short *>(no_layer), 3 + zero); }

void sort_layers() {
    std::vector<Layer *> layers{&new_layer(), no_layer, &new_layer()};
    std::sort(layers.begin(), layers.end(), [](Layer *a, Layer *b) { return a->width < b->width; });
    current = layers[0];
}

int Layer::depth() const {
    int above = parent ? parent->depth() : 0;
    sink = above;
    return above + 1;
}
void group_layers() {
    Layer &group = new_layer();
    group.parent = current;
    sink = group.depth();
}

struct Autosave {
    Layer *layer;
    ~Autosave() { sink = layer->width; }
};
void close_document() { Autosave guard{no_layer}; }

void pick_colour() { sink = std::vector<int>(3).at(7 + zero); }

void pick_brush() { sink = std::vector<int>(2).at(2 + zero); }

void load_setting() { sink = std::map<std::string, int>{{"zoom", 1}}.at("grid"); }

void parse_size() { sink = std::stoi("wide"); }

std::function<void(int)> on_change;
void announce_change() { on_change(1); }

} // namespace

// clang-format off
#define BUGS(X) \
    X(select_parent, direct) X(measure_mask, direct) X(fit_to_window, direct) \
    X(import_file, direct) X(undo, direct) X(crop, nested) \
    X(clear_canvas, nested) X(sort_layers, nested) X(group_layers, nested) \
    X(close_document, nested) X(pick_colour, helper) X(pick_brush, helper) \
    X(load_setting, helper) X(parse_size, helper) X(announce_change, helper)
// clang-format on

#include "paths.h"
