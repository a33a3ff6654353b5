#include "signature/defaults.h"

#include <stddef.h>

const char *const cm_default_entry_points[] = {"main, wmain, winmain, wwinmain", NULL};

const char *const cm_default_starters[] = {
    // Linux and Android
    "_start, _start_main, __libc_start_main, __libc_start_main_impl, __libc_start_main_alias_?,"
    "__libc_start_call_main, __libc_init, __pthread_start, __start_thread, __bionic_clone, __clone,"
    "__clone3, __start_context, libc_start_main_stage2, asan_thread_start, "
    "__tsan_thread_start_func",
    // Apple
    "_pthread_start, _pthread_body, _pthread_wqthread, start_wqthread, dyld!start, libdyld!start,"
    "dyld_sim!start_sim, __nsthread__start__",
    // Windows
    "basethreadinitthunk, rtluserthreadstart, _rtluserthreadstart, __rtluserthreadstart,"
    "baseprocessstart, basethreadstart, invoke_main, __scrt_common_main, __scrt_common_main_seh,"
    "maincrtstartup, wmaincrtstartup, winmaincrtstartup, wwinmaincrtstartup, __tmaincrtstartup,"
    "_threadstartex, _callthreadstartex",
    // Rust and Go
    "__rust_begin_short_backtrace, std::*::__rust_begin_short_backtrace, std::rt::lang_start,"
    "std::rt::lang_start::*, std::rt::lang_start_internal*, std::sys::*::thread_start, "
    "runtime.main,"
    "runtime.goexit, runtime.mstart",
    NULL,
};

const char *const cm_default_plain_starters[] = {"start_thread, thread_start, clone3", NULL};

