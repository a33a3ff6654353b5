// Back references let a short name expand to gigabytes, and LLVM has no way to stop. So its
// allocations come here (cmake/demangle.cmake), and past a budget we jump out and release them.
#include "demangle/shims.h"

#include <csetjmp>
#include <cstdlib>
#include <llvm/Demangle/Demangle.h>
#include <new>

namespace {

constexpr size_t MOST_BYTES = 2 << 20, MOST_BLOCKS = 1024;

struct block {
    void *memory;
    void (*release)(void *);
};

struct attempt {
    std::jmp_buf give_up;
    size_t spent, count;
    block held[MOST_BLOCKS];
};

thread_local attempt *current;

void spend(size_t size) {
    if (current && (size > MOST_BYTES - current->spent || current->count == MOST_BLOCKS))
        std::longjmp(current->give_up, 1); // NOLINT(cert-err52-cpp): LLVM has no exceptions.
    if (current)
        current->spent += size;
}

void *hold(void *memory, void (*release)(void *)) {
    if (current)
        current->held[current->count++] = {memory, release};
    return memory;
}

void *forget(void *memory) {
    for (size_t i = current ? current->count : 0; i--;) {
        if (current->held[i].memory == memory) {
            current->held[i] = current->held[--current->count];
            break;
        }
    }
    return memory;
}

char *within_budget(char *(*demangle)(const char *), const char *name) {
    attempt self;
    self.spent = self.count = 0;
    current = &self;
    char *volatile text = nullptr;
    if (setjmp(self.give_up) == 0) // NOLINT(cert-err52-cpp)
        text = static_cast<char *>(forget(demangle(name)));
    while (current->count--)
        current->held[current->count].release(current->held[current->count].memory);
    current = nullptr;
    return text;
}

char *demangle_itanium(const char *name) { return llvm::itaniumDemangle(name); }

char *demangle_msvc(const char *name) {
    // What is left reads like an Itanium name: the qualified name and its parameters.
    auto flags = static_cast<llvm::MSDemangleFlags>( // NOLINT(*EnumCastOutOfRange)
        llvm::MSDF_NoAccessSpecifier | llvm::MSDF_NoCallingConvention | llvm::MSDF_NoReturnType |
        llvm::MSDF_NoMemberType);
    return llvm::microsoftDemangle(name, nullptr, nullptr, flags);
}

} // namespace

extern "C" {

void *cm_llvm_realloc(void *memory, size_t size) {
    spend(size);
    return hold(std::realloc(forget(memory), size), std::free);
}

void *cm_llvm_malloc(size_t size) { return cm_llvm_realloc(nullptr, size); }
void cm_llvm_free(void *memory) { std::free(forget(memory)); }

void *cm_llvm_new(size_t size) {
    spend(size);
    return hold(operator new(size), operator delete);
}

void cm_llvm_delete(void *memory) { operator delete(forget(memory)); }
void cm_llvm_delete_sized(void *memory, size_t) { cm_llvm_delete(memory); }

void *cm_llvm_new_array(size_t size) {
    spend(size);
    return hold(operator new[](size), operator delete[]);
}

void cm_llvm_delete_array(void *memory) { operator delete[](forget(memory)); }
}

char *cm_llvm_demangle_itanium(const char *name) { return within_budget(demangle_itanium, name); }
char *cm_llvm_demangle_msvc(const char *name) { return within_budget(demangle_msvc, name); }
