// Linux core files, from the kernel, gdb or qemu. The command line and the environment are never
// read.
#include <elf.h>

#include "base/intmap.h"
#include "model/id.h"
#include "report/dump/context.h"
#include "report/dump/elf_view.h"
#include "report/dump/readers.h"
#include "report/dump/reason.h"

enum { PAGE_SIZE = 4096, LONGEST_ID = 128, MOST_IMAGE_SEGMENTS = 64 };
enum { MOST_NOTE_BYTES = 4096, GO_NOTE_BYTES = 64 };

typedef struct {
    cm_span span; // From its first page to the end of its last mapping.
    cm_str path;
} mapped_file;

typedef struct {
    cm_dump_draft *draft;
    size_t word;
    cm_exception exception;
    bool has_details;
    cm_str program_name;
    uint64_t vdso, entry;
    CM_VEC(mapped_file) files;
    cm_intmap file_numbers; // By address. An image's headers take the file's place.
} reader;

static void reader_deinit(reader *from) {
    free(from->files.items);
    cm_intmap_deinit(&from->file_numbers);
}

// The thread that took the signal comes first.
static void read_thread(reader *from, cm_str status) {
    cm_dump_draft *draft = from->draft;
    cm_cursor in = cm_cursor_at(status, 12);
    uint32_t signal = cm_cursor_u32(&in) & UINT16_MAX;
    if (!draft->threads.count)
        from->exception.code = signal;
    cm_cursor_take(&in, 2 * from->word);
    uint32_t id = cm_cursor_u32(&in);
    cm_dump_add_thread(
        draft, id, cm_context_read_linux(draft->arch, cm_str_skip(in.rest, 12 + 8 * from->word)));
}

static void read_signal(reader *from, cm_cursor in) {
    if (from->has_details || cm_cursor_u32(&in) != from->exception.code)
        return;
    from->exception.detail = (uint32_t)(cm_cursor_u64(&in) >> 32);
    cm_cursor_take(&in, from->word - 4);
    from->exception.address = cm_cursor_uint(&in, from->word);
    from->has_details = !in.failed;
}

static void read_files(reader *from, cm_cursor in) {
    uint64_t count = cm_cursor_uint(&in, from->word);
    cm_cursor_take(&in, from->word);
    cm_cursor ranges = cm_cursor_split(&in, CM_MIN(count, in.rest.size) * 3 * from->word);
    while (ranges.rest.size) {
        uint64_t start = cm_cursor_uint(&ranges, from->word),
                 end = cm_cursor_uint(&ranges, from->word);
        uint64_t page = cm_cursor_uint(&ranges, from->word);
        cm_str path = cm_cursor_cstr(&in);
        path.size -= cm_str_ends(path, " (deleted)") ? strlen(" (deleted)") : 0;
        if (from->files.count && cm_str_equal(CM_VEC_LAST(&from->files).path, path)) {
            CM_VEC_LAST(&from->files).span.size = end - CM_VEC_LAST(&from->files).span.start;
        } else if (page == 0) {
            CM_VEC_PUSH(&from->files, (mapped_file){{start, end - start}, path});
        } else {
            continue;
        }
        *cm_intmap_at(&from->file_numbers, start) = (uint32_t)from->files.count;
    }
}

static void read_auxiliary_vector(reader *from, cm_cursor in) {
    while (in.rest.size) {
        uint64_t key = cm_cursor_uint(&in, from->word), value = cm_cursor_uint(&in, from->word);
        from->vdso = key == AT_SYSINFO_EHDR ? value : from->vdso;
        from->entry = key == AT_ENTRY ? value : from->entry;
    }
}

static void read_notes(reader *from, cm_cursor notes) {
    enum { NAME_SIZE = 16, ARGUMENTS_SIZE = 80 };
    for (cm_elf_note note;
         cm_elf_next_note(&notes, 4, &note) && from->draft->threads.count <= CM_MAX_THREADS;) {
        cm_str content = note.content;
        if (!cm_str_is(note.owner, "CORE"))
            continue;
        if (note.type == NT_PRSTATUS) {
            read_thread(from, content);
        } else if (note.type == NT_SIGINFO) {
            read_signal(from, cm_cursor_over(content));
        } else if (note.type == NT_FILE && !from->files.count) {
            read_files(from, cm_cursor_over(content));
        } else if (note.type == NT_AUXV) {
            read_auxiliary_vector(from, cm_cursor_over(content));
        } else if (note.type == NT_PRPSINFO && content.size >= NAME_SIZE + ARGUMENTS_SIZE) {
            const char *name = content.data + content.size - NAME_SIZE - ARGUMENTS_SIZE;
            from->program_name = (cm_str){name, strnlen(name, NAME_SIZE)};
        }
    }
}

static cm_str find_build_id(cm_dump_draft *draft, cm_cursor notes, uint64_t alignment) {
    for (cm_elf_note note; cm_elf_next_note(&notes, alignment, &note);)
        if (note.type == NT_GNU_BUILD_ID && cm_str_is(note.owner, "GNU"))
            return cm_arena_copy(
                draft->arena,
                cm_str_of(cm_id_from_bytes(cm_str_head(note.content, LONGEST_ID)).hex));
    return (cm_str){0};
}

