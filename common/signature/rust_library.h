// Telling Rust's standard library, which is compiled into each program, from the program's code.
#pragma once

#include "model/location.h"

bool cm_is_rust_library(const cm_location *location, bool is_inline);
