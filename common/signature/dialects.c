#include "signature/dialects.h"

#include <stddef.h>

const char *const cm_tool_noise[] = {
    "__lsan::*, __lsan_*, __interception::*, fuzzer::*, gwp_asan::*, __libc_android_abort",
    "make_signal_event, handle_ucontext, process_ucontext*, dispatch_ucontext",
    "*.$main, __debug_main_executable_dylib_entry_point",
    "nt!kebugcheck*, nt!kibugcheckdispatch, nt!kipagefault, nt!kigeneralprotectionfault, "
    "nt!kiexceptiondispatch, nt!kidispatchexception",
    // The plumbing of std::function and std::thread, where gcc's sanitizers print no scope
    "__invoke, __invoke_impl, __invoke_r, _m_invoke, _m_run",
    // Android's framework, which may run compiled, interpreted or from the JIT's cache
    "android.*, java.*, dalvik.*, libcore.*, com.android.internal.*, *.odex!, *.vdex!, *.oat!,"
    "*.dex!, *jit-cache*!, *jit-zygote-cache*!, *dalvik-*!",
    "jdk.*, sun.*, com.sun.*",
    // Unreal's checks, and what Unity calls the signal trampoline
    "fdebug::*, reportassert, assertfailedimplv, dispatchcheckverify, foutputdevice::logf*,"
    "f*erroroutputdevice::*, f*platformmisc::raiseexception, funlockfile, __sigaction, killpg",
    NULL,
};

const char *const cm_tool_sdk_helpers[] = {"unwind_stack, handle_signal, backtrace::*", NULL};

const char *const cm_tool_starters[] = {
    "nt!kisystemservice*, nt!kistartsystemthread, nt!pspsystemthreadstartup", NULL};

const char *const cm_tool_handlers[] = {"sentry_panic::panic_handler", NULL};

const char *const cm_tool_entry_points[] = {"llvmfuzzertestoneinput", NULL};

const char *const cm_tool_system_images[] = {
    "libjvm, jvm.dll, libjli, jli.dll",
    "vgpreload*, liblsan, libhwasan, clang_rt.*, com.apple.*, nt, ntoskrnl, ntkrnlmp, hal, "
    "wdf01000, verifier,"
    "verifierext, vrfcore, vfbasics",
    "/system_ext/*, /product/lib*", NULL};

const char *const cm_tool_system_sources[] = {
    "*libsanitizer/*, *compiler-rt/*, *san_interceptors*, *sanitizer_common*, asan_*.cc, "
    "asan_*.cpp*",
    "*libstdc++-v3/src/*, *libsupc++/*, */libgcc/*, */glibc-2.*, *../sysdeps/*, ./sysdeps/*",
    "./nptl/*, ./csu/*, ./libio/*, ./stdio-common/*, ./stdlib/abort.c, ./stdlib/exit.c, "
    "./stdlib/?sort.c, ./stdlib/cxa_*, ./malloc/malloc.c, ./malloc/arena.c, ./assert/assert.c,"
    "./elf/dl-*, ./elf/rtld.c, ./dlfcn/dl*, *absl/log/internal/*, ./debug/*_chk.c, "
    "./string/str*.c, nptl/*, libio/*, stdio-common/*, ../csu/*",
    "dart:*, org-dartlang-sdk:*, *third_party/dart/sdk/*",
    // musl
    "./arch/*/*_arch.h, src/malloc/mallocng/*, src/malloc/oldmalloc/*, src/malloc/lite_malloc.c,"
    "src/stdio/*, src/signal/block.c, src/signal/raise.c, src/exit/*.c, src/thread/__*,"
    "src/thread/pthread_*, src/thread/*/*.s, src/env/__*, src/stdlib/qsort*, src/stdlib/ato?*.c,"
    "src/stdlib/strto*, src/internal/*scan.c, src/internal/shgetc.c, src/string/strstr.c,"
    "src/string/memmem.c, ldso/dynlink.c",
    "__GI_*, __libc_*, __pthread_*, _IO_*, _dl_*",
    NULL,
};

// Mostly what sanitizers intercept. clang links those into the program, under the C library's
// names.
const char *const cm_tool_system_functions[] = {
    "printf, fprintf, sprintf, snprintf, asprintf, vprintf, vfprintf, vsprintf, vsnprintf, "
    "vasprintf,"
    "__*printf_chk, __*printf_internal, printf_common, scanf, sscanf, fscanf, __isoc??_*, puts, "
    "fputs,"
    "fgets, fread, fwrite, fopen, fclose, fflush, getline, getdelim, read, pread, write, pwrite, "
    "recv,"
    "recvfrom, send, sendto, close, atoi, atol, atoll, strtol, strtoll, qsort, qsort_r, bsearch,"
    "pthread_*",
    NULL,
};

