"""A Windows job object, which kills all its processes when it closes, however Perch ends."""

import contextlib
import ctypes
import sys
from ctypes import wintypes

assert sys.platform == "win32"

SUSPENDED = 0x4  # a creation flag, so that a process has no child before it is in the job

_KILL_ON_CLOSE = 0x2000
_PROCESS_LIST, _EXTENDED_LIMITS = 3, 9
_SET_QUOTA_AND_TERMINATE = 0x101

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
        ("io", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class _Members(ctypes.Structure):
    """JOBOBJECT_BASIC_PROCESS_ID_LIST."""

    _fields_ = (
        ("assigned", wintypes.DWORD),
        ("listed", wintypes.DWORD),
        ("pids", ctypes.c_size_t * 1024),
    )


class JobObject:
    def __init__(self, pid: int) -> None:
        """Put a process that was started suspended in a new job, and resume it."""
        import psutil

        self._handle = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
        process = wintypes.HANDLE(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        limits = _Limits(flags=_KILL_ON_CLOSE)
        joined = _kernel.SetInformationJobObject(
            self._handle, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)
        ) and _kernel.AssignProcessToJobObject(self._handle, process)
        error = ctypes.get_last_error()
        if not joined:
            _kernel.TerminateProcess(process, 1)
            _kernel.CloseHandle(self._handle)
        _kernel.CloseHandle(process)
        if not joined:
            raise ctypes.WinError(error)
        psutil.Process(pid).resume()

    def end(self) -> int:
        """Kill the job's processes, and return how many were still running."""
        import psutil

        members, running = _Members(), 0
        _kernel.QueryInformationJobObject(
            self._handle, _PROCESS_LIST, ctypes.byref(members), ctypes.sizeof(members), None
        )
        for pid in members.pids[: members.listed]:
            with contextlib.suppress(psutil.Error, OSError):
                running += psutil.Process(pid).name().lower() != "conhost.exe"  # its console
        _kernel.TerminateJobObject(self._handle, 1)
        _kernel.CloseHandle(self._handle)
        return running
