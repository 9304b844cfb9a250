"""Worksheets as tab-separated text, read in a process of their own.

calamine lays a worksheet out densely, and aborts the process where memory runs out, so one stray
cell in a small file could end the user's session. This file is also that process's script, and
therefore imports nothing of the package.
"""

import csv
import io
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_BYTES = 2**28
# The cells that the worksheets may span, and the memory that they may take: so much, and so much
# more for each byte of the file. A filled cell takes several bytes.
_CELLS, _CELLS_PER_BYTE = 2_000_000, 2
_MEMORY, _MEMORY_PER_BYTE = 2**29, 200
_TOO_LARGE = (
    "it is past the limit on cells or memory for a file of its size. Delete any stray cells far "
    "from the table, or save the table as CSV"
)


def worksheets(content: bytes, path: Path) -> Iterator[bytes]:
    """Yield each worksheet that has any cells, in UTF-8."""
    command = [sys.executable, "-P", __file__, str(path.stat().st_size)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        assert child.stdin and child.stdout  # noqa: PT018
        try:
            with suppress(BrokenPipeError), child.stdin:
                child.stdin.write(content)
            while isinstance(answer := pickle.load(child.stdout), bytes):
                yield answer
        except (EOFError, pickle.UnpicklingError):
            answer = _TOO_LARGE
        finally:
            child.kill()
    if answer is not None:
        raise ValueError(f"{path} is not a workbook that can be read: {answer}.")


def _converted(content: bytes, size: int) -> Iterator[bytes]:
    from python_calamine import CalamineWorkbook

    # Windows has no such limit, macOS may refuse it, and a lower one may be in force.
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY + _MEMORY_PER_BYTE * size,) * 2)
    room = _CELLS + _CELLS_PER_BYTE * size
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if (room := room - sheet.height * sheet.width) < 0:
            raise MemoryError
        if rows := sheet.to_python():
            text = io.StringIO()
            csv.writer(text, delimiter="\t").writerows(map(_shown, row) for row in rows)
            yield text.getvalue().encode()


def _shown(cell: object) -> object:
    """A workbook holds every number as a float, slide numbers too."""
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else cell
    return " ".join(cell.splitlines()) if isinstance(cell, str) else cell


def _answers() -> Iterator[bytes | str | None]:
    """Yield the worksheets, and then None or what went wrong."""
    try:
        yield from _converted(sys.stdin.buffer.read(), int(sys.argv[1]))
    except BaseException as error:  # A panic in Rust is no Exception.
        yield _TOO_LARGE if isinstance(error, MemoryError) else str(error)
    yield None


if __name__ == "__main__":
    for each in _answers():
        pickle.dump(each, sys.stdout.buffer)
        sys.stdout.buffer.flush()
