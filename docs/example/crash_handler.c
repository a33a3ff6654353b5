// The handler allocates nothing, because the heap may be what broke. It does take the loader's
// lock, so a crash inside dlopen on another thread can hang it; an alarm ends that.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "crash_handler.h"

#include <errno.h>
#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#if defined(__x86_64__)
#define ARCH "x86_64"
#define PC(context) (uintptr_t)(context)->uc_mcontext.gregs[REG_RIP]
#define SP(context) (uintptr_t)(context)->uc_mcontext.gregs[REG_RSP]
#elif defined(__aarch64__)
#define ARCH "arm64"
#define PC(context) (uintptr_t)(context)->uc_mcontext.pc
#define SP(context) (uintptr_t)(context)->uc_mcontext.sp
#endif

enum { MOST_FRAMES = 128, STACK_SIZE = 64 * 1024, PAGE_SIZE = 4096 };

static int report_fd;
static const char *report_project, *report_release;
static char report[64 * 1024];
static size_t report_size;

static void flush(void) {
    for (ssize_t done = 0, step = 1; step > 0 && done < (ssize_t)report_size; done += step)
        step = write(report_fd, report + done, report_size - (size_t)done);
    report_size = 0;
}

static void put_char(char c) {
    if (report_size == sizeof report)
        flush();
    report[report_size++] = c;
}

static void put(const char *text) {
    while (*text)
        put_char(*text++);
}

static void put_digits(uintptr_t value, int count) {
    while (count--)
        put_char("0123456789abcdef"[value >> 4 * count & 15]);
}

static void put_address(const char *before, uintptr_t value) {
    put(before);
    put("\"0x");
    put_digits(value, 2 * sizeof value);
    put_char('"');
}

static void put_string(const char *before, const char *text) {
    put(before);
    put_char('"');
    for (; *text; text++) {
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\') {
            put("\\u");
            put_digits((unsigned char)*text, 4);
        } else {
            put_char(*text);
        }
    }
    put_char('"');
}

static void put_build_id(const char *note, const char *end, size_t alignment) {
    while (note + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *header = (const ElfW(Nhdr) *)note;
        const char *body =
            note + ((sizeof *header + header->n_namesz + alignment - 1) & -alignment);
        if (header->n_type == NT_GNU_BUILD_ID && strcmp(note + sizeof *header, "GNU") == 0) {
            put(",\"id\":\"");
            for (size_t i = 0; i < header->n_descsz; i++)
                put_digits((unsigned char)body[i], 2);
            put_char('"');
        }
        note = body + ((header->n_descsz + alignment - 1) & -alignment);
    }
}

// An image's base is its lowest loaded address, rounded down to a page.
static int put_image(struct dl_phdr_info *image, size_t size, void *count) {
    (void)size;
    put_string((*(int *)count)++ ? ",{\"name\":" : "{\"name\":",
               *image->dlpi_name ? image->dlpi_name : program_invocation_name);
    uintptr_t base = UINTPTR_MAX, end = 0;
    for (const ElfW(Phdr) *part = image->dlpi_phdr; part < image->dlpi_phdr + image->dlpi_phnum;
         part++) {
        uintptr_t start = image->dlpi_addr + part->p_vaddr;
        const char *bytes = (const char *)start; // NOLINT(performance-no-int-to-ptr)
        if (part->p_type == PT_NOTE)
            put_build_id(bytes, bytes + part->p_memsz, part->p_align == 8 ? 8 : 4);
        if (part->p_type == PT_LOAD) {
            base = start < base ? start - part->p_vaddr % PAGE_SIZE : base;
            end = start + part->p_memsz > end ? start + part->p_memsz : end;
        }
    }
    put_address(",\"base\":", base);
    put_address(",\"size\":", end - base);
    put_char('}');
    return 0;
}

// The stack starts at the faulting instruction: the handler's own frames are left out.
static void put_frames(uintptr_t pc) {
    void *frames[MOST_FRAMES];
    int count = backtrace(frames, MOST_FRAMES), at = 0;
    while (at < count && (uintptr_t)frames[at] != pc)
        at++;
    put_address("", pc);
    while (++at < count)
        put_address(",", (uintptr_t)frames[at]);
}

static void on_crash(int number, siginfo_t *info, void *context) {
    static int is_writing;
    alarm(10);
    while (__atomic_exchange_n(&is_writing, 1, __ATOMIC_SEQ_CST))
        pause(); // Another thread crashed first, and will end the process.
    uintptr_t fault = (uintptr_t)info->si_addr, stack = SP((ucontext_t *)context);
    put_string("{\"os\":\"linux\",\"arch\":\"" ARCH "\",\"project\":", report_project);
    put_string(",\"release\":", report_release);
    put(",\"reason\":\"SIG");
    put(sigabbrev_np(number));
    put(number == SIGSEGV && fault - stack + PAGE_SIZE < STACK_SIZE ? " (stack overflow)\"" : "\"");
    if (info->si_code > 0)
        put_address(",\"fault_address\":", fault);
    put(",\"images\":[");
    int image_count = 0;
    dl_iterate_phdr(put_image, &image_count);
    put("],\"threads\":[{\"crashed\":true,\"frames\":[");
    put_frames(PC((ucontext_t *)context));
    put("]}]}\n");
    flush();
    signal(number, SIG_DFL);
    raise(number);
}

void crash_handler_prepare_thread(void) {
    void *memory =
        mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack_t stack = {memory, 0, STACK_SIZE};
    if (memory != MAP_FAILED)
        sigaltstack(&stack, NULL);
}

void crash_handler_install(int fd, const char *project, const char *release) {
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
    report_fd = fd;
    report_project = project;
    report_release = release;
    void *frame;
    backtrace(&frame, 1); // Its first call loads a library, which a handler must not do.
    crash_handler_prepare_thread();
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = on_crash;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &action, NULL);
}
