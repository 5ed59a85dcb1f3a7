"""Splitting `sacct --parsable` output, which neither quotes nor escapes what users typed."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from rackwise.formats.traces.delimited import Header, numbered_lines, split_lines, wrong_width
from rackwise.formats.traces.table import LINE, Table

_FIX = "mend or remove it, or export without fields that users type, such as JobName"
_TYPED_BY_USERS = frozenset(
    {"jobname", "submitline", "comment", "admincomment", "systemcomment", "constraints", "extra",
     "workdir", "stdin", "stdout", "stderr", "licenses", "container", "wckey"}
)  # fmt: skip
_SHAPES = {
    **dict.fromkeys(("submit", "eligible", "start", "end"), r"(?:\d[\d:T /.+-]{7,}|Unknown|None)"),
    **dict.fromkeys(("nnodes", "allocnodes", "reqnodes", "elapsedraw"), r"[\d.K-]+"),
    **dict.fromkeys(("jobid", "jobidraw"), r"\d[\w.+%,:\[\]-]*"),
    **dict.fromkeys(("elapsed", "suspended", "segmentsize"), r"[\d:-]*"),
    **dict.fromkeys(("timelimit", "timelimitraw", "exclusive"), r"[\w:-]*"),
    **dict.fromkeys(("alloctres", "reqtres"), r"(?:[\w/:.-]+=[\w/:.,=-]+)?"),
    "state": r"[A-Z_]+(?: by \d+)?",
}
_MARK = "\x1f"  # stands for a separator of any length


def read_parsable(path: Path, text: str, header: Header, wanted: Collection[str]) -> Table:
    """The rows, even where a job's name or command holds the separator or a newline."""
    lines = numbered_lines(text, header.line)
    extra = _separators(lines, header) - (len(header.titles) - 1)
    if (extra < 0).any():
        lines = _rejoin(path, lines, header)
        extra = _separators(lines, header) - (len(header.titles) - 1)
    cells = split_lines(lines.filter(extra == 0), header, wanted)
    if (extra > 0).any():
        cells = pl.concat([cells, _realign(path, lines.filter(extra > 0), header, wanted)])
    cells = cells.filter(pl.any_horizontal(pl.exclude(LINE) != ""))
    return header.table(path, cells.sort(LINE))


def _separators(lines: pl.DataFrame, header: Header) -> pl.Series:
    return lines["text"].str.count_matches(header.separator, literal=True).cast(pl.Int64)


def _rejoin(path: Path, lines: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Put together the rows that a newline broke."""
    names, separators = header.names, _separators(lines, header)
    typed = [at for at, name in enumerate(names) if name in _TYPED_BY_USERS]
    full, counts = len(names) - 1, separators.to_list()
    id_first = names[0] in ("jobid", "jobidraw")
    opens = lines["text"].str.contains(rf"^\d\S*?{pl.escape_regex(header.separator)}").to_list()
    is_whole = [
        n >= full and (opened or not id_first) for n, opened in zip(counts, opens, strict=True)
    ]
    # Surplus separators hide which field the newline is in.
    breakable = range(min(typed, default=full), full)
    row = list(range(len(counts)))  # for each line, the line on which its row starts
    for first in (separators < full).arg_true():
        if row[first] != first:
            continue
        last, found = first, counts[first]
        while found < full and found in breakable and (opens[first] or not id_first):
            if last + 1 == len(row) or is_whole[last + 1]:
                break
            last += 1
            found += counts[last]
        if found >= full:
            row[first : last + 1] = [first] * (last + 1 - first)
        elif first and full in typed and not opens[first]:
            row[first : last + 1] = [row[first - 1]] * (last + 1 - first)
        else:
            raise wrong_width(path, lines[LINE][first], counts[first] + 1, header, _FIX)
    rows = lines.with_columns(row=pl.Series(row))
    broken = pl.col("row").is_duplicated()
    joined = rows.filter(broken).group_by("row").agg(pl.first(LINE), pl.col("text").str.join("\n"))
    return pl.concat([rows.filter(~broken).drop("row"), joined.drop("row")]).sort(LINE)


def _realign(
    path: Path, lines: pl.DataFrame, header: Header, wanted: Collection[str]
) -> pl.DataFrame:
    """Give the surplus separators to users' text, so that the other fields have their shapes."""
    positions, parts = header.positions(wanted), []
    for at, name in enumerate(header.names):
        shape = ".*?" if name in _TYPED_BY_USERS else _SHAPES.get(name, f"[^{_MARK}\n]*")
        parts.append(f"(?<{name}>{shape})" if positions.get(name) == at else f"(?:{shape})")
    pattern = f"(?s)^{_MARK.join(parts)}$".replace(r"\d", "[0-9]").replace(r"\w", "0-9A-Za-z_")
    marked = lines["text"].str.replace_all(header.separator, _MARK, literal=True)
    cells = marked.str.extract_groups(pattern).struct.unnest()
    for line, content in lines.filter(cells.to_series().is_null()).head(1).iter_rows():
        raise wrong_width(path, line, content.count(header.separator) + 1, header, _FIX)
    return cells.with_columns(lines[LINE]).select(LINE, *positions)
