// DWARF 2 to 5: functions, inlined calls and lines.
#pragma once

#include "convert/conversion.h"
#include "convert/dwarf/input.h"

/** Adds to the builder, which should hold the image's symbols already. What is damaged or absent
 *  is counted and named in the conversion's notes, and the rest is read. */
void cm_dwarf_read(cm_conversion *conversion, const cm_dwarf_input *input);
