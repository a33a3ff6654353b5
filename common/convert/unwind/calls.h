// Reads an image's machine code for its calls, which let a walk out of a library with no rules.
#pragma once

#include "model/arch.h"
#include "symmap/unwind_calls.h"
#include "symmap/unwind_writer.h"

typedef struct {
    uint64_t address;
    cm_str bytes;
    bool is_code;
} cm_loaded_section;

/** A word that the loader fills with a function's address. */
typedef struct {
    uint16_t reaches;
    uint64_t target; // Where the image has the function itself, or else 0.
} cm_import_slot;

/** Addresses are the linker's. */
typedef struct {
    cm_arch arch;
    uint64_t base, entry;
    CM_VEC(cm_loaded_section) sections;
    CM_VEC(cm_import_slot) slots;
    uint16_t kept_imports;  // What a pointer in its data may reach.
    cm_intmap slot_numbers; // By address, one more than the index.
} cm_linked_image;

void cm_linked_image_deinit(cm_linked_image *image);
void cm_linked_image_add_slot(cm_linked_image *image, uint64_t address, cm_import_slot slot);

/** The CM_REACHES bits of a call to this import. */
uint16_t cm_import_reaches(cm_str name, bool is_of_c_library);

/** Describes the builder's functions and their calls. Its rules must be settled. */
void cm_calls_read(const cm_linked_image *image, cm_unwind_builder *builder);
