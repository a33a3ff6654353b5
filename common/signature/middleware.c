#include "signature/middleware.h"

#include <stddef.h>

const char *const cm_default_middleware[] = {
    // MS-RPC and COM, and the waits under them
    "rpcrt4!*, combase!*, ole32!*, oleaut32!*, nt!*, ntoskrnl!*, ntkrnl*!*, hal!*, ntdll!*,"
    "ntdll_*!*, kernel32!*, kernelbase!*, user32!*, win32u!*, win32k*!*, wow64*!*, mswsock!*,"
    "ws2_32!*, ndrclientcall*, ndrpclientcall*, ndrservercall*, ndrsendreceive,"
    "ndrproxysendreceive, i_rpcsendreceive, objectstubless*, lrpc_*::*, osf_*::*, rpc_interface::*",
    // Binder, in C++, C, Rust and Java
    "libbinder!*, libbinder_ndk!*, libhwbinder!*, libhidlbase!*, libutils!*, libandroid_runtime!*,"
    "android::ipcthreadstate::*, android::bpbinder::*, android::bbinder::*,"
    "android::poolthread::*, android::thread::_threadloop, thread_data_t::trampoline,"
    "android::hardware::ipcthreadstate::*, android::hardware::bphwbinder::*,"
    "android::hardware::bhwbinder::*, android::hardware::poolthread::*, aibinder_transact,"
    "abbinder::ontransact, javabbinder::ontransact, android_os_binderproxy_transact,"
    "android::androidruntime::javathreadshell, binder::binder::*, binder::native::*,"
    "android.os.binder.exectransact*, android.os.binderproxy.transact*, libart!*, art::*,"
    "art_quick_*, art_jni_trampoline",
    // XPC and Mach messages
    "libxpc!*, libdispatch!*, libsystem_*!*, xpc_connection_*, _xpc_*, xpc_pipe_*, xpc_main,"
    "xpc_session_*, __nsxpcconnection_is_*, -[nsxpcconnection *, -[_nsxpcdistantobject *,"
    "_nsxpcdistantobject*, foundation!message_handler*, __invoking___, -[nsinvocation invoke*,"
    "___forwarding___, _cf_forwarding_prep_*, mach_msg, mach_msg_*, mach_msg2*, _dispatch_*,"
    "dispatch_mach_*, dispatch_semaphore_wait, semaphore_wait_trap, __psynch_cvwait, __ulock_wait*",
    // gRPC, and the glue that protoc writes for a service
    "libgrpc!*, libgrpc++*!*, libgrpc_unsecure!*, libgpr!*, grpc::*, grpc_impl::*, grpc_core::*,"
    "grpc_event_engine::*, grpc_completion_queue_*, grpc_call_*, grpc_pollset_*, cq_pluck, cq_next,"
    "pollset_work, pollable_epoll, do_epoll_wait, begin_worker, gpr_cv_wait, gpr_mu_lock,"
    "libabsl_synchronization!*, absl::*condvar::wait*, absl::*synchronization_internal::*,"
    "abslinternalperthreadsemwait*, *::service::service::{lambda}, google.golang.org/grpc.*,"
    "google.golang.org/grpc/*",
    // Waiting and starting threads, with or without the library's name
    "libc!*, libpthread!*, ld-musl*!*, libstdc++!*, libc++!*, libc++_shared!*, linux-vdso*!*,"
    "[vdso]!*, __kernel_vsyscall, syscall, read, __read, __libc_read, recv, recvfrom, recvmsg,"
    "__libc_recv*, poll, ppoll, __poll, select, __select, epoll_wait, epoll_pwait, ioctl, __ioctl,"
    "futex_wait*, __futex_*, pthread_cond_*, __pthread_cond_*, ___pthread_cond_*,"
    "_pthread_cond_wait, __gthread_cond_*, sem_wait, sem_timedwait, start_thread, thread_start,"
    "clone, clone3",
    "std::_*, std::function::operator(), std::invoke, std::thread::_*,"
    "execute_native_thread_routine*, std::condition_variable*::*, std::future::*,"
    "std::shared_future::*, std::packaged_task::operator(), std::sync::*, std::sys::*,"
    "std::thread::*, core::ops::function::*",
    NULL,
};

const char *const cm_default_dispatchers[] = {
    "rpcrt4!invoke, ndrstubcall*, ndr64stubworker, ndrasyncservercall, ndr64asyncserver*,"
    "dispatchtostubinc*, cstdstubbuffer_invoke",
    "android::ipcthreadstate::executecommand, android::hardware::ipcthreadstate::executecommand",
    "_xpc_connection_call_event_handler, __nsxpcconnection_is_calling_out_to_exported_object*",
    "grpc::*handler::runhandler, grpc_impl::*handler::runhandler",
    NULL,
};
