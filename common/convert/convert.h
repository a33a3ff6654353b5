// Debug files in, mapping files out. convert.c picks a format by a file's first bytes. Its reader
// (elf/, macho.c, pe.c, pdb/ or breakpad.c) fills a conversion (conversion.h), with the help of
// dwarf/ for functions and lines and of unwind/ for rules. A damaged file can use much memory and
// time, so the program converts in a child process.
#pragma once

#include "convert/debug_file.h"

/** Whether the first bytes of a file are those of a format that we read. */
bool cm_convert_probe(cm_str head);
enum { CM_CONVERT_PROBE_SIZE = 4096 };

/** Passes on a mapping for each image in the file. A mapping file is checked and passed on as it
 *  is. Fails with CM_UNSUPPORTED on a file that is no debug file. It starts threads of its own. */
bool cm_convert(const cm_debug_file *file, cm_converted_sink sink, void *context, cm_error *err);
