// ELF programs, libraries, debug files, kernels and kernel modules.
#include "base/thread.h"
#include "convert/elf/parts.h"
#include "convert/elf/readers.h"

enum { HASHED_TEXT_SIZE = 4096, GUID_SIZE = 16, RULE_BYTES_WORTH_A_THREAD = 32 * 1024 };

static const char *cpu_of(const cm_elf *file) {
    static const struct {
        uint16_t machine;
        const char *name;
    } cpus[] = {
        {EM_X86_64, "x86_64"}, {EM_386, "x86"},     {EM_AARCH64, "arm64"},
        {EM_ARM, "arm"},       {EM_RISCV, "riscv"}, {EM_PPC64, "ppc64"},
        {EM_PPC, "ppc"},       {EM_S390, "s390"},   {EM_MIPS, "mips"},
    };
    for (size_t i = 0; i < CM_COUNT(cpus); i++)
        if (cpus[i].machine == file->header.e_machine)
            return cpus[i].name;
    return "unknown";
}

// Breakpad's rule, which its clients follow too.
static cm_id hash_of_text(const cm_elf *file) {
    cm_str text = cm_str_head(cm_elf_raw_bytes(file, cm_elf_find(file, ".text")), HASHED_TEXT_SIZE);
    char hash[GUID_SIZE] = {0};
    for (size_t i = 0; i < text.size; i++)
        hash[i % GUID_SIZE] = (char)(hash[i % GUID_SIZE] ^ text.data[i]);
    return cm_id_from_bytes((cm_str){hash, sizeof hash});
}

static bool is_an_image(const cm_elf *file, cm_error *err) {
    if (file->header.e_type == ET_CORE)
        return cm_fail(err, CM_UNSUPPORTED, "a core file is a crash, not a debug file");
    if (!file->code.ranges.count)
        return cm_fail(err, CM_UNSUPPORTED,
                       "it describes no code of its own; for a .dwo, .dwp or dwz file, add the "
                       "program that refers to it");
    if (file->header.e_type == ET_REL && !file->build_id.hex[0])
        return cm_fail(err, CM_UNSUPPORTED, "an object file; add what it is linked into");
    return true;
}

static void describe(cm_conversion *conversion, const cm_elf *file) {
    cm_symmap_info *info = &conversion->builder.info;
    info->code_id = file->build_id;
    if (!info->code_id.hex[0]) {
        info->code_id = hash_of_text(file);
        cm_conversion_note(conversion, "no build id: %s; link with -Wl,--build-id",
                           info->code_id.hex[0] ? "its id is Breakpad's hash of .text"
                                                : "no crash can name this file");
    }
    if (info->code_id.hex[0])
        info->debug_id = cm_debug_id_from_build_id(&info->code_id);
    cm_conversion_describe(conversion, cm_elf_soname(file), cm_str_of(cpu_of(file)));
}

// Unwind rules and names have nothing in common, so two threads can read them.
typedef struct {
    cm_conversion *conversion;
    const cm_elf *file, *debug;
    cm_elf for_unwind; // libelf's handles are for one thread each.
    cm_dwarf_input input;
    _Atomic int next_task;
} reading;

static void reading_deinit(reading *job) { cm_elf_deinit(&job->for_unwind); }

static void read_names(reading *job) {
    cm_elf_read_symbols(job->conversion, job->file, &job->file->code);
    if (job->debug != job->file)
        cm_elf_read_symbols(job->conversion, job->debug, &job->file->code);
    cm_elf_read_signal_frames(&job->conversion->builder, job->file);
    cm_dwarf_read(job->conversion, &job->input);
    cm_elf_read_unlisted_jumps(job->conversion, job->file);
}

static void *take_tasks(void *context) {
    reading *job = context;
    for (int task; (task = job->next_task++) < 2;) {
        if (task == 0) {
            read_names(job);
        } else {
            cm_elf_read_unwind(job->conversion, &job->for_unwind,
                               job->input.sections.bytes[CM_DWARF_FRAME]);
            cm_conversion_write_unwind(job->conversion);
        }
    }
    return NULL;
}

static bool find_dwarf(reading *job, cm_elf_parts *parts, cm_error *err) {
    cm_dwarf_sections *sections = &job->input.sections;
    if (!sections->bytes[CM_DWARF_INFO].size && cm_elf_parts_find_debug(parts, job->file)) {
        job->debug = &parts->debug;
        if (!cm_elf_read_dwarf(&parts->debug, sections, err))
            return cm_fail_in(err, "%s", parts->debug_path.data);
    }
    // Stripping leaves the link to a dwz file behind, with nothing that needs it.
    if (sections->bytes[CM_DWARF_INFO].size && cm_elf_parts_find_shared(parts, job->debug) &&
        !cm_elf_read_dwarf(&parts->shared, &job->input.shared, err))
        return cm_fail_in(err, "its dwz file");
    return true;
}

static bool read_image(cm_conversion *conversion, cm_error *err) {
    CM_SCOPED(cm_elf) file = {0};
    CM_SCOPED(cm_elf_parts) parts = {.conversion = conversion};
    CM_SCOPED(reading)
    job = {conversion, &file, &file,
           .input = {.code = &file.code, .find_split = cm_elf_parts_find_split, .context = &parts}};
    if (!cm_elf_init(&file, conversion->file->bytes, err) || !is_an_image(&file, err) ||
        !cm_elf_read_dwarf(&file, &job.input.sections, err))
        return false;
    describe(conversion, &file);
    cm_elf_read_layout(&file, &conversion->builder.layout);
    if (!find_dwarf(&job, &parts, err) || !cm_elf_init(&job.for_unwind, file.bytes, err))
        return false;
    size_t rule_bytes = cm_elf_raw_bytes(&file, cm_elf_find(&file, ".eh_frame")).size;
    cm_run_in_parallel(rule_bytes > RULE_BYTES_WORTH_A_THREAD ? 2 : 1, take_tasks, &job);
    return true;
}

// The files are closed first, as writing needs memory too.
static bool read_elf(cm_conversion *conversion, cm_error *err) {
    return read_image(conversion, err) && cm_conversion_emit(conversion, err);
}

static bool probe(cm_str head) { return cm_str_starts(head, ELFMAG); }

const cm_debug_format cm_format_elf = {probe, read_elf};
