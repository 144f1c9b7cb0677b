"""Split any input by person and map a function over the parts: in this process, on local cores or on Dask.

    with split_by_person("records/", "records", read_options, shard_options, towers=towers) as shards:
        model = fit(shards.sample(2_000))
        tables = shards.map(functools.partial(recover, model=model))
        write(tables, shards.ledger)

A small input stays in memory. A larger one is split on disk, where each shard's result is kept as it finishes, so the
same call with the same `work_dir` resumes after an interruption. The folder is emptied when the block succeeds.
"""

import functools
import itertools
import json
import logging
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from hierembed.io import readers, spill
from hierembed.io.cleaning import Cleaner, Rows
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.options import ReadOptions, ShardOptions
from hierembed.io.outputs import write_json
from hierembed.io.people import DUPLICATE, PersonRows, encode, id_hashes, stable_order
from hierembed.io.sources import Source
from hierembed.io.work_folder import WorkFolder, fingerprint
from hierembed.parallel import workers

Tables = Mapping[str, pd.DataFrame]
ShardFunction = Callable[[pd.DataFrame], Tables]

ROWS_PER_JOB = 500_000
"""Unless `jobs` says otherwise, another core joins in for each this many rows, which repays its start."""
_MIN_SHARDS, _PIECES_PER_JOB = 16, 4
_log = logging.getLogger(__name__)


