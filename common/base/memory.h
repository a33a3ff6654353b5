// Heap allocation and growable arrays.
//
// Running out of memory ends the process. Inputs are bounded before memory is spent on them, and a
// worker that dies loses nothing, so there is no better answer to pass up to callers.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define CM_COUNT(array) (sizeof(array) / sizeof *(array))
#define CM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CM_MAX(a, b) ((a) > (b) ? (a) : (b))
/** -1, 0 or 1, for sorting. */
#define CM_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/** Declares a pointer that `type_drop` releases at the end of its scope. */
#define CM_AUTO(type) __attribute__((cleanup(type##_drop))) type * // NOLINT(*-macro-parentheses)
/** Declares a value that `type_deinit` releases at the end of its scope. */
#define CM_SCOPED(type) __attribute__((cleanup(type##_deinit))) type
/** Defines `type_drop` from `type_destroy`. */
#define CM_DEFINE_DROP(type)                                                                       \
    static inline void type##_drop(type **object) { /* NOLINT(bugprone-macro-parentheses) */       \
        type##_destroy(*object);                                                                   \
    }

/** Passes on what a library allocated, and ends the process if that is NULL. */
__attribute__((returns_nonnull)) void *cm_allocated(void *memory);
/** Zeroed memory. */
__attribute__((returns_nonnull)) void *cm_alloc(size_t count, size_t each);
__attribute__((returns_nonnull)) void *cm_realloc(void *items, size_t count, size_t each);
/** Zeroed memory for a large table that is read at random, in huge pages where the system has them.
 */
__attribute__((returns_nonnull)) void *cm_alloc_table(size_t size);
void cm_free_table(void *table, size_t size);
__attribute__((returns_nonnull)) char *cm_strdup(const char *text);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *cm_format(const char *format, ...);

/** The address need not be valid. */
static inline void cm_prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
}

/** Like qsort, and safe on an empty array that was never allocated. */
void cm_sort(void *items, size_t count, size_t each, int (*compare)(const void *, const void *));

/** A growable array. All zero is empty; `free(items)` releases it. */
#define CM_VEC(type)                                                                               \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

#define CM_VEC_RESERVE(vec, wanted)                                                                \
    ((wanted) > (vec)->capacity                                                                    \
         ? (void)((vec)->capacity = (wanted) + (wanted) / 2 + 8,                                   \
                  (vec)->items = cm_realloc((vec)->items, (vec)->capacity, sizeof *(vec)->items))  \
         : (void)0)

#define CM_VEC_PUSH(vec, ...)                                                                      \
    (CM_VEC_RESERVE(vec, (vec)->count + 1), (void)((vec)->items[(vec)->count] = (__VA_ARGS__)),    \
     (void)(vec)->count++)

#define CM_VEC_SORT(vec, compare) cm_sort((vec)->items, (vec)->count, sizeof *(vec)->items, compare)
#define CM_VEC_LAST(vec) ((vec)->items[(vec)->count - 1])

typedef CM_VEC(const char *) cm_texts;