// The kernel keeps the first page of every image, for the sake of its build id.
static cm_module module_from_headers(cm_dump_draft *draft, const cm_region *region) {
    cm_str bytes = {region->bytes, region->span.size};
    cm_elf_view image = cm_elf_view_of(bytes);
    cm_module module = {.span.start = region->span.start};
    uint64_t base = UINT64_MAX;
    cm_elf_segment segment;
    for (int i = 0; (image.type == ET_EXEC || image.type == ET_DYN) && i < MOST_IMAGE_SEGMENTS &&
                    cm_elf_view_next_segment(&image, &segment);
         i++) {
        if (segment.type == PT_LOAD) {
            base = CM_MIN(base, segment.address & -(uint64_t)PAGE_SIZE);
            module.span.size = segment.address + segment.size - base;
        } else if (segment.type == PT_NOTE && !module.image.id.size) {
            // Go's linker puts the build id right after the segment.
            cm_str notes = cm_str_slice(bytes, segment.offset,
                                        CM_MIN(segment.file_size, MOST_NOTE_BYTES) + GO_NOTE_BYTES);
            module.image.id = find_build_id(draft, cm_cursor_over(notes), segment.alignment);
        }
    }
    return module;
}

static void find_modules(reader *from) {
    cm_dump_draft *draft = from->draft;
    for (size_t i = 0; i < draft->regions.count && draft->modules.count <= CM_MAX_IMAGES; i++) {
        cm_module module = module_from_headers(draft, &draft->regions.items[i]);
        // With lld, a small image's later segments map its first page again.
        if (!module.span.size ||
            (draft->modules.count &&
             cm_span_holds(CM_VEC_LAST(&draft->modules).span, module.span.start) &&
             cm_str_equal(CM_VEC_LAST(&draft->modules).image.id, module.image.id)))
            continue;
        uint32_t number = cm_intmap_get(&from->file_numbers, module.span.start);
        mapped_file *file =
            number && number <= from->files.count ? &from->files.items[number - 1] : NULL;
        if (file)
            file->span.size = 0;
        module.image.path = file                                      ? file->path
                            : module.span.start == from->vdso         ? cm_str_of("[vdso]")
                            : cm_span_holds(module.span, from->entry) ? from->program_name
                                                                      : (cm_str){0};
        CM_VEC_PUSH(&draft->modules, module);
    }
    for (size_t i = 0; i < from->files.count; i++) {
        const mapped_file *file = &from->files.items[i];
        if (!file->span.size ||
            !(cm_str_holds(file->path, ".so") || cm_span_holds(file->span, from->entry)))
            continue;
        if (draft->modules.count >= CM_MAX_IMAGES)
            draft->crash->truncated = true;
        else
            CM_VEC_PUSH(&draft->modules, (cm_module){file->span, {.path = file->path}});
    }
}

static cm_arch arch_of(const cm_elf_view *core) {
    if (core->word == 8)
        return core->machine == EM_X86_64    ? CM_ARCH_X86_64
               : core->machine == EM_AARCH64 ? CM_ARCH_ARM64
                                             : CM_ARCH_UNKNOWN;
    return core->machine == EM_386   ? CM_ARCH_X86
           : core->machine == EM_ARM ? CM_ARCH_ARM
                                     : CM_ARCH_UNKNOWN;
}

bool cm_core_read(cm_dump_draft *draft, cm_error *err) {
    cm_elf_view core = cm_elf_view_of(draft->bytes);
    if (core.word && core.type != ET_CORE)
        return cm_fail(
            err, CM_UNSUPPORTED,
            "an ELF file, but not a core file; a program goes to 'crashmill symbols add'");
    if (!(draft->arch = arch_of(&core)))
        return cm_fail(
            err, CM_UNSUPPORTED,
            "the core file is cut short, or its CPU is none of x86, x86-64, ARM and arm64");
    draft->system = CM_SYSTEM_LINUX;
    draft->crash->os = cm_str_of("Linux");
    CM_SCOPED(reader) from = {.draft = draft, .word = core.word};
    size_t note_bytes = 0;
    for (cm_elf_segment segment; cm_elf_view_next_segment(&core, &segment);) {
        cm_str content = cm_str_slice(draft->bytes, segment.offset, segment.file_size);
        // Many segments may name the same bytes.
        if (segment.type == PT_NOTE && (note_bytes += content.size) <= draft->bytes.size)
            read_notes(&from, cm_cursor_over(content));
        if (segment.type == PT_LOAD)
            cm_dump_add_memory(draft, segment.address, content);
        if (segment.type == PT_LOAD && !(segment.flags & PF_X))
            CM_VEC_PUSH(&draft->data, (cm_span){segment.address, segment.size});
    }
    find_modules(&from);
    if (from.exception.code)
        cm_dump_set_reason(draft, &from.exception);
    // A detail of 0 means `kill`, which has its sender in the address's place.
    draft->crash->has_fault_address &= from.exception.detail != 0;
    if (!cm_report_check_counts(draft->modules.count, draft->threads.count, err))
        return false;
    return draft->threads.count ||
           cm_fail(err, CM_MALFORMED, "the core file is cut short or damaged: it has no threads");
}
