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
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from hierembed.io import limits, shard_results, spill
from hierembed.io.cleaning import Cleaner, Rows
from hierembed.io.dropping import DUPLICATE
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.options import ReadOptions, ShardOptions
from hierembed.io.people import PersonRows, collect, id_hashes
from hierembed.io.shard_results import ShardFunction, ShardResult
from hierembed.io.sources import Source
from hierembed.io.work_folder import WorkFolder, fingerprint
from hierembed.parallel import workers

ROWS_PER_JOB = 500_000
"""Unless `jobs` says otherwise, another core joins in for each this many rows, which repays its start."""
_SHARDS_PER_JOB = 4  # in memory; more than one, so that a slow shard does not leave the other cores idle
_log = logging.getLogger(__name__)


class Shards(ABC):
    """An input split into shards, each of which holds all the rows of some people. `split_by_person` makes one.

    Attributes:
        ledger: What was read. For an input on disk, duplicates are counted only once every shard has been loaded.
        people: Every id in the input, sorted, including those whose rows were all dropped.
        options: Where and how the work runs.
    """

    def __init__(self, ledger: Ledger, people: pd.Index, options: ShardOptions) -> None:
        self.ledger, self.people, self.options = ledger, people, options

    def sample(self, people: int) -> pd.DataFrame:
        """Return all the rows of some people, as a reader does.

        Args:
            people: How many people. A hash of their ids chooses them, so they are the same however the input is split.
        """
        chosen = self.people[np.sort(np.argsort(id_hashes(self.people), kind="stable")[:people])]
        frame = self._rows_including(chosen)
        frame = frame.assign(user_id=frame["user_id"].cat.set_categories(chosen))
        return frame[frame["user_id"].notna()].reset_index(drop=True)

    @abstractmethod
    def whole(self) -> pd.DataFrame:
        """Return every row in one frame, as a reader does. Raises InputError if they are too many to hold."""

    @abstractmethod
    def parts(self) -> Iterator[pd.DataFrame]:
        """Yield the shards one at a time, for work in this process. They are in no order of id."""

    def complete_ledger(self) -> Ledger:
        """Return the ledger with duplicates counted, for when there is no other work to do."""
        self.map(_no_tables, threads=True)
        return self.ledger

    def map(self, function: ShardFunction, *, threads: bool = False) -> dict[str, pd.DataFrame]:
        """Call `function` on each shard and join the tables it returns, name by name, sorted by any `user_id`.

        Args:
            function: Takes a frame like a reader's, and returns a dictionary of frames that Arrow can store. The
                categories of `user_id` are the shard's people, with or without rows. The function must be one that
                `pickle` can store, such as a module's own. It should treat each person alone, or else the result will
                depend on the split.
            threads: Use threads for local cores, not processes: for a function that releases the GIL.

        Returns:
            For each name that `function` returns, the rows from all shards as one frame.

        Raises:
            OSError: A worker was killed, or the Dask scheduler was lost.
        """
        return shard_results.join(self._map(function, threads))

    def map_in_batches(self, function: ShardFunction, people: int) -> Iterator[dict[str, pd.DataFrame]]:
        """Do as `map` does, for results that are too large to join at once.

        Args:
            function: As for `map`. Each table that it returns must be sorted by its `user_id`.
            people: How many people each batch holds.

        Returns:
            The joined tables of one batch after another, in order of id.
        """
        firsts = self.people[people::people]
        cut = [shard_results.cut_before(result, firsts) for result in self._map(function, threads=False)]
        return map(shard_results.join, zip(*cut, strict=True))

    @abstractmethod
    def _rows_including(self, people: pd.Index) -> pd.DataFrame: ...

    @abstractmethod
    def _map(self, function: ShardFunction, threads: bool) -> Sequence[ShardResult]: ...

    @functools.cached_property
    def _jobs(self) -> int:
        worthwhile = self.ledger.rows_kept // ROWS_PER_JOB
        return self.options.jobs or (min(workers.local_cores(), worthwhile) if worthwhile > 1 else 1)

    def _wait_for(self, running: Iterable[Any], tasks: int) -> list[Any]:
        return list(tqdm(running, desc="Shards", total=tasks, unit=" shards", **_bar_style(self.options)))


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
    options, cleaner = shard_options or ShardOptions(), Cleaner(source, table, read_options, towers)
    limits.check_not_repetition(cleaner.input)
    with ExitStack() as stack:
        client = stack.enter_context(workers.connect(options.scheduler)) if options.scheduler else None
        work = WorkFolder(cleaner, options, stack)
        resuming = work.holds_this_input()
        try:
            frame = None if resuming else _read(cleaner, options, work)
        except BaseException:
            work.clear()  # half a split is of no use, and holds personal data
            raise
        yield _DiskShards(work, options, client) if frame is None else MemoryShards(frame, cleaner.ledger, options)
        work.clear()