const char *const cm_kernel_noise[] = {
    // Printing and dying
    "dump_stack*, __dump_stack, dump_backtrace*, unwind_backtrace, show_stack, show_regs, "
    "show_trace*,"
    "panic, vpanic, nmi_panic, check_panic_on_warn, die, __die*, die_addr, die_kernel_fault, "
    "oops_end,"
    "__warn, warn_slowpath_*, __warn_printk, report_bug, handle_bug, bug_handler, fortify_panic,"
    "__fortify_*, usercopy_abort, refcount_warn_saturate, __list_add_valid*, "
    "__list_del_entry_valid*,"
    "__might_sleep, ___might_sleep, __might_resched, __schedule_bug, spin_bug, spin_dump",
    // Faults and interrupts
    "asm_exc_*, exc_*, asm_sysvec_*, sysvec_*, __sysvec_*, asm_common_interrupt, common_interrupt,"
    "apic_timer_interrupt, page_fault, async_page_fault, page_fault_oops, do_page_fault,"
    "__do_page_fault, do_user_addr_fault, no_context, __bad_area*, bad_area*, "
    "kernelmode_fixup_or_oops,"
    "do_trap, do_error_trap, invalid_op, do_invalid_op, general_protection, do_general_protection,"
    "__do_kernel_fault, do_translation_fault, do_mem_abort, el1_abort, el1_da, el1_sync*, "
    "el1h_64_sync*,"
    "el1_dbg, brk_handler, do_debug_exception, do_dataabort, __dabt_svc",
    // Checkers
    "kasan_*, __kasan_*, ____kasan_*, print_report, print_address_description, "
    "check_memory_region*,"
    "check_region_inline, instrument_*, kmsan_*, kfence_*, ubsan_epilogue",
    // Lockdep
    "check_noncircular, check_prev*_add, check_deadlock, check_irq_usage, check_usage*,"
    "validate_chain, valid_state, mark_lock*, mark_usage, mark_held_locks, print_circular_bug*,"
    "print_deadlock_bug, print_usage_bug, print_bad_irq_dependency, print_irq_inversion_bug,"
    "print_unlock_imbalance_bug, print_lock_*, lockdep_*, lock_release, __lock_release,"
    "debug_check_no_locks_freed, trace_hardirqs_*, down_read*, down_write*, __mutex_unlock*,"
    "mutex_unlock, _raw_read_*, _raw_write_*, rwsem_down_*",
    // The asserts of OpenZFS, Lustre and XFS
    "spl_dumpstack, spl_panic, vcmn_err, cmn_err, zfs_panic_recover, libcfs_call_trace,"
    "libcfs_debug_dumpstack, lbug_with_loc, assfail, asswarn",
    // FreeBSD
    "db_trace_*, db_stack_trace_print, kdb_*, trap, trap_fatal, trap_pfault, trap_check, calltrap,"
    "dblfault_handler, xdblfault, data_abort, do_el1h_sync, handle_el1h_sync, kassert_panic,"
    "witness_*, _witness_*, __mtx_*, _mtx_*, __rw_*, _rw_*, _sx_*, uma_zalloc*, uma_zfree*",
    // Allocators, locks and waiting
    "kmalloc*, __kmalloc*, kzalloc*, kfree, kvfree, kmem_cache_alloc*, kmem_cache_free, "
    "__slab_free,"
    "slab_free*, slab_alloc*, _raw_spin_*, __raw_spin_*, do_raw_spin_*, spin_lock*,"
    "*queued_spin_lock_slowpath, lock_acquire, __lock_acquire, mutex_lock*, __mutex_lock*, "
    "__switch_to,"
    "context_switch, __schedule, schedule, schedule_timeout, schedule_preempt_disabled, "
    "io_schedule,"
    "memcpy_*, memset_*, __pi_mem*, __pi_str*",
    NULL,
};

const char *const cm_kernel_starters[] = {
    "entry_syscall_*, entry_sysenter_*, entry_int80_*, do_syscall_*, do_fast_syscall_32, "
    "x64_sys_call,"
    "ia32_sys_call, system_call*, tracesys*, invoke_syscall, __invoke_syscall, el0_svc*, "
    "do_el0_svc*,"
    "el0_sync*, el0t_*, ret_fast_syscall, ret_from_syscall, ret_from_fork*, kthread, kernel_init,"
    "start_kernel, cpu_startup_entry, __do_softirq, handle_softirqs, __handle_irq_event_percpu",
    "system_call_exception, syscall_exit, ret_from_kernel_thread, kernel_thread_starter,"
    "__do_syscall, syscall_common, do_trap_ecall_u, handle_syscall, linux_sparc_syscall*",
    // FreeBSD
    "fork_exit, fork_trampoline, amd64_syscall, fast_syscall_common, xfast_syscall, do_el0_sync,"
    "handle_el0_sync, mi_startup",
    NULL,
};