const char *const cm_default_noise[] = {
    // Signals and abort
    "abort, raise, gsignal, kill, tgkill, tkill, pthread_kill, __pthread_kill*, __kill, __abort,"
    "__libc_signal_restore_set, __libc_do_syscall, __kernel_vsyscall, inline_tgkill, inline_raise,"
    "abort_report_np, abort_with_payload*, abort_with_reason, __abort_with_payload, __restore_rt,"
    "_sigtramp, __kernel_rt_sigreturn, __kernel_sigreturn, __builtin_trap, __builtin_debugtrap",
    // Asserts and fatal messages
    "__assert, __assert2, __assert_fail, __assert_fail_base, __assert_perror_fail, __assert_rtn,"
    "__libc_assert_fail, __libc_message*, __libc_fatal*, __fortify_fail*, __fortify_fatal, "
    "__chk_fail*,"
    "__stack_chk_fail*, async_safe_fatal*, __android_log_assert, __android_log_default_aborter,"
    "__android_log_call_aborter, android::base::logmessage::~logmessage, "
    "android::base::defaultaborter",
    // Allocators
    "malloc, calloc, realloc, reallocarray, reallocf, free, cfree, free_sized, memalign, "
    "posix_memalign,"
    "aligned_alloc, valloc, pvalloc, malloc_usable_size, __libc_malloc*, __libc_calloc, "
    "__libc_realloc,"
    "__libc_reallocarray, __libc_free, __libc_memalign, __libc_valloc, __malloc, __calloc, "
    "__realloc,"
    "__free, __memalign, __posix_memalign, _int_malloc, _int_free*, _int_realloc, _int_memalign,"
    "_mid_memalign, malloc_printerr*, malloc_consolidate, __malloc_assert, sysmalloc*, "
    "munmap_chunk,"
    "mremap_chunk, unlink_chunk, tcache_get, tcache_get_n, tcache_put, tcache_init, tcache_free,"
    "tcache_double_free_verify, operator new, operator new[], operator delete, operator delete[]",
    "scudo::*, scudo_malloc, scudo_calloc, scudo_realloc, scudo_free, je_malloc*, je_calloc, "
    "je_realloc,"
    "je_free*, je_sdallocx*, je_arena_*, je_tcache_*, _rjem_*, tc_malloc*, tc_calloc, tc_realloc,"
    "tc_free*, tc_new*, tc_delete*, tcmalloc::*, mi_malloc*, mi_calloc, mi_realloc, mi_free*,"
    "malloc_zone_malloc*, malloc_zone_calloc, malloc_zone_realloc, malloc_zone_free, "
    "malloc_zone_error,"
    "_malloc_zone_*, malloc_report, malloc_vreport, szone_malloc*, szone_error, szone_free*, "
    "nanov2_*,"
    "free_tiny, free_small, free_tiny_botch, free_small_botch, free_list_checksum_botch,"
    "___bug_in_client_of_libmalloc_*",
    "heapalloc, heapfree, heaprealloc, rtlallocateheap, rtlfreeheap, rtlreallocateheap, rtlp*heap*,"
    "rtlreportcriticalfailure, rtlreportfatalfailure, _malloc_base, _calloc_base, _realloc_base,"
    "_free_base, _malloc_dbg, _free_dbg*, _aligned_malloc, _aligned_free",
    // Memory and string routines. glibc names each CPU's variant "__name_variant".
    "memcpy, mempcpy, memccpy, memmove, memset, memcmp, memchr, memrchr, rawmemchr, memmem, bcmp,"
    "bcopy, bzero, explicit_bzero, strlen, strnlen, strcpy, strncpy, strlcpy, stpcpy, stpncpy, "
    "strcat,"
    "strncat, strlcat, strcmp, strncmp, strcasecmp, strncasecmp, strcoll, strchr, strchrnul, "
    "strrchr,"
    "strstr, strcasestr, strspn, strcspn, strpbrk, strdup, strndup, strsep, strtok, strtok_r, "
    "wcslen,"
    "wcsnlen, wcscpy, wcsncpy, wcscat, wcscmp, wcsncmp, wcschr, wcsrchr, wcsstr, wmemcpy, wmemmove,"
    "wmemset, wmemcmp, wmemchr, memcpy_s, memmove_s, strcpy_s, strncpy_s, strcat_s, wcscpy_s,"
    "memcpy_repmovs*, memset_repstos*, memset_repmovs*, memcpy_opt, memmove_opt",
    "__memcpy*, __mempcpy*, __memmove*, __memset*, __memcmp*, __memchr*, __memrchr*, __rawmemchr*,"
    "__bzero*, __strlen*, __strnlen*, __strcpy*, __strncpy*, __strlcpy*, __stpcpy*, __stpncpy*,"
    "__strcat*, __strncat*, __strlcat*, __strcmp*, __strncmp*, __strcasecmp*, __strncasecmp*,"
    "__strchr*, __strrchr*, __strstr*, __strspn*, __strcspn*, __strpbrk*, __strdup, __strndup,"
    "__wcslen*, __wcsnlen*, __wcscpy*, __wcscmp*, __wcsncmp*, __wcschr*, __wcsrchr*, __wmem*,"
    "_platform_mem*, _platform_str*, _platform_bzero*, __aeabi_mem*",
    // Stack probes
    "__chkstk*, ___chkstk*, _chkstk, _alloca_probe*, __probestack, __rust_probestack, __morestack",
    // Throwing and terminating
    "__cxa_throw, __cxa_rethrow, __cxa_allocate_exception, __cxa_call_terminate, "
    "__cxa_call_unexpected,"
    "__cxa_pure_virtual, __cxa_deleted_virtual, __cxa_bad_cast, __cxa_bad_typeid,"
    "__cxa_throw_bad_array_new_length, __cxxabiv1::*, __gxx_personality_*, __clang_call_terminate,"
    "_unwind_raiseexception*, _unwind_resume*, _unwind_forcedunwind*, unwind_phase2, "
    "std::terminate,"
    "std::unexpected, std::rethrow_exception, abort_message, __abort_message, failed_throw,"
    "demangling_terminate_handler, default_terminate_handler",
    // The C++ library's internals, and the plumbing of std::function and std::thread
    "std::_*, std::*::_*, stdext::_*, __gnu_cxx::*, __std_*, __libcpp_*, std::allocator::*,"
    "std::allocator_traits::*, std::char_traits::*, std::function::operator(), std::invoke,"
    "std::invoke_r, std::move_only_function::operator(), std::reference_wrapper::operator(),"
    "execute_native_thread_routine*",
    // Windows
    "raiseexception, rtlraiseexception, raisefailfastexception, _cxxthrowexception, terminate,"
    "kiuserexceptiondispatch*, rtldispatchexception, __cxxframehandler*, __std_terminate, "
    "_purecall,"
    "_assert, _wassert, common_assert*, _invoke_watson, _invalid_parameter*, __report_gsfailure,"
    "__report_rangecheckfailure, __security_check_cookie, __fastfail, debugbreak, __debugbreak,"
    "dbgbreakpoint, _crtdbgreport*, __scrt_throw_*, _guard_dispatch_icall*, "
    "__guard_dispatch_icall*",
    // Objective-C and Swift
    "objc_msgsend*, objc_exception_throw, objc_exception_rethrow, objc_terminate, _objc_terminate,"
    "_objc_fatal*, objc_retain*, objc_release*, objc_autorelease*, objc_storestrong,"
    "__exceptionpreprocess, ___forwarding___, __forwarding_prep_*, _cf_forwarding_prep_*, "
    "__invoking___,"
    "-[* doesnotrecognizeselector:], +[* doesnotrecognizeselector:], +[nsexception raise:*,"
    "-[nsexception raise], -[nsassertionhandler handlefailure*, {thunk}, swift runtime failure:*,"
    "swift_retain*, swift_release*, _swift_release_dealloc, swift_willthrow, swift_unexpectederror,"
    "swift::fatalerror*, swift_dynamiccastfailure*, _assertionfailure, swift._assertionfailure,"
    "_fatalerrormessage, swift._fatalerrormessage",
    // Rust
    "rust_panic*, rust_begin_unwind, rust_oom, __rust_start_panic*, __rust_abort, __rust_alloc*,"
    "__rust_dealloc, __rust_realloc, __rust_try, __rust_end_short_backtrace, __rdl_*, __rg_oom,"
    "__rustc::*, core::panicking::*, std::panicking::*, std::panic::*, core::panic::*, "
    "panic_abort::*,"
    "panic_unwind::*, std::*::__rust_end_short_backtrace, std::sys::*abort_internal,"
    "std::process::abort, std::alloc::*, alloc::alloc::*, alloc::raw_vec::capacity_overflow,"
    "alloc::raw_vec::handle_error, core::option::unwrap_failed, core::option::expect_failed,"
    "core::result::unwrap_failed, core::option::option::unwrap, core::option::option::expect,"
    "core::result::result::unwrap, core::result::result::expect, core::slice::index::*_fail*,"
    "core::str::slice_error_fail*, core::cell::panic_*, core::ops::function::*,"
    "fn::call, fn::call_mut, fn::call_once, *::{closure}::call_once,"
    "alloc::boxed::box::call, alloc::boxed::box::call_mut, alloc::boxed::box::call_once",
    // Go
    "runtime.raise, runtime.raisebadsignal, runtime.diefromsignal, runtime.crash, runtime.throw,"
    "runtime.fatal*, runtime.gopanic*, runtime.panic*, runtime.sigpanic*, runtime.sigtramp*,"
    "runtime.sigfwdgo, runtime.mallocgc*, runtime.memmove, runtime.morestack*,"
    "runtime.systemstack, runtime.asmcgocall, runtime.cgocall",
    // Android's runtime
    "art::*, art_quick_*, art_jni_*, artquick*, artinterpreter*, nterp_*, executenterpimpl,"
    "executeswitchimplasm, mterp_*",
    // Chromium's CHECK and out-of-memory machinery
    "logging::checkerror::*, logging::checknoreturnerror::*, logging::notreached*, "
    "logging::checkfailure,"
    "logging::*logmessage*::~*, logging::logmessage::flush*, logging::logmessage::handlefatal,"
    "base::immediatecrash, base::debug::breakdebugger*, base::terminatebecauseoutofmemory,"
    "base::internal::onnomemory*, partition_alloc::*, allocator_shim::*, absl::cleanup::~cleanup,"
    "absl::cleanup_internal::*, wtf::partitions::handleoutofmemory, wtf::partitionsoutofmemory*",
    // The fatal messages of Qt, GLib, Abseil and glog
    "qabort, qterminate, qbadalloc, qt_assert*, qt_check_pointer, qt_message*, "
    "qt_maybe_message_fatal,"
    "qmessagelogger::fatal, g_assertion_message*, g_abort, g_logv, g_log, g_log_structured*,"
    "_g_log_abort, g_log_default_handler, g_log_writer_default, absl::*log_internal::*,"
    "google::logmessage*",
    // Crash SDKs that are linked into the program
    "sentry__*, sentry_unwind_stack*, sentry_panic::*, sentry_core::*, sentry_backtrace::*,"
    "sentry_anyhow::*, sentrycrash*, fircls*, __fircls*, kscrash_*, kscm_*, bsg_*, plcrash_*,"
    "plcrashreporter_*, google_breakpad::exceptionhandler::*, crashpad::crashpadclient::*,"
    "crashpad::*signalhandler::*, crashpad::signals::*, crashpad::capturecontext",
    // Code that the compiler or linker shares between functions, under a name of no meaning
    "outlined_function_*, _outlined_function_*, <deduplicated_symbol>",
    // Sanitizers
    "__asan::*, __asan_*, __hwasan::*, __hwasan_*, __ubsan::*, __ubsan_*, __tsan::*, __tsan_*,"
    "__msan::*, __msan_*, __sanitizer::*, __sanitizer_*, __interceptor_*, ___interceptor_*",
    NULL,
};

