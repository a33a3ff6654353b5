"""Random programs that crash inside the system's libraries, after work that leaves stale words.

A program is layers of functions. Each does some earlier work, and then calls one of the next layer
in some way. Its arguments choose the work, the path and the fault, so one build gives many crashes.
"""

import random
import resource
import shutil
import subprocess
from pathlib import Path

# What the faulty function does. `fault_NAME` is the function to blame.
FAULTS = {
    "give_up": "if (one) abort();",
    "check": "assert(!one);",
    "double_free": "char *volatile p = (char *)malloc(40); free(p); free(p);",
    "bad_free": "char *volatile p = (char *)malloc(400); free(p + 16);",
    "free_by_pointer": "char *volatile p = (char *)malloc(40); release(p); release(p);",
    "memcpy": "memcpy(bad, text, 99 + one);",
    "strlen": "sink = strlen(bad);",
    "printf": 'fprintf(unbuffered, "%d %s\\n", one, bad);',
    "fclose": "fclose((FILE *)bad);",
    "null_call": "nothing();",
    "wild_call": "((void (*)(void))(one ? bad + 0x7654320 : text))();",
    "data_call": "((void (*)(void))(one ? text : bad))();",
    "zlib": "sink = crc32(0, (Bytef *)bad, 999);",
    "deflate": "uLongf size = sizeof text; compress((Bytef *)text, &size, (Bytef *)bad, 999);",
}
CPP_FAULTS = {
    "uncaught": 'if (one) throw std::runtime_error("no such page");',
    "terminate": "if (one) std::terminate();",
    "double_delete": "long *volatile p = new long; delete p; delete p;",
}
WORK = [
    'snprintf(text, sizeof text, "%d %f %s", one, 1.5 * one, "x");',
    'fprintf(unbuffered, "%d\\n", one);',
    "sink += strlen(text);",
    "memcpy(text + 128, text, 40 + one);",
    "{ void *volatile p = (char *)malloc(99 * one); free(p); }",
    "{ void *volatile p = calloc(one, 4000); release(p); }",
    "{ int cells[] = {3, one, 2}; qsort(cells, 3, sizeof *cells, compare); }",
    "sink += strtod(text, NULL);",
    'sink += getenv("NONE") != NULL;',
    "sink += crc32(0, (Bytef *)text, 99);",
    "raise(SIGUSR1);",
]
CPP_WORK = ["try { throw std::runtime_error(text); } catch (std::exception &) { sink++; }"]
FRAMES = [
    "",
    "",
    "char room[{size}]; KEEP(room);",
    "char room[{size}]; KEEP(room);",
    "char *room = (char *)alloca({size} * one); KEEP(room);",
    "char room[{size}] __attribute__((aligned(64))); KEEP(room);",
]
HEAD = r"""
#include <alloca.h>
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#ifdef __cplusplus
#include <stdexcept>
#endif
#define APART static __attribute__((noinline))
#define KEEP(room) __asm__ volatile("" : : "r"(room) : "memory")
typedef void (*step)(void);
static volatile int one = 1;
static volatile long sink;
static char text[256] = "12.5", *volatile bad = (char *)16;
APART void own_free(void *block) { free(block); }
static void (*volatile release)(void *) = RELEASE;
static volatile step nothing, pending, fault;
static FILE *unbuffered;
static unsigned state;
static unsigned pick(unsigned count) { return ((state = state * 1103515245 + 12345) >> 16) % count; }
APART int compare(const void *a, const void *b) { sink += strlen(text); free(strdup(text)); return *(int *)a - *(int *)b; }
APART int call_back(const void *a, const void *b) { pending(); return a < b; }
APART void on_signal(int number) { snprintf(text, sizeof text, "%d", number); }
APART void give_up(int number) { fprintf(unbuffered, "signal %d\n", number); signal(SIGABRT, SIG_DFL); abort(); }
APART void raise_again(int number) { raise(number); }
"""
TAIL = r"""
APART void *run(void *unused) { layer0_0(); sink++; return unused; }
__attribute__((constructor)) static void prepare(void) { free(strdup(text)); sink += atoi(text); }
int main(int count, char **words) {
    state = atoi(words[2]);
    fault = faults[atoi(words[1])];
    setvbuf(unbuffered = fopen("/dev/null", "w"), NULL, _IONBF, 0);
    signal(SIGUSR1, on_signal);
    unsigned handler = pick(8);
    stack_t stack = {malloc(1 << 16), 0, 1 << 16};
    sigaltstack(&stack, NULL);
    struct sigaction action = {};
    action.sa_handler = handler & 1 ? give_up : raise_again;
    action.sa_flags = SA_RESETHAND | SA_NODEFER | (handler & 2 ? SA_ONSTACK : 0);
    if (handler < 4 && pick(2)) {
        sigaction(SIGSEGV, &action, NULL);
        sigaction(SIGABRT, &action, NULL);
    }
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 19);
    if (pick(5))
        run(NULL);
    else if (!pthread_create(&thread, &small, run, NULL))
        pthread_join(thread, NULL);
    return count;
}
"""
WRITES_CORES = Path("/proc/sys/kernel/core_pattern").read_text().strip() == "core"
LAYERS, WIDTH, HELPERS = 3, 3, 8