class Shards(ABC):
    """An input split by person.

    Attributes:
        ledger: What was read. For an input on disk, duplicates are counted by the first `map`.
        people: Every id in the input, sorted, including those whose rows were all dropped.
    """

    def __init__(self, ledger: Ledger, people: pd.Index, options: ShardOptions) -> None:
        self.ledger, self.people, self.options = ledger, people, options

    def sample(self, people: int) -> pd.DataFrame:
        """All rows of this many people, chosen by a hash of their ids and so the same however the input is split."""
        chosen = self.people[np.sort(np.argsort(id_hashes(self.people), kind="stable")[:people])]
        frame = self._rows_including(chosen)
        frame = frame.assign(user_id=frame["user_id"].cat.set_categories(chosen))
        return frame[frame["user_id"].notna()].reset_index(drop=True)

    def whole(self) -> pd.DataFrame:
        """Every row in one frame, as a reader returns it."""
        readers.check_rows(self.ledger)
        return self._whole()

    def complete_ledger(self) -> Ledger:
        """The ledger with duplicates counted, for when there is no other work to do."""
        self.map(_no_tables, threads=True)
        return self.ledger

    def map(self, function: ShardFunction, *, threads: bool = False) -> dict[str, pd.DataFrame]:
        """Call `function` on each shard and join the tables it returns, name by name, sorted by any `user_id`.

        Args:
            function: Gets whole people in a reader's form; the categories of `user_id` are the shard's people, with or
                without rows. It must pickle, and return frames that Arrow can store. For the result not to depend on
                the split, each person's rows must depend on that person alone.
            threads: Use threads for local cores, not processes: for a function that releases the GIL.

        Returns:
            For each name that `function` returns, the rows from all shards as one frame.
        """
        results = self._map(function, threads)
        return {name: _merge([result[name] for result in results]) for name in results[0]}

    def map_in_batches(self, function: ShardFunction, people: int) -> Iterator[dict[str, pd.DataFrame]]:
        """Do as `map` does, for results that are too large to join at once.

        Args:
            function: As for `map`. Each table that it returns must be sorted by its `user_id`.
            people: How many people each batch holds.

        Returns:
            The joined tables of one batch after another, in order of id.
        """
        results, firsts = self._map(function, threads=False), self.people[people::people]
        cut = [{name: _cut_before(table, firsts) for name, table in result.items()} for result in results]
        return ({name: _merge([next(each[name]) for each in cut]) for name in cut[0]} for _ in range(len(firsts) + 1))

    @abstractmethod
    def parts(self) -> Iterator[pd.DataFrame]:
        """The shards one at a time, for work in this process. They are in no order of id."""

    @abstractmethod
    def _whole(self) -> pd.DataFrame: ...

    @abstractmethod
    def _rows_including(self, people: pd.Index) -> pd.DataFrame: ...

    @abstractmethod
    def _map(self, function: ShardFunction, threads: bool) -> Sequence[Mapping[str, pa.Table]]: ...

    def _jobs(self) -> int:
        return self.options.jobs or max(1, min(workers.local_cores(), self.ledger.rows_kept // ROWS_PER_JOB))

    def _run_locally(self, function: ShardFunction, tasks: Sequence[Any], threads: bool) -> Iterator[Any]:
        jobs = max(1, min(self._jobs(), len(tasks)))
        return (workers.run_on_threads if threads or jobs == 1 else workers.run_on_processes)(function, tasks, jobs)


@contextmanager
def split_by_person(
    source: Source,
    table: str,
    read_options: ReadOptions | None = None,
    shard_options: ShardOptions | None = None,
    *,
    towers: pd.DataFrame | None = None,
) -> Iterator[Shards]:
    """Read an input of any size and split it into shards: parts that each hold all the rows of some people.

    Args:
        source: A file, folder, pattern, list of those, or data frame.
        table: `visits`, `fixes`, `records` or `times`. Rows come as `read_visits`, `read_fixes` and so on give them.
        read_options: The time zone, column names and the like, for input that needs them.
        shard_options: Cores, a Dask scheduler, or a folder from which an interrupted call resumes.
        towers: The table from `read_towers`, for records by cell.

    Yields:
        The shards, which can be used until the `with` block ends.

    Raises:
        InputError: The input cannot be used; the message says why.
    """
    options, cleaner = shard_options or ShardOptions(), readers.open_table(source, table, read_options, towers)
    readers.check_not_repetition(cleaner.input)
    with ExitStack() as stack:
        client = stack.enter_context(workers.connect(options.scheduler)) if options.scheduler else None
        work = WorkFolder(cleaner, options, stack)
        frame = None if work.holds_this_input() else _read(cleaner, options, work)
        yield (_DiskShards(work, options, client) if frame is None else _MemoryShards(frame, cleaner.ledger, options))
        work.clear()


class _MemoryShards(Shards):
    def __init__(self, frame: pd.DataFrame, ledger: Ledger, options: ShardOptions) -> None:
        super().__init__(ledger, frame["user_id"].cat.categories, options)
        self._frame = frame

    def parts(
        self,
    ) -> Iterator[pd.DataFrame]:
        return self._pieces(1 + 2 * len(self._frame) // self.options.rows_in_memory)

    def _whole(self) -> pd.DataFrame:
        return self._frame

    def _rows_including(self, people: pd.Index) -> pd.DataFrame:
        return self._frame

    def _map(self, function: ShardFunction, threads: bool) -> list[dict[str, pa.Table]]:
        pieces = self._jobs() * _PIECES_PER_JOB if self._jobs() > 1 else 1 + len(self._frame) // ROWS_PER_JOB
        tasks = [functools.partial(_run_piece, number, piece) for number, piece in enumerate(self._pieces(pieces))]
        results = dict(_progress(self._run_locally(function, tasks, threads), self.options, len(tasks)))
        return [results[number] for number in range(len(tasks))]

    def _pieces(self, count: int) -> Iterator[pd.DataFrame]:
        person = self._frame["user_id"].array.codes
        bounds = np.unique([0, *person[np.arange(1, count) * len(person) // count], len(self.people)])
        rows = np.searchsorted(person, bounds)
        for first, end, first_row, end_row in zip(bounds, bounds[1:], rows, rows[1:], strict=False):
            users = pd.Categorical.from_codes(person[first_row:end_row] - int(first), self.people[first:end])
            yield self._frame.iloc[first_row:end_row].reset_index(drop=True).assign(user_id=users)


class _DiskShards(Shards):
    def __init__(self, work: WorkFolder, options: ShardOptions, client: Any) -> None:
        manifest = work.manifest()
        ledger = Ledger.from_dict(manifest["ledger"])
        self._spill = spill.Spill(work.path, manifest["runs"], ledger.timezone, manifest["labels"])
        self._bounds, self._client = manifest["bounds"], client
        super().__init__(ledger, pd.Index(self._spill.ids().sort().to_pandas()), options)
        ledger.people = len(self.people)

    def parts(self) -> Iterator[pd.DataFrame]:
        all_duplicates = 0
        for buckets in itertools.pairwise(self._bounds):
            frame, duplicates = self._spill.load(*buckets)
            all_duplicates += duplicates
            yield frame
        self._count_duplicates(all_duplicates)

    def _whole(self) -> pd.DataFrame:
        frame, duplicates = self._spill.load(0, spill.BUCKETS)
        self._count_duplicates(duplicates)
        return frame

    def _count_duplicates(self, duplicates: int) -> None:
        if DUPLICATE not in self.ledger.dropped:
            self.ledger.drop(DUPLICATE, duplicates)

    def _rows_including(self, people: pd.Index) -> pd.DataFrame:
        return self._spill.load(0, int(spill.buckets_of(people).max(initial=0)) + 1)[0]

    def _map(self, function: ShardFunction, threads: bool) -> list[dict[str, pa.Table]]:
        folder = self._spill.folder / f"results-{fingerprint(function)}"
        folder.mkdir(exist_ok=True)
        ranges = {folder / str(number): pair for number, pair in enumerate(itertools.pairwise(self._bounds))}
        tasks = [functools.partial(_run_shard, self._spill, ranges[path], path) for path in ranges if not path.exists()]
        if len(tasks) < len(ranges):
            _log.info("Resuming: %d of %d shards are already finished", len(ranges) - len(tasks), len(ranges))
        if self._client:
            running = workers.run_on_cluster(function, tasks, self._client, folder)
        else:
            running = self._run_locally(function, tasks, threads)
        for _ in _progress(running, self.options, len(tasks)):
            pass
        summaries = {path: json.loads((path / "shard.json").read_text(encoding="utf-8")) for path in ranges}
        self._count_duplicates(sum(summary["duplicates"] for summary in summaries.values()))
        return [
            {name: spill.read_arrow(path / f"{number}.arrow") for number, name in enumerate(summary["tables"])}
            for path, summary in summaries.items()
        ]


def _read(cleaner: Cleaner, options: ShardOptions, work: WorkFolder) -> pd.DataFrame | None:
    """One pass over the input. Returns it whole if it is small; else writes the split and returns None."""
    batches: list[Rows] = []
    bucket_rows, runs, held = np.zeros(spill.BUCKETS, np.int64), 0, 0

    def write_run() -> None:
        nonlocal bucket_rows, runs, held
        bucket_rows += spill.write_run(work.path, runs, PersonRows.gather(batches))
        runs, held = runs + 1, 0
        if bucket_rows.max() > readers.MAX_ROWS:
            raise InputError(f"{cleaner.ledger.source}: one person has over {readers.MAX_ROWS:,} rows; check user_id")

    try:
        with tqdm(desc="Reading", unit=" rows", unit_scale=True, **_bar(options)) as bar:
            for rows in cleaner:
                batches.append(rows)
                held += len(rows)
                bar.update(len(rows))
                if held > options.rows_in_memory:
                    write_run()
        if not runs and not options.scheduler:
            return readers.collect(batches, cleaner)
        if batches:
            write_run()
        rows_per_shard = max(1, min(options.rows_in_memory // 2, int(bucket_rows.sum()) // _MIN_SHARDS))
        if cleaner.towers is not None:
            spill.write_towers(work.path, cleaner.towers)
        bounds = spill.choose_bounds(bucket_rows, rows_per_shard)
        work.finish_split(runs=runs, bounds=bounds, labels=cleaner.labels, ledger=cleaner.ledger.to_dict())
    except BaseException:
        work.clear()  # half a split is of no use, and holds personal data
        raise
    return None


def _no_tables(_frame: pd.DataFrame) -> Tables:
    return {}


def _apply(function: ShardFunction, frame: pd.DataFrame) -> dict[str, pa.Table]:
    tables = {name: pa.Table.from_pandas(table, preserve_index=False) for name, table in function(frame).items()}
    return {name: _with_text_ids(table) for name, table in tables.items()}


def _with_text_ids(table: pa.Table) -> pa.Table:
    table = table.replace_schema_metadata()
    if (position := table.schema.get_field_index("user_id")) < 0:
        return table
    return table.set_column(position, "user_id", table["user_id"].cast(pa.large_string()))


def _run_piece(number: int, frame: pd.DataFrame, function: ShardFunction) -> tuple[int, dict[str, pa.Table]]:
    return number, _apply(function, frame)


def _run_shard(split: spill.Spill, buckets: tuple[int, int], result: Path, function: ShardFunction) -> None:
    """Make one shard's result. It appears under its name only when whole."""
    if result.exists():  # Dask runs a lost worker's finished tasks again
        return
    frame, duplicates = split.load(*buckets)
    tables = _apply(function, frame)
    partial = Path(tempfile.mkdtemp(prefix=".partial-", dir=result.parent))
    for number, table in enumerate(tables.values()):
        spill.write_arrow(partial / f"{number}.arrow", table)
    write_json({"tables": list(tables), "duplicates": duplicates}, partial / "shard.json")
    try:
        partial.rename(result)
    except OSError:
        if not result.exists():  # else a worker that was thought lost finished it first
            raise


def _cut_before(table: pa.Table, ids: pd.Index) -> Iterator[pa.Table]:
    cuts = np.searchsorted(table["user_id"].to_numpy(), ids.to_numpy(object))
    return (table[start:end] for start, end in itertools.pairwise([0, *cuts, len(table)]))


def _merge(tables: Sequence[pa.Table]) -> pd.DataFrame:
    """Empty tables are left out, since their columns' types are arbitrary."""
    merged = pa.concat_tables([table for table in tables if len(table)] or tables[:1], promote_options="permissive")
    if "user_id" in merged.column_names:
        ids, person = encode(merged["user_id"].cast(pa.string()).chunks)
        merged = merged.take(stable_order(pc.rank(ids, tiebreaker="first").to_numpy()[person]))
    return merged.to_pandas()


def _bar(options: ShardOptions) -> dict[str, Any]:
    return {"disable": not options.progress, "delay": 2, "mininterval": 1}


def _progress(results: Iterable[Any], options: ShardOptions, total: int) -> Iterable[Any]:
    return tqdm(results, desc="Shards", total=total, unit=" shards", **_bar(options))