// A pattern without a slash fits an image's name, with or without its version and extension.
const char *const cm_default_system_images[] = {
    // Linux
    "libc, libm, libdl, librt, libpthread, libresolv, libutil, libnss_*.so*, ld, ld-linux*, "
    "ld-musl*,"
    "ld64, libc.musl*, libgcc_s*, libstdc++*, libc++, libc++abi, libc++_shared, libunwind, "
    "libatomic,"
    "libgomp, libasan, libtsan, libubsan, libclang_rt.*, linux-vdso*, linux-gate, [vdso], vdso,"
    "[vsyscall]",
    // Android
    "/system/lib/*, /system/lib64/*, /system/bin/app_process*, /system/bin/linker*, "
    "/system/framework/*,"
    "/apex/*, /data/misc/apexdata/com.android.art/*, libart, libartbase, libandroid, "
    "libandroid_runtime,"
    "libbinder, liblog, libhwui, libopenjdk, libopenjdkjvm, libsigchain, app_process32, "
    "app_process64,"
    "linker64, boot.oat, boot-*.oat",
    // Apple
    "/system/library/*, /system/iossupport/*, /system/cryptexes/*, /system/volumes/preboot/*,"
    "/usr/lib/*.dylib, */runtimeroot/system/library/*, */runtimeroot/usr/lib/*, dyld, dyld_sim,"
    "libsystem_*.dylib, libsystem.b.dylib, libdyld.dylib, libdispatch, libobjc, libxpc.dylib, "
    "libswiftcore, "
    "libswift_*.dylib, libswiftdarwin, libswiftdispatch, libswiftfoundation, libswiftobjectivec, "
    "libswiftuikit,"
    "corefoundation, foundation, uikit, uikitcore, appkit, swiftui, "
    "swiftuicore,"
    "quartzcore, coregraphics, coredata, cfnetwork, graphicsservices, frontboardservices, "
    "hitoolbox, uikitmachelper",
    // Windows
    "?:/windows/system32/*, ?:/windows/syswow64/*, ?:/windows/winsxs/*, ntdll, kernel32, "
    "kernelbase,"
    "user32, win32u, gdi32, gdi32full, advapi32, sechost, rpcrt4, combase, ole32, oleaut32, "
    "shell32,"
    "shcore, comctl32, ws2_32, mswsock, wow64, wow64cpu, wow64win, ucrtbase, ucrtbased, msvcrt,"
    "msvcr*.dll, msvcp*.dll, vcruntime*, concrt*.dll, api-ms-win-*, libwinpthread",
    // Graphics drivers
    "libnvidia-*, libglx_*, libegl_*, libglesv?_*, libgles_*, libgldispatch, libvulkan_*, *_dri.so,"
    "libgallium*, libdrm, libdrm_*, libcuda, libmali*, libadreno*, libllvm-glnext, libllvm-qgl,"
    "vulkan.*.so, amdvlk*, /vendor/*, /system/vendor/*, /odm/*",
    "nvoglv??, nvwgf2um*, nvd3dum*, nvldumd*, nvcuda*, nvgpucomp??, atio6axx, atioglxx, atidxx??,"
    "atiumd*, amdxc??, amdxx??, amdxn??, ig*icd??, igd1*um*, igdumd*, igdgmm??, igc32, igc64, "
    "igvk??,"
    "d3d9.dll, d3d10warp, d3d11.dll, d3d12.dll, d3d12core, dxgi.dll, opengl32, agxmetal*,"
    "appleintel*driver, amdradeon*driver, amdmtl*driver, geforce*driver",
    // Crash SDKs
    "libsentry, libsentry-android, sentry.dll, firebasecrashlytics, libcrashlytics*, kscrash*,"
    "libbugsnag*",
    NULL,
};

