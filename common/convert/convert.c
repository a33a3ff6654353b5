#include "convert/convert.h"

#include "convert/conversion.h"
#include "symmap/reader.h"

static bool pass_mapping_on(cm_conversion *conversion, cm_error *err) {
    CM_AUTO(cm_symmap) map = cm_symmap_create(conversion->file->bytes, err);
    if (!map)
        return false;
    cm_converted converted = {.mapping = conversion->file->bytes, .info = cm_symmap_get_info(map)};
    return conversion->sink(&converted, conversion->context, err);
}

static const cm_debug_format format_symmap = {cm_symmap_probe, pass_mapping_on};

extern const cm_debug_format cm_format_elf, cm_format_macho, cm_format_pe, cm_format_pdb,
    cm_format_breakpad;

static const cm_debug_format *const formats[] = {&format_symmap,   &cm_format_elf,
                                                 &cm_format_macho, &cm_format_pe,
                                                 &cm_format_pdb,   &cm_format_breakpad};

static const cm_debug_format *detect(cm_str bytes) {
    for (size_t i = 0; i < CM_COUNT(formats); i++)
        if (formats[i]->probe(cm_str_head(bytes, CM_CONVERT_PROBE_SIZE)))
            return formats[i];
    return NULL;
}

bool cm_convert_probe(cm_str head) { return detect(head) != NULL; }

bool cm_convert(const cm_debug_file *file, cm_converted_sink sink, void *context, cm_error *err) {
    const cm_debug_format *format = detect(file->bytes);
    if (!format)
        return cm_fail(err, CM_UNSUPPORTED,
                       "%s; expected ELF, Mach-O, PE, PDB or a Breakpad .sym file",
                       file->bytes.size ? "not a debug file" : "the file is empty");
    CM_SCOPED(cm_conversion) conversion = {.file = file, .sink = sink, .context = context};
    return format->read(&conversion, err);
}