class MemoryShards(Shards):
    """The shards of a frame that is in memory and in a reader's form. Each is a range of its rows."""

    def __init__(self, frame: pd.DataFrame, ledger: Ledger, options: ShardOptions) -> None:
        super().__init__(ledger, frame["user_id"].cat.categories, options)
        self._frame = frame

    def whole(self) -> pd.DataFrame:
        return self._frame

    def parts(self) -> Iterator[pd.DataFrame]:
        return self._cut(1 + 2 * len(self._frame) // self.options.rows_in_memory)

    def _rows_including(self, people: pd.Index) -> pd.DataFrame:
        return self._frame

    def _map(self, function: ShardFunction, threads: bool) -> list[ShardResult]:
        count = self._jobs * _SHARDS_PER_JOB if self._jobs > 1 else 1 + len(self._frame) // ROWS_PER_JOB
        tasks = [functools.partial(shard_results.compute, shard) for shard in self._cut(count)]
        return self._wait_for(workers.run_locally(function, tasks, self._jobs, threads), len(tasks))

    def _cut(self, count: int) -> Iterator[pd.DataFrame]:
        """At most `count` shards of about equal length."""
        person = self._frame["user_id"].array.codes
        cuts = person[np.arange(1, count) * len(person) // count]
        bounds = np.unique([0, *cuts, len(self.people)])
        rows = np.searchsorted(person, bounds)
        for first, end, first_row, end_row in zip(bounds, bounds[1:], rows, rows[1:], strict=False):
            users = pd.Categorical.from_codes(person[first_row:end_row] - int(first), self.people[first:end])
            yield self._frame.iloc[first_row:end_row].reset_index(drop=True).assign(user_id=users)


class _DiskShards(Shards):
    """The shards of a finished split in a work folder. `client` is Dask's, or None to work on this machine."""

    def __init__(self, work: WorkFolder, options: ShardOptions, client: Any) -> None:
        manifest = work.manifest()
        ledger = Ledger.from_dict(manifest["ledger"])
        self._spill = spill.Spill(work.path, manifest["runs"], ledger.timezone, manifest["labels"])
        self._buckets, self._client = list(itertools.pairwise(manifest["bounds"])), client
        super().__init__(ledger, pd.Index(self._spill.ids().sort().to_pandas()), options)
        ledger.people = len(self.people)

    def whole(self) -> pd.DataFrame:
        limits.check_rows(self.ledger)
        frame, duplicates = self._spill.load(0, spill.BUCKETS)
        self._count_duplicates(duplicates)
        return frame

    def parts(self) -> Iterator[pd.DataFrame]:
        all_duplicates = 0
        for buckets in self._buckets:
            frame, duplicates = self._spill.load(*buckets)
            all_duplicates += duplicates
            yield frame
        self._count_duplicates(all_duplicates)

    def _rows_including(self, people: pd.Index) -> pd.DataFrame:
        return self._spill.load(0, int(spill.buckets_of(people).max(initial=0)) + 1)[0]

    def _map(self, function: ShardFunction, threads: bool) -> Sequence[ShardResult]:
        folder = self._spill.folder / f"results-{fingerprint(function)}"
        folder.mkdir(exist_ok=True)
        paths = [folder / str(number) for number in range(len(self._buckets))]
        tasks = [
            functools.partial(shard_results.compute_and_store, self._spill, buckets, path)
            for buckets, path in zip(self._buckets, paths, strict=True)
            if not path.exists()
        ]
        if len(tasks) < len(paths):
            _log.info("Resuming: %d of %d shards are already finished", len(paths) - len(tasks), len(paths))
        if self._client:
            self._wait_for(workers.run_on_cluster(function, tasks, self._client, folder), len(tasks))
        else:
            self._wait_for(workers.run_locally(function, tasks, self._jobs, threads), len(tasks))
        results, duplicates = zip(*map(shard_results.load, paths), strict=True)
        self._count_duplicates(sum(duplicates))
        return list(results)

    def _count_duplicates(self, duplicates: int) -> None:
        if DUPLICATE not in self.ledger.dropped:
            self.ledger.drop(DUPLICATE, duplicates)


def _read(cleaner: Cleaner, options: ShardOptions, work: WorkFolder) -> pd.DataFrame | None:
    """Read the input once. Return it whole if it is small; else write its split to `work` and return None."""
    batches: list[Rows] = []
    writer, rows_held = spill.SpillWriter(), 0

    def write_run() -> None:
        writer.write_run(work.path, PersonRows.gather(batches))
        if writer.fullest_bucket > limits.MAX_ROWS:
            raise InputError(f"{cleaner.ledger.source}: one person has over {limits.MAX_ROWS:,} rows; check user_id")

    with tqdm(desc="Reading", unit=" rows", unit_scale=True, **_bar_style(options)) as bar:
        for rows in cleaner:
            batches.append(rows)
            bar.update(len(rows))
            rows_held += len(rows)
            if rows_held > options.rows_in_memory:
                write_run()
                rows_held = 0
    if not writer.runs and not options.scheduler:
        return collect(batches, cleaner)
    if batches:
        write_run()
    if cleaner.towers is not None:
        spill.write_towers(work.path, cleaner.towers)
    bounds = writer.shard_bounds(options.rows_in_memory // 2)
    work.finish_split(runs=writer.runs, bounds=bounds, labels=cleaner.labels, ledger=cleaner.ledger.to_dict())
    return None


def _no_tables(_frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {}


def _bar_style(options: ShardOptions) -> dict[str, Any]:
    return {"disable": not options.progress, "delay": 2, "mininterval": 1}