const char *const cm_default_distribution_folders[] = {
    "/lib/, /lib32/, /lib64/, /usr/lib/, /usr/lib32/, /usr/lib64/, /lib/*-linux-*/,"
    "/usr/lib/*-linux-*/, /usr/lib*/dri/, /usr/lib*/qt?/plugins/*, /usr/lib*/gio/modules/,"
    "/usr/lib*/gstreamer-1.0/, /snap/core*/lib/*, /snap/gnome-*/lib/*, /run/host/usr/lib*",
    NULL,
};

const char *const cm_default_common_libraries[] = {
    "libz, libzstd, liblzma, libbz2, liblz4, libffi, libssl, libcrypto, libgnutls, libcurl*,"
    "libsqlite3, libxml2, libexpat, libpcre*, libicu*, libpng*, libjpeg, libfreetype, "
    "libfontconfig,"
    "libharfbuzz, libcairo, libpixman-*, libpango*, libglib-*, libgobject-*, libgio-*, "
    "libgmodule-*,"
    "libgtk-*, libgtk, libgdk*, libqt?*, libsdl?*, libdbus*, libsystemd, libudev, libasound,"
    "libpulse*, libx11, libxcb*, libwayland-*, libgl, libglx, libegl, libglesv2, libvulkan, "
    "libllvm",
    NULL,
};