def faults_of(is_cpp):
    return FAULTS | CPP_FAULTS if is_cpp else FAULTS


def program(seed, is_cpp):
    chance = random.Random(seed)
    work = WORK + CPP_WORK * is_cpp
    lines = [f"#define RELEASE {chance.choice(['free', 'own_free', 'own_free'])}", HEAD]

    def define(name, last=""):
        frame = chance.choice(FRAMES).format(size=chance.choice([24, 72, 200, 1000, 5000]))
        earlier = " ".join(f"if (pick(3)) {{ {each} }}" for each in chance.sample(work, 3))
        lines.append(f"APART void {name}(void) {{ {frame} {earlier} {last} }}")

    # A helper may end in a tail call, and one call through a pointer leads to several.
    for number in range(HELPERS):
        define(f"helper{number}", chance.choice(work))
        work = [*work, f"helper{number}();", f"(pending = helper{number})();"]
    faults = faults_of(is_cpp)
    for name, statement in faults.items():
        define(
            f"fault_{name}",
            f"{statement} {chance.choice(['', chance.choice(WORK)])} sink = __LINE__;",
        )
    lines.append(
        f"static const step faults[] = {{{', '.join(f'fault_{each}' for each in faults)}}};"
    )
    for layer in reversed(range(LAYERS)):
        for number in range(WIDTH if layer else 1):
            callees = [f"layer{layer + 1}_{each}" for each in range(WIDTH)]
            callees = callees if layer + 1 < LAYERS else ["fault"] * WIDTH
            helper = f"helper{chance.randrange(HELPERS)}"
            direct = " else ".join(f"if (fault == fault_{each}) fault_{each}();" for each in faults)
            ways = [
                f"{callees[0]}();" if layer + 1 < LAYERS else direct,
                f"for (int i = 0; i <= one; i++) {{ pending = i ? {callees[1]} : {helper}; pending(); }}",
                f"pending = {callees[2]}; qsort(text, 2, 1, call_back);",
            ]
            last = f"int way = pick(7); if (way < 4) {{ {ways[0]} }} else if (way < 6) {{ {ways[1]} }} else {{ {ways[2]} }}"
            define(f"layer{layer}_{number}", last + chance.choice(["", " sink++;"]))
    return "\n".join([*lines, TAIL])


def build(folder, seed, command):
    """`command` is a compiler with its flags."""
    is_cpp = "++" in command.split()[0]
    source = folder / ("app.cpp" if is_cpp else "app.c")
    source.write_text(program(seed, is_cpp))
    flags = ["-g", "-w", "-pthread", "-Wl,--build-id", "-o", folder / "app", "-lz"]
    subprocess.run([*command.split(), source, *flags], check=True)
    return folder / "app"


def allow_core_files():
    resource.setrlimit(resource.RLIMIT_CORE, (1 << 30, 1 << 30))


def core_of(core, *command, environment=None):
    """Gives None unless the command crashes. The kernel must write core files beside it."""
    folder = core.with_suffix(".run")
    folder.mkdir()
    subprocess.run(
        list(map(str, command)),
        cwd=folder,
        preexec_fn=allow_core_files,
        capture_output=True,
        env=environment,
    )
    made = next(folder.glob("core*"), None)
    if made:
        made.rename(core)
    shutil.rmtree(folder)
    return made and core


def crashes(app, is_cpp, seeds):
    """Each fault's name and core file, once for each seed."""
    return [
        (name, core_of(app.parent / f"{name}-{seed}.core", app, number, seed * 101 + number))
        for number, name in enumerate(faults_of(is_cpp))
        for seed in seeds
    ]


def own_frames(result, image="app"):
    """The program's sure frames in the crashed thread, from the fault to `main`."""
    (thread,) = [each for each in result["threads"] if each["crashed"]]
    frames = []
    for each in thread["frames"]:
        if "scan" in each["trust"] or each["trust"] == "fp":
            break
        is_left_out = each.get("tail_call") or each.get("function") == "_start"
        if each.get("image") == image and not is_left_out:
            frames.append((each.get("function"), each.get("offset")))
    return frames
