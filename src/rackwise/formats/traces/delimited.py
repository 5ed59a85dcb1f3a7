"""Lines of separated values to a table."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from rackwise.formats.traces.table import LINE, Table
from rackwise.model.errors import InputError
from rackwise.model.wording import count

MAX_COLUMNS = 1000
_BATCH_CELLS = 2_000_000  # bounds the memory for cells that are not kept
_SEPARATORS = (",", ";", "\t", "|")


@dataclass(frozen=True)
class Header:
    titles: Sequence[str]
    separator: str
    line: int  # 0 if the file has none
    quoted: bool = False

    @property
    def names(self) -> list[str]:
        return [plain_name(title) for title in self.titles]

    def positions(self, wanted: Collection[str]) -> dict[str, int]:
        names = self.names
        return {name: names.index(name) for name in wanted if name in names}

    def table(self, path: Path, cells: pl.DataFrame) -> Table:
        return Table(path, cells, dict(zip(self.names, self.titles, strict=True)), self.separator)


def plain_name(title: str) -> str:
    """`Job ID`, `job_id`, `JobID%20` and `job id (s)` are all `jobid`."""
    return re.sub(r"%-?\d+$|\((?:s|sec|seconds)\)$|[\W_]", "", title.strip().lower())


def possible_headers(line: str, number: int) -> Iterator[Header]:
    """The line split at each likely separator, including any that `sacct --delimiter` chose."""
    chosen = re.match(r"\w+([^\w\s\"]{1,8})\w", line)
    for separator in (*(chosen.groups() if chosen else ()), *_SEPARATORS):
        titles = [title.strip().strip('"') for title in line.split(separator, MAX_COLUMNS)]
        if 1 < len(titles) <= MAX_COLUMNS:
            yield Header(titles, separator, number, line.startswith('"'))
    if 1 < len(words := line.split(None, MAX_COLUMNS)) <= MAX_COLUMNS:
        yield Header(words, " ", number)


def numbered_lines(text: str, after: int = 0) -> pl.DataFrame:
    """The columns `text` and LINE, for the lines past line `after` that are not blank."""
    batches: list[pl.DataFrame] = []
    at, number = 0, 1
    while at < len(text) or not batches:
        end = text.find("\n", at + _BATCH_CELLS) + 1 or len(text)
        lines = text[at:end].removesuffix("\n").split("\n")
        batch = pl.DataFrame({"text": lines}).with_row_index(LINE, number)
        batches.append(batch.filter(pl.col(LINE) > after, pl.col("text").str.contains(r"\S")))
        at, number = end, number + len(lines)
    return pl.concat(batches)


def split_lines(lines: pl.DataFrame, header: Header, wanted: Collection[str]) -> pl.DataFrame:
    """The wanted cells of lines that have no quoting."""
    cells = [
        pl.col("text").list.get(at, null_on_oob=True).alias(name)
        for name, at in header.positions(wanted).items()
    ]
    batches = list(lines.iter_slices(_BATCH_CELLS // len(header.titles))) or [lines]
    split = pl.col("text").str.split(header.separator)
    return pl.concat(batch.with_columns(split).select(LINE, *cells) for batch in batches)


def read_delimited(path: Path, text: str, header: Header, wanted: Collection[str]) -> Table:
    """The rows under a header, with CSV's quoting. Empty rows and `#` remarks are left out."""
    if '"' in text and len(header.separator) == 1:
        cells = pl.concat(_quoted_batches(path, text, header, wanted))
    else:
        lines = numbered_lines(text, header.line)
        if header.separator == " ":
            lines = single_spaced(lines)
        lines = lines.filter(pl.col("text").str.contains(r"[^\s,;|]"))
        found = pl.col("text").str.count_matches(header.separator, literal=True) + 1
        is_odd = found != len(header.titles)
        lines = lines.filter(~(is_odd & pl.col("text").str.starts_with("#")))
        for line, content in lines.filter(is_odd).iter_rows():
            _check_width(path, line, content.split(header.separator), header)
        cells = split_lines(lines, header, wanted)
    return header.table(path, cells)


def single_spaced(lines: pl.DataFrame) -> pl.DataFrame:
    return lines.with_columns(pl.col("text").str.strip_chars().str.replace_all(r"\s{2,}|\t", " "))


def wrong_width(path: Path, line: int, found: int, header: Header, fix: str) -> InputError:
    source = "the header" if header.line else "--fields"
    return InputError(
        f"{path}:{line}: this row has {count(found, 'field')}, but {source} has "
        f"{len(header.titles)}; {fix}"
    )


def _check_width(path: Path, line: int, cells: list[str], header: Header) -> None:
    """Empty cells may trail a row, or the header."""
    width = len(header.titles)
    if any(cell.strip() for cell in cells[width:]) or any(header.titles[len(cells) :]):
        raise wrong_width(path, line, len(cells), header, "mend or remove it")


def _quoted_batches(
    path: Path, text: str, header: Header, wanted: Collection[str]
) -> Iterator[pl.DataFrame]:
    positions = header.positions(wanted)
    rows = _quoted_rows(path, text, header)
    schema = {LINE: pl.UInt32} | dict.fromkeys(positions, pl.String)
    yield pl.DataFrame(schema=schema)
    while batch := list(islice(rows, 20_000)):
        columns = [[cells[at] for _, cells in batch] for at in positions.values()]
        yield pl.DataFrame([[line for line, _ in batch], *columns], schema=schema, orient="col")


def _quoted_rows(path: Path, text: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    source = islice(io.StringIO(text, newline="\n"), header.line, None)
    reader = csv.reader(source, delimiter=header.separator, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for cells in reader:
            is_odd = len(cells) != len(header.titles)
            if "".join(cells).strip() and not (is_odd and cells[0].startswith("#")):
                if is_odd:
                    _check_width(path, line, cells, header)
                yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}:{line}: bad quoting ({error}); mend that row") from None