const char *const cm_default_event_loops[] = {
    "uikit*, appkit, swiftui*, corefoundation, foundation, coredata, cfnetwork, quartzcore, "
    "libdispatch,"
    "hitoolbox, user32, libglib*, libgio*, libgtk*, libqt?core, libart, libandroid_runtime",
    NULL,
};

const char *const cm_default_handler_callers[] = {
    "std::terminate, std::__terminate, __cxxabiv1::__terminate, __cxa_throw, __cxa_rethrow,"
    "_objc_terminate, __handleuncaughtexception, unhandledexceptionfilter,"
    "std::panicking::rust_panic_with_hook, std::panicking::panic_with_hook",
    NULL,
};

const char *const cm_default_handler_names[] = {
    "*signal*handler*, *handle*signal*, *on_signal, *onsignal, *sig_handler, *sighandler, *segv*,"
    "*crash*handler*, *handle*crash*, *on_crash, *oncrash, fault_handler, on_fault, *terminate*",
    NULL,
};

const char *const cm_default_library_names[] = {"std::*, stdext::*, swift.*, runtime.*, internal/*",
                                                NULL};

const char *const cm_default_fatal_names[] = {
    "*fatal*, *assert*, *panic*, *abort*, die, *_die, *::die, die_*, *unreachable_internal,"
    "*check*failed, _cxxthrowexception",
    NULL,
};
