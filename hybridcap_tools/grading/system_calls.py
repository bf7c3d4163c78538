"""The system calls that students' code may make. Any other raises a PermissionError.

Landlock guards the contents of files. This list guards the rest: there is no way to open a socket,
to start or signal a process, to share memory with one, or to change a file's mode, owner or dates.
"""

import errno
import fcntl
import mmap
import os
import socket
import termios
from contextlib import suppress

from seccompy import Action, ArgCmp, CmpOp, Filter, syscall_nr

FILES = """
    read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek sendfile close
    close_range dup dup2 dup3 pipe pipe2 flock fsync fdatasync ftruncate fadvise64 umask
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
    getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat
    rename renameat renameat2
"""
MEMORY = "brk mmap munmap mremap mprotect madvise msync mbind get_mempolicy membarrier"
THREADS = """
    futex set_robust_list set_tid_address rseq arch_prctl sched_yield sched_getaffinity getcpu
    sched_getparam sched_getscheduler sched_get_priority_min sched_get_priority_max exit exit_group
"""
WAITING = """
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2 pause
    nanosleep clock_nanosleep alarm setitimer getitimer restart_syscall sigaltstack
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigtimedwait
"""
FACTS = """
    getpid getppid gettid getuid geteuid getgid getegid getrlimit getrusage times uname sysinfo
    time gettimeofday clock_gettime clock_getres getrandom
"""
OWN_SOCKETS = "sendto recvfrom getsockname getsockopt shutdown"  # for a `socketpair`, see below
# Neither can name another process, as F_SETOWN would, or reach a device or a file's attributes.
FCNTL = "F_DUPFD F_DUPFD_CLOEXEC F_GETFD F_SETFD F_GETFL F_SETFL F_GETLK F_SETLK F_SETLKW"
IOCTL = "FIOCLEX FIONCLEX FIONBIO TCGETS TIOCGWINSZ"
CLONE_THREAD, PR_SET_NAME, PR_GET_NAME = 0x10000, 15, 16  # from <linux/sched.h>, <linux/prctl.h>
SOCKET_KIND = 0xF  # the other bits of a socket's type are flags


def restrict_system_calls() -> None:
    """Hold this thread, and any that it starts, to the list."""
    rules = Filter(default=Action.ERRNO | errno.EPERM)
    shared = mmap.MAP_SHARED | mmap.MAP_ANONYMOUS  # such memory would escape the limit
    rules.errno("mmap", errno.EPERM, args=[_bits(3, shared, shared)])
    for name in _on_this_processor(FILES, MEMORY, THREADS, WAITING, FACTS, OWN_SOCKETS):
        rules.allow(name)

    # Before Linux 6.2, Landlock does not see a file being emptied unless it is opened for writing.
    flags = 2
    rules.allow("openat", args=[_bits(flags, os.O_ACCMODE | os.O_TRUNC, os.O_RDONLY)])
    rules.allow("openat", args=[_bits(flags, os.O_ACCMODE, os.O_WRONLY)])
    rules.allow("openat", args=[_bits(flags, os.O_ACCMODE, os.O_RDWR)])
    for command in FCNTL.split():
        rules.allow("fcntl", args={1: getattr(fcntl, command)})
    for command in IOCTL.split():
        rules.allow("ioctl", args={1: getattr(termios, command)})
    # Copying a file sets its mode. That does nothing here, and reports no error.
    for name in _on_this_processor("chmod fchmod fchmodat"):
        rules.errno(name, 0)

    # Threads, and no processes. A filter cannot read clone3's flags, and the C library falls back.
    rules.allow("clone", args=[_bits(0, CLONE_THREAD, CLONE_THREAD)])
    rules.errno("clone3", errno.ENOSYS)
    rules.allow("prctl", args={0: PR_SET_NAME})
    rules.allow("prctl", args={0: PR_GET_NAME})
    rules.allow("kill", args={0: os.getpid()})
    rules.allow("tgkill", args={0: os.getpid()})
    rules.allow("prlimit64", args={0: 0, 2: 0})  # its own limits, and only to read them

    # asyncio wakes itself through two joined stream sockets, which can reach nothing else.
    is_local = ArgCmp(0, CmpOp.EQ, socket.AF_UNIX)
    rules.allow("socketpair", args=[is_local, _bits(1, SOCKET_KIND, socket.SOCK_STREAM)])
    rules.load()


def _bits(argument: int, mask: int, value: int) -> ArgCmp:
    """The condition that the argument at this place, under the mask, has this value."""
    return ArgCmp(argument, CmpOp.MASKED_EQ, value, mask)


def _on_this_processor(*groups: str) -> list[int]:
    """The numbers of these calls. Arm lacks the older ones."""
    numbers = []
    for name in " ".join(groups).split():
        with suppress(ValueError):
            numbers.append(syscall_nr(name))
    return numbers
